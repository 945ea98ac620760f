/* Plays one scene of a tallied KPI on a copy of the stored folders, and damages one message, file or stored value.
 * The member's calls go straight to the provider's service, and every signature passes.
 *
 * Input: scene u8 | victim u8 | which of that kind u8 | a cell's row u8 | the damage. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>

#include <hermes/bytes.h>
#include <hermes/clock.h>

#include "common/dealer.h"
#include "damage.h"
#include "fuzz.h"
#include "keys.h"
#include "member/share_keys.h"
#include "member/visit.h"
#include "provider/keyring.h"
#include "provider/service.h"
#include "provider/status.h"
#include "report/report.h"
#include "seeded.h"

#define STORED(name) TESTS_DIR "/samples/peerbench/tallied-v1/" name

enum {
    NOW = 1754049600, /* 2025-08-01, when 2025-Q1 has a result and 2025-Q2 awaits the member's check-in */
    OPEN_PERIOD = 2025 * 12 + 6
};

enum victim {
    NOTHING,
    A_REQUEST,
    A_REPLY,
    A_FILE,
    A_MEMBERS_CELL,
    A_PROVIDERS_CELL,
    VICTIMS
};

static struct world {
    enum victim victim;
    uint8_t which, row;
    struct damage damage;
    size_t passed; /* things of the victim's kind */

    char folder[PATH_MAX];
    struct home home;
    struct identity *provider, *authority;
    struct service service;
} world;

static struct hermes_buffer pass_on(enum victim kind, struct hermes_bytes genuine)
{
    bool is_victim = kind == world.victim && world.passed++ == world.which;

    return damaged_copy(genuine, is_victim ? world.damage : (struct damage){0});
}

__typeof__(hermes_unix_time) __wrap_hermes_unix_time;
__typeof__(link_open) __wrap_link_open;
__typeof__(graphene_client_call) __wrap_graphene_client_call;

uint64_t __wrap_hermes_unix_time(void)
{
    return NOW;
}

/* The real one would look up whatever name a damaged roll holds. */
hermes_status __wrap_link_open(__attribute__((unused)) struct graphene_client **out,
                               __attribute__((unused)) const struct identity *member,
                               __attribute__((unused)) const struct roll *roll)
{
    return HERMES_OK;
}

hermes_status __wrap_graphene_client_call(__attribute__((unused)) struct graphene_client *client,
                                          const struct graphene_request *request, struct hermes_buffer *response)
{
    AUTO_BUFFER struct hermes_buffer payload = pass_on(A_REQUEST, request->payload);
    AUTO_BUFFER struct hermes_buffer reply = {0};

    hermes_write_u8(&reply, HERMES_OK);
    TRY(service_handle(&world.service, world.home.identity->keys.sign, hermes_buffer_bytes(&payload),
                       &(struct graphene_call *){NULL}, &reply));
    *response = pass_on(A_REPLY, hermes_buffer_bytes(&reply));
    return HERMES_OK;
}

/* SQLite's own pages are left whole. */
static struct hermes_buffer load_stored(const char *path)
{
    AUTO_BUFFER struct hermes_buffer genuine = load(path);

    return strstr(path, ".db") ? damaged_copy(hermes_buffer_bytes(&genuine), (struct damage){0})
                               : pass_on(A_FILE, hermes_buffer_bytes(&genuine));
}

static void copy_in(const char *stored)
{
    AUTO_BUFFER struct hermes_buffer contents = load_stored(stored);
    char path[PATH_MAX];

    assert_ok(hermes_path_join(path, world.folder, strrchr(stored, '/') + 1));
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write(file, contents.data, contents.size), contents.size);
}

/* A number is damaged as its eight bytes. */
static hermes_status damage_cell(struct database *database)
{
    AUTO_QUERY place = query_start(database,
                                   "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
                                   " WHERE t.type = 'table' ORDER BY 1, 2 LIMIT 1 OFFSET ?1",
                                   WITH(SQL_INT(world.which)));
    AUTO_BUFFER struct hermes_buffer genuine = {0};
    char select[256], update[256];

    REQUIRE(query_next(&place), HERMES_ERR_NOT_FOUND, "there is no such column");
    const char *table = query_text(&place, 0), *column = query_text(&place, 1);
    snprintf(select, sizeof select, "SELECT rowid, %s FROM %s LIMIT 1 OFFSET ?1", column, table);
    snprintf(update, sizeof update, "UPDATE %s SET %s = ?2 WHERE rowid = ?1", table, column);

    AUTO_QUERY cell = query_start(database, select, WITH(SQL_INT(world.row)));
    REQUIRE(query_next(&cell), HERMES_ERR_NOT_FOUND, "there is no such row");
    bool is_number = sqlite3_column_type(cell.row, 1) == SQLITE_INTEGER;
    if (is_number)
        hermes_write_u64(&genuine, (uint64_t)query_int(&cell, 1));
    else
        write_bytes(&genuine, query_blob(&cell, 1));

    AUTO_BUFFER struct hermes_buffer damaged = damaged_copy(hermes_buffer_bytes(&genuine), world.damage);
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&damaged));
    return database_execute(
        database, update,
        WITH(SQL_INT(query_int(&cell, 0)), is_number ? SQL_INT(hermes_read_u64(&in)) : SQL_BLOB(in.rest)));
}

static hermes_status open_folders(void)
{
    char path[PATH_MAX];

    copy_in(STORED("member0/identity"));
    copy_in(STORED("member0/share-key-6794de4713cc3c1f"));
    copy_in(STORED("member0/share-key-b83f4ad3cc00b6ea"));
    copy_in(STORED("member0/member.db"));
    copy_in(STORED("provider/provider.db"));
    TRY(identity_load(&world.provider, STORED("provider"), ROLE_PROVIDER));
    TRY(home_open(&world.home, world.folder));
    TRY(hermes_path_join(path, world.folder, "provider.db"));
    TRY(store_open(&world.service.store, path, false));
    TRY(database_script(world.home.database, "PRAGMA synchronous = OFF"));
    TRY(database_script(world.service.store, "PRAGMA synchronous = OFF"));
    if (world.victim >= A_MEMBERS_CELL)
        TRY(damage_cell(world.victim == A_MEMBERS_CELL ? world.home.database : world.service.store));
    return store_refresh_roll(world.service.store, &world.service.roll, world.provider);
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *place)
{
    return remove(path);
}

static void close_folders(void)
{
    home_close(&world.home);
    roll_free(&world.service.roll);
    database_close(world.service.store);
    identity_free(world.provider);
    identity_free(world.authority);
    assert_int_equal(nftw(world.folder, remove_entry, 1, FTW_DEPTH), 0);
}

static hermes_status arrive(struct paillier_kpi *kpi)
{
    AUTO_BUFFER struct hermes_buffer kpis = {0};

    TRY(share_keys_erase_old(&world.home));
    TRY(home_kpis(&world.home, NULL, 0, &kpis));
    memcpy(kpi, kpis.data, sizeof *kpi);
    REQUIRE(kpi->tallied, HERMES_ERR_INVALID, "a run would start threads");
    return home_sync(&world.home);
}

static hermes_status check_in(struct series *series)
{
    int64_t finished;

    TRY(arrive(&series->kpi));
    TRY(visit_check_in(&world.home, &series->kpi));
    TRY(database_int(world.service.store, &finished, "SELECT count(*) FROM tallies WHERE stage = ?1",
                     WITH(SQL_INT(STAGE_DONE))));
    REQUIRE(finished == 2, HERMES_ERR_VERIFY, "the check-in has brought no result");
    return HERMES_OK;
}

static hermes_status contribute(struct series *series)
{
    AUTO_BUFFER struct hermes_buffer report = {0};
    uint8_t shown_key[PAILLIER_HASH_SIZE];

    TRY(arrive(&series->kpi));
    TRY(visit_preview(&world.home, &series->kpi, OPEN_PERIOD, shown_key));
    return visit_submit(&world.home, &series->kpi, (struct own_value){OPEN_PERIOD, 1}, shown_key, &report);
}

static hermes_status fetch(struct series *series)
{
    AUTO_BUFFER struct hermes_buffer page = {0};

    TRY(arrive(&series->kpi));
    TRY(database_script(world.home.database, world.victim == A_MEMBERS_CELL ? "" : "DELETE FROM results"));
    TRY(visit_collect(&world.home, &series->kpi));
    TRY(visit_results(&world.home, series));
    html_write(&page, "Company 0", series, 1);
    REQUIRE(series->count == 1, HERMES_ERR_VERIFY, "the result is missing");
    return HERMES_OK;
}

static hermes_status administer(struct series *series)
{
    AUTO_BUFFER struct hermes_buffer keys = load_stored(STORED("authority/keys"));
    AUTO_BUFFER struct hermes_buffer out = {0};
    struct database *store = world.service.store;
    struct stored_kpi kpi;

    TRY(keyring_load(store, hermes_buffer_bytes(&keys), world.provider));
    TRY(store_find_kpi(store, "margin", &kpi));
    TRY(status_describe(&out, store, &world.service.roll, &kpi));
    TRY(status_results(series, store, &world.service.roll, &kpi));
    csv_write_results(&out, series, 1);
    return keyring_request(store, &kpi, &out, &(size_t){0});
}

static hermes_status deal(__attribute__((unused)) struct series *series)
{
    AUTO_BUFFER struct hermes_buffer request = load_stored(STORED("request"));
    AUTO_BUFFER struct hermes_buffer keys = {0};
    AUTO_BUFFER struct hermes_buffer report = {0};

    TRY(identity_load(&world.authority, STORED("authority"), ROLE_AUTHORITY));
    world.service.roll.serial++;
    TRY(dealer_answer(&keys, &report, &(struct deal){world.authority, &world.service.roll},
                      hermes_buffer_bytes(&request)));
    return keyring_load(world.service.store, hermes_buffer_bytes(&keys), world.provider);
}

static hermes_status play(uint8_t scene)
{
    static hermes_status (*const scenes[])(struct series *) = {check_in, contribute, fetch, administer, deal};
    CLEANUP(collection_free) struct collection collection = {calloc(1, sizeof(struct series)), 1};
    AUTO_BUFFER struct hermes_buffer out = {0};

    TRY(open_folders());
    TRY(scenes[scene % COUNT_OF(scenes)](collection.series));
    if (collection.series->count == 0)
        return HERMES_OK;
    table_write(&out, collection.series, 1);
    return json_write(&out, collection.series, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(data, size));
    uint8_t scene = hermes_read_u8(&in);
    FILE *terminal = stderr;

    world = (struct world){.victim = hermes_read_u8(&in) % VICTIMS, .folder = "/tmp/hermes-fuzz-XXXXXX"};
    world.which = hermes_read_u8(&in);
    world.row = hermes_read_u8(&in);
    world.damage = damage_read(&in);
    seed_randomness(0);
    assert_non_null(mkdtemp(world.folder));

    stderr = fopen("/dev/null", "we"); /* for the member's notes; the sanitizers write to the descriptor */
    hermes_status status = play(scene);
    fclose(stderr);
    stderr = terminal;
    close_folders();
    require(status == HERMES_OK || world.victim != NOTHING, "an undamaged scene fails: %s", hermes_error_message());
    return 0;
}
