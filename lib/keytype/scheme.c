/* A key's parameters. In a roster: type and mode (4 bits each) | index limit (1) | number (8) | bytes (field16). */
#include <stdio.h>
#include <string.h>

#include "type.h"

enum {
    MODE_BITS = 4
};

const struct key_type_table *table_of(enum key_type type)
{
    static const struct key_type_table *const tables[] = {[KEY_RSA] = &rsa_table, [KEY_P256] = &p256_table};

    return (size_t)type < COUNT_OF(tables) ? tables[type] : NULL;
}

static hermes_status check_type(enum key_type type)
{
    REQUIRE(table_of(type), HERMES_ERR_VERSION, "key type %d is unknown to this release", type);
    return HERMES_OK;
}

hermes_status key_params_check(const struct key_params *params)
{
    const struct key_type_table *table = table_of(params->type);

    TRY(check_type(params->type));
    REQUIRE(params->mode == SHARING_THRESHOLD || params->mode == SHARING_ADDITIVE, HERMES_ERR_INVALID,
            "unknown sharing mode %d", params->mode);
    REQUIRE(params->mode != SHARING_ADDITIVE || table->can_be_additive, HERMES_ERR_INVALID,
            "an %s key has no additive mode; give it a threshold of all its nodes", table->algorithm);
    REQUIRE(params->index_limit >= THRESHOLD_MIN && params->index_limit <= INDEX_MAX, HERMES_ERR_INVALID,
            "the limit on a key's nodes must be from %d to %d, not %u", THRESHOLD_MIN, INDEX_MAX, params->index_limit);
    return table->params_check(params);
}

struct public_half key_public_half(const struct key_params *params)
{
    return table_of(params->type)->public_half(params);
}

bool key_params_equal(const struct key_params *a, const struct key_params *b)
{
    struct public_half of_a = key_public_half(a), of_b = key_public_half(b);

    return a->type == b->type && a->mode == b->mode && a->index_limit == b->index_limit && of_a.number == of_b.number &&
           of_a.bytes.size == of_b.bytes.size && memcmp(of_a.bytes.data, of_b.bytes.data, of_a.bytes.size) == 0;
}

void key_params_write(struct hermes_buffer *out, const struct key_params *params)
{
    struct public_half half = key_public_half(params);

    hermes_write_u8(out, (uint8_t)(params->type << MODE_BITS | params->mode));
    hermes_write_u8(out, params->index_limit);
    hermes_write_u64(out, half.number);
    hermes_write_field16(out, half.bytes);
}

hermes_status key_params_read(struct key_params *params, struct hermes_reader *in)
{
    unsigned type_and_mode = hermes_read_u8(in);
    struct public_half half;

    *params = (struct key_params){.type = type_and_mode >> MODE_BITS, .mode = type_and_mode % (1 << MODE_BITS)};
    params->index_limit = hermes_read_u8(in);
    half.number = hermes_read_u64(in);
    half.bytes = hermes_read_field16(in);
    TRY(hermes_reader_status(in, "the public key"));
    TRY(check_type(params->type));
    return table_of(params->type)->set_public_half(params, half);
}

hermes_status key_public_der(struct hermes_buffer *out, const struct key_params *params)
{
    table_of(params->type)->public_der(out, params);
    return hermes_buffer_status(out);
}

const char *key_type_name(enum key_type type)
{
    return table_of(type)->name;
}

const char *key_describe(const struct key_params *params, char text[KEY_DESCRIPTION_SIZE])
{
    snprintf(text, KEY_DESCRIPTION_SIZE, "%s-%u", table_of(params->type)->family, key_bits(params));
    return text;
}

unsigned key_bits(const struct key_params *params)
{
    return table_of(params->type)->bits(params);
}

bool key_signs_jointly(const struct key_params *params)
{
    return table_of(params->type)->signs_jointly;
}

size_t key_result_size(const struct key_params *params)
{
    return table_of(params->type)->numbers_in_result * params->size;
}

hermes_status scheme_new(struct scheme **out, const struct key_params *params)
{
    TRY(key_params_check(params));
    AUTO(scheme_release) struct scheme *scheme = calloc(1, sizeof *scheme);
    REQUIRE_MEMORY(scheme);
    atomic_init(&scheme->references, 1);
    scheme->params = *params;
    if (scheme_table(scheme)->scheme_open)
        TRY(scheme_table(scheme)->scheme_open(scheme));
    *out = TAKE(scheme);
    return HERMES_OK;
}

struct scheme *scheme_keep(struct scheme *scheme)
{
    if (scheme)
        atomic_fetch_add(&scheme->references, 1);
    return scheme;
}

void scheme_release(struct scheme *scheme)
{
    if (!scheme || atomic_fetch_sub(&scheme->references, 1) > 1)
        return;
    if (scheme_table(scheme)->scheme_close)
        scheme_table(scheme)->scheme_close(scheme);
    free(scheme);
}

const struct key_params *scheme_params(const struct scheme *scheme)
{
    return &scheme->params;
}
