#include <pthread.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <client/all_nodes.h>
#include <hermes/array.h>
#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#include "keyfile_commands.h"

enum {
    OPTION_OUT_DIR = 256
};

enum {
    FILES_AT_ONCE = 128, /* each takes a connection to each of its nodes */
    PROBLEM_TEXT_SIZE = 1024
};

/* One file. Its thread only asks; reading, writing and results stay in order on the main one. */
struct job {
    const char *path;
    struct hermes_buffer contents;
    struct key_file *file;
    struct hermes_buffer as_read; /* `file`, encoded before anything in it changed */

    char *copy_path; /* NULL without --out-dir */
    struct hermes_buffer copy_contents;

    pthread_t thread;
    bool started;
    hermes_status status;
    char problem[PROBLEM_TEXT_SIZE];
};

static void job_clear(struct job *job)
{
    hermes_buffer_free(&job->contents);
    hermes_buffer_free(&job->as_read);
    hermes_buffer_free(&job->copy_contents);
    key_file_free(job->file);
    free(job->copy_path);
}

static void job_note(struct job *job, hermes_status status)
{
    job->status = status;
    if (status != HERMES_OK)
        SET_TEXT(job->problem, hermes_error_message());
}

static bool buffers_equal(const struct hermes_buffer *a, const struct hermes_buffer *b)
{
    return a->size == b->size && sodium_memcmp(a->data, b->data, a->size) == 0;
}

static hermes_status resolve(struct key_file *file, const char *path)
{
    hermes_status status = key_file_resolve(file);

    if (status != HERMES_ERR_NOT_FOUND)
        return status;
    cli_warn("%s: %s; its last known address stays", path, hermes_error_message());
    return HERMES_OK;
}

/* Names are looked up first, since the nodes may have moved, and again for any new members. */
static hermes_status refresh(struct key_file *file, const char *path)
{
    bool new_members = false;

    TRY_IN(resolve(file, path), "%s", path);
    TRY_IN(key_file_fetch_members(file, &new_members), "%s", path);
    if (new_members)
        TRY_IN(resolve(file, path), "%s", path);
    return HERMES_OK;
}

static void *run_job(void *argument)
{
    struct job *job = argument;

    job_note(job, refresh(job->file, job->path));
    return NULL;
}

static void swap_nodes(struct key_file *a, struct key_file *b)
{
    const struct key_file first = *a;

    a->membership = b->membership;
    a->resolutions = b->resolutions;
    a->resolution_count = b->resolution_count;
    b->membership = first.membership;
    b->resolutions = first.resolutions;
    b->resolution_count = first.resolution_count;
}

/* The credential is always the original's, but all the nodes that the original names may be gone by now. */
static hermes_status read_copy(struct job *job, const char *out_dir)
{
    AUTO(key_file_free) struct key_file *copy = NULL;
    const struct roster *roster = job->file->membership.roster;
    char path[PATH_MAX];
    struct stat info;

    TRY(hermes_path_join(path, out_dir, basename(job->path)));
    REQUIRE_MEMORY(job->copy_path = strdup(path));
    if (lstat(path, &info) != 0)
        return hermes_folder_create(out_dir);

    TRY(hermes_file_read(path, KEY_FILE_MAX_SIZE, &job->copy_contents));
    REQUIRE(key_file_parse(&copy, hermes_buffer_bytes(&job->copy_contents)) == HERMES_OK &&
                signing_key_equal(&copy->root, &job->file->root) && strcmp(copy->client, job->file->client) == 0,
            HERMES_ERR_EXISTS,
            "%s exists and is no key file of client %s, so it is left alone; move it away, or choose another --out-dir",
            path, job->file->client);
    cli_warn_if_exposed(path);
    if (key_id_equal(&copy->membership.roster->key_id, &roster->key_id) &&
        stamp_compare(&copy->membership.roster->envelope.stamp, &roster->envelope.stamp) >= 0)
        swap_nodes(job->file, copy);
    return HERMES_OK;
}

static hermes_status start(struct job *job, const char *out_dir)
{
    TRY(hermes_file_read(job->path, KEY_FILE_MAX_SIZE, &job->contents));
    TRY_IN(key_file_parse(&job->file, hermes_buffer_bytes(&job->contents)), "%s", job->path);
    TRY(key_file_encode(&job->as_read, job->file));
    cli_warn_if_exposed(job->path);
    if (out_dir)
        TRY(read_copy(job, out_dir));

    int error = pthread_create(&job->thread, NULL, run_job, job);
    REQUIRE(error == 0, HERMES_ERR_SYSTEM, "%s: cannot start a thread: %s", job->path, strerror(error));
    job->started = true;
    return HERMES_OK;
}

/* Asking the nodes can take seconds, in which a new credential or certificate may have been put there. It may also have
 * been written a moment ago under another of its names. */
static hermes_status rewrite(const char *path, const struct hermes_buffer *as_read, const struct hermes_buffer *updated)
{
    AUTO_BUFFER struct hermes_buffer present = {.secret = true};

    TRY(hermes_file_read(path, KEY_FILE_MAX_SIZE, &present));
    if (buffers_equal(&present, updated))
        return HERMES_OK;
    REQUIRE(buffers_equal(&present, as_read), HERMES_ERR_STALE, "%s changed meanwhile; run this again", path);
    return hermes_file_rewrite(path, hermes_buffer_bytes(updated));
}

static hermes_status write_in_place(bool *changed, const struct job *job)
{
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};
    AUTO_BUFFER struct hermes_buffer updated = {.secret = true};

    TRY(key_file_encode(&encoded, job->file));
    *changed = !buffers_equal(&encoded, &job->as_read);
    if (!*changed)
        return HERMES_OK;
    TRY(key_file_substitute(&updated, hermes_buffer_bytes(&job->contents), job->file));

    hermes_status status = rewrite(job->path, &job->contents, &updated);
    REQUIRE(status != HERMES_ERR_SYSTEM, status,
            "%s; if it cannot be changed where it is, as on a read-only mount, give --out-dir DIR and have the server "
            "load the copy there",
            hermes_error_message());
    return status;
}

static hermes_status write_copy(bool *changed, const struct job *job)
{
    AUTO_BUFFER struct hermes_buffer updated = {.secret = true};

    TRY(key_file_substitute(&updated, hermes_buffer_bytes(&job->contents), job->file));
    *changed = !buffers_equal(&updated, &job->copy_contents);
    if (job->copy_contents.size == 0)
        return hermes_file_create(job->copy_path, hermes_buffer_bytes(&updated), S_IRUSR | S_IWUSR);
    return *changed ? rewrite(job->copy_path, &job->copy_contents, &updated) : HERMES_OK;
}

/* A copy is written even if no node has answered, or a server that starts meanwhile would have no key. */
static hermes_status finish(struct job *job)
{
    bool changed = false;

    if (job->started)
        pthread_join(job->thread, NULL);
    if (job->started && job->copy_path)
        TRY(write_copy(&changed, job));
    REQUIRE(job->status == HERMES_OK, job->status, "%s%s", job->problem,
            changed ? "; its copy was written with the nodes last known" : "");
    if (!job->copy_path)
        TRY(write_in_place(&changed, job));

    AUTO_FREE char *shown = strdup(job->copy_path ? job->copy_path : job->path);
    REQUIRE_MEMORY(shown);
    hermes_text_sanitize(shown);
    printf("%s: %s\n", shown, changed ? "updated" : "up to date");
    return HERMES_OK;
}

/* All at once, so that a silent node or resolver costs one wait. Returns whether all went well. */
static bool update_together(char *const *paths, size_t count, const char *out_dir)
{
    struct job jobs[FILES_AT_ONCE];
    bool well = true;

    for (size_t i = 0; i < count; i++) {
        jobs[i] = (struct job){
            .path = paths[i], .contents.secret = true, .as_read.secret = true, .copy_contents.secret = true};
        hermes_status status = start(&jobs[i], out_dir);
        if (status != HERMES_OK)
            job_note(&jobs[i], status);
    }
    for (size_t i = 0; i < count; i++) {
        well &= cli_finish(finish(&jobs[i])) == CLI_SUCCESS;
        job_clear(&jobs[i]);
    }
    return well;
}

static hermes_status require_distinct_names(char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < i; k++)
            REQUIRE(strcmp(basename(paths[i]), basename(paths[k])) != 0, HERMES_ERR_INVALID,
                    "the copies of %s and %s would have one name; give each its own --out-dir", paths[k], paths[i]);
    return HERMES_OK;
}

static error_t parse_option(int key, char *word, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name one or more key files");
    if (key != OPTION_OUT_DIR)
        return ARGP_ERR_UNKNOWN;
    *(const char **)state->input = word;
    return 0;
}

int command_update(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"out-dir", OPTION_OUT_DIR, "DIR", 0,
         "leave the files as they are, and keep a current copy of each in DIR; for a read-only mount"},
        {NULL},
    };
    static const struct argp parser = {
        options, parse_option, "FILE...",
        "Rewrites key files with the newest list of nodes, and looks up their host names again. A file is written only "
        "if something has changed, and keeps its owner, its mode and whatever else it holds. Reload the server before "
        "the last node that it was started with goes away.\v"
        "Goes on past a file that fails, and then exits with 1."};
    const char *out_dir = NULL;
    int first = argc;
    bool well = true;

    argp_parse(&parser, argc, argv, 0, &first, (void *)&out_dir);
    char *const *paths = argv + first;
    const size_t count = (size_t)(argc - first);
    if (out_dir && cli_finish(require_distinct_names(paths, count)) != CLI_SUCCESS)
        return CLI_FAILURE;

    cli_raise_descriptor_limit();
    for (size_t done = 0; done < count; done += FILES_AT_ONCE)
        well &= update_together(paths + done, MIN(count - done, FILES_AT_ONCE), out_dir);
    return well ? CLI_SUCCESS : CLI_FAILURE;
}
