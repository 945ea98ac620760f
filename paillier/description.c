/* A run's description: version u8 | run id | KPI | period u32 | blinding u16 | slots u8 | count u16 | (id | cohort
 * u32)... */
#include <string.h>

#include "message.h"

enum {
    RUN_ID_SIZE = 16
};

/* The id comes first in a seat, so this also finds a seat from an id. */
static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, PAILLIER_ID_SIZE);
}

hermes_status paillier_description_write(struct hermes_buffer *out, const struct paillier_plan *plan)
{
    struct paillier_layout layout = plan->layout;
    uint8_t run_id[RUN_ID_SIZE];

    TRY(paillier_kpi_check(&plan->kpi));
    REQUIRE(plan->count > 0 && plan->count <= PAILLIER_MAX_CONTRIBUTORS, HERMES_ERR_LIMIT,
            "a peer group has %d to %d contributors, not %zu", PAILLIER_MIN_CONTRIBUTORS, PAILLIER_MAX_CONTRIBUTORS,
            plan->count);
    AUTO_FREE struct paillier_seat *seats = calloc(plan->count, sizeof *seats);
    REQUIRE_MEMORY(seats);
    memcpy(seats, plan->seats, plan->count * sizeof *seats);
    qsort(seats, plan->count, sizeof *seats, compare_ids);
    if (layout.blinding_bits == 0)
        layout = paillier_layout_packed(plan->kpi.key_bits, PAILLIER_DEFAULT_BLINDING);
    randombytes_buf(run_id, sizeof run_id);

    hermes_write_u8(out, PROTOCOL_VERSION);
    hermes_write(out, run_id, sizeof run_id);
    paillier_kpi_write(out, &plan->kpi);
    hermes_write_u32(out, plan->period);
    hermes_write_u16(out, layout.blinding_bits);
    hermes_write_u8(out, layout.slots);
    hermes_write_u16(out, (uint16_t)plan->count);
    for (size_t i = 0; i < plan->count; i++) {
        hermes_write(out, seats[i].id, sizeof seats[i].id);
        hermes_write_u32(out, seats[i].cohort);
    }
    return hermes_buffer_status(out);
}

static hermes_status read_roster(struct description *out, struct hermes_reader *in)
{
    out->seats = calloc(out->count, sizeof *out->seats);
    REQUIRE_MEMORY(out->seats);
    for (size_t i = 0; i < out->count; i++) {
        hermes_read(in, out->seats[i].id, PAILLIER_ID_SIZE);
        out->seats[i].cohort = hermes_read_u32(in);
    }
    TRY(hermes_reader_end(in, "description of the run"));

    for (size_t i = 0; i < out->count; i++) {
        size_t mates = 0;
        for (size_t j = 0; j < out->count; j++)
            mates += out->seats[j].cohort == out->seats[i].cohort;
        REQUIRE(mates >= PAILLIER_MIN_COHORT && mates <= PAILLIER_MAX_COHORT, HERMES_ERR_DENIED,
                "a cohort has %d to %d members, not %zu", PAILLIER_MIN_COHORT, PAILLIER_MAX_COHORT, mates);
        REQUIRE(i == 0 || compare_ids(&out->seats[i - 1], &out->seats[i]) < 0, HERMES_ERR_MALFORMED,
                "the roster is out of order, or lists a member twice");
    }
    return HERMES_OK;
}

hermes_status paillier_description_read(struct description *out, struct hermes_bytes encoding,
                                        const struct paillier_trust *trust)
{
    struct hermes_reader in = hermes_reader_of(encoding);
    size_t least = trust->least_contributors ? trust->least_contributors : PAILLIER_MIN_CONTRIBUTORS;
    uint8_t version = hermes_read_u8(&in);

    hermes_read_view(&in, RUN_ID_SIZE);
    TRY(hermes_reader_status(&in, "description of the run"));
    REQUIRE(version == PROTOCOL_VERSION, HERMES_ERR_VERSION, "the run has the unknown version %u", version);
    TRY(paillier_kpi_read(&in, &out->kpi));
    out->period = hermes_read_u32(&in);
    out->layout.blinding_bits = hermes_read_u16(&in);
    out->layout.slots = hermes_read_u8(&in);
    out->count = hermes_read_u16(&in);
    TRY(hermes_reader_status(&in, "description of the run"));
    TRY(paillier_layout_check(out->layout, out->kpi.key_bits));
    REQUIRE(out->count >= least && out->count <= PAILLIER_MAX_CONTRIBUTORS, HERMES_ERR_LIMIT,
            "a peer group has %zu to %d contributors, not %zu", least, PAILLIER_MAX_CONTRIBUTORS, out->count);
    TRY(read_roster(out, &in));

    hash_bytes(out->hash, encoding);
    write_bytes(&out->encoding, encoding);
    return hermes_buffer_status(&out->encoding);
}

void paillier_description_free(struct description *description)
{
    hermes_buffer_free(&description->encoding);
    free(description->seats);
    description->seats = NULL;
}

size_t paillier_description_find(const struct description *description, const uint8_t *id)
{
    const struct paillier_seat *seat =
        bsearch(id, description->seats, description->count, sizeof *description->seats, compare_ids);

    return seat ? (size_t)(seat - description->seats) : description->count;
}
