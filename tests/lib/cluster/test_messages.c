/* Request types, the messages of admins and clients that format 2 changed, and what the steps of a refresh sign. */
#include <hermes/bytes.h>

#include "cluster.h"
#include "node/steps.h"
#include <cluster/wire.h>

TEST(the_request_types_of_format_1_are_refused)
{
    for (unsigned code = 0; code <= UINT8_MAX; code++) {
        const uint8_t request[] = {1, (uint8_t)code};
        enum request_type type;
        if (code >= 4 && code <= 9) {
            assert_fails(request_type_of(&type, ARRAY_BYTES(request)), HERMES_ERR_VERSION, "upgrade the sender");
        } else if (code == 0 || code > REQUEST_JOINT) {
            assert_fails(request_type_of(&type, ARRAY_BYTES(request)), HERMES_ERR_VERSION, "later release");
        } else {
            assert_ok(request_type_of(&type, ARRAY_BYTES(request)));
            assert_int_equal(type, code);
        }
    }
}

TEST(nodes_are_told_a_sharings_format_and_clients_are_not)
{
    const struct sharing_id id = {.roster_version = 3, .epoch = 7, .hash = {9}, .verifiable = true};
    const struct sharing_id plain = {.roster_version = 3, .epoch = 7, .hash = {9}};
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    AUTO_BUFFER struct hermes_buffer news = {0};
    struct operate_request asked;
    struct operate_reply answered;
    struct sync synced;

    operate_request_write(&request, &(struct operate_request){.wanted = id});
    assert_ok(operate_request_parse(&asked, hermes_buffer_bytes(&request)));
    assert_int_equal(sharing_id_compare(&asked.wanted, &plain), 0);
    operate_reply_write(&reply, &(struct operate_reply){.floor = id, .sharing = id});
    assert_ok(operate_reply_parse(&answered, hermes_buffer_bytes(&reply)));
    assert_int_equal(sharing_id_compare(&answered.floor, &plain), 0);
    assert_int_equal(sharing_id_compare(&answered.sharing, &plain), 0);

    reply_begin(&news);
    sync_write(&news, &(struct sync){.summary.floor = id});
    assert_ok(sync_reply_parse(&synced, hermes_buffer_bytes(&news)));
    assert_int_equal(sharing_id_compare(&synced.summary.floor, &id), 0);
}

TEST(findings_come_in_whole_entries_and_at_most_a_page)
{
    const struct key_findings sent = {{{1}}, {2, {3}}, .seat_lost = true, .faulty = 0x80000001, .suspected = 0x6};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct key_findings *page;
    size_t count;

    reply_begin(&reply);
    assert_ok(findings_reply_parse(&page, &count, hermes_buffer_bytes(&reply)));
    assert_int_equal(count, 0);
    free(page);

    for (size_t i = 0; i < LIST_PAGE; i++)
        findings_write(&reply, &sent);
    assert_int_equal(reply.size, 2 + 81 * LIST_PAGE);
    assert_ok(findings_reply_parse(&page, &count, hermes_buffer_bytes(&reply)));
    assert_int_equal(count, LIST_PAGE);
    const struct key_findings last = page[LIST_PAGE - 1];
    free(page);
    assert_true(key_id_equal(&last.key_id, &sent.key_id) && stamp_compare(&last.roster, &sent.roster) == 0);
    assert_true(last.seat_lost && last.faulty == sent.faulty && last.suspected == sent.suspected);

    assert_int_equal(findings_reply_parse(&page, &count, HERMES_BYTES(reply.data, reply.size - 1)),
                     HERMES_ERR_MALFORMED);
    findings_write(&reply, &sent);
    assert_int_equal(findings_reply_parse(&page, &count, hermes_buffer_bytes(&reply)), HERMES_ERR_MALFORMED);
}

/* Returns the request's fields after its header. */
static struct hermes_reader open_past_header(const struct hermes_buffer *request, unsigned expected_type,
                                             const struct header *expected)
{
    struct hermes_reader in;
    enum request_type type;

    assert_ok(request_open(&in, &type, hermes_buffer_bytes(request)));
    assert_int_equal(type, expected_type);

    const struct header header = header_read(&in);
    const struct digest digests[] = {header_digest(&header), header_digest(expected)};
    assert_true(digest_equal(&digests[0], &digests[1]));
    return in;
}

TEST(an_import_carries_the_commitments_that_its_share_fits)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();
    AUTO_BUFFER struct hermes_buffer request = {.secret = true};
    struct share *share;

    import_request_write(&request, &cluster->header, hermes_buffer_bytes(&cluster->sharing->commitments),
                         cluster->sharing->shares[5]);
    struct hermes_reader in = open_past_header(&request, 11, &cluster->header);
    const struct committed committed = {cluster->sharing->shape, hermes_read_field16(&in)};
    assert_ok(share_decode(&share, cluster->key->scheme, 2, hermes_read_rest(&in)));
    assert_ok(share_check(share, 5, &committed));
    share_release(share);
}

/* A refresh dealt by members 1 and 2, on a floor that lists seat keys. One state holds those of all members. */
struct refresh {
    struct cluster *cluster;
    struct key_state state;
    struct header header;
    struct digest digest;
    struct hermes_buffer dealing; /* that of member 2 */
    struct hermes_buffer values[INDEX_MAX + 1];
};

static struct refresh refresh_begin(void)
{
    struct cluster *cluster = cluster_new();
    struct refresh refresh = {.cluster = cluster, .header = cluster->header};
    struct seat_key *keys = calloc(CLUSTER_SIZE, sizeof *keys);

    require(keys, "out of memory");
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        randombytes_buf(keys[i].seed, SEED_SIZE);
        cluster->seats.keys[i] = keys[i].public = signing_key_of(keys[i].seed);
    }
    cluster_ack(cluster);
    refresh.state.roster = refresh.state.floor_roster = cluster->roster;
    refresh.state.floor = cluster_certify(cluster, CLUSTER_SIZE);
    refresh.state.seat = (struct seat){.count = CLUSTER_SIZE, .keys = keys};
    refresh.header.parent = cluster->id;
    refresh.header.dealers = 0x3;
    refresh.digest = header_digest(&refresh.header);
    return refresh;
}

static void refresh_end(struct refresh *refresh)
{
    for (size_t i = 0; i < COUNT_OF(refresh->values); i++)
        hermes_buffer_free(&refresh->values[i]);
    hermes_buffer_free(&refresh->dealing);
    free(refresh->state.seat.keys);
    certificate_release(refresh->state.floor);
    cluster_free(refresh->cluster);
}

static hermes_status check_step(const struct refresh *refresh, const struct hermes_buffer *request, size_t sender,
                                enum request_type type, const struct digest *digest)
{
    struct hermes_reader in = open_past_header(request, REQUEST_DEAL, &refresh->header);

    TRY(step_check(&in, &refresh->state, &refresh->cluster->roster->members[sender], type, digest));
    assert_true(same_bytes(in.rest, TEXT_BYTES("body")));
    return HERMES_OK;
}

TEST(a_step_counts_only_for_its_seat_sender_type_header_and_body)
{
    CLEANUP(refresh_end) struct refresh refresh = refresh_begin();
    const struct secret_identity *sender = &refresh.cluster->identities[0];
    const struct digest *digest = &refresh.digest;
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer by_identity = {0};

    assert_ok(step_write(&request, &refresh.state, sender, REQUEST_DEAL, &refresh.header, TEXT_BYTES("body")));
    assert_ok(check_step(&refresh, &request, 0, REQUEST_DEAL, digest));
    assert_int_equal(check_step(&refresh, &request, 0, REQUEST_PREPARE, digest), HERMES_ERR_DENIED);
    assert_int_equal(check_step(&refresh, &request, 0, REQUEST_DEAL, &(struct digest){0}), HERMES_ERR_DENIED);
    refresh.state.floor->seats.keys[1] = refresh.state.floor->seats.keys[0]; /* a member may list another's key */
    assert_int_equal(check_step(&refresh, &request, 1, REQUEST_DEAL, digest), HERMES_ERR_DENIED);
    request.data[request.size - SIGNATURE_SIZE - 1] ^= 1;
    assert_int_equal(check_step(&refresh, &request, 0, REQUEST_DEAL, digest), HERMES_ERR_DENIED);
    request.size -= SIGNATURE_SIZE;
    assert_int_equal(check_step(&refresh, &request, 0, REQUEST_DEAL, digest), HERMES_ERR_MALFORMED);

    assert_ok(
        step_write(&by_identity, &(struct key_state){0}, sender, REQUEST_DEAL, &refresh.header, TEXT_BYTES("body")));
    assert_fails(check_step(&refresh, &by_identity, 0, REQUEST_DEAL, digest), HERMES_ERR_DENIED, "seat key");
}

TEST(an_offer_counts_only_whole_and_moves_only_its_own_seat)
{
    CLEANUP(refresh_end) struct refresh refresh = refresh_begin();
    const struct member *members = refresh.cluster->roster->members;
    struct offers offers = {.from = index_bit(5), .at[5] = {.box_key = {1}, .next_seat = {{2}}}};
    struct offer *offer = &offers.at[5];

    assert_ok(offer_sign(offer, &refresh.state, &refresh.cluster->identities[2], &refresh.digest));
    assert_ok(offer_check(offer, &refresh.state, &members[2], &refresh.digest));
    assert_int_equal(offer_check(offer, &refresh.state, &members[2], &(struct digest){0}), HERMES_ERR_VERIFY);
    for (size_t at = 0; at < sizeof *offer; at += 5) {
        struct offer altered = *offer;
        ((uint8_t *)&altered)[at] ^= 1;
        assert_int_equal(offer_check(&altered, &refresh.state, &members[2], &refresh.digest), HERMES_ERR_VERIFY);
    }

    const struct seats seats = seats_after(&refresh.state, &offers);
    assert_memory_equal(seats.keys, refresh.cluster->seats.keys, 2 * sizeof *seats.keys);
    assert_true(signing_key_equal(&seats.keys[2], &offer->next_seat));

    refresh.state.floor->seats.keys[1] = refresh.state.floor->seats.keys[2];
    assert_int_equal(offer_check(offer, &refresh.state, &members[1], &refresh.digest), HERMES_ERR_VERIFY);
}

/* From member 2 to member 5. */
static struct signed_subshare deal(struct refresh *refresh)
{
    const struct cluster *cluster = refresh->cluster;
    struct signed_subshare subshare = {.dealer = 2, .receiver = 5};

    for (size_t i = 0; i < COUNT_OF(refresh->values); i++)
        refresh->values[i].secret = true;
    dealing_begin(&refresh->dealing, &(struct stamp){0}, &cluster->seats);
    assert_ok(share_deal(refresh->values, &refresh->dealing, cluster->sharing->shares[2], 2, refresh->header.dealers,
                         cluster->sharing->shape));
    assert_ok(dealing_parse(&subshare.dealing, &refresh->state, cluster->key->scheme,
                            hermes_buffer_bytes(&refresh->dealing)));
    subshare.value = hermes_buffer_bytes(&refresh->values[5]);
    assert_ok(subshare_sign(&subshare, &refresh->state, &cluster->identities[1], &refresh->digest));
    return subshare;
}

TEST(a_subshare_opens_only_with_the_offered_key)
{
    CLEANUP(refresh_end) struct refresh refresh = refresh_begin();
    const struct signed_subshare sent = deal(&refresh);
    struct signed_subshare received = {.dealer = 2, .receiver = 5, .dealing = sent.dealing};
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer opened = {.secret = true};
    uint8_t secret[crypto_box_SECRETKEYBYTES];
    struct offer offer = {0};

    assert_fails(subshare_seal(&request, &sent, &refresh.header, &offer), HERMES_ERR_INVALID, "offered key");
    hermes_buffer_free(&request);
    crypto_box_keypair(offer.box_key, secret);
    assert_ok(subshare_seal(&request, &sent, &refresh.header, &offer));
    assert_null(memmem(request.data, request.size, sent.value.data + sent.value.size / 2, 16));

    struct hermes_reader in = open_past_header(&request, REQUEST_SUBSHARE, &refresh.header);
    assert_true(same_bytes(hermes_read_field16(&in), sent.dealing.encoded));
    assert_ok(subshare_open(&received, &opened, in.rest, &offer, secret));
    assert_true(same_bytes(received.value, sent.value));
    assert_ok(subshare_check_signature(&received, &refresh.state, &refresh.header));
    secret[1] ^= 1;
    assert_fails(subshare_open(&received, &opened, in.rest, &offer, secret), HERMES_ERR_VERIFY, "not sealed");
}

/* Or a receiver could make a right sub-share look wrong, and frame its dealer. */
TEST(a_subshares_signature_covers_all_that_it_is_judged_by)
{
    CLEANUP(refresh_end) struct refresh refresh = refresh_begin();
    const struct signed_subshare right = deal(&refresh);
    struct signed_subshare altered[] = {right, right, right, right};
    struct header other = refresh.header;

    refresh.state.floor->seats.keys[0] = refresh.state.floor->seats.keys[1];
    altered[0].dealer = 1;
    altered[1].receiver = 1;
    altered[2].value = hermes_buffer_bytes(&refresh.values[1]);
    altered[3].dealing.encoded.size--;
    for (size_t i = 0; i < COUNT_OF(altered); i++)
        assert_int_equal(subshare_check_signature(&altered[i], &refresh.state, &refresh.header), HERMES_ERR_VERIFY);
    other.dealers = 0x12;
    assert_int_equal(subshare_check_signature(&right, &refresh.state, &other), HERMES_ERR_VERIFY);
    other.dealers = 0x11;
    assert_fails(subshare_check_signature(&right, &refresh.state, &other), HERMES_ERR_DENIED, "no dealer");
}

TEST(evidence_convinces_whoever_has_the_floors_commitments)
{
    CLEANUP(refresh_end) struct refresh refresh = refresh_begin();
    const struct scheme *scheme = refresh.cluster->key->scheme;
    struct signed_subshare subshare = deal(&refresh), evidence = {.receiver = 5};
    struct readiness sent = {.heard = 0x3, .dealings[2] = dealing_digest(&subshare.dealing)}, heard;
    AUTO_BUFFER struct hermes_buffer body = {0};

    assert_false(subshare_is_wrong(&subshare, &refresh.state, scheme, &refresh.header));
    subshare.value = hermes_buffer_bytes(&refresh.values[1]);
    assert_ok(subshare_sign(&subshare, &refresh.state, &refresh.cluster->identities[1], &refresh.digest));
    readiness_write(&body, &sent, &subshare);

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&body));
    readiness_read(&heard, &in);
    assert_true(!heard.has_share && heard.heard == sent.heard && digest_equal(&heard.dealings[2], &sent.dealings[2]));
    assert_ok(evidence_read(&evidence, &refresh.state, scheme, &in));
    assert_ok(subshare_check_signature(&evidence, &refresh.state, &refresh.header));
    assert_true(subshare_is_wrong(&evidence, &refresh.state, scheme, &refresh.header));
    refresh.state.floor->id.verifiable = false;
    assert_false(subshare_is_wrong(&evidence, &refresh.state, scheme, &refresh.header));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_request_types_of_format_1_are_refused),
        cmocka_unit_test(nodes_are_told_a_sharings_format_and_clients_are_not),
        cmocka_unit_test(findings_come_in_whole_entries_and_at_most_a_page),
        cmocka_unit_test(an_import_carries_the_commitments_that_its_share_fits),
        cmocka_unit_test(a_step_counts_only_for_its_seat_sender_type_header_and_body),
        cmocka_unit_test(an_offer_counts_only_whole_and_moves_only_its_own_seat),
        cmocka_unit_test(a_subshare_opens_only_with_the_offered_key),
        cmocka_unit_test(a_subshares_signature_covers_all_that_it_is_judged_by),
        cmocka_unit_test(evidence_convinces_whoever_has_the_floors_commitments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
