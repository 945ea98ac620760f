#include "storage/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#include "process.h"
#include "report/counters.h"
#include "report/log.h"
#include "storage/copy.h"

enum {
    FILE_LIMIT = 8 * 1024 * 1024,
    BLOCK_SIZE = 4096,
    ROOM_TO_GROW = 2048, /* for a pending share, and the seat keys that a key's first refreshes add */
    SPARE_SPACE = 1024 * 1024,
    SIDES = 2
};

struct store {
    char *folder;
    int lock;
    struct stat owner;
    struct storage_key *key;
};

/* One of the two files. */
struct side {
    char path[PATH_MAX];
    struct hermes_buffer file;
    hermes_status status;
    char fault[256];
    struct copy copy;
};

struct pair {
    struct side sides[SIDES];
    struct side *best; /* the newest that is intact, if one is */
    struct side *other;
};

DEFINE_AUTO(struct store, store_close)

hermes_status store_open(struct store **out, const char *folder, struct storage_key *key)
{
    AUTO(store_close) struct store *store = NEW(struct store);

    store->key = key;
    store->folder = or_exit(strdup(folder));
    store->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE_ERRNO(store->lock >= 0 && fstat(store->lock, &store->owner) == 0, "cannot open the folder %s", folder);
    if (flock(store->lock, LOCK_EX | LOCK_NB) != 0) {
        REQUIRE_ERRNO(errno == EWOULDBLOCK, "cannot lock %s", folder);
        return FAIL(HERMES_ERR_BUSY, "another sharesd is using %s", folder);
    }
    *out = TAKE(store);
    return HERMES_OK;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    close_at_exit(&store->lock);
    hermes_secret_free(store->key);
    free(store->folder);
    free(store);
}

const char *store_folder(const struct store *store)
{
    return store->folder;
}

bool store_encrypts(const struct store *store)
{
    return store->key != NULL;
}

hermes_status store_hand_over(const struct store *store, const char *path)
{
    if (geteuid() == 0 && store->owner.st_uid != 0)
        REQUIRE_ERRNO(lchown(path, store->owner.st_uid, store->owner.st_gid) == 0, "cannot set the owner of %s", path);
    return HERMES_OK;
}

hermes_status store_add_folder(struct store *store, const char *name)
{
    char path[PATH_MAX];

    TRY(hermes_path_join(path, store->folder, name));
    TRY(hermes_folder_create(path));
    return store_hand_over(store, path);
}

static void pair_free(struct pair *pair)
{
    for (size_t i = 0; i < SIDES; i++)
        hermes_buffer_free(&pair->sides[i].file);
}

static hermes_status side_read(struct side *side, const char *name)
{
    side->file.secret = true;
    TRY(hermes_file_read(side->path, FILE_LIMIT, &side->file));
    TRY_IN(copy_parse(&side->copy, name, hermes_buffer_bytes(&side->file)), "%s", side->path);
    return HERMES_OK;
}

/* Fails only if it cannot tell what the files hold. */
static hermes_status pair_read(struct pair *pair, const struct store *store, const char *name)
{
    for (size_t i = 0; i < SIDES; i++) {
        struct side *side = &pair->sides[i];
        REQUIRE(snprintf(side->path, PATH_MAX, "%s/%s.%c", store->folder, name, "ab"[i]) < PATH_MAX, HERMES_ERR_LIMIT,
                "the path is too long");
        side->status = side_read(side, name);
        if (side->status == HERMES_ERR_VERSION || side->status == HERMES_ERR_MEMORY ||
            (side->status == HERMES_ERR_SYSTEM && errno != EIO))
            return side->status;
        if (side->status != HERMES_OK)
            snprintf(side->fault, sizeof side->fault, "%s", hermes_error_message());
    }

    struct side *a = &pair->sides[0];
    struct side *b = &pair->sides[1];
    bool a_is_best = a->status == HERMES_OK && (b->status != HERMES_OK || a->copy.generation > b->copy.generation);
    pair->best = a_is_best ? a : b;
    pair->other = a_is_best ? b : a;
    return HERMES_OK;
}

/* Claims the space before either copy is touched, so that a full disk damages neither. */
static hermes_status side_open(int *fd, const struct store *store, const struct side *side, size_t size)
{
    *fd = open(side->path, O_WRONLY | O_CREAT | O_DSYNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    REQUIRE_ERRNO(*fd >= 0, "cannot write %s", side->path);
    if (side->status != HERMES_OK) { /* it may be new, or of any length */
        TRY(store_hand_over(store, side->path));
        REQUIRE_ERRNO(ftruncate(*fd, (off_t)size) == 0, "cannot write %s", side->path);
        TRY(hermes_file_sync_parent(side->path));
    }
    if (side->status != HERMES_OK || side->file.size < size) {
        errno = posix_fallocate(*fd, 0, (off_t)size);
        REQUIRE_ERRNO(errno == 0, "cannot write %s", side->path);
    }
    return HERMES_OK;
}

static hermes_status side_write(int fd, const struct side *side, struct hermes_bytes file)
{
    hermes_status status = hermes_file_write_all(fd, side->path, file);

    if (status != HERMES_OK) /* the next save must judge this copy by the disk, not by the page cache */
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return status;
}

static bool has_space_to_spare(const struct store *store)
{
    struct statvfs disk;

    return statvfs(store->folder, &disk) == 0 && disk.f_bavail * disk.f_frsize >= SPARE_SPACE;
}

/* Zeros cover whatever the files held before, and leave room to grow on a disk that fills up later. */
static void pad(struct hermes_buffer *file, const struct pair *pair, const struct store *store)
{
    size_t size = file->size;

    for (size_t i = 0; i < SIDES; i++)
        if (pair->sides[i].file.size > size)
            size = pair->sides[i].file.size;
    if (size < file->size + ROOM_TO_GROW && has_space_to_spare(store))
        size = file->size + ROOM_TO_GROW;
    size_t zeros = (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE - file->size;
    uint8_t *space = hermes_write_space(file, zeros);
    if (space)
        memset(space, 0, zeros);
}

static hermes_status pair_write(const struct pair *pair, const struct store *store, const char *name,
                                struct hermes_bytes contents)
{
    AUTO_BUFFER struct hermes_buffer file = {.secret = true};
    AUTO_CLOSE int first = -1;
    AUTO_CLOSE int second = -1;

    copy_write(&file, name, pair->best->copy.generation + 1, store->key, contents);
    pad(&file, pair, store);
    TRY(hermes_buffer_status(&file));
    REQUIRE(file.size <= FILE_LIMIT, HERMES_ERR_LIMIT, "%s would be larger than the limit of %d bytes", name,
            FILE_LIMIT);

    /* The best copy goes last, so one is intact at every moment. */
    TRY(side_open(&first, store, pair->other, file.size));
    TRY(side_open(&second, store, pair->best, file.size));
    TRY(side_write(first, pair->other, hermes_buffer_bytes(&file)));
    return side_write(second, pair->best, hermes_buffer_bytes(&file));
}

hermes_status store_save(struct store *store, const char *name, struct hermes_bytes contents)
{
    CLEANUP(pair_free) struct pair pair = {0};

    TRY(pair_read(&pair, store, name));
    return pair_write(&pair, store, name, contents);
}

static hermes_status mend(const struct pair *pair, const struct store *store, const char *name,
                          struct hermes_bytes contents)
{
    const struct copy *best = &pair->best->copy;
    const struct copy *other = &pair->other->copy;
    bool damaged = pair->other->status != HERMES_OK;

    if (damaged) {
        log_warning("%s; restoring it from its twin", pair->other->fault);
        count(&counters.damaged_files);
    }
    if (store->key && (!best->sealed || (!damaged && !other->sealed))) {
        TRY_IN(pair_write(pair, store, name, contents), "cannot encrypt the state folder");
        return HERMES_OK;
    }
    bool twins = !damaged && other->generation == best->generation && other->tail_erased && best->tail_erased;
    if (!twins && pair_write(pair, store, name, contents) != HERMES_OK)
        log_warning("%s", hermes_error_message());
    return HERMES_OK;
}

hermes_status store_load(struct store *store, const char *name, struct hermes_buffer *out)
{
    CLEANUP(pair_free) struct pair pair = {0};
    size_t start = out->size;

    TRY(pair_read(&pair, store, name));
    if (pair.best->status != HERMES_OK) {
        bool blank = pair.best->status == HERMES_ERR_NOT_FOUND && pair.other->status == HERMES_ERR_NOT_FOUND;
        return FAIL(blank ? HERMES_ERR_NOT_FOUND : HERMES_ERR_VERIFY, "%s, and %s", pair.other->fault,
                    pair.best->fault);
    }
    for (size_t i = 0; i < SIDES; i++) /* it takes a chmod -R or a careless restore */
        cli_warn_if_exposed(pair.sides[i].path);
    TRY_IN(copy_open(out, &pair.best->copy, name, store->key), "%s", pair.best->path);
    return mend(&pair, store, name, HERMES_BYTES(out->data + start, out->size - start));
}

static int is_copy(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');

    return suffix && (strcmp(suffix, ".a") == 0 || strcmp(suffix, ".b") == 0);
}

hermes_status store_each(struct store *store, const char *folder,
                         hermes_status (*visit)(void *context, const char *name), void *context)
{
    char path[PATH_MAX];
    char previous[PATH_MAX] = "";
    AUTO_FREE struct dirent **entries = NULL;
    hermes_status status = HERMES_OK;

    TRY(hermes_path_join(path, store->folder, folder));
    int total = scandir(path, &entries, is_copy, alphasort);
    REQUIRE_ERRNO(total >= 0, "cannot read the folder %s", path);
    for (int i = 0; i < total; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        *strrchr(entry->d_name, '.') = '\0';
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (status == HERMES_OK && strcmp(path, previous) != 0)
            status = visit(context, path);
        memcpy(previous, path, sizeof path);
    }
    return status;
}
