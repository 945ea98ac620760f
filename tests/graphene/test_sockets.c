/* The client and the listeners, over loopback. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <event2/event.h>

#include <hermes/bytes.h>
#include <hermes/graphene.h>

#include "unit.h"

struct site {
    struct event_base *base;
    struct graphene_identity *client_identity, *server_identity;
    struct graphene_server *server;
    struct graphene_listener *listener;
    struct hermes_address address;
    struct graphene_client *client;
    bool udp;
    size_t answers;
    hermes_status status;
    struct hermes_buffer response;
};

static void echo(__attribute__((unused)) void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    graphene_call_respond(call, payload);
}

static hermes_status answer_query(__attribute__((unused)) void *context,
                                  __attribute__((unused)) const struct hermes_address *from,
                                  struct hermes_bytes request, struct hermes_buffer *reply)
{
    REQUIRE(request.size > 0, HERMES_ERR_NOT_FOUND, "nothing");
    while (reply->size < GRAPHENE_QUERY_REPLY_LIMIT)
        hermes_write(reply, request.data, request.size);
    return HERMES_OK;
}

static void start_server(struct site *site, bool single_link)
{
    assert_ok(graphene_server_new(&site->server, &(struct graphene_server_options){.policy = GRAPHENE_POLICY_SODIUM,
                                                                                   .identity = site->server_identity,
                                                                                   .admit_strangers = true,
                                                                                   .handle = echo,
                                                                                   .query = answer_query,
                                                                                   .single_link = single_link}));
    assert_ok(
        (site->udp ? graphene_listen_udp : graphene_listen)(&site->listener, site->base, site->server, &site->address));
    site->address = *graphene_listener_address(site->listener);
}

static void stop_server(struct site *site)
{
    graphene_listener_free(TAKE(site->listener));
    graphene_server_free(TAKE(site->server));
}

static struct graphene_client *make_client(struct site *site, struct graphene_client_options options)
{
    struct graphene_client *client = NULL;

    options.policy = GRAPHENE_POLICY_SODIUM;
    options.identity = site->client_identity;
    options.server = options.server ? options.server : graphene_identity_record(site->server_identity);
    options.addresses = options.addresses ? options.addresses : &site->address;
    options.address_count = options.address_count ? options.address_count : 1;
    options.udp = site->udp;
    assert_ok(graphene_client_new(&client, &options));
    return client;
}

static void start(struct site *site, struct graphene_client_options options)
{
    site->base = event_base_new();
    site->udp = options.udp;
    assert_ok(graphene_identity_generate(&site->client_identity, "client", GRAPHENE_ED25519, GRAPHENE_X25519));
    assert_ok(graphene_identity_generate(&site->server_identity, "server", GRAPHENE_ED25519, GRAPHENE_X25519));
    /* Clients speak from 127.0.0.1, where one that drew a stopped server's port would be connected to itself. */
    assert_ok(hermes_address_parse("127.0.0.2:0", &site->address));
    start_server(site, options.single_link);
    site->client = make_client(site, options);
    assert_ok(graphene_client_attach(site->client, site->base));
}

static void stop(struct site *site)
{
    graphene_client_free(site->client);
    stop_server(site);
    graphene_identity_release(site->client_identity);
    graphene_identity_release(site->server_identity);
    hermes_buffer_free(&site->response);
    event_base_free(site->base);
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct site *site = context;

    site->answers++;
    site->status = response->status;
    hermes_buffer_truncate(&site->response, 0);
    if (response->status == HERMES_OK)
        hermes_write(&site->response, response->payload.data, response->payload.size);
    else
        hermes_write_format(&site->response, "%s", hermes_error_message());
}

static hermes_status ask(struct site *site, struct graphene_request request)
{
    request.done = request.done ? request.done : on_response;
    request.context = site;
    site->answers = 0;
    TRY(graphene_client_send(site->client, &request, NULL));
    while (site->answers == 0)
        event_base_loop(site->base, EVLOOP_ONCE);
    REQUIRE(site->status == HERMES_OK, site->status, "%s", (const char *)site->response.data);
    return HERMES_OK;
}

static void assert_echo(struct site *site, struct hermes_bytes payload)
{
    assert_ok(ask(site, (struct graphene_request){.payload = payload}));
    assert_int_equal(site->response.size, payload.size);
    assert_memory_equal(site->response.data, payload.data, payload.size);
}

TEST(small_and_large_requests_share_one_link)
{
    static uint8_t large[GRAPHENE_FRAME_LIMIT - GRAPHENE_FRAME_OVERHEAD] = {1, 2, 3};
    struct site site = {0};

    start(&site, (struct graphene_client_options){.single_link = true});
    assert_ok(ask(&site, (struct graphene_request){.connect_only = true}));
    assert_true(graphene_client_is_connected(site.client));
    assert_echo(&site, TEXT_BYTES("hello"));
    assert_echo(&site, HERMES_BYTES(large, sizeof large));
    assert_int_equal(graphene_server_stats(site.server).handshakes, 1);
    assert_fails(ask(&site, (struct graphene_request){.payload = {large, sizeof large + 1}}), HERMES_ERR_LIMIT,
                 "limit");
    stop(&site);
}

TEST(a_client_outlives_its_server)
{
    for (int udp = 0; udp < 2; udp++) {
        struct site site = {0};
        struct graphene_request request = {.payload = TEXT_BYTES("again"), .idempotent = true};

        start(&site, (struct graphene_client_options){.single_link = !udp, .udp = udp});
        assert_echo(&site, TEXT_BYTES("before"));
        stop_server(&site);
        start_server(&site, !udp);
        assert_ok(ask(&site, request));
        stop_server(&site);
        assert_fails(ask(&site, request), HERMES_ERR_UNREACHABLE, "Connection refused");
        start_server(&site, !udp);
        assert_ok(ask(&site, request));
        stop(&site);
    }
}

TEST(one_shot_links_resume_the_session)
{
    for (int udp = 0; udp < 2; udp++) {
        struct site site = {0};

        start(&site, (struct graphene_client_options){.one_shot = true, .udp = udp});
        for (int i = 0; i < 3; i++)
            assert_echo(&site, TEXT_BYTES("hello"));
        assert_int_equal(graphene_server_stats(site.server).handshakes, 1);
        assert_int_equal(graphene_server_stats(site.server).reconnections, 2);
        stop(&site);
    }
}

TEST(plain_queries_need_no_keys)
{
    struct site site = {0};

    start(&site, (struct graphene_client_options){.plain_query = true});
    assert_ok(ask(&site, (struct graphene_request){.payload = TEXT_BYTES("ab")}));
    assert_int_equal(site.response.size, GRAPHENE_QUERY_REPLY_LIMIT);
    assert_fails(ask(&site, (struct graphene_request){.payload = TEXT_BYTES("abc")}), HERMES_ERR_LIMIT, "limit");
    assert_fails(ask(&site, (struct graphene_request){0}), HERMES_ERR_NOT_FOUND, "refused");
    assert_int_equal(graphene_server_stats(site.server).key_agreements, 0);
    stop(&site);
}

static void free_client(void *context, const struct graphene_response *response)
{
    on_response(context, response);
    graphene_client_free(TAKE(((struct site *)context)->client));
}

TEST(a_callback_may_free_the_client)
{
    struct site site = {0};

    start(&site, (struct graphene_client_options){0});
    assert_ok(ask(&site, (struct graphene_request){.payload = TEXT_BYTES("bye"), .done = free_client}));

    site.client =
        make_client(&site, (struct graphene_client_options){.server = graphene_identity_record(site.client_identity)});
    assert_ok(graphene_client_attach(site.client, site.base));
    assert_fails(ask(&site, (struct graphene_request){.done = free_client}), HERMES_ERR_VERIFY, "identity");
    stop(&site);
}

TEST(a_forked_child_closes_the_inherited_socket_but_not_what_took_its_number)
{
    needs_real_madvise();

    struct site site = {0};

    start(&site, (struct graphene_client_options){0});
    assert_echo(&site, TEXT_BYTES("hello"));
    int fd = graphene_client_pollfd(site.client).fd;
    for (int reused = 0; reused < 2; reused++) {
        int status = -1;
        pid_t child = fork();
        if (child == 0) {
            if (reused)
                dup2(socket(AF_UNIX, SOCK_STREAM, 0), fd);
            graphene_client_free(site.client);
            _exit(fcntl(fd, F_GETFD) >= 0);
        }
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFEXITED(status));
        assert_int_equal(WEXITSTATUS(status), reused);
    }
    assert_echo(&site, TEXT_BYTES("again"));
    assert_int_equal(graphene_server_stats(site.server).reconnections, 0);
    stop(&site);
}

TEST(a_socket_that_the_program_closed_is_replaced_and_its_number_left_alone)
{
    struct site site = {0};
    int pair[2];
    char byte;

    start(&site, (struct graphene_client_options){0});
    assert_echo(&site, TEXT_BYTES("hello"));
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    int fd = dup2(pair[0], graphene_client_pollfd(site.client).fd);
    assert_int_equal(send(pair[1], "x", 1, 0), 1);

    assert_echo(&site, TEXT_BYTES("again"));
    int last = dup2(pair[0], graphene_client_pollfd(site.client).fd);
    stop(&site);
    assert_int_equal(recv(pair[1], &byte, 1, 0), -1);
    assert_int_equal(recv(fd, &byte, 1, 0), 1);
    assert_int_equal(close(fd) | close(last) | close(pair[0]) | close(pair[1]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_and_large_requests_share_one_link),
        cmocka_unit_test(a_client_outlives_its_server),
        cmocka_unit_test(one_shot_links_resume_the_session),
        cmocka_unit_test(plain_queries_need_no_keys),
        cmocka_unit_test(a_callback_may_free_the_client),
        cmocka_unit_test(a_forked_child_closes_the_inherited_socket_but_not_what_took_its_number),
        cmocka_unit_test(a_socket_that_the_program_closed_is_replaced_and_its_number_left_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
