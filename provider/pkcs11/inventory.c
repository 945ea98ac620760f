#include "inventory.h"

#include <dirent.h>
#include <errno.h>
#include <sodium.h>
#include <sys/stat.h>

#include <hermes/array.h>
#include <hermes/bytes.h>
#include <hermes/file.h>

/* No file has this name. Java and Go take a certificate with a key's label or id for that key's own. */
#define ISSUER_LABEL "chain/issuer"

struct loader {
    struct inventory *inventory;
    enum log_target log; /* for what is left out */
};

static void report(const struct loader *loader, hermes_status status)
{
    if (status != HERMES_OK)
        log_line(loader->log, hermes_error_message());
}

/* A pipe would hold up the program for ever. */
static hermes_status read_regular_file(struct hermes_buffer *out, const char *path)
{
    struct stat about;

    REQUIRE(stat(path, &about) != 0 || S_ISREG(about.st_mode), HERMES_ERR_INVALID, "%s is not a regular file", path);
    return hermes_file_read(path, KEY_FILE_MAX_SIZE, out);
}

/* The label counts too: programs find a key by its id, and two files may hold different grants for one key. */
static hermes_status add_object(struct object **out, struct inventory *inventory, CK_OBJECT_CLASS class,
                                const char *label, struct hermes_bytes identity)
{
    struct object *object = ARRAY_APPEND(inventory->objects, inventory->count);
    crypto_generichash_state state;

    REQUIRE_MEMORY(object);
    object->class = class;
    SET_TEXT(object->label, label);
    crypto_generichash_init(&state, NULL, 0, sizeof object->id);
    crypto_generichash_update(&state, (const uint8_t *)label, strlen(label) + 1);
    crypto_generichash_update(&state, identity.data, identity.size);
    crypto_generichash_final(&state, object->id, sizeof object->id);
    *out = object;
    return HERMES_OK;
}

/* ---- Certificates ---- */

/* Takes over its DER. */
static hermes_status add_certificate(struct inventory *inventory, struct certificate *certificate, const char *label,
                                     struct hermes_bytes identity)
{
    struct object *object;

    TRY(add_object(&object, inventory, CKO_CERTIFICATE, label, identity));
    object->certificate = *certificate;
    certificate->der = (struct hermes_buffer){0};
    return HERMES_OK;
}

/* Many keys have the same issuers, which appear once. */
static hermes_status add_issuer(struct inventory *inventory, struct certificate *certificate)
{
    struct hermes_bytes der = hermes_buffer_bytes(&certificate->der);

    for (size_t i = 0; i < inventory->count; i++)
        if (same_bytes(hermes_buffer_bytes(&inventory->objects[i].certificate.der), der))
            return HERMES_OK;
    return add_certificate(inventory, certificate, ISSUER_LABEL, der);
}

/* Follows the names upwards, since a file may also hold other keys' chains. */
static hermes_status add_issuers(struct inventory *inventory, struct certificates *found, size_t leaf)
{
    struct hermes_bytes wanted = found->list[leaf].issuer;
    bool is_used[CERTIFICATES_MAX] = {0};

    is_used[leaf] = true;
    for (size_t i = 0; i < found->count;) {
        if (is_used[i] || !same_bytes(found->list[i].subject, wanted)) {
            i++;
            continue;
        }
        is_used[i] = true;
        wanted = found->list[i].issuer;
        TRY(add_issuer(inventory, &found->list[i]));
        i = 0;
    }
    return HERMES_OK;
}

/* HERMES_ERR_NOT_FOUND if no certificate is for that key. */
static hermes_status add_chain(struct inventory *inventory, const char *label, struct hermes_bytes public_key,
                               struct hermes_bytes contents)
{
    CLEANUP(certificates_clear) struct certificates found = {0};

    TRY(certificates_parse(&found, contents));
    for (size_t i = 0; i < found.count; i++) {
        if (same_bytes(found.list[i].public_key, public_key)) {
            TRY(add_certificate(inventory, &found.list[i], label, public_key));
            return add_issuers(inventory, &found, i);
        }
    }
    return FAIL(HERMES_ERR_NOT_FOUND, "it holds no certificate for key %s", label);
}

/* The file beside the key goes first, since that is the one that is renewed. Neither need hold a certificate. */
static hermes_status add_either_chain(const struct loader *loader, const struct key_names *names,
                                      struct hermes_bytes public_key, struct hermes_bytes key_file)
{
    AUTO_BUFFER struct hermes_buffer beside = {.secret = true}; /* for HAProxy it may hold a key file too */
    hermes_status status = read_regular_file(&beside, names->certificate);

    if (status == HERMES_OK) {
        if (add_chain(loader->inventory, names->label, public_key, hermes_buffer_bytes(&beside)) == HERMES_OK)
            return HERMES_OK;
        hermes_error_prefix("%s", names->certificate);
    }
    if (status != HERMES_ERR_NOT_FOUND)
        log_line(loader->log, hermes_error_message());
    status = add_chain(loader->inventory, names->label, public_key, key_file);
    return status == HERMES_ERR_NOT_FOUND ? HERMES_OK : status;
}

/* ---- Keys ---- */

static hermes_status add_half(struct inventory *inventory, CK_OBJECT_CLASS class, const char *label,
                              struct client_key *key, struct hermes_bytes public_key)
{
    struct object *object;

    TRY(add_object(&object, inventory, class, label, public_key));
    object->key = client_key_keep(key);
    write_bytes(&object->public_key, public_key);
    return hermes_buffer_status(&object->public_key);
}

static hermes_status add_key(const struct loader *loader, const struct key_names *names, struct hermes_bytes contents)
{
    struct inventory *inventory = loader->inventory;
    AUTO(client_key_release) struct client_key *key = NULL;
    AUTO_BUFFER struct hermes_buffer der = {0};
    struct key_file *file;

    if (!inventory->pool)
        TRY(client_pool_new(&inventory->pool, NULL));
    TRY(key_file_parse(&file, contents));
    TRY(client_key_new(&key, inventory->pool, file));
    TRY(key_public_der(&der, client_key_params(key)));
    TRY(add_half(inventory, CKO_PRIVATE_KEY, names->label, key, hermes_buffer_bytes(&der)));
    TRY(add_half(inventory, CKO_PUBLIC_KEY, names->label, key, hermes_buffer_bytes(&der)));
    return add_either_chain(loader, names, hermes_buffer_bytes(&der), contents);
}

static hermes_status load_file(const struct loader *loader, const char *path, const struct key_names *names)
{
    AUTO_BUFFER struct hermes_buffer contents = {.secret = true};

    TRY(read_regular_file(&contents, path));
    TRY_IN(add_key(loader, names, hermes_buffer_bytes(&contents)), "%s", path);
    return HERMES_OK;
}

static hermes_status load_entry(const struct loader *loader, const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct key_names names;

    TRY(hermes_path_join(path, folder, name));
    TRY(key_names_of(&names, path));
    return names.is_alias ? HERMES_OK : load_file(loader, path, &names);
}

static int is_key_file(const struct dirent *entry)
{
    return is_key_file_name(entry->d_name);
}

static hermes_status load_place(const struct loader *loader, const char *place)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(place, &entries, is_key_file, versionsort);

    if (count < 0 && errno == ENOTDIR) {
        struct key_names names;

        TRY(key_names_of(&names, place));
        return load_file(loader, place, &names);
    }
    REQUIRE_ERRNO(count >= 0, "cannot open %s", place);
    REQUIRE(count > 0, HERMES_ERR_NOT_FOUND, "%s holds no file NAME.key", place);
    for (int i = 0; i < count; i++) {
        report(loader, load_entry(loader, place, entries[i]->d_name));
        free(entries[i]);
    }
    return HERMES_OK;
}

/* ---- The whole ---- */

/* Whoever starts a setuid program must not choose the files that it reads. */
static const char *setting(const char *variable)
{
    const char *text = secure_getenv(variable);

    return text && *text ? text : NULL;
}

struct inventory *inventory_load(void)
{
    struct inventory *inventory = malloc(sizeof *inventory);
    const char *log = setting(TOKEN_LOG_VARIABLE);
    const char *place = setting(TOKEN_KEYS_VARIABLE);

    if (!inventory)
        return NULL;
    *inventory = (struct inventory){.references = 1, .log = LOG_TO_STDERR};
    if (log && log_target_parse(&inventory->log, log) != HERMES_OK) {
        hermes_error_prefix(TOKEN_LOG_VARIABLE);
        log_line(inventory->log, hermes_error_message());
    }

    /* p11-kit loads the module into programs that want nothing of it. So it complains only if given a setting. */
    struct loader loader = {inventory, place || log ? inventory->log : LOG_TO_NOWHERE};
    report(&loader, load_place(&loader, place ? place : TOKEN_USUAL_FOLDER));
    return inventory;
}

struct inventory *inventory_keep(struct inventory *inventory)
{
    inventory->references++;
    return inventory;
}

void inventory_release(struct inventory *inventory)
{
    if (!inventory || --inventory->references > 0)
        return;
    client_pool_free(inventory->pool);
    for (size_t i = 0; i < inventory->count; i++) {
        client_key_release(inventory->objects[i].key);
        hermes_buffer_free(&inventory->objects[i].public_key);
        hermes_buffer_free(&inventory->objects[i].certificate.der);
    }
    free(inventory->objects);
    free(inventory);
}

const struct object *inventory_object(const struct inventory *inventory, CK_OBJECT_HANDLE handle)
{
    return handle >= 1 && handle <= inventory->count ? &inventory->objects[handle - 1] : NULL;
}
