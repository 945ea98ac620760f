#include "shares.h"

#include <sys/resource.h>

enum {
    SPARE_DESCRIPTORS = 16, /* for listeners, the loop and the key server */
    RESERVE_FRACTION = 8,
    IPV6_NETWORK_SIZE = 8
};

void shares_init(struct shares *shares, size_t capacity, const char *what)
{
    *shares = (struct shares){.what = what, .free = capacity, .reserve = capacity / RESERVE_FRACTION};
    TAILQ_INIT(&shares->holders);
}

size_t shares_fit_descriptors(size_t most, size_t descriptors_each)
{
    struct rlimit limit = {.rlim_max = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &limit); /* program_loop raises it to the hard limit */
    return MIN(most, (limit.rlim_max - MIN(limit.rlim_max, SPARE_DESCRIPTORS)) / descriptors_each);
}

/* A stranger's kid is only its claim, and an IPv6 host has a whole /64 to choose from. */
static void name_client(uint8_t key[GRAPHENE_KID_SIZE], const struct graphene_session *session)
{
    const struct graphene_record *record = graphene_session_record(session);
    struct in6_addr host = hermes_address_host(graphene_session_address(session));

    memset(key, 0, GRAPHENE_KID_SIZE);
    if (record)
        memcpy(key, record->kid, sizeof record->kid);
    else
        memcpy(key, &host, IN6_IS_ADDR_V4MAPPED(&host) ? sizeof host : IPV6_NETWORK_SIZE);
}

struct holder *shares_find(const struct shares *shares, const struct graphene_session *session)
{
    uint8_t key[GRAPHENE_KID_SIZE];

    name_client(key, session);
    return tree_find(&shares->tree, key, compare_hashes);
}

hermes_status shares_check(const struct shares *shares, const struct graphene_session *session)
{
    const struct graphene_record *record = graphene_session_record(session);
    const struct holder *holder = shares_find(shares, session);
    size_t held = holder ? holder->count : 0;
    char address[HERMES_ADDRESS_TEXT_SIZE];

    REQUIRE(held < shares->free && (held == 0 || shares->free > shares->reserve), HERMES_ERR_BUSY,
            "\"%s\" has its share of the %s: it holds %zu, and %zu are free",
            record ? record->name : hermes_address_format(graphene_session_address(session), address), shares->what,
            held, shares->free);
    return HERMES_OK;
}

static hermes_status holder_new(struct holder **out, struct shares *shares, const struct graphene_session *session)
{
    AUTO_FREE struct holder *holder = calloc(1, sizeof *holder);

    REQUIRE_MEMORY(holder);
    name_client(holder->key, session);
    REQUIRE_MEMORY(tsearch(holder, &shares->tree, compare_hashes));
    holder->shares = shares;
    TAILQ_INIT(&holder->claims);
    TAILQ_INSERT_TAIL(&shares->holders, holder, entry);
    *out = TAKE(holder);
    return HERMES_OK;
}

hermes_status shares_take(struct shares *shares, const struct graphene_session *session, struct claim *claim,
                          void *item)
{
    struct holder *holder = shares_find(shares, session);

    TRY(shares_check(shares, session));
    if (!holder)
        TRY(holder_new(&holder, shares, session));
    *claim = (struct claim){.holder = holder, .item = item};
    TAILQ_INSERT_TAIL(&holder->claims, claim, entry);
    holder->count++;
    shares->free--;
    return HERMES_OK;
}

void shares_release(struct claim *claim)
{
    struct holder *holder = TAKE(claim->holder);

    if (!holder)
        return;
    TAILQ_REMOVE(&holder->claims, claim, entry);
    holder->shares->free++;
    if (--holder->count > 0)
        return;
    tdelete(holder, &holder->shares->tree, compare_hashes);
    TAILQ_REMOVE(&holder->shares->holders, holder, entry);
    free(holder);
}

void *shares_next_in_turn(struct shares *shares)
{
    struct holder *holder = TAILQ_FIRST(&shares->holders);

    if (!holder)
        return NULL;
    TAILQ_REMOVE(&shares->holders, holder, entry);
    TAILQ_INSERT_TAIL(&shares->holders, holder, entry);
    return TAILQ_FIRST(&holder->claims)->item;
}
