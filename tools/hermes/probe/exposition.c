#include "exposition.h"

#include <inttypes.h>
#include <jansson.h>

#include <hermes/clock.h>

enum metric {
    READABLE,
    CAN_SIGN,
    THRESHOLD,
    NODES,
    NODES_IN_REACH,
    NODES_READY,
    CERTIFICATE_PRESENT,
    CERTIFICATE_ISSUED,
    CERTIFICATE_EXPIRY,
    CERTIFICATE_REVOKED,
    RENEWAL_FAILING,
    RENEWAL_SUCCESS,
    METRIC_COUNT
};

static const struct {
    const char *name;
    const char *help;
} METRICS[METRIC_COUNT] = {
    [READABLE] = {"key_file_readable", "1 if the file can be read and is a key file."},
    [CAN_SIGN] = {"key_can_sign", "1 if the nodes have just made a valid signature for this server."},
    [THRESHOLD] = {"key_threshold", "Nodes that a signature needs."},
    [NODES] = {"key_nodes", "Nodes that hold the key."},
    [NODES_IN_REACH] = {"key_nodes_in_reach", "Nodes that answer this server, even with a refusal."},
    [NODES_READY] = {"key_nodes_ready", "Nodes that would do their part of a signature for this server."},
    [CERTIFICATE_PRESENT] = {"certificate_present", "1 if there is a certificate for the key."},
    [CERTIFICATE_ISSUED] = {"certificate_issued_timestamp_seconds", "The last renewal: when it became valid."},
    [CERTIFICATE_EXPIRY] = {"certificate_expiry_timestamp_seconds", "When the certificate expires."},
    [CERTIFICATE_REVOKED] = {"certificate_revoked", "1 if hermes-renew found it revoked, and has not replaced it."},
    [RENEWAL_FAILING] = {"renewal_failing", "1 if the last run of hermes-renew failed for this certificate."},
    [RENEWAL_SUCCESS] = {"renewal_success_timestamp_seconds", "When hermes-renew last left it current, or 0."},
};

struct sample {
    bool applies;
    int64_t value;
};

static struct sample sample_of(const struct examination *examination, enum metric metric)
{
    const struct signing_test *test = &examination->test;
    bool readable = examination->key[0] != '\0';
    bool has_nodes = test->count > 0;
    bool certified = examination->has_certificate;
    bool renewed = examination->is_renewed;
    const struct sample samples[METRIC_COUNT] = {
        [READABLE] = {true, readable},
        [CAN_SIGN] = {true, test->can_sign},
        [THRESHOLD] = {has_nodes, test->threshold},
        [NODES] = {has_nodes, (int64_t)test->count},
        [NODES_IN_REACH] = {has_nodes, signing_test_count_in_reach(test)},
        [NODES_READY] = {has_nodes, signing_test_count_ready(test)},
        [CERTIFICATE_PRESENT] = {readable, certified},
        [CERTIFICATE_ISSUED] = {certified, examination->valid_from},
        [CERTIFICATE_EXPIRY] = {certified, examination->valid_until},
        [CERTIFICATE_REVOKED] = {renewed, examination->is_revoked},
        [RENEWAL_FAILING] = {renewed, examination->renewal_fails},
        [RENEWAL_SUCCESS] = {renewed, examination->renewal_succeeded},
    };
    return samples[metric];
}

static bool is_utf8(const char *text)
{
    json_auto_t *string = json_string(text);

    return string != NULL;
}

/* node_exporter drops the whole file for one value that is not UTF-8, so such bytes are spelt out. */
static void write_label(struct hermes_buffer *out, const char *before, const char *text)
{
    bool valid = is_utf8(text);

    hermes_write_format(out, "%s=\"", before);
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        if (*at == '\n')
            hermes_write_format(out, "\\n");
        else if (*at == '"' || *at == '\\')
            hermes_write_format(out, "\\%c", *at);
        else if (*at < ' ' || (*at > '~' && !valid))
            hermes_write_format(out, "\\\\x%02x", *at);
        else
            hermes_write_u8(out, *at);
    }
    hermes_write_u8(out, '"');
}

static void write_heading(struct hermes_buffer *out, const char *name, const char *help)
{
    hermes_write_format(out, "# HELP hermes_%s %s\n# TYPE hermes_%s gauge\n", name, help, name);
}

static void write_sample(struct hermes_buffer *out, const char *name, const struct examination *examination,
                         const char *node, int64_t value)
{
    hermes_write_format(out, "hermes_%s", name);
    write_label(out, "{file", examination->path);
    write_label(out, ",key", examination->key);
    if (node)
        write_label(out, ",node", node);
    hermes_write_format(out, "} %" PRId64 "\n", value);
}

void exposition_write(struct hermes_buffer *out, const struct examination *examinations, size_t count)
{
    const struct examination *end = examinations + count;

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        write_heading(out, METRICS[metric].name, METRICS[metric].help);
        for (const struct examination *each = examinations; each < end; each++) {
            struct sample sample = sample_of(each, metric);

            if (sample.applies)
                write_sample(out, METRICS[metric].name, each, NULL, sample.value);
        }
    }
    write_heading(out, "node_ready", "1 if that node would do its part of a signature for this server.");
    for (const struct examination *each = examinations; each < end; each++)
        for (size_t i = 0; i < each->test.count; i++)
            write_sample(out, "node_ready", each, each->test.nodes[i].name, each->test.nodes[i].status == HERMES_OK);
    write_heading(out, "probe_timestamp_seconds", "When this was written.");
    hermes_write_format(out, "hermes_probe_timestamp_seconds %" PRIu64 "\n", hermes_unix_time());
}
