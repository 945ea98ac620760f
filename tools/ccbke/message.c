#include "message.h"

#include <sodium.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <hermes/file.h>
#include <hermes/flow.h>

enum {
    VERSION = 1,
    LONGEST_REASON = 300
};

void order_write(struct hermes_buffer *out, enum order_kind kind, const char *name)
{
    hermes_write_u8(out, VERSION);
    hermes_write_u8(out, (uint8_t)kind);
    hermes_write_text(out, name);
}

hermes_status order_read(struct order *out, struct hermes_bytes payload)
{
    struct hermes_reader in = hermes_reader_of(payload);
    uint8_t version = hermes_read_u8(&in);

    out->kind = hermes_read_u8(&in);
    REQUIRE(version == VERSION && out->kind >= ORDER_RUN && out->kind <= ORDER_PING, HERMES_ERR_VERSION,
            "this release of ccbke does not know the request");
    hermes_read_text(&in, out->name, sizeof out->name);
    out->data = hermes_read_rest(&in);
    return hermes_reader_end(&in, "the request");
}

void reply_done(struct graphene_call *call)
{
    graphene_call_respond(call, HERMES_BYTES(&(uint8_t){REPLY_DONE}, 1));
}

void reply_failure(struct graphene_call *call)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    hermes_write_format(&reply, "%c%s", REPLY_FAILED, hermes_error_message());
    graphene_call_respond(call, hermes_buffer_bytes(&reply));
}

hermes_status reply_read(struct hermes_bytes *result, const struct graphene_response *response)
{
    struct hermes_reader in = hermes_reader_of(response->payload);

    TRY(response->status);
    bool failed = hermes_read_bool(&in);
    *result = hermes_read_rest(&in);
    TRY(hermes_reader_end(&in, "the node's reply"));
    REQUIRE(!failed, HERMES_ERR_SYSTEM, "%.*s", (int)MIN(result->size, LONGEST_REASON), (const char *)result->data);
    return HERMES_OK;
}

hermes_status key_save(const uint8_t key[EXPORTED_KEY_SIZE], const char *path)
{
    const size_t size = 2 * EXPORTED_KEY_SIZE + 1;
    AUTO_SECRET char *line = hermes_secret_alloc(size);

    REQUIRE_MEMORY(line);
    sodium_bin2hex(line, size, key, EXPORTED_KEY_SIZE);
    line[size - 1] = '\n';
    return hermes_file_replace(path, HERMES_BYTES(line, size), S_IRUSR | S_IWUSR);
}
