/* What a key type supplies. The public functions check what is the same for all types, and then call its table. */
#pragma once

#include <stdatomic.h>

#include <keytype/commitment.h>
#include <keytype/operation.h>

enum {
    THRESHOLD_MIN = 2 /* with 1, a share would be the key */
};

struct scheme {
    atomic_uint references;
    struct key_params params;
    struct rsa_constants *rsa; /* P-256 needs none */
};

/* In secret memory, and followed there by the type's own part. */
struct share {
    atomic_uint references;
    unsigned threshold;
    struct scheme *scheme;
    union {
        void *own;
        struct rsa_share *rsa;
        struct scalar *p256;
    };
};

/* An entry does the work of the public function of the same name, on shapes, indices and counts that are valid. */
struct key_type_table {
    const char *name;
    const char *algorithm;
    const char *family; /* for people, before the bits */
    bool can_be_additive;
    bool signs_jointly;

    /* The public half. */
    hermes_status (*params_check)(const struct key_params *params);
    struct public_half (*public_half)(const struct key_params *params);
    hermes_status (*set_public_half)(struct key_params *params, struct public_half half);
    void (*public_der)(struct hermes_buffer *out, const struct key_params *params);
    unsigned (*bits)(const struct key_params *params);
    hermes_status (*scheme_open)(struct scheme *scheme); /* optional, with the next, which also follows a failure */
    void (*scheme_close)(struct scheme *scheme);

    /* Operations. `digest` is the operation's data, hashed if that is a handshake. */
    enum operation_kind digest_kind, handshake_kind;
    unsigned numbers_in_result; /* each of params->size bytes */
    double (*operation_price)(const struct key_params *params, unsigned threshold);
    hermes_status (*operation_input)(uint8_t *x, const struct operation *operation, struct hermes_bytes digest,
                                     const struct key_params *params, struct hashes *hashes);

    /* Only for a type whose nodes sign jointly. */
    hermes_status (*joint_combine)(uint8_t *result, const struct scheme *scheme, const uint8_t *input,
                                   const struct hermes_bytes *partials, size_t count);

    /* Sharing. A split is a dealing by one dealer, who has the whole key. */
    hermes_status (*deal_key)(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                              const struct scheme *scheme, const struct hermes_bytes *secrets, size_t count,
                              struct sharing_shape shape);
    hermes_status (*share_deal)(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                                const struct share *share, unsigned index, index_set dealers,
                                struct sharing_shape target);
    hermes_status (*share_assemble)(struct share **out, struct scheme *scheme, unsigned threshold,
                                    const struct hermes_bytes *subshares, size_t count);
    void (*share_encode)(struct hermes_buffer *out, const struct share *share);
    hermes_status (*share_decode)(struct share **out, struct scheme *scheme, unsigned threshold,
                                  struct hermes_bytes encoded);

    /* Commitments. The others are given only such as have passed the first. */
    hermes_status (*commitments_check_form)(const struct scheme *scheme, const struct committed *committed);
    hermes_status (*commitments_combine)(struct hermes_buffer *out, const struct scheme *scheme,
                                         const struct hermes_bytes *dealt, size_t count);
    hermes_status (*share_fits)(bool *fits, const struct share *share, unsigned index, const struct committed *sharing);
    hermes_status (*subshare_fits)(bool *fits, const struct scheme *scheme, const struct subshare *subshare);
    hermes_status (*share_prove)(struct hermes_buffer *proof, const struct share *share, unsigned index,
                                 struct hermes_bytes context);
    hermes_status (*proofs_check)(const struct scheme *scheme, const struct committed *sharing,
                                  struct hermes_bytes context, const struct proof *proofs, size_t count);

    /* Only for a type that had sharings of format 1. */
    hermes_status (*share_test)(const struct share *share, struct hermes_bytes context, uint8_t *value);
    hermes_status (*sharing_check)(const struct scheme *scheme, struct hermes_bytes context, unsigned threshold,
                                   const struct partial *values, size_t count);

    /* Only for a type whose keys the nodes can generate. */
    hermes_status (*generation_deal)(struct hermes_buffer *subshares, struct hermes_buffer *contribution,
                                     struct sharing_shape shape, struct hermes_bytes hedge);
    hermes_status (*generation_check)(struct sharing_shape shape, struct hermes_bytes contribution, unsigned receiver,
                                      struct hermes_bytes subshare);
    hermes_status (*generation_finish)(struct key_params *params, struct hermes_buffer *commitments,
                                       struct sharing_shape shape, const struct hermes_bytes *contributions,
                                       size_t count);
};

/* The type of an entry's function, to declare one with. */
#define KEY_TYPE_ENTRY(name) __typeof__(*((struct key_type_table *)NULL)->name)

extern const struct key_type_table rsa_table, p256_table;

/* NULL for a type that this release does not know, which key_params_check refuses. */
const struct key_type_table *table_of(enum key_type type);

static inline const struct key_type_table *scheme_table(const struct scheme *scheme)
{
    return table_of(scheme->params.type);
}

/* The set must not be empty. */
static inline unsigned highest_index(index_set set)
{
    return INDEX_MAX - (unsigned)__builtin_clz(set);
}

HERMES_MUST_USE hermes_status check_threshold(const struct key_params *params, unsigned threshold);
HERMES_MUST_USE hermes_status check_index(const struct key_params *params, unsigned index);

/* Its own part is own_size zeros. NULL if memory is short. */
struct share *share_new(struct scheme *scheme, unsigned threshold, size_t own_size);
