/* P-256 with compressed points. The shared secret is the x coordinate. */
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/obj_mac.h>
#include <pthread.h>

#include "crypto/dh.h"
#include "crypto/libraries.h"

enum {
    COORDINATE_SIZE = 32,
    POINT_SIZE = 1 + COORDINATE_SIZE,
    SECRET_SIZE = COORDINATE_SIZE + 8 /* reduced by the order, with a bias under 2^-64 */
};

DEFINE_AUTO(EC_POINT, EC_POINT_clear_free)
DEFINE_AUTO(BN_CTX, BN_CTX_free)

static EC_GROUP *curve;

static void load_curve(void)
{
    curve = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
}

static hermes_status load_scalar(BIGNUM **out, const struct graphene_dh_key *key, BN_CTX *work)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    AUTO(BN_clear_free) BIGNUM *scalar = BN_secure_new();

    pthread_once(&once, load_curve);
    REQUIRE_OPENSSL(curve && scalar && work, HERMES_ERR_SYSTEM, "cannot set up P-256");
    BN_set_flags(scalar, BN_FLG_CONSTTIME);
    REQUIRE_OPENSSL(BN_bin2bn(key->secret, SECRET_SIZE, scalar) &&
                        BN_nnmod(scalar, scalar, EC_GROUP_get0_order(curve), work),
                    HERMES_ERR_SYSTEM, "cannot set up P-256");
    *out = TAKE(scalar);
    return HERMES_OK;
}

static hermes_status derive_public(struct graphene_dh_key *key)
{
    AUTO(BN_CTX_free) BN_CTX *work = BN_CTX_secure_new();
    AUTO(BN_clear_free) BIGNUM *scalar = NULL;

    TRY(load_scalar(&scalar, key, work));
    AUTO(EC_POINT_clear_free) EC_POINT *point = EC_POINT_new(curve);
    REQUIRE_OPENSSL(point && EC_POINT_mul(curve, point, scalar, NULL, NULL, work) &&
                        EC_POINT_point2oct(curve, point, POINT_CONVERSION_COMPRESSED, key->public_value, POINT_SIZE,
                                           work) == POINT_SIZE,
                    HERMES_ERR_SYSTEM, "cannot make a P-256 key");
    return HERMES_OK;
}

static hermes_status agree(const struct graphene_dh_key *key, struct graphene_dh_job *jobs, size_t count)
{
    AUTO(BN_CTX_free) BN_CTX *work = BN_CTX_secure_new();
    AUTO(BN_clear_free) BIGNUM *scalar = NULL;

    TRY(load_scalar(&scalar, key, work));
    AUTO(BN_clear_free) BIGNUM *x = BN_secure_new();
    AUTO(EC_POINT_clear_free) EC_POINT *peer = EC_POINT_new(curve);
    AUTO(EC_POINT_clear_free) EC_POINT *product = EC_POINT_new(curve);
    REQUIRE_MEMORY(x && peer ? product : NULL);

    for (struct graphene_dh_job *job = jobs; job < jobs + count; job++) {
        if (job->status != HERMES_OK)
            continue;
        /* Decoding checks the curve's equation, and infinity has no encoding of this length. */
        if (!EC_POINT_oct2point(curve, peer, job->peer.data, POINT_SIZE, work)) {
            ERR_clear_error();
            job->status = HERMES_ERR_VERIFY;
            continue;
        }
        REQUIRE_OPENSSL(EC_POINT_mul(curve, product, NULL, peer, scalar, work) &&
                            EC_POINT_get_affine_coordinates(curve, product, x, NULL, work) &&
                            BN_bn2binpad(x, job->shared, COORDINATE_SIZE) == COORDINATE_SIZE,
                        HERMES_ERR_SYSTEM, "cannot multiply on P-256");
    }
    return HERMES_OK;
}

const struct graphene_group graphene_p256 = {"P256", SECRET_SIZE, POINT_SIZE, COORDINATE_SIZE, derive_public, agree};
