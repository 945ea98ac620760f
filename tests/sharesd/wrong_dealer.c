/* Linked into a copy of sharesd, this spoils sub-shares before they are signed.
 *
 * $FAULT_FOLDER/$FAULT_NODE.cheat holds the set of the receivers to cheat, as a number whose lowest bit is member 1.
 * While $FAULT_NODE.garble holds 1, the node's dealings are malformed, which leaves no evidence. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include <cluster/generation.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(share_deal) __real_share_deal, __wrap_share_deal;
__typeof__(opening_write) __real_opening_write, __wrap_opening_write;

/* 0 if there is no such file. */
static unsigned long number_in(const char *fault)
{
    char path[PATH_MAX];
    char text[32] = "";

    snprintf(path, sizeof path, "%s/%s.%s", getenv("FAULT_FOLDER"), getenv("FAULT_NODE"), fault);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    unsigned long number = fgets(text, sizeof text, file) ? strtoul(text, NULL, 0) : 0;
    fclose(file);
    return number;
}

static void spoil(struct hermes_buffer values[INDEX_MAX + 1], struct hermes_buffer *commitments)
{
    index_set cheated = (index_set)number_in("cheat");

    FOR_EACH_INDEX (receiver, cheated)
        if (values[receiver].size > 0)
            values[receiver].data[values[receiver].size / 2] ^= 1;
    hermes_write(commitments, "", number_in("garble") != 0);
}

hermes_status __wrap_share_deal(struct hermes_buffer values[INDEX_MAX + 1], struct hermes_buffer *commitments,
                                const struct share *share, unsigned index, index_set dealers, struct sharing_shape next)
{
    hermes_status status = __real_share_deal(values, commitments, share, index, dealers, next);

    spoil(values, commitments);
    return status;
}

hermes_status __wrap_opening_write(struct hermes_buffer *out, const struct transcript *transcript,
                                   const struct dealer_secrets *own, const struct secret_identity *self)
{
    struct dealer_secrets *spoilt = (struct dealer_secrets *)own;

    spoil(spoilt->subshares, &spoilt->contribution);
    return __real_opening_write(out, transcript, own, self);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
