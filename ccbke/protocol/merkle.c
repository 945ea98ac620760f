#include "protocol/merkle.h"

static void join(uint8_t *out, const uint8_t *left, const uint8_t *right)
{
    graphene_hash(out, GRAPHENE_PARTS(HERMES_BYTES("\1", 1), HERMES_BYTES(left, GRAPHENE_HASH_SIZE),
                                      HERMES_BYTES(right, GRAPHENE_HASH_SIZE)));
}

const uint8_t *ccbke_tree_build(struct ccbke_tree *tree)
{
    uint8_t(*level)[GRAPHENE_HASH_SIZE] = tree->hashes;

    for (size_t width = tree->leaves; width > 1; level += width, width = (width + 1) / 2) {
        for (size_t i = 0; i + 1 < width; i += 2)
            join(level[width + i / 2], level[i], level[i + 1]);
        if (width % 2)
            memcpy(level[width + width / 2], level[width - 1], GRAPHENE_HASH_SIZE);
    }
    return level[0];
}

struct hermes_bytes ccbke_tree_path(const struct ccbke_tree *tree, size_t index,
                                    uint8_t out[CCBKE_MAX_HEIGHT * GRAPHENE_HASH_SIZE])
{
    uint8_t *end = out;

    for (size_t level = 0, width = tree->leaves; width > 1; level += width, width = (width + 1) / 2, index /= 2)
        if ((index ^ 1) < width)
            end = mempcpy(end, tree->hashes[level + (index ^ 1)], GRAPHENE_HASH_SIZE);
    return HERMES_BYTES(out, (size_t)(end - out));
}

hermes_status ccbke_tree_climb(uint8_t hash[GRAPHENE_HASH_SIZE], size_t index, size_t leaves, struct hermes_bytes path)
{
    struct hermes_reader in = hermes_reader_of(path);
    uint8_t sibling[GRAPHENE_HASH_SIZE];

    REQUIRE(index < leaves && leaves <= CCBKE_MAX_WAVE, HERMES_ERR_MALFORMED, "no wave has a place %zu of %zu", index,
            leaves);
    for (size_t width = leaves; width > 1; width = (width + 1) / 2, index /= 2) {
        if ((index ^ 1) >= width)
            continue;
        hermes_read(&in, sibling, sizeof sibling);
        join(hash, index % 2 ? sibling : hash, index % 2 ? hash : sibling);
    }
    return hermes_reader_end(&in, "the path in the wave");
}
