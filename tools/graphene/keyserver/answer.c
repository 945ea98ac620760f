/* The key server's requests. The channel says nothing of who is asking; tokens and signatures do. */
#include "keyserver/registry.h"
#include "trust/record.h"

struct question {
    struct registry *registry;
    const struct graphene_record *authority;
    struct hermes_reader in;
    const struct graphene_record *record; /* the answer, if it is one */
};

/* The signature is the rest of the request. */
static hermes_status check_claim(const struct question *question, const struct graphene_record *signer,
                                 const char *label, const uint8_t *subject)
{
    struct keys_claim claim = keys_claim_of(question->authority, subject);

    return graphene_verify(signer, label, HERMES_BYTES(&claim, sizeof claim), question->in.rest);
}

static hermes_status enrol(struct question *question)
{
    AUTO(graphene_record_release) const struct graphene_record *subject = NULL;
    struct hermes_bytes token = hermes_read_view(&question->in, TOKEN_SIZE);
    struct hermes_bytes encoded = hermes_read_field16(&question->in);

    TRY(hermes_reader_status(&question->in, "the enrolment"));
    TRY(graphene_record_decode(&subject, encoded));
    TRY(check_claim(question, subject, ENROL_LABEL, subject->kid));
    return registry_enrol(&question->record, question->registry, token.data, subject);
}

static hermes_status find_name(struct question *question)
{
    char name[GRAPHENE_NAME_SIZE];

    hermes_read_text(&question->in, name, sizeof name);
    TRY(hermes_reader_end(&question->in, "the name"));
    return registry_find_name(&question->record, question->registry, name);
}

static hermes_status find_kid(struct question *question)
{
    struct hermes_bytes kid = hermes_read_view(&question->in, GRAPHENE_KID_SIZE);

    TRY(hermes_reader_end(&question->in, "the kid"));
    return registry_find_kid(&question->record, question->registry, kid.data);
}

static hermes_status revoke_kid(struct question *question)
{
    AUTO(graphene_record_release) const struct graphene_record *revoker = NULL;
    struct hermes_bytes revoker_kid = hermes_read_view(&question->in, GRAPHENE_KID_SIZE);
    struct hermes_bytes kid = hermes_read_view(&question->in, GRAPHENE_KID_SIZE);

    TRY(hermes_reader_status(&question->in, "the revocation"));
    TRY(registry_find_kid(&revoker, question->registry, revoker_kid.data));
    TRY(check_claim(question, revoker, REVOKE_LABEL, kid.data));
    if (!same_bytes(revoker_kid, kid)) {
        REQUIRE(revoker->roles & GRAPHENE_ROLE_ADMIN, HERMES_ERR_DENIED,
                "\"%s\" is not an admin, and may revoke only itself", revoker->name);
        TRY(graphene_record_check_dates(revoker, hermes_unix_time()));
    }
    return registry_revoke(question->registry, kid.data);
}

static hermes_status give_status(struct question *question, struct hermes_buffer *reply)
{
    struct hermes_bytes nonce = hermes_read_view(&question->in, GRAPHENE_NONCE_SIZE);

    TRY(hermes_reader_end(&question->in, "the nonce"));
    return registry_status(question->registry, nonce.data, reply);
}

static hermes_status dispatch(struct question *question, struct hermes_buffer *reply)
{
    REQUIRE(hermes_read_u8(&question->in) == KEYS_VERSION, HERMES_ERR_VERSION, "the request is of another version");
    switch (hermes_read_u8(&question->in)) {
    case KEYS_ENROL:
        return enrol(question);
    case KEYS_FIND_NAME:
        return find_name(question);
    case KEYS_FIND_KID:
        return find_kid(question);
    case KEYS_REVOKE:
        return revoke_kid(question);
    case KEYS_STATUS:
        return give_status(question, reply);
    default:
        return FAIL(HERMES_ERR_MALFORMED, "the request is of an unknown kind");
    }
}

void registry_answer(struct registry *registry, const struct graphene_record *authority, struct hermes_bytes request,
                     struct hermes_buffer *reply)
{
    struct question question = {registry, authority, hermes_reader_of(request)};

    hermes_write_u8(reply, HERMES_OK);
    hermes_status status = dispatch(&question, reply);
    if (status != HERMES_OK) {
        hermes_buffer_truncate(reply, 0);
        hermes_write_u8(reply, (uint8_t)status);
        hermes_write_format(reply, "%s", hermes_error_message());
    } else if (question.record) {
        graphene_record_encode(reply, question.record);
    }
    graphene_record_release(question.record);
}
