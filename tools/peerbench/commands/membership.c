/* init, register and leave. */
#include <stdio.h>
#include <string.h>

#include <hermes/file.h>

#include "commands/commands.h"
#include "commands/consent.h"
#include "common/kpi_names.h"
#include "member/share_keys.h"
#include "member/visit.h"

hermes_status initialise(const struct arguments *arguments, enum role role)
{
    AUTO(identity_free) struct identity *identity = NULL;
    struct public_keys authority;
    char token[TOKEN_SIZE];

    if (role != ROLE_AUTHORITY)
        TRY(token_parse(ROLE_AUTHORITY, arguments->authority, &authority));
    TRY(identity_create(&identity, arguments->folder, role, role == ROLE_AUTHORITY ? NULL : authority.sign));
    puts(token_format(role, &identity->keys, token));
    return HERMES_OK;
}

static hermes_status init(const struct arguments *arguments)
{
    return initialise(arguments, ROLE_MEMBER);
}

COMMAND(command_init, init, NULL, "Makes a member's keys, and prints the token to send to the authority.",
        WITH_OPTION(AUTHORITY), WITH_OPTION(HOME))

static hermes_status write_traits(struct hermes_buffer *out, const struct definition *definition,
                                  const struct text_list *given)
{
    size_t count = definition_traits(definition);
    int64_t values[PAILLIER_MAX_TRAITS] = {0};
    unsigned seen = 0;

    for (size_t i = 0; i < given->count; i++) {
        const char *text = given->items[i];
        size_t name_size = strcspn(text, "=");
        size_t trait = definition_find_trait(definition, HERMES_BYTES(text, name_size));
        REQUIRE(text[name_size] && trait < count, HERMES_ERR_INVALID,
                "--trait %s: it takes NAME=NUMBER, and the traits of %s are: %s", text, definition->kpi.name,
                count ? definition->traits : "none");
        TRY_IN(paillier_fixed_parse(text + name_size + 1, TRAIT_DECIMALS, &values[trait]), "--trait %s", text);
        seen |= 1U << trait;
    }
    REQUIRE(seen == (1U << count) - 1, HERMES_ERR_INVALID, "%s needs a --trait NAME=NUMBER for each of: %s",
            definition->kpi.name, definition->traits);
    for (size_t trait = 0; trait < count; trait++)
        hermes_write_u64(out, (uint64_t)values[trait]);
    return HERMES_OK;
}

static hermes_status take_roll_file(struct home *home, const char *path)
{
    AUTO_BUFFER struct hermes_buffer file = {0};

    TRY(hermes_file_read(path, ROLL_MAX_SIZE, &file));
    TRY_IN(home_take_roll(home, hermes_buffer_bytes(&file)), "%s", path);
    return HERMES_OK;
}

/* A provider could otherwise pass such a KPI off as one of today's. */
static hermes_status refuse_old_key(struct home *home, const struct paillier_kpi *kpi)
{
    int64_t is_known;

    TRY(database_int(home->database, &is_known, "SELECT 1 FROM kpis WHERE name = ?1", WITH(SQL_TEXT(kpi->name))));
    REQUIRE(!kpi->threshold || kpi->tallied || is_known, HERMES_ERR_DENIED,
            "%s has a threshold key from before release 0.4.0, which is never replaced, and takes no new members; the "
            "provider must define a new KPI",
            kpi->name);
    return HERMES_OK;
}

static hermes_status register_for_kpi(const struct arguments *arguments)
{
    AUTO_HOME struct home home = {0};
    AUTO_BUFFER struct hermes_buffer body = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    AUTO_BUFFER struct hermes_buffer description = {0};
    const char *name = arguments->words[0];
    struct definition definition;

    TRY(home_open(&home, arguments->folder));
    if (arguments->roll)
        TRY(take_roll_file(&home, arguments->roll));
    TRY(home_sync(&home));
    TRY(link_call(home.link, REQUEST_DEFINITION, name, &body, &reply));
    TRY(definition_read(&definition, hermes_buffer_bytes(&reply)));
    REQUIRE(kpi_names_match(definition.kpi.name, name), HERMES_ERR_VERIFY, "the provider has sent another KPI");
    TRY(kpi_names_check_distinct(home.database, &definition.kpi));
    TRY(refuse_old_key(&home, &definition.kpi));

    TRY(write_traits(&body, &definition, &arguments->traits));
    TRY(consent_require(&home, &definition.kpi, arguments));
    TRY(home_register(&home, &definition.kpi));
    TRY(link_call(home.link, REQUEST_REGISTER, definition.kpi.name, &body, &reply));
    if (definition.kpi.tallied)
        TRY(visit_check_in(&home, &definition.kpi));
    hermes_write_format(&description, "Registered for ");
    definition_describe(&description, &definition);
    hermes_write_format(&description, "\n");
    return print_result(&description);
}

COMMAND(command_register, register_for_kpi, "KPI", "Joins a peer group for a KPI. Repeat it to update your traits.", 0,
        WITH_OPTION(HOME) | WITH_OPTION(ROLL) | WITH_OPTION(TRAIT) | WITH_OPTION(ACCEPT_EXACT_RANKS))

static hermes_status leave(const struct arguments *arguments)
{
    AUTO_HOME struct home home = {0};
    AUTO_BUFFER struct hermes_buffer found = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    TRY(home_open(&home, arguments->folder));
    TRY(home_kpis(&home, arguments->words, 1, &found));

    const struct paillier_kpi *kpi = (const struct paillier_kpi *)found.data;
    TRY(home_sync(&home));
    TRY(visit_check_in_everywhere(&home));
    TRY(link_call(home.link, REQUEST_LEAVE, kpi->name, &(struct hermes_buffer){0}, &reply));
    TRY(home_leave(&home, kpi));
    return share_keys_erase_old(&home);
}

COMMAND(command_leave, leave, "KPI",
        "Leaves a KPI for good, withdraws your values from its open periods, and erases your shares. With exact ranks, "
        "the others of your cohort then sit out four periods.",
        0, WITH_OPTION(HOME))
