#include "provider/keyring.h"

#include <hermes/bytes.h>

#include "provider/grouping.h"

hermes_status keyring_take_offer(struct database *store, const struct stored_kpi *kpi, const uint8_t *member,
                                 struct hermes_bytes offer)
{
    uint8_t share_key[KEY_SIZE];

    TRY(offer_read(share_key, offer, &kpi->definition.kpi, member));
    return database_execute(
        store, "INSERT INTO offers VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET body = ?3 WHERE body != ?3",
        WITH(SQL_INT(kpi->id), SQL_ID(member), SQL_BLOB(offer)));
}

/* Appends a struct paillier_peer for each row of traits and a group. A group that exists counts as one cohort, so that
 * it stays as it is. */
static hermes_status load_peers(struct database *store, const char *sql, const struct parameter *parameters,
                                struct hermes_buffer *peers)
{
    AUTO_QUERY query = query_start(store, sql, parameters);

    while (query_next(&query)) {
        uint32_t group = (uint32_t)query_int(&query, 1);
        struct paillier_peer peer = {.point = grouping_point(query_blob(&query, 0)), .group = group, .cohort = group};
        hermes_write(peers, &peer, sizeof peer);
    }
    TRY(query.status);
    return hermes_buffer_status(peers);
}

#define OF_APPLICANTS " FROM peers JOIN offers USING (kpi, member) WHERE kpi = ?1 AND active ORDER BY member"

static hermes_status write_group(struct database *store, const struct stored_kpi *kpi,
                                 const struct paillier_peer *peers, uint32_t group, struct hermes_buffer *body)
{
    AUTO_QUERY query = query_start(store, "SELECT member, body" OF_APPLICANTS, WITH(SQL_INT(kpi->id)));
    AUTO_BUFFER struct hermes_buffer order = {0};

    paillier_kpi_write(&order, &kpi->definition.kpi);
    hermes_write_u32(&order, group);
    for (const struct paillier_peer *peer = peers; query_next(&query); peer++) {
        if (peer->group != group)
            continue;
        write_bytes(&order, query_blob(&query, 0));
        hermes_write_field16(&order, query_blob(&query, 1));
    }
    TRY(hermes_buffer_status(&order));
    hermes_write_field32(body, hermes_buffer_bytes(&order));
    return query.status;
}

hermes_status keyring_request(struct database *store, const struct stored_kpi *kpi, struct hermes_buffer *body,
                              size_t *groups)
{
    AUTO_BUFFER struct hermes_buffer loaded = {0};

    BEGIN(store); /* so that each query sees the same members */
    TRY(load_peers(store, "SELECT traits, 0" OF_APPLICANTS, WITH(SQL_INT(kpi->id)), &loaded));
    struct paillier_peer *peers = (struct paillier_peer *)loaded.data;
    size_t count = loaded.size / sizeof *peers;
    TRY(paillier_groups_update(peers, count, kpi->group_size, (uint64_t)kpi->id));

    *groups = 0;
    for (size_t i = 0; i < count; i++)
        *groups = peers[i].group > *groups ? peers[i].group : *groups;
    for (uint32_t group = 1; group <= *groups; group++)
        TRY(write_group(store, kpi, peers, group, body));
    return COMMIT();
}

static hermes_status add_key(struct database *store, struct hermes_bytes encoding, const uint8_t *authority)
{
    AUTO_GROUP_KEY key = {0};
    const struct paillier_charter *charter = &key.charter;
    struct stored_kpi kpi;

    TRY(group_key_read(&key, encoding, authority));
    TRY(store_find_kpi(store, charter->terms.kpi.name, &kpi));
    REQUIRE(paillier_kpi_equal(&charter->terms.kpi, &kpi.definition.kpi), HERMES_ERR_DENIED,
            "a key is for another definition of %s", kpi.definition.kpi.name);
    TRY(database_execute(
        store, "INSERT OR IGNORE INTO group_keys VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        WITH(SQL_INT(kpi.id), SQL_INT(key.edition), SQL_INT(key.group), SQL_INT(charter->terms.first_period),
             SQL_INT(charter->terms.last_period), SQL_INT(charter->retirement), SQL_INT(charter->terms.colluders),
             SQL_INT(charter->least_submissions), SQL_INT(charter->least_check_ins), SQL_BLOB(encoding))));
    if (database_changes(store) == 0)
        return HERMES_OK;

    int64_t id = database_last_id(store);
    for (size_t i = 0; i < charter->terms.holder_count; i++)
        TRY(database_execute(store, "INSERT INTO places VALUES (?1, ?2, TRUE, TRUE)",
                             WITH(SQL_INT(id), SQL_ID(charter->terms.holders + i * KEY_SIZE))));
    return HERMES_OK;
}

hermes_status keyring_load(struct database *store, struct hermes_bytes set, const struct identity *provider)
{
    struct hermes_reader in;

    TRY(document_read(&in, &key_set_type, set, provider->authority));
    hermes_status status = store_set_roll(store, hermes_read_field32(&in), provider);
    if (status != HERMES_ERR_STALE)
        TRY(status);
    BEGIN(store);
    while (in.rest.size > 0)
        TRY(add_key(store, hermes_read_field32(&in), provider->authority));
    return COMMIT();
}

static hermes_status place_newcomer(struct database *store, const struct stored_kpi *kpi, const uint8_t *member,
                                    int64_t edition)
{
    const struct parameter *parameters = WITH(SQL_INT(kpi->id), SQL_ID(member), SQL_INT(edition));
    AUTO_BUFFER struct hermes_buffer loaded = {0};

    TRY(load_peers(store,
                   "SELECT traits, 0 AS number FROM peers WHERE kpi = ?1 AND member = ?2 UNION ALL"
                   " SELECT traits, group_keys.peer_group FROM group_keys JOIN places ON group_key = id"
                   " LEFT JOIN peers USING (kpi, member) WHERE kpi = ?1 AND edition = ?3 AND holds ORDER BY number",
                   parameters, &loaded));
    struct paillier_peer *newcomer = (struct paillier_peer *)loaded.data;
    REQUIRE(newcomer, HERMES_ERR_NOT_FOUND, "the member has no traits");
    TRY(paillier_groups_update(newcomer, loaded.size / sizeof *newcomer, PAILLIER_MAX_CONTRIBUTORS, 0));
    return database_execute(store,
                            "INSERT OR IGNORE INTO places SELECT id, ?2, FALSE, FALSE FROM group_keys"
                            " WHERE kpi = ?1 AND edition = ?3 AND peer_group = ?4",
                            WITH(SQL_INT(kpi->id), SQL_ID(member), SQL_INT(edition), SQL_INT(newcomer->group)));
}

hermes_status keyring_place(struct database *store, const struct stored_kpi *kpi, const uint8_t *member)
{
    const struct parameter *parameters = WITH(SQL_INT(kpi->id), SQL_ID(member));
    int64_t is_registered, edition;

    BEGIN(store);
    TRY(database_int(store, &is_registered, "SELECT active FROM peers WHERE kpi = ?1 AND member = ?2", parameters));
    REQUIRE(is_registered, HERMES_ERR_DENIED, "this member has not registered for the KPI");
    for (int64_t last = 0;; last = edition) {
        TRY(database_int(store, &edition,
                         "SELECT edition FROM group_keys WHERE kpi = ?1 AND edition > ?3 EXCEPT SELECT edition"
                         " FROM group_keys JOIN places ON group_key = id WHERE kpi = ?1 AND member = ?2 ORDER BY 1",
                         WITH(SQL_INT(kpi->id), SQL_ID(member), SQL_INT(last))));
        if (edition == 0)
            return COMMIT();
        TRY(place_newcomer(store, kpi, member, edition));
    }
}

hermes_status keyring_place_all(struct database *store, const struct stored_kpi *kpi)
{
    AUTO_BUFFER struct hermes_buffer ids = {0};

    TRY(store_join_blobs(store, &ids, "SELECT member FROM peers WHERE kpi = ?1 AND active", WITH(SQL_INT(kpi->id))));
    for (size_t at = 0; at + KEY_SIZE <= ids.size; at += KEY_SIZE)
        TRY(keyring_place(store, kpi, ids.data + at));
    return HERMES_OK;
}
