#include "report/metrics.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

#include "report/counters.h"

/* Two keys or credentials may have one name, and two series may not. */
enum {
    SHORT_ID_DIGITS = 8,
    CREDENTIAL_BYTES = 8 /* as in the audit log */
};

struct family {
    const char *name;
    const char *help;
};

static const struct family key_families[KEY_FIGURES] = {
    [FIGURE_THRESHOLD] = {"key_threshold", "Nodes needed to use the key."},
    [FIGURE_MEMBERS] = {"key_members", "Nodes that should hold a share."},
    [FIGURE_HOLDERS] = {"key_holders", "Nodes known to hold the current sharing."},
    [FIGURE_SPARE] = {"key_spare_holders", "Holders beyond the threshold; below 0 the key cannot be used."},
    [FIGURE_HELD] = {"key_share_held", "Whether this node holds a share of the current sharing."},
    [FIGURE_EPOCH] = {"key_epoch", "Number of the current sharing."},
    [FIGURE_EPOCH_AGE] = {"key_epoch_age_seconds", "Age of the current sharing."},
    [FIGURE_EPOCH_DATE] = {"key_epoch_timestamp_seconds", "When the current sharing was made; 0 without one."},
    [FIGURE_ROSTER_VERSION] = {"key_roster_version", "Version of the newest roster."},
    [FIGURE_PERIOD] = {"key_refresh_period_seconds", "How often the shares should be refreshed."},
    [FIGURE_PAUSED] = {"key_refresh_paused", "Whether the latest attempt at a refresh failed."},
    [FIGURE_COMMITS] = {"key_refreshes_total", "Sharings committed on this node."},
    [FIGURE_FAILED_REFRESHES] = {"key_failed_refreshes_total", "Failed attempts at a refresh by this node."},
    [FIGURE_UNERASED] = {"key_unerased_members", "Nodes not known to have erased their old shares."},
    [FIGURE_PENDING] = {"key_pending_shares", "Shares on this node that await a certificate."},
    [FIGURE_STORAGE_FAILING] = {"key_storage_failing", "Whether the latest write of the key's state failed."},
};

static void write_heading(struct hermes_buffer *out, struct family family, const char *type)
{
    hermes_write_format(out, "# HELP sharesd_%s %s\n# TYPE sharesd_%s %s\n", family.name, family.help, family.name,
                        type);
}

/* By Prometheus's convention the name tells the type. */
static const char *type_of(struct family family)
{
    return strcmp(strrchr(family.name, '_') ?: "", "_total") == 0 ? "counter" : "gauge";
}

static void write_single(struct hermes_buffer *out, const char *name, const char *help, uint64_t value)
{
    struct family family = {name, help};

    write_heading(out, family, type_of(family));
    hermes_write_format(out, "sharesd_%s %" PRIu64 "\n", name, value);
}

static void write_labelled(struct hermes_buffer *out, struct family family, const char *label, const char *const *names,
                           const counter *values, size_t size)
{
    write_heading(out, family, type_of(family));
    for (size_t i = 0; i < size; i++)
        hermes_write_format(out, "sharesd_%s{%s=\"%s\"} %" PRIu64 "\n", family.name, label, names[i], values[i]);
}

static void write_histogram(struct hermes_buffer *out, struct family family, const struct histogram *histogram,
                            double unit)
{
    uint64_t total = 0;
    size_t bucket = 0;

    write_heading(out, family, "histogram");
    for (; histogram->bounds[bucket] != 0; bucket++) {
        total += histogram->counts[bucket];
        hermes_write_format(out, "sharesd_%s_bucket{le=\"%g\"} %" PRIu64 "\n", family.name,
                            (double)histogram->bounds[bucket] * unit, total);
    }
    total += histogram->counts[bucket];
    hermes_write_format(out, "sharesd_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", family.name, total);
    hermes_write_format(out, "sharesd_%s_sum %.15g\n", family.name, (double)histogram->sum * unit);
    hermes_write_format(out, "sharesd_%s_count %" PRIu64 "\n", family.name, total);
}

/* Names are checked when their objects are parsed, and hold nothing that a label would have to escape. */
static void write_key_labels(struct hermes_buffer *out, struct family family, const struct roster *roster)
{
    char id[KEY_ID_TEXT_SIZE];

    hermes_write_format(out, "sharesd_%s{key=\"%s\",id=\"%.*s\"", family.name, roster->name, SHORT_ID_DIGITS,
                        key_id_format(&roster->key_id, id));
}

static void write_keys(struct hermes_buffer *out, const struct snapshot *snapshot)
{
    write_single(out, "keys", "Keys that this node has a part in.", snapshot->count);
    for (size_t figure = 0; figure < KEY_FIGURES; figure++) {
        write_heading(out, key_families[figure], type_of(key_families[figure]));
        for (size_t i = 0; i < snapshot->count; i++) {
            write_key_labels(out, key_families[figure], snapshot->keys[i].roster);
            hermes_write_format(out, "} %.15g\n", snapshot->keys[i].figures[figure]);
        }
    }
}

/* Without this, a key that was deleted would look like one that every node has lost. */
static void write_deletions(struct hermes_buffer *out, const struct snapshot *snapshot)
{
    const struct family family = {"key_deletion_version", "Version of the roster that deleted the key."};

    write_heading(out, family, type_of(family));
    for (size_t i = 0; i < snapshot->deletion_count; i++) {
        write_key_labels(out, family, snapshot->deletions[i]);
        hermes_write_format(out, "} %" PRIu64 "\n", snapshot->deletions[i]->envelope.stamp.version);
    }
}

static void write_seats(struct hermes_buffer *out, const struct snapshot *snapshot)
{
    const struct family family = {"key_seat_lost", "Whether this node was restored, emptied or impersonated."};

    write_heading(out, family, type_of(family));
    for (const struct key_snapshot *key = snapshot->keys; key < snapshot->keys + snapshot->count; key++) {
        write_key_labels(out, family, key->roster);
        hermes_write_format(out, ",node=\"%s\"} %d\n", key->own_name, key->findings.seat_lost);
    }
}

static void write_members(struct hermes_buffer *out, struct family family, const struct roster *roster, index_set named)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (!(named & index_bit(roster->members[i].index)))
            continue;
        write_key_labels(out, family, roster);
        hermes_write_format(out, ",node=\"%s\"} 1\n", roster->members[i].name);
    }
}

static void write_accusations(struct hermes_buffer *out, const struct snapshot *snapshot)
{
    const struct family faulty = {"key_member_faulty", "A member whose signed, wrong sub-share this node has seen."};
    const struct family suspected = {"key_member_suspected", "A member that this node suspects, without proof."};

    write_heading(out, faulty, type_of(faulty));
    for (size_t i = 0; i < snapshot->count; i++)
        write_members(out, faulty, snapshot->keys[i].roster, snapshot->keys[i].findings.faulty);
    write_heading(out, suspected, type_of(suspected));
    for (size_t i = 0; i < snapshot->count; i++)
        write_members(out, suspected, snapshot->keys[i].roster, snapshot->keys[i].findings.suspected);
}

static void write_expiries(struct hermes_buffer *out, const struct snapshot *snapshot)
{
    const struct family family = {"grant_expiry_timestamp_seconds", "When a grant expires, for those that do."};

    write_heading(out, family, type_of(family));
    for (const struct key_snapshot *key = snapshot->keys; key < snapshot->keys + snapshot->count; key++) {
        for (size_t i = 0; key->policy && i < key->policy->count; i++) {
            const struct grant *grant = &key->policy->grants[i];
            if (grant->expires == 0)
                continue;
            write_key_labels(out, family, key->roster);
            hermes_write_format(out, ",client=\"%s\"} %" PRIu64 "\n", grant->name, grant->expires);
        }
    }
}

static void write_sighting(struct hermes_buffer *out, struct family family, const struct sighting *sighting,
                           const char *address, uint64_t unix_time)
{
    char credential[2 * CREDENTIAL_BYTES + 1];

    sodium_bin2hex(credential, sizeof credential, sighting->credential.bytes, CREDENTIAL_BYTES);
    hermes_write_format(out, "sharesd_%s{client=\"%s\",credential=\"%s\",address=\"%s\"} %" PRIu64 "\n", family.name,
                        sighting->client, credential, address, unix_time);
}

/* Times rather than counts, so that the nodes' reports of one address make one alert, whenever each is asked. */
static void write_addresses(struct hermes_buffer *out, const struct address_book *book)
{
    const struct family first = {"client_first_address_timestamp_seconds", "When a client first came, and from where."};
    const struct family later = {"client_new_address_timestamp_seconds", "When it first came from another address."};
    char address[HERMES_ADDRESS_TEXT_SIZE];

    write_heading(out, first, type_of(first));
    for (size_t i = 0; i < book->count; i++) {
        const struct sighting *sighting = &book->sightings[i];
        if (address_book_is_first(book, i))
            write_sighting(out, first, sighting, network_format(&sighting->source, address), sighting->first_seen);
    }
    write_heading(out, later, type_of(later));
    for (size_t i = 0; i < book->count; i++) {
        const struct sighting *sighting = &book->sightings[i];
        if (!address_book_is_first(book, i))
            write_sighting(out, later, sighting, network_format(&sighting->source, address), sighting->first_seen);
        else if (sighting->overflowed)
            write_sighting(out, later, sighting, "others", sighting->overflowed);
    }
}

static void write_traffic(struct hermes_buffer *out)
{
    write_labelled(out, (struct family){"operations_total", "Partial results sent."}, "operation", use_names,
                   counters.operations, USES);
    write_labelled(out, (struct family){"denials_total", "Operations refused."}, "reason", denial_names,
                   counters.denials, DENIALS);
    write_labelled(out, (struct family){"shed_total", "Requests and guests turned away for want of room or time."},
                   "reason", shed_names, counters.shed, SHEDS);
    write_labelled(out, (struct family){"sessions", "Open inbound sessions."}, "peer", standing_names,
                   counters.sessions, STANDINGS);
    write_single(out, "refused_handshakes_total", "Handshakes that failed.", counters.refused_handshakes);
    write_single(out, "throttled_handshakes_total", "Handshakes turned away because their source sent too many.",
                 counters.throttled_handshakes);
    write_single(out, "no_share_total", "Operations for which this node had no share.", counters.no_share);
    write_labelled(out, (struct family){"setbacks_total", "Joint signatures that this node could not finish."},
                   "reason", setback_names, counters.setbacks, SETBACKS);
    write_single(out, "pairings_total", "Pairings made with other nodes, for joint signing.", counters.pairings);
    write_single(out, "clock_jumps_total", "Jumps of a clock, each of which wiped all pairings.", counters.clock_jumps);
    write_histogram(out, (struct family){"operation_duration_seconds", "From a request's arrival to its reply."},
                    &counters.latencies_us, 1e-6);
    write_histogram(out, (struct family){"batch_size", "Operations computed together."}, &counters.batch_sizes, 1);
}

void metrics_write(struct hermes_buffer *out, const struct snapshot *snapshot, const struct address_book *addresses,
                   bool healthy, bool encrypted)
{
    write_heading(out, (struct family){"build_info", "The release that is running."}, "gauge");
    hermes_write_format(out, "sharesd_build_info{version=\"%s\"} 1\n", HERMES_VERSION);
    write_single(out, "healthy", "Whether /health succeeds.", healthy);
    write_single(out, "memory_locked", "Whether every secret is locked into memory.", hermes_secret_all_locked());
    write_single(out, "storage_encrypted", "Whether the state folder is encrypted.", encrypted);
    write_single(out, "alarms_total", "Signs of a faulty or lying peer or admin; see the log.", counters.alarms);
    write_single(out, "damaged_files_total", "Stored files found damaged at start.", counters.damaged_files);
    write_single(out, "failed_writes_total", "Failed writes to the state folder.", counters.failed_writes);
    write_single(out, "failed_reloads_total", "Reloads of the configuration that failed.", counters.failed_reloads);
    write_single(out, "audit_dropped_lines_total", "Audit lines that could not be written.",
                 counters.dropped_audit_lines);
    write_single(out, "log_dropped_lines_total", "Log lines that could not be written.", counters.dropped_log_lines);
    write_traffic(out);
    write_addresses(out, addresses);
    if (snapshot) {
        write_single(out, "storage_slow", "Whether the latest write took longer than a step of a refresh may.",
                     snapshot->storage_slow);
        write_keys(out, snapshot);
        write_deletions(out, snapshot);
        write_seats(out, snapshot);
        write_accusations(out, snapshot);
        write_expiries(out, snapshot);
    }
}
