#include "report/usage.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <search.h>
#include <sodium.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "process.h"
#include "report/log.h"

enum {
    SUMS_PER_SWEEP = 2000, /* their lines fit in the log's buffer */
    MINUTE = 60
};

/* Compared as bytes. */
struct sum_name {
    char key[NAME_SIZE];
    char client[NAME_SIZE];
    char host[INET6_ADDRSTRLEN];
    const char *result;
    const char *reason;
};

struct sum {
    struct sum_name name;
    LIST_ENTRY(sum) link;
    uint64_t minute; /* when it began */
    uint64_t count;  /* handshakes of that minute which no line has told of */
};

void request_facts_read(struct request_facts *facts, const struct channel_key *client,
                        const struct operate_request *request, const struct operation *operation)
{
    enum permission needed = operation_permission(operation);
    crypto_generichash_state state;
    uint8_t hash[crypto_generichash_BYTES_MIN];

    /* The sharing, the patience and a run's nonce change from node to node, or when the client tries again. */
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    crypto_generichash_update(&state, client->bytes, sizeof client->bytes);
    crypto_generichash_update(&state, request->key_id.bytes, sizeof request->key_id.bytes);
    crypto_generichash_update(&state, request->operation.data, request->operation.size);
    crypto_generichash_final(&state, hash, sizeof hash);
    memcpy(facts->id, hash, sizeof facts->id);

    facts->use = needed == ALLOW_TLS ? USE_TLS : USE_DECRYPT;
    if (needed != ALLOW_SIGN)
        return;
    facts->use = USE_SIGN;
    facts->hash = operation->hash;
    if (operation->data.size > 0 && operation->data.size <= sizeof facts->digest) {
        facts->digest_size = operation->data.size;
        memcpy(facts->digest, operation->data.data, facts->digest_size);
    }
}

/* Refusals must not push the lines of what was allowed out of the log. */
static bool may_write(struct usage_log *log, const struct request_facts *facts, const struct request_outcome *outcome)
{
    static const unsigned PER_SECOND[ASKERS] = {[ASKER_STRANGER] = 10, [ASKER_REVOKED] = 10, [ASKER_GRANTED] = 100};

    if (outcome->used_share)
        return true;

    bool allowed = log->refusals.of[facts->asker]++ < PER_SECOND[facts->asker];
    log->refusals.unlisted += !allowed;
    return allowed;
}

/* Two arguments for "%s%s", which give nothing if there is no value. */
#define OPTIONAL_FIELD(name, value) (value) ? " " name "=" : "", (value) ?: ""

static void write_request(const struct request_facts *facts, const struct request_outcome *outcome)
{
    char from[HERMES_ADDRESS_TEXT_SIZE];
    char id[2 * REQUEST_ID_SIZE + 1];
    char hex[2 * DIGEST_MAX_SIZE + 1];
    const char *digest = facts->digest_size ? sodium_bin2hex(hex, sizeof hex, facts->digest, facts->digest_size) : NULL;

    audit(outcome->detail, "event=%s key=%s client=%s from=%s result=%s%s%s id=%s%s%s%s%s", use_names[facts->use],
          facts->key, facts->client, hermes_address_format(&facts->from, from), outcome->result,
          OPTIONAL_FIELD("reason", outcome->reason), sodium_bin2hex(id, sizeof id, facts->id, sizeof facts->id),
          OPTIONAL_FIELD("hash", hash_name(facts->hash)), OPTIONAL_FIELD("digest", digest));
}

static void write_sum(struct sum *sum, const char *detail)
{
    const struct sum_name *name = &sum->name;
    char minute[HERMES_TIME_TEXT_SIZE];

    if (sum->count > 0)
        audit(detail, "event=tls key=%s client=%s from=%s result=%s%s%s minute=%s count=%" PRIu64, name->key,
              name->client, name->host, name->result, OPTIONAL_FIELD("reason", name->reason),
              hermes_time_format(sum->minute, minute), sum->count);
    sum->count = 0;
}

static int compare_sums(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct sum_name));
}

static void name_sum(struct sum_name *name, const struct request_facts *facts, const struct request_outcome *outcome)
{
    const struct hermes_address *from = &facts->from;
    const void *host = from->any.sa_family == AF_INET6 ? (const void *)&from->v6.sin6_addr : &from->v4.sin_addr;

    memset(name, 0, sizeof *name);
    strncpy(name->key, facts->key, sizeof name->key);
    strncpy(name->client, facts->client, sizeof name->client);
    inet_ntop(from->any.sa_family, host, name->host, sizeof name->host);
    name->result = outcome->result;
    name->reason = outcome->reason;
}

/* The first handshake is written at once: an incident cannot wait for the minute to end, and a crash would lose it. */
static void open_sum(struct usage_log *log, const struct sum_name *name, const char *detail, uint64_t minute)
{
    struct sum *sum = NEW(struct sum);

    memcpy(&sum->name, name, sizeof *name);
    sum->minute = minute;
    sum->count = 1;
    or_exit(tsearch(sum, &log->sums, compare_sums));
    LIST_INSERT_HEAD(&log->all_sums, sum, link);
    log->sum_count++;
    write_sum(sum, detail);
}

static void close_sum(struct usage_log *log, struct sum *sum)
{
    write_sum(sum, NULL);
    tdelete(sum, &log->sums, compare_sums);
    LIST_REMOVE(sum, link);
    log->sum_count--;
    free(sum);
}

/* False if there is no room for a new sum. Refusals get half of it, so that they cannot crowd out the rest. */
static bool add_to_sum(struct usage_log *log, const struct request_facts *facts, const struct request_outcome *outcome,
                       uint64_t minute)
{
    struct sum_name name;

    name_sum(&name, facts, outcome);
    struct sum **found = tfind(&name, &log->sums, compare_sums);
    if (found) {
        if ((*found)->minute != minute)
            write_sum(*found, NULL);
        (*found)->minute = minute;
        (*found)->count++;
        return true;
    }
    if (log->sum_count >= (outcome->used_share ? SUMS_MAX : SUMS_MAX / 2))
        return false;
    if (may_write(log, facts, outcome))
        open_sum(log, &name, outcome->detail, minute);
    return true;
}

void usage_log_add(struct usage_log *log, const struct request_facts *facts, const struct request_outcome *outcome,
                   uint64_t unix_time)
{
    bool summed = facts->use == USE_TLS && facts->asker != ASKER_STRANGER && !log->lists_each_handshake &&
                  add_to_sum(log, facts, outcome, unix_time - unix_time % MINUTE);

    if (!summed && may_write(log, facts, outcome))
        write_request(facts, outcome);
}

static void write_unlisted(struct usage_log *log)
{
    if (log->refusals.unlisted > 0)
        audit(NULL, "event=unlisted refusals=%u", log->refusals.unlisted);
    memset(&log->refusals, 0, sizeof log->refusals);
}

/* A sum stays through the following minute, so that steady use makes one line a minute. */
void usage_log_sweep(struct usage_log *log, uint64_t unix_time)
{
    uint64_t minute = unix_time - unix_time % MINUTE;
    unsigned written = 0;

    write_unlisted(log);
    for (struct sum *sum = LIST_FIRST(&log->all_sums), *next; sum && written < SUMS_PER_SWEEP; sum = next) {
        next = LIST_NEXT(sum, link);
        if (sum->minute == minute)
            continue;
        written += sum->count > 0;
        if (sum->minute + MINUTE == minute)
            write_sum(sum, NULL);
        else
            close_sum(log, sum);
    }
}

void usage_log_clear(struct usage_log *log)
{
    write_unlisted(log);
    for (struct sum *sum = LIST_FIRST(&log->all_sums), *next; sum; sum = next) {
        next = LIST_NEXT(sum, link);
        close_sum(log, sum);
    }
}
