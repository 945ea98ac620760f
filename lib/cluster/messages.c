#include <cluster/messages.h>

#include <hermes/flow.h>

#include <cluster/wire.h>

void request_begin(struct hermes_buffer *out, enum request_type type)
{
    hermes_write_u8(out, PROTOCOL_VERSION);
    hermes_write_u8(out, type);
}

void reply_begin(struct hermes_buffer *out)
{
    hermes_write_u8(out, PROTOCOL_VERSION);
    hermes_write_u8(out, HERMES_OK);
}

void failure_reply_write(struct hermes_buffer *out, hermes_status status)
{
    hermes_buffer_free(out);
    hermes_write_u8(out, PROTOCOL_VERSION);
    hermes_write_u8(out, status);
    hermes_write_text(out, hermes_error_message());
}

static hermes_status open_message(struct hermes_reader *in, unsigned *code, struct hermes_bytes message)
{
    *in = hermes_reader_of(message);
    unsigned version = hermes_read_u8(in);
    *code = hermes_read_u8(in);
    TRY(hermes_reader_status(in, "the message"));
    REQUIRE(version == PROTOCOL_VERSION, HERMES_ERR_VERSION, "protocol version %u needs a later release", version);
    return HERMES_OK;
}

hermes_status request_open(struct hermes_reader *in, enum request_type *type, struct hermes_bytes request)
{
    unsigned code;

    TRY(open_message(in, &code, request));
    REQUIRE(code >= REQUEST_OPERATE && code <= REQUEST_JOINT, HERMES_ERR_VERSION,
            "request type %u needs a later release", code);
    REQUIRE(code <= REQUEST_LIST || code >= REQUEST_MEMBERS, HERMES_ERR_VERSION,
            "release 0.1.0 shares keys unsafely; upgrade the sender");
    *type = code;
    return HERMES_OK;
}

hermes_status request_type_of(enum request_type *type, struct hermes_bytes request)
{
    struct hermes_reader in;

    return request_open(&in, type, request);
}

static hermes_status request_open_as(struct hermes_reader *in, enum request_type expected, struct hermes_bytes request)
{
    enum request_type type;

    TRY(request_open(in, &type, request));
    REQUIRE(type == expected, HERMES_ERR_MALFORMED, "request type %d does not belong here", type);
    return HERMES_OK;
}

hermes_status reply_open(struct hermes_reader *in, struct hermes_bytes reply)
{
    unsigned code;

    TRY(open_message(in, &code, reply));
    if (code == HERMES_OK)
        return HERMES_OK;

    struct hermes_bytes text = hermes_read_field16(in);
    TRY(hermes_reader_end(in, "the reply"));
    hermes_status status = code <= HERMES_ERR_UNKNOWN_OUTCOME ? code : HERMES_ERR_SYSTEM;
    return FAIL(status, "%.*s", (int)text.size, (const char *)text.data);
}

void key_id_write(struct hermes_buffer *out, const struct key_id *id)
{
    hermes_write(out, id->bytes, sizeof id->bytes);
}

struct key_id key_id_read(struct hermes_reader *in)
{
    struct key_id id;

    hermes_read(in, id.bytes, sizeof id.bytes);
    return id;
}

void stamp_write(struct hermes_buffer *out, const struct stamp *stamp)
{
    hermes_write_u64(out, stamp->version);
    hermes_write(out, stamp->hash, sizeof stamp->hash);
}

struct stamp stamp_read(struct hermes_reader *in)
{
    struct stamp stamp;

    stamp.version = hermes_read_u64(in);
    hermes_read(in, stamp.hash, sizeof stamp.hash);
    return stamp;
}

/* Clients have no use for the format, and those of release 0.1.0 would show it as a huge epoch. */
static void write_without_format(struct hermes_buffer *out, struct sharing_id id)
{
    id.verifiable = false;
    sharing_id_write(out, &id);
}

void operate_request_write(struct hermes_buffer *out, const struct operate_request *request)
{
    request_begin(out, REQUEST_OPERATE);
    key_id_write(out, &request->key_id);
    write_without_format(out, request->wanted);
    hermes_write_u32(out, request->patience_ms);
    hermes_write_field16(out, request->operation);
    if (!request->joint)
        return;
    hermes_write_u32(out, request->signers);
    hermes_write(out, request->nonce, sizeof request->nonce);
}

hermes_status operate_request_parse(struct operate_request *out, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(request_open_as(&in, REQUEST_OPERATE, message));
    *out = (struct operate_request){.key_id = key_id_read(&in)};
    out->wanted = sharing_id_read(&in);
    out->patience_ms = hermes_read_u32(&in);
    out->operation = hermes_read_field16(&in);
    out->joint = in.rest.size > 0;
    if (out->joint) {
        out->signers = hermes_read_u32(&in);
        hermes_read(&in, out->nonce, sizeof out->nonce);
    }
    return hermes_reader_end(&in, "the request");
}

void operate_reply_write(struct hermes_buffer *out, const struct operate_reply *reply)
{
    reply_begin(out);
    hermes_write_u64(out, reply->roster_version);
    write_without_format(out, reply->floor);
    write_without_format(out, reply->sharing);
    hermes_write_u8(out, (uint8_t)reply->threshold);
    hermes_write_u8(out, (uint8_t)reply->index);
    hermes_write_field16(out, reply->partial);
    if (!reply->joint)
        return;
    hermes_write_u8(out, (uint8_t)reply->setback);
    hermes_write_u32(out, reply->peers);
}

hermes_status operate_reply_parse(struct operate_reply *out, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(reply_open(&in, message));
    *out = (struct operate_reply){.roster_version = hermes_read_u64(&in)};
    out->floor = sharing_id_read(&in);
    out->sharing = sharing_id_read(&in);
    out->threshold = hermes_read_u8(&in);
    out->index = hermes_read_u8(&in);
    out->partial = hermes_read_field16(&in);
    out->joint = in.rest.size > 0;
    if (out->joint) {
        out->setback = hermes_read_u8(&in);
        out->peers = hermes_read_u32(&in);
        REQUIRE(out->setback <= SETBACK_DEVIATED, HERMES_ERR_MALFORMED, "the reply names an unknown setback");
    }
    return hermes_reader_end(&in, "the reply");
}

static void summary_write(struct hermes_buffer *out, const struct summary *summary)
{
    stamp_write(out, &summary->admins);
    stamp_write(out, &summary->roster);
    stamp_write(out, &summary->policy);
    sharing_id_write(out, &summary->floor);
    hermes_write_u8(out, summary->holds_share);
    hermes_write_u8(out, summary->storage_failing);
    hermes_write_u16(out, summary->pending);
    hermes_write_text(out, summary->pause_reason);
}

static struct summary summary_read(struct hermes_reader *in)
{
    struct summary summary;

    summary.admins = stamp_read(in);
    summary.roster = stamp_read(in);
    summary.policy = stamp_read(in);
    summary.floor = sharing_id_read(in);
    summary.holds_share = hermes_read_bool(in);
    summary.storage_failing = hermes_read_bool(in);
    summary.pending = hermes_read_u16(in);
    hermes_read_text(in, summary.pause_reason, sizeof summary.pause_reason);
    hermes_text_sanitize(summary.pause_reason);
    return summary;
}

static void bundle_write(struct hermes_buffer *out, const struct bundle *bundle)
{
    hermes_write_field32(out, bundle->admins);
    hermes_write_field32(out, bundle->roster);
    hermes_write_field32(out, bundle->policy);
    hermes_write_field32(out, bundle->floor_roster);
    hermes_write_field32(out, bundle->certificate);
}

static struct bundle bundle_read(struct hermes_reader *in)
{
    struct bundle bundle;

    bundle.admins = hermes_read_field32(in);
    bundle.roster = hermes_read_field32(in);
    bundle.policy = hermes_read_field32(in);
    bundle.floor_roster = hermes_read_field32(in);
    bundle.certificate = hermes_read_field32(in);
    return bundle;
}

void sync_write(struct hermes_buffer *out, const struct sync *sync)
{
    key_id_write(out, &sync->key_id);
    summary_write(out, &sync->summary);
    bundle_write(out, &sync->bundle);
}

struct sync sync_read(struct hermes_reader *in)
{
    struct sync sync;

    sync.key_id = key_id_read(in);
    sync.summary = summary_read(in);
    sync.bundle = bundle_read(in);
    return sync;
}

void sync_request_write(struct hermes_buffer *out, const struct sync *request)
{
    request_begin(out, REQUEST_SYNC);
    sync_write(out, request);
}

hermes_status sync_reply_parse(struct sync *out, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(reply_open(&in, message));
    *out = sync_read(&in);
    return hermes_reader_end(&in, "the reply");
}

void list_request_write(struct hermes_buffer *out, const struct key_id *after)
{
    request_begin(out, REQUEST_LIST);
    key_id_write(out, after);
}

void list_entry_write(struct hermes_buffer *out, const struct list_entry *entry)
{
    key_id_write(out, &entry->key_id);
    hermes_write_text(out, entry->name);
    hermes_write_u8(out, entry->deleted);
    summary_write(out, &entry->summary);
}

hermes_status list_reply_parse(struct list_entry **entries, size_t *count, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(reply_open(&in, message));
    size_t length = hermes_read_u16(&in);
    REQUIRE(length <= LIST_PAGE, HERMES_ERR_MALFORMED, "the list of keys is longer than a page");
    AUTO_FREE struct list_entry *page = calloc(length + 1, sizeof *page);
    REQUIRE_MEMORY(page);
    for (struct list_entry *entry = page; entry < page + length; entry++) {
        entry->key_id = key_id_read(&in);
        hermes_read_text(&in, entry->name, sizeof entry->name);
        entry->deleted = hermes_read_bool(&in);
        entry->summary = summary_read(&in);
        TRY(hermes_reader_status(&in, "the list of keys"));
        TRY(name_check("key", entry->name));
    }
    TRY(hermes_reader_end(&in, "the list of keys"));
    *entries = TAKE(page);
    *count = length;
    return HERMES_OK;
}

void findings_request_write(struct hermes_buffer *out, const struct key_id *after)
{
    request_begin(out, REQUEST_FINDINGS);
    key_id_write(out, after);
}

void findings_write(struct hermes_buffer *out, const struct key_findings *findings)
{
    key_id_write(out, &findings->key_id);
    stamp_write(out, &findings->roster);
    hermes_write_u8(out, findings->seat_lost);
    hermes_write_u32(out, findings->faulty);
    hermes_write_u32(out, findings->suspected);
}

hermes_status findings_reply_parse(struct key_findings **entries, size_t *count, struct hermes_bytes message)
{
    struct hermes_reader in;
    AUTO_FREE struct key_findings *page = calloc(LIST_PAGE, sizeof *page);
    size_t length = 0;

    REQUIRE_MEMORY(page);
    TRY(reply_open(&in, message));
    for (; length < LIST_PAGE && in.rest.size > 0 && !in.failed; length++) {
        page[length].key_id = key_id_read(&in);
        page[length].roster = stamp_read(&in);
        page[length].seat_lost = hermes_read_bool(&in);
        page[length].faulty = hermes_read_u32(&in);
        page[length].suspected = hermes_read_u32(&in);
    }
    TRY(hermes_reader_end(&in, "the node's findings"));
    *entries = TAKE(page);
    *count = length;
    return HERMES_OK;
}

void ballot_request_write(struct hermes_buffer *out, const struct ballot *ballot)
{
    request_begin(out, REQUEST_BALLOT);
    hermes_write(out, ballot->envelope.encoded.data, ballot->envelope.encoded.size);
}

hermes_status ballot_reply_parse(struct ballot **out, const struct signing_key *root, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(reply_open(&in, message));
    return ballot_parse(out, root, hermes_read_rest(&in));
}

void import_request_write(struct hermes_buffer *out, const struct header *header, struct hermes_bytes commitments,
                          const struct share *share)
{
    request_begin(out, REQUEST_IMPORT);
    header_write(out, header);
    hermes_write_field16(out, commitments);
    share_encode(out, share);
}

hermes_status ack_reply_parse(struct ack *out, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(reply_open(&in, message));
    *out = ack_read(&in);
    return hermes_reader_end(&in, "the ack");
}

void members_request_write(struct hermes_buffer *out, const struct key_id *key_id)
{
    request_begin(out, REQUEST_MEMBERS);
    key_id_write(out, key_id);
}

hermes_status members_request_parse(struct key_id *out, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(request_open_as(&in, REQUEST_MEMBERS, message));
    *out = key_id_read(&in);
    return hermes_reader_end(&in, "the request");
}

void members_reply_write(struct hermes_buffer *out, const struct bundle *bundle)
{
    reply_begin(out);
    hermes_write_field32(out, bundle->admins);
    hermes_write_field32(out, bundle->roster);
    hermes_write_field32(out, bundle->floor_roster);
}

hermes_status members_reply_parse(struct bundle *out, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(reply_open(&in, message));
    *out = (struct bundle){0};
    out->admins = hermes_read_field32(&in);
    out->roster = hermes_read_field32(&in);
    out->floor_roster = hermes_read_field32(&in);
    return hermes_reader_end(&in, "the member list");
}
