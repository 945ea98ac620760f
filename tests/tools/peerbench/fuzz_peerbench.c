/* Every parser of peerbench. The first byte chooses one. */
#include <string.h>

#include <hermes/bytes.h>

#include "common/dealer.h"
#include "common/dealing.h"
#include "fuzz.h"
#include "provider/grouping.h"
#include "provider/keyring.h"
#include "provider/service.h"
#include "sheet/figures.h"
#include "sheet/text.h"

static const struct definition margin = {
    {.name = "margin", .decimals = 2, .frequency = PAILLIER_QUARTERLY, .key_bits = PAILLIER_DEFAULT_BITS}, "size"};

static const struct definition wage = {{.name = "wage",
                                        .frequency = PAILLIER_YEARLY,
                                        .key_bits = PAILLIER_DEFAULT_BITS,
                                        .threshold = true,
                                        .tallied = true},
                                       "size"};

static struct identity party; /* its own authority, and outside secret memory so that LeakSanitizer sees it */
static struct service service;

static void must(hermes_status status)
{
    if (status != HERMES_OK)
        abort();
}

/* With a single member no round can begin, so no request starts a thread. */
static void set_up(void)
{
    AUTO_SECRET struct identity *made = NULL;

    if (sodium_init() < 0)
        abort();
    must(identity_from_seed(&made, (uint8_t[KEY_SIZE]){0}, NULL));
    party = *made;
    must(store_open(&service.store, ":memory:", true));
    must(store_define(service.store, &margin, PAILLIER_DEFAULT_GROUP_SIZE));
    must(store_define(service.store, &wage, PAILLIER_DEFAULT_GROUP_SIZE));
}

/* Differs from question to question, so that each answer's path is taken. */
static size_t answer(const char *question, const struct choice *choices, size_t count)
{
    return (strlen(question) + strlen(choices->option)) % count;
}

static struct answers answers_for(struct hermes_bytes input)
{
    return (struct answers){.period = input.size % 2 ? "2024-Q1" : NULL, .ask = input.size % 3 ? answer : NULL};
}

/* In all of these the input may be refused. */
static void read_companies(struct hermes_bytes input)
{
    AUTO_BUFFER struct hermes_buffer text = {0};
    AUTO_BUFFER struct hermes_buffer values = {0};
    struct answers answers = answers_for(input);
    struct paillier_kpi kpi = margin.kpi;

    if (text_decode(&text, input, NULL) == HERMES_OK)
        IGNORE(figures_of_companies(hermes_buffer_bytes(&text), kpi.name, &answers, &kpi, &values));
}

static void read_periods(struct hermes_bytes input)
{
    static const enum paillier_frequency frequencies[] = {PAILLIER_QUARTERLY, PAILLIER_MONTHLY, PAILLIER_YEARLY};
    struct answers answers = answers_for(input);

    for (size_t i = 0; i < COUNT_OF(frequencies); i++) {
        struct paillier_kpi kpi = margin.kpi;
        struct history history = {0};
        kpi.frequency = frequencies[i];
        kpi.unit[0] = i == 1 ? '%' : '\0';
        IGNORE(
            figures_of_periods(input, (struct sheet_name){kpi.name, kpi.unit}, &kpi, &answers, 1790000000, &history));
        hermes_buffer_free(&history.values);
    }
}

/* The input is signed, so that it reaches the parser. */
static struct hermes_buffer sign_as(const char *label, struct hermes_bytes input)
{
    struct hermes_buffer encoding = {0};
    uint8_t signature[PAILLIER_SIGNATURE_SIZE];

    must(identity_sign(&party, label, input, signature));
    hermes_write(&encoding, label, strlen(label) + 1);
    write_bytes(&encoding, input);
    hermes_write(&encoding, signature, sizeof signature);
    return encoding;
}

static void read_roll(struct hermes_bytes input)
{
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;
    AUTO_BUFFER struct hermes_buffer encoding = sign_as("bench/1 roll", input);
    AUTO_BUFFER struct hermes_buffer share = {.secret = true};
    AUTO_ROLL struct roll roll = {0};

    if (roll_decode(&roll, hermes_buffer_bytes(&encoding), party.authority) != HERMES_OK ||
        roll.dealings.size < PAILLIER_HASH_SIZE)
        return;
    IGNORE(dealing_latest(&(struct deal_record){0}, &roll, &wage.kpi, UINT32_MAX));
    IGNORE(dealing_key(&key, &roll, roll.dealings.data));
    IGNORE(dealing_share(&share, &roll, roll.dealings.data, &party));
}

/* The roll has one member, so no request gets as far as a search for primes. */
static void read_keys(struct hermes_bytes input)
{
    AUTO_BUFFER struct hermes_buffer offer = sign_as("bench/2 offer", input);
    AUTO_BUFFER struct hermes_buffer request = sign_as(key_request_type.label, input);
    AUTO_BUFFER struct hermes_buffer group_key = sign_as(group_key_type.label, input);
    AUTO_BUFFER struct hermes_buffer set = sign_as(key_set_type.label, input);
    AUTO_BUFFER struct hermes_buffer out = {0};
    AUTO_GROUP_KEY key = {0};
    struct roll roll = {.provider = party.keys, .members = &(struct roll_member){party.keys}, .count = 1};

    IGNORE(offer_read((uint8_t[KEY_SIZE]){0}, hermes_buffer_bytes(&offer), &wage.kpi, party.keys.sign));
    IGNORE(dealer_answer(&out, &out, &(struct deal){&party, &roll, PAILLIER_MIN_COLLUDERS},
                         hermes_buffer_bytes(&request)));
    IGNORE(group_key_read(&key, hermes_buffer_bytes(&group_key), party.authority));
    IGNORE(keyring_load(service.store, hermes_buffer_bytes(&set), &party));
}

static void read_small_things(struct hermes_bytes input)
{
    AUTO(identity_free) struct identity *identity = NULL;
    AUTO_FREE char *text = strndup(input.size ? (const char *)input.data : "", input.size);

    IGNORE(identity_decode(&identity, input, ROLE_MEMBER));
    IGNORE(token_parse(ROLE_MEMBER, text ? text : "", &(struct public_keys){0}));
    IGNORE(definition_read(&(struct definition){0}, input));
    IGNORE(news_read(&(struct news){0}, input));
    IGNORE(progress_read(&(struct progress){0}, &(struct hermes_reader){input}));
}

static void serve_request(struct hermes_bytes input)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct graphene_call *call = NULL;
    struct stored_kpi kpi;

    for (size_t i = 0; i < 2; i++) {
        must(store_find_kpi(service.store, (i ? &wage : &margin)->kpi.name, &kpi));
        must(grouping_register(service.store, &kpi, party.keys.sign, HERMES_BYTES(&(int64_t){0}, sizeof(int64_t))));
    }
    IGNORE(service_handle(&service, party.keys.sign, input, &call, &reply));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parsers[])(struct hermes_bytes) = {read_companies,    read_periods,  read_roll,
                                                           read_small_things, serve_request, read_keys};
    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(data, size));
    uint8_t choice = hermes_read_u8(&in);

    if (!service.store)
        set_up();
    parsers[choice % COUNT_OF(parsers)](hermes_read_rest(&in));
    return 0;
}
