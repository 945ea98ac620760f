/* A blocking client that finds its server by name at a key server, and sends each line of its input as a request.
 * The calls keep the revocations fresh. Set the key server and "shop" up as docs/graphene.md says, and then:
 *
 *     cc enrolled.c $(pkg-config --cflags --libs hermes-graphene)
 *     ./a.out alice.id keys.rec 127.0.0.1:7200 shop 127.0.0.1:7003 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hermes/graphene.h>

static void check(hermes_status status)
{
    if (status != HERMES_OK) {
        fprintf(stderr, "%s\n", hermes_error_message());
        exit(1);
    }
}

static hermes_status look_up(struct graphene_client **client, struct graphene_keys *keys, const char *name,
                             struct graphene_client_options options)
{
    hermes_status status = graphene_keys_lookup(&options.server, keys, name);

    if (status == HERMES_OK)
        status = graphene_client_new(client, &options);
    graphene_record_release(options.server);
    return status;
}

int main(int argc, char **argv)
{
    struct graphene_identity *identity;
    const struct graphene_record *authority;
    struct graphene_directory *directory;
    struct graphene_keys *keys;
    struct graphene_client *client = NULL;
    struct hermes_address key_server, server;
    char serial_path[4096], line[4096];

    if (argc != 6) {
        fprintf(stderr, "usage: %s IDENTITY AUTHORITY KEY-SERVER NAME SERVER\n", argv[0]);
        return 2;
    }
    check(graphene_identity_load(&identity, argv[1]));
    check(graphene_record_load(&authority, argv[2]));
    check(hermes_address_parse(argv[3], &key_server));
    check(hermes_address_parse(argv[5], &server));

    /* The serial file notices a key server that has forgotten revocations since an earlier run. */
    snprintf(serial_path, sizeof serial_path, "%s.serial", argv[1]);
    check(graphene_directory_new(&directory, &(struct graphene_directory_options){.authority = authority}));
    struct graphene_keys_options asking = {
        .directory = directory, .addresses = &key_server, .address_count = 1, .serial_path = serial_path};
    check(graphene_keys_new(&keys, &asking));

    /* Without the directory, the client would trust the server's record for ever. */
    struct graphene_client_options calling = {.policy = GRAPHENE_POLICY_DEFAULT,
                                              .identity = identity,
                                              .directory = directory,
                                              .addresses = &server,
                                              .address_count = 1};
    while (fgets(line, sizeof line, stdin)) {
        struct graphene_request request = {.payload = HERMES_BYTES(line, strcspn(line, "\n"))};
        struct hermes_buffer response = {0};

        hermes_status status = client ? HERMES_OK : look_up(&client, keys, argv[4], calling);
        if (status == HERMES_OK)
            status = graphene_client_call(client, &request, &response);
        if (status == HERMES_OK)
            printf("%s says: %.*s\n", argv[4], (int)response.size, response.size ? (const char *)response.data : "");
        else
            printf("failed: %s\n", hermes_error_message());
        fflush(stdout);
        hermes_buffer_free(&response);

        if (status == HERMES_ERR_DENIED) { /* after a revocation the name may be given new keys */
            graphene_client_free(client);
            client = NULL;
        }
    }

    graphene_client_free(client);
    graphene_keys_free(keys);
    graphene_directory_free(directory);
    graphene_record_release(authority);
    graphene_identity_release(identity);
    return 0;
}
