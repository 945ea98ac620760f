/* The file is version u8 | an X25519 secret key, and is named after the public key. */
#include "member/share_keys.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/file.h>

#define FILE_PREFIX "share-key-"

enum {
    FILE_VERSION = 1,
    FILE_SIZE = 1 + KEY_SIZE,
    NAME_BYTES = 8
};

static hermes_status path_of(char *path, const struct home *home, const uint8_t *public_key)
{
    char name[sizeof FILE_PREFIX + 2 * (size_t)NAME_BYTES] = FILE_PREFIX;

    sodium_bin2hex(name + strlen(FILE_PREFIX), sizeof name - strlen(FILE_PREFIX), public_key, NAME_BYTES);
    return hermes_path_join(path, home->folder, name);
}

static hermes_status make_key(struct home *home, const struct paillier_kpi *kpi, uint8_t public_key[KEY_SIZE])
{
    AUTO_SECRET uint8_t *file = hermes_secret_alloc(FILE_SIZE);
    char path[PATH_MAX];

    REQUIRE_MEMORY(file);
    file[0] = FILE_VERSION;
    crypto_box_keypair(public_key, file + 1);
    TRY(path_of(path, home, public_key));
    TRY(hermes_file_create(path, HERMES_BYTES(file, FILE_SIZE), 0600));
    return database_execute(home->database, "INSERT INTO share_keys (public, kpi) VALUES (?1, ?2)",
                            WITH(SQL_ID(public_key), SQL_TEXT(kpi->name)));
}

hermes_status share_keys_offer(struct home *home, const struct paillier_kpi *kpi, struct hermes_buffer *offer)
{
    AUTO_BUFFER struct hermes_buffer unused = {0};
    uint8_t fresh[KEY_SIZE];

    TRY(database_blob(home->database, &unused, "SELECT public FROM share_keys WHERE kpi = ?1 AND keep_until = 0",
                      WITH(SQL_TEXT(kpi->name))));
    if (unused.size == KEY_SIZE)
        return offer_write(offer, kpi, unused.data, home->identity);
    TRY(make_key(home, kpi, fresh));
    return offer_write(offer, kpi, fresh, home->identity);
}

hermes_status share_keys_note_use(struct home *home, const struct group_key *key)
{
    unsigned holder = paillier_charter_holder(&key->charter, home->identity->keys.sign);

    if (holder == 0)
        return HERMES_OK;
    return database_execute(
        home->database, "UPDATE share_keys SET keep_until = ?2 WHERE public = ?1 AND keep_until NOT BETWEEN 1 AND ?2",
        WITH(SQL_ID(group_key_box(key, holder).data), SQL_INT(key->charter.retirement)));
}

hermes_status share_keys_open(struct home *home, const struct group_key *key, struct hermes_buffer *share)
{
    AUTO_BUFFER struct hermes_buffer file = {.secret = true};
    unsigned holder = paillier_charter_holder(&key->charter, home->identity->keys.sign);
    char path[PATH_MAX];

    REQUIRE(holder != 0, HERMES_ERR_DENIED, "this member holds no share of the group's key");
    struct hermes_bytes box = group_key_box(key, holder);
    TRY(path_of(path, home, box.data));
    TRY_IN(hermes_file_read(path, FILE_SIZE, &file), "this member's share is gone");

    uint8_t *out = hermes_write_space(share, paillier_share_size(key->charter.key));
    REQUIRE_MEMORY(out);
    REQUIRE(file.size == FILE_SIZE && file.data[0] == FILE_VERSION &&
                crypto_box_seal_open(out, box.data + KEY_SIZE, box.size - KEY_SIZE, box.data, file.data + 1) == 0,
            HERMES_ERR_VERIFY, "%s is damaged", path);
    return HERMES_OK;
}

hermes_status share_keys_erase_old(struct home *home)
{
    for (;;) {
        AUTO_BUFFER struct hermes_buffer old = {0};
        char path[PATH_MAX];

        TRY(database_blob(home->database, &old,
                          "SELECT public FROM share_keys WHERE keep_until BETWEEN 1 AND ?1"
                          " OR kpi IN (SELECT name FROM kpis WHERE NOT active)",
                          WITH(SQL_INT(hermes_unix_time()))));
        if (old.size != KEY_SIZE)
            return HERMES_OK;
        TRY(path_of(path, home, old.data));
        REQUIRE_ERRNO(unlink(path) == 0 || errno == ENOENT, "cannot erase %s", path);
        TRY(hermes_file_sync_parent(path));
        TRY(database_execute(home->database, "DELETE FROM share_keys WHERE public = ?1", WITH(SQL_ID(old.data))));
    }
}
