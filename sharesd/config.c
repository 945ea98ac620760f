#include "config.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/file.h>
#include <hermes/flow.h>
#include <node/node.h>

enum {
    CONFIG_FILE_LIMIT = 1024 * 1024,
    TIMEOUT_MIN_MS = 100,
    TIMEOUT_MAX_MS = 60 * 1000
};

static hermes_status copy_endpoint(char out[ENDPOINT_SIZE], const char *text)
{
    char host[HERMES_HOST_SIZE];
    uint16_t port;

    TRY(hermes_address_split(text, host, &port));
    REQUIRE(port != 0, HERMES_ERR_INVALID, "\"%s\" needs a port from 1 to 65535", text);
    snprintf(out, ENDPOINT_SIZE, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
    return HERMES_OK;
}

hermes_status config_add_listen(struct config *config, const char *list)
{
    static const char separators[] = ", \t";
    AUTO_FREE char *copy = strdup(list);
    char *rest = NULL;

    REQUIRE_MEMORY(copy);
    REQUIRE(list[strspn(list, separators)], HERMES_ERR_INVALID, "give an address as HOST:PORT");
    for (char *item = strtok_r(copy, separators, &rest); item; item = strtok_r(NULL, separators, &rest)) {
        REQUIRE(config->listen_count < LISTEN_MAX, HERMES_ERR_LIMIT, "the limit is %d addresses", LISTEN_MAX);
        TRY(copy_endpoint(config->listen[config->listen_count], item));
        config->listen_count++;
    }
    return HERMES_OK;
}

hermes_status config_set_metrics(struct config *config, const char *address)
{
    config->metrics[0] = '\0';
    return strcasecmp(address, "off") == 0 ? HERMES_OK : copy_endpoint(config->metrics, address);
}

static hermes_status set_workers(struct config *config, const char *value)
{
    bool automatic = strcasecmp(value, "auto") == 0;
    unsigned long count = value[strspn(value, "0123456789")] ? 0 : strtoul(value, NULL, 10);

    REQUIRE(automatic || (count >= 1 && count <= WORKERS_MAX), HERMES_ERR_INVALID,
            "\"%s\" is neither auto nor a whole number from 1 to %d", value, WORKERS_MAX);
    config->workers = (unsigned)count;
    return HERMES_OK;
}

static hermes_status set_timeout(struct config *config, const char *value)
{
    uint64_t ms;

    TRY(hermes_duration_parse(value, &ms));
    REQUIRE(ms >= TIMEOUT_MIN_MS && ms <= TIMEOUT_MAX_MS, HERMES_ERR_INVALID, "\"%s\" is not between %dms and %ds",
            value, TIMEOUT_MIN_MS, TIMEOUT_MAX_MS / 1000);
    config->timeout_ms = (uint32_t)ms;
    return HERMES_OK;
}

static hermes_status set_audit(struct config *config, const char *value)
{
    if (strcasecmp(value, AUDIT_OFF) == 0)
        value = AUDIT_OFF;
    else if (strcasecmp(value, AUDIT_STDERR) == 0)
        value = AUDIT_STDERR;
    else
        REQUIRE(value[0] == '/', HERMES_ERR_INVALID, "\"%s\" is not stderr, off, or a path that starts with /", value);
    snprintf(config->audit, sizeof config->audit, "%s", value);
    return HERMES_OK;
}

static hermes_status set_audit_handshakes(struct config *config, const char *value)
{
    config->lists_each_handshake = strcasecmp(value, "each") == 0;
    REQUIRE(config->lists_each_handshake || strcasecmp(value, "sum") == 0, HERMES_ERR_INVALID,
            "\"%s\" is neither sum nor each", value);
    return HERMES_OK;
}

/* The message leaves the value out, in case it is the key itself. */
static hermes_status set_storage_key(struct config *config, const char *value)
{
    REQUIRE(value[0] == '/', HERMES_ERR_INVALID, "give the path of the key's file, starting with /");
    snprintf(config->storage_key, sizeof config->storage_key, "%s", value);
    return HERMES_OK;
}

static const struct setting {
    const char *name;
    hermes_status (*set)(struct config *config, const char *value);
    bool repeats;
} settings[] = {
    {"listen", config_add_listen, .repeats = true},
    {"workers", set_workers},
    {"timeout", set_timeout},
    {"metrics", config_set_metrics},
    {"audit", set_audit},
    {"audit_handshakes", set_audit_handshakes},
    {"storage_key", set_storage_key},
};

struct parser {
    struct hermes_bytes rest;
    int line;
    int set_at[COUNT_OF(settings)];
    hermes_status status; /* of the line at which it stopped */
    struct config config;
};

static hermes_status apply(struct parser *parser, const char *section, const char *name, const char *value)
{
    size_t length = strlen(value);
    bool quoted = length >= 2 && (value[0] == '"' || value[0] == '\'') && value[length - 1] == value[0];
    AUTO_FREE char *bare = quoted ? strndup(value + 1, length - 2) : strdup(value);

    REQUIRE_MEMORY(bare);
    REQUIRE(!*section, HERMES_ERR_MALFORMED, "this file has no sections; remove the line [%s] above", section);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcasecmp(name, settings[i].name) != 0)
            continue;
        REQUIRE(settings[i].repeats || !parser->set_at[i], HERMES_ERR_MALFORMED, "%s is already set on line %d", name,
                parser->set_at[i]);
        parser->set_at[i] = parser->line;
        TRY_IN(settings[i].set(&parser->config, bare), "%s", name);
        return HERMES_OK;
    }
    return FAIL(HERMES_ERR_MALFORMED,
                "there is no setting \"%s\"; there are listen, workers, timeout, metrics, audit, audit_handshakes and "
                "storage_key",
                name);
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    struct parser *parser = context;

    parser->status = apply(parser, section, name, value);
    return parser->status == HERMES_OK;
}

/* Leaves out indentation, which inih takes for the rest of the line before, and comments, which may be of any length.
 */
static hermes_status copy_line(char *out, size_t capacity, struct hermes_bytes line)
{
    size_t length = 0;

    REQUIRE(!memchr(line.data, '\0', line.size), HERMES_ERR_MALFORMED, "this is not text; save the file as UTF-8");
    for (size_t i = 0; i < line.size; i++) {
        char next = (char)line.data[i];
        if (length == 0 && isspace(line.data[i]))
            continue;
        if ((next == '#' || next == ';') && (length == 0 || isspace(line.data[i - 1])))
            break;
        REQUIRE(length + 1 < capacity, HERMES_ERR_LIMIT, "a setting has at most %zu characters", capacity - 1);
        out[length++] = next;
    }
    out[length] = '\0';
    return HERMES_OK;
}

/* Feeding inih line by line tells on_setting which line it has. */
static char *next_line(char *out, int capacity, void *context)
{
    struct parser *parser = context;
    const uint8_t *text = parser->rest.data;
    size_t length = 0;

    if (parser->status != HERMES_OK || parser->rest.size == 0)
        return NULL;
    while (length < parser->rest.size && text[length] != '\n' && text[length] != '\r')
        length++;
    size_t taken = length + (length < parser->rest.size);
    taken += taken < parser->rest.size && text[length] == '\r' && text[taken] == '\n';
    parser->rest = HERMES_BYTES(text + taken, parser->rest.size - taken);
    parser->line++;
    parser->status = copy_line(out, (size_t)capacity, HERMES_BYTES(text, length));
    return parser->status == HERMES_OK ? out : NULL;
}

hermes_status config_parse(struct config *out, const char *path, struct hermes_bytes text)
{
    struct parser parser = {.rest = text, .config = {.timeout_ms = NODE_DEFAULT_TIMEOUT_MS, .audit = AUDIT_STDERR}};
    int bad_line = ini_parse_stream(next_line, &parser, on_setting, &parser);

    if (bad_line != 0 && (parser.status == HERMES_OK || bad_line < parser.line))
        return FAIL(HERMES_ERR_MALFORMED, "%s:%d: expected \"name = value\"", path, bad_line);
    TRY_IN(parser.status, "%s:%d", path, parser.line);
    REQUIRE(parser.config.listen_count > 0, HERMES_ERR_MALFORMED, "%s lacks a line \"listen = HOST:PORT\"", path);
    *out = parser.config;
    return HERMES_OK;
}

hermes_status config_load(struct config *out, const char *path)
{
    AUTO_BUFFER struct hermes_buffer text = {0};

    TRY(hermes_file_read(path, CONFIG_FILE_LIMIT, &text));
    return config_parse(out, path, hermes_buffer_bytes(&text));
}

void config_write_first(struct hermes_buffer *out, const struct config *config)
{
    hermes_write_format(out, "# See sharesd(8). 'sharesd check' tests this file, and SIGHUP reloads it.\n\n");
    for (size_t i = 0; i < config->listen_count; i++)
        hermes_write_format(out, "listen = %s\n", config->listen[i]);
    if (*config->metrics)
        hermes_write_format(out, "metrics = %s\n", config->metrics);
    if (*config->storage_key)
        hermes_write_format(out, "storage_key = %s\n", config->storage_key);
    hermes_write_format(out, "\n# The defaults:\n# workers = auto\n# timeout = %ds\n# metrics = off\n# audit = %s\n",
                        NODE_DEFAULT_TIMEOUT_MS / 1000, AUDIT_STDERR);
}
