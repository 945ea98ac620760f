/* Certificates of both formats: their order, their bytes, and what it takes to make one. */
#include <sodium.h>

#include <hermes/bytes.h>
#include <hermes/file.h>

#include "cluster.h"
#include "node/state_edit.h"
#include <cluster/wire.h>

static hermes_status verify_bytes(const struct cluster *cluster, struct hermes_bytes encoded)
{
    AUTO(certificate_release) struct certificate *certificate = NULL;

    TRY(certificate_parse(&certificate, encoded));
    return certificate_verify(certificate, cluster->roster, cluster->key->scheme);
}

static hermes_status verify(const struct cluster *cluster, size_t count)
{
    AUTO(certificate_release) struct certificate *certificate = cluster_certify(cluster, count);

    return verify_bytes(cluster, certificate->encoded);
}

static void write_hash(struct hermes_buffer *out, const char *label, struct hermes_bytes data)
{
    AUTO_BUFFER struct hermes_buffer input = {0};

    hermes_write(&input, label, strlen(label) + 1);
    write_bytes(&input, data);
    crypto_generichash(hermes_write_space(out, HASH_SIZE), HASH_SIZE, input.data, input.size, NULL, 0);
}

static void write_ack(struct hermes_buffer *out, const struct cluster *cluster, size_t position, const char *label,
                      struct hermes_bytes hash, struct hermes_bytes value)
{
    uint8_t index = (uint8_t)cluster->roster->members[position].index;
    const struct hermes_bytes parts[] = {hash, {&index, 1}, value};

    hermes_write_u8(out, index);
    identity_sign(hermes_write_space(out, SIGNATURE_SIZE), &cluster->identities[position], label, parts, 3);
    hermes_write_field16(out, value);
}

/* As release 0.1.0 made them. */
static void write_format_1(struct hermes_buffer *out, const struct cluster *cluster)
{
    AUTO_BUFFER struct hermes_buffer header = {0};
    AUTO_BUFFER struct hermes_buffer hash = {0};
    uint8_t value[KEY_MAX_SIZE];

    header_write(&header, &cluster->header);
    write_hash(&hash, "hermes/1 sharing", hermes_buffer_bytes(&header));
    hermes_write_u8(out, 1);
    write_bytes(out, hermes_buffer_bytes(&header));
    hermes_write_u8(out, CLUSTER_SIZE);
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        assert_ok(share_test(cluster->sharing->shares[cluster->acks[i].index], hermes_buffer_bytes(&hash), value));
        write_ack(out, cluster, i, "hermes/1 ack", hermes_buffer_bytes(&hash),
                  HERMES_BYTES(value, cluster->key->params.size));
    }
}

TEST(format_2_outranks_format_1_and_survives_the_wire)
{
    const struct sharing_id rising[] = {
        {0},
        {.roster_version = 1, .epoch = 5, .hash = {1}},
        {.roster_version = 1, .epoch = 5, .hash = {2}},
        {.roster_version = 1, .epoch = 6},
        {.roster_version = 2},
        {.roster_version = UINT64_MAX, .epoch = INT64_MAX, .hash = {0xff}},
        {.verifiable = true, .roster_version = 1, .hash = {9}},
        {.verifiable = true, .roster_version = 1, .epoch = INT64_MAX},
        {.verifiable = true, .roster_version = 2},
    };

    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        AUTO_BUFFER struct hermes_buffer encoded = {0};
        sharing_id_write(&encoded, &rising[i]);
        assert_int_equal(encoded.size, 48);
        assert_int_equal(encoded.data[8] >> 7, rising[i].verifiable);

        struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&encoded));
        const struct sharing_id id = sharing_id_read(&in);
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            int order = sharing_id_compare(&id, &rising[j]);
            assert_true((order < 0) == (i < j) && (order > 0) == (i > j));
        }
    }
}

TEST(a_certificate_has_the_documented_bytes_and_name)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();
    AUTO_BUFFER struct hermes_buffer header = {0};
    AUTO_BUFFER struct hermes_buffer parts = {0};
    AUTO_BUFFER struct hermes_buffer hash = {0};
    AUTO_BUFFER struct hermes_buffer expected = {0};
    struct hermes_bytes commitments = hermes_buffer_bytes(&cluster->sharing->commitments);
    struct hermes_bytes seats = HERMES_BYTES(cluster->seats.keys, (size_t)CLUSTER_SIZE * PUBLIC_KEY_SIZE);

    header_write(&header, &cluster->header);
    write_hash(&parts, "hermes/2 header", hermes_buffer_bytes(&header));
    write_hash(&parts, "hermes/2 seats", seats);
    write_hash(&parts, "hermes/2 commitments", commitments);
    write_hash(&hash, "hermes/2 sharing", hermes_buffer_bytes(&parts));

    hermes_write_u8(&expected, 2);
    write_bytes(&expected, hermes_buffer_bytes(&header));
    hermes_write_u8(&expected, CLUSTER_SIZE);
    write_bytes(&expected, seats);
    hermes_write_field16(&expected, commitments);
    hermes_write_u8(&expected, CLUSTER_SIZE);
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        write_ack(&expected, cluster, i, "hermes/2 ack", hermes_buffer_bytes(&hash), cluster->acks[i].proof);

    const struct ack first = cluster->acks[0]; /* acks may be given in any order */
    cluster->acks[0] = cluster->acks[2];
    cluster->acks[2] = first;
    AUTO(certificate_release) struct certificate *certificate = cluster_certify(cluster, CLUSTER_SIZE);
    assert_true(same_bytes(certificate->encoded, hermes_buffer_bytes(&expected)));
    assert_memory_equal(certificate->id.hash, hash.data, HASH_SIZE);
    assert_true(certificate->id.verifiable);
    assert_int_equal(certificate->holders, 0x13);
    assert_ok(verify_bytes(cluster, certificate->encoded));
}

TEST(any_changed_or_missing_byte_spoils_either_format)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();
    AUTO(certificate_release) struct certificate *certificate = cluster_certify(cluster, 2);
    struct hermes_buffer formats[2] = {0};

    write_format_1(&formats[0], cluster);
    write_bytes(&formats[1], certificate->encoded);
    for (struct hermes_buffer *bytes = formats; bytes < formats + COUNT_OF(formats); bytes++) {
        assert_ok(verify_bytes(cluster, hermes_buffer_bytes(bytes)));
        for (size_t at = 0; at < bytes->size; at++) {
            assert_int_equal(verify_bytes(cluster, HERMES_BYTES(bytes->data, at)), HERMES_ERR_MALFORMED);
            bytes->data[at] ^= 1 << at % 8;
            assert_int_not_equal(verify_bytes(cluster, hermes_buffer_bytes(bytes)), HERMES_OK);
            bytes->data[at] ^= 1 << at % 8;
        }
        hermes_write_u8(bytes, 0);
        assert_int_equal(verify_bytes(cluster, hermes_buffer_bytes(bytes)), HERMES_ERR_MALFORMED);
        bytes->data[0] = 3;
        assert_fails(verify_bytes(cluster, hermes_buffer_bytes(bytes)), HERMES_ERR_VERSION, "later release");
        hermes_buffer_free(bytes);
    }
}

TEST(it_takes_a_quorum_of_distinct_members_of_the_named_roster)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();

    assert_ok(verify(cluster, 2));
    assert_fails(verify(cluster, 1), HERMES_ERR_VERIFY, "has 1 acks and needs 2");

    ack_sign(&cluster->acks[1], &cluster->id, &cluster->identities[0]);
    assert_fails(verify(cluster, 2), HERMES_ERR_VERIFY, "ack of n2 is not signed");
    cluster->acks[1].index = 3;
    assert_fails(verify(cluster, 2), HERMES_ERR_VERIFY, "no member");
    cluster->acks[1] = cluster->acks[0];
    assert_fails(certificate_build(&(struct certificate *){0}, &cluster->header, &cluster->seats,
                                   hermes_buffer_bytes(&cluster->sharing->commitments), cluster->acks, 2),
                 HERMES_ERR_MALFORMED, "repeated");

    cluster->header.roster.version++;
    cluster_ack(cluster);
    assert_fails(verify(cluster, 2), HERMES_ERR_VERIFY, "another roster");
}

TEST(every_identity_is_not_enough_without_the_shares)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();
    AUTO(sharing_free) struct sharing *other = sharing_split(cluster->key, cluster->sharing->shape.members, 2);
    AUTO_BUFFER struct hermes_buffer format_1 = {0};

    share_release(cluster->sharing->shares[5]);
    cluster->sharing->shares[5] = share_keep(other->shares[5]);
    cluster_ack(cluster);
    assert_ok(verify(cluster, 2));
    assert_fails(verify(cluster, 3), HERMES_ERR_VERIFY, "proof of a share does not hold");
    write_format_1(&format_1, cluster);
    assert_fails(verify_bytes(cluster, hermes_buffer_bytes(&format_1)), HERMES_ERR_VERIFY, "fails its test");
}

TEST(proofs_cannot_be_moved_to_other_seats)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();

    cluster->seats.keys[2].bytes[0] ^= 1;
    AUTO(certificate_release) struct certificate *moved = cluster_certify(cluster, CLUSTER_SIZE);
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        ack_sign(&cluster->acks[i], &moved->id, &cluster->identities[i]);
    assert_fails(verify(cluster, CLUSTER_SIZE), HERMES_ERR_VERIFY, "proof of a share does not hold");
}

TEST(there_is_one_seat_for_each_member)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();
    const size_t counts[] = {0, CLUSTER_SIZE - 1, CLUSTER_SIZE + 1, INDEX_MAX};

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        cluster->seats.count = counts[i];
        cluster_ack(cluster);
        assert_fails(verify(cluster, CLUSTER_SIZE), HERMES_ERR_VERIFY, "does not seat its roster");
    }
}

static bool sits_with(const struct certificate *certificate, const struct roster *roster, const struct member *member,
                      const struct signing_key *key)
{
    struct signing_key seat = certificate_seat(certificate, roster, member);

    return signing_key_equal(&seat, key);
}

TEST(a_seat_goes_with_the_identity_which_is_also_its_first_key)
{
    AUTO(cluster_free) struct cluster *cluster = cluster_new();
    AUTO(certificate_release) struct certificate *old = NULL;
    AUTO_BUFFER struct hermes_buffer format_1 = {0};
    struct member member = cluster->roster->members[2];

    write_format_1(&format_1, cluster);
    assert_ok(certificate_parse(&old, hermes_buffer_bytes(&format_1)));
    assert_true(sits_with(old, cluster->roster, &member, &member.identity.signing));
    assert_true(sits_with(NULL, NULL, &member, &member.identity.signing));

    randombytes_buf(cluster->seats.keys, sizeof cluster->seats.keys);
    AUTO(certificate_release) struct certificate *certificate = cluster_certify(cluster, 2);
    member.index = 1; /* as in a later roster */
    assert_true(sits_with(certificate, cluster->roster, &member, &cluster->seats.keys[2]));
    member.identity.channel.bytes[0] ^= 1;
    assert_true(sits_with(certificate, cluster->roster, &member, &member.identity.signing));
}

TEST(a_certificate_stored_by_release_0_1_0_verifies)
{
    enum {
        CONTENTS_HEAD_SIZE = 10
    };
    AUTO_BUFFER struct hermes_buffer text = {0};
    AUTO_BUFFER struct hermes_buffer file = {0};
    AUTO(key_state_release) struct key_state *stored = NULL;
    struct token token;

    assert_ok(hermes_file_read(TESTS_DIR "/samples/sharesd/clear/token", TOKEN_SIZE, &text));
    hermes_write_u8(&text, 0);
    assert_ok(token_parse(&token, TOKEN_NODE, (const char *)text.data));
    assert_ok(hermes_file_read(
        TESTS_DIR "/samples/sharesd/clear/keys/37b3bd51eed1fff76e0406e953e216d4b2cc4e46ba050843fe6ed2e0c34802ea.a",
        8192, &file));

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&file));
    hermes_read_view(&in, strlen("sharesd\n"));
    in = hermes_reader_of(hermes_read_field32(&in));
    hermes_read_view(&in, CONTENTS_HEAD_SIZE);
    assert_ok(key_state_decode(&stored, &token.root, hermes_read_rest(&in)));

    const struct record *active = key_state_active(stored);
    require(active, "the share is not known by the certificate's name");
    assert_false(stored->floor->id.verifiable);
    assert_int_equal(stored->floor->id.epoch, 1);
    assert_ok(certificate_verify(stored->floor, stored->floor_roster, active->scheme));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_2_outranks_format_1_and_survives_the_wire),
        cmocka_unit_test(a_certificate_has_the_documented_bytes_and_name),
        cmocka_unit_test(any_changed_or_missing_byte_spoils_either_format),
        cmocka_unit_test(it_takes_a_quorum_of_distinct_members_of_the_named_roster),
        cmocka_unit_test(every_identity_is_not_enough_without_the_shares),
        cmocka_unit_test(proofs_cannot_be_moved_to_other_seats),
        cmocka_unit_test(there_is_one_seat_for_each_member),
        cmocka_unit_test(a_seat_goes_with_the_identity_which_is_also_its_first_key),
        cmocka_unit_test(a_certificate_stored_by_release_0_1_0_verifies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
