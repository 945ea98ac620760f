#include <cryptoki/names.h>

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <hermes/array.h>
#include <hermes/flow.h>

#define KEY_SUFFIX ".key"
#define UNRESERVED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"

enum {
    LINKS_MAX = 8
};

bool is_key_file_name(const char *name)
{
    return fnmatch("*" KEY_SUFFIX, name, FNM_PERIOD) == 0;
}

/* With its last slash. */
static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

static bool stat_folder(struct stat *out, const char *path)
{
    char folder[PATH_MAX];

    return snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path) < PATH_MAX && stat(folder, out) == 0;
}

/* Other links keep their own name, since their target's may change with each new version of the file. */
static bool follow_alias(char path[PATH_MAX])
{
    char link[PATH_MAX] = "";
    char target[PATH_MAX];
    struct stat here;
    struct stat there;

    bool is_alias =
        readlink(path, link, sizeof link - 1) > 0 && is_key_file_name(basename(link)) &&
        snprintf(target, sizeof target, "%.*s%s", *link == '/' ? 0 : folder_length(path), path, link) < PATH_MAX &&
        stat_folder(&here, path) && stat_folder(&there, target) && here.st_dev == there.st_dev &&
        here.st_ino == there.st_ino;
    if (is_alias)
        memcpy(path, target, strlen(target) + 1);
    return is_alias;
}

hermes_status key_names_of(struct key_names *out, const char *path)
{
    char stem[PATH_MAX];
    unsigned links = 0;

    SET_TEXT(stem, path);
    while (links < LINKS_MAX && follow_alias(stem))
        links++;
    out->is_alias = links > 0;
    if (is_key_file_name(basename(stem)))
        stem[strlen(stem) - strlen(KEY_SUFFIX)] = '\0';
    SET_TEXT(out->label, basename(stem));
    REQUIRE(snprintf(out->certificate, sizeof out->certificate, "%s.crt", stem) < PATH_MAX, HERMES_ERR_LIMIT,
            "the path is too long");
    return HERMES_OK;
}

void key_names_write_uri(struct hermes_buffer *out, const struct key_names *names)
{
    hermes_write_format(out, "pkcs11:token=" TOKEN_LABEL ";object=");
    for (const char *at = names->label; *at; at++)
        hermes_write_format(out, strchr(UNRESERVED, *at) ? "%c" : "%%%02X", (unsigned char)*at);
    hermes_write_format(out, ";type=private");
}
