// Uses all three libraries at once: a controller keys a node, which doubles an encrypted number for it.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include <event2/event.h>
#include <hermes/ccbke.h>
#include <hermes/clock.h>
#include <hermes/paillier.h>
#include <sodium.h>

namespace
{

paillier_private *key;

void check(hermes_status status)
{
    if (status != HERMES_OK) {
        std::fprintf(stderr, "%s\n", hermes_error_message());
        std::exit(1);
    }
}

ccbke_credentials enrol(graphene_directory *directory, const char *name, uint32_t roles)
{
    ccbke_credentials own{};
    const graphene_record *record;

    own.policy = GRAPHENE_POLICY_DEFAULT;
    own.directory = directory;
    check(graphene_identity_generate(&own.identity, name, GRAPHENE_ED25519, GRAPHENE_X25519));
    graphene_record fields = *graphene_identity_record(own.identity);
    fields.roles = roles;
    check(graphene_record_new(&record, &fields));
    check(graphene_directory_pin(directory, record));
    return own;
}

void double_it(void *, graphene_call *call, hermes_bytes number)
{
    std::vector<uint8_t> sum(number.size);

    check(paillier_check(paillier_public_of(key), number, 1));
    check(paillier_add(paillier_public_of(key), sum.data(), number.data, number.data));
    graphene_call_respond(call, HERMES_BYTES(sum.data(), sum.size()));
}

void print_number(void *, const graphene_response *response)
{
    std::vector<uint8_t> plain(paillier_plaintext_size(paillier_public_of(key)));
    int64_t value;

    check(response->status);
    check(paillier_decrypt(key, plain.data(), response->payload.data, 1));
    check(paillier_decode_signed(paillier_public_of(key), &value, plain.data()));
    std::printf("%d\n", static_cast<int>(value));
}

// Returns the node's line for a roster.
std::string start_node(event_base *base, graphene_directory *directory)
{
    ccbke_node_options options{};
    graphene_server_options serving{};
    graphene_server *server;
    graphene_listener *listener;
    ccbke_node *node;
    hermes_address address;
    char text[HERMES_ADDRESS_TEXT_SIZE];

    options.credentials = enrol(directory, "ash", 0);
    serving.policy = options.credentials.policy;
    serving.identity = options.credentials.identity;
    serving.directory = directory;
    serving.handle = double_it;
    check(graphene_server_new(&server, &serving));
    check(ccbke_node_new(&node, server, &options));
    check(hermes_address_parse("127.0.0.1:0", &address));
    check(graphene_listen(&listener, base, server, &address));
    return std::string("ash ") + hermes_address_format(graphene_listener_address(listener), text);
}

void double_remotely(int64_t value)
{
    const paillier_public *open = paillier_public_of(key);
    std::vector<uint8_t> plain(paillier_plaintext_size(open)), sealed(paillier_ciphertext_size(open));
    ccbke_controller_options options{};
    graphene_request request{};
    graphene_directory *directory;
    ccbke_controller *controller;
    ccbke_roster *roster;

    options.base = event_base_new();
    check(graphene_directory_new(&directory, nullptr));
    std::string line = start_node(options.base, directory);
    check(ccbke_roster_parse(&roster, HERMES_BYTES(line.data(), line.size())));
    options.roster = roster;
    options.credentials = enrol(directory, "controller", GRAPHENE_ROLE_CONTROLLER);
    check(ccbke_controller_new(&controller, &options));
    check(ccbke_key(controller));

    check(paillier_encode_signed(open, plain.data(), value));
    check(paillier_encrypt(open, sealed.data(), plain.data(), 1));
    request.payload = HERMES_BYTES(sealed.data(), sealed.size());
    request.done = print_number;
    check(ccbke_send(controller, 0, &request));
    check(ccbke_wait(controller, HERMES_NEVER));
}

void print_hash_of_parts()
{
    uint8_t hash[GRAPHENE_HASH_SIZE];
    char text[2 * sizeof hash + 1];
    int length = 2;

    graphene_hash(hash, GRAPHENE_PARTS(HERMES_BYTES("ab", length), HERMES_BYTES("c", 1)));
    std::puts(sodium_bin2hex(text, sizeof text, hash, sizeof hash));
}

void print_a_failure_of_each_library()
{
    graphene_policy policy = GRAPHENE_POLICY_SODIUM;
    ccbke_roster *roster;
    int64_t value;

    if (graphene_policy_parse("rot13", &policy) != HERMES_OK)
        std::puts(hermes_error_message());
    if (ccbke_roster_parse(&roster, HERMES_BYTES("", 0)) != HERMES_OK)
        std::puts(hermes_error_message());
    if (paillier_fixed_parse("many", 0, &value) != HERMES_OK)
        std::puts(hermes_error_message());
}

} // namespace

int main()
{
    hermes_buffer primes{};

    primes.secret = true;
    if (sodium_init() < 0)
        return 1;
    check(paillier_primes_generate(PAILLIER_DEFAULT_BITS, false, &primes));
    check(paillier_private_new(&key, hermes_buffer_bytes(&primes)));
    double_remotely(-21);
    print_hash_of_parts();
    print_a_failure_of_each_library();
}
