/* Leaks that the constant-time checks must find. Each goes into a copy of the path's batch kernel, which on some paths
 * is the single kernel too, so a check finds it only if it sees the secrets as they really arrive there. */
#include <err.h>
#include <string.h>

#include "modulus.h"
#include "workload.h"

static const struct kernel *honest;
static volatile word sink;

static void select_by_address(const struct field *field, word *result, const word *table, size_t entries,
                              const word *indices)
{
    sink = table[indices[0] * field->layout.element_words];
    honest->select(field, result, table, entries, indices);
}

static void select_until_found(const struct field *field, word *result, const word *table, size_t entries,
                               const word *indices)
{
    for (size_t entry = 0; entry != indices[0]; entry++)
        sink = table[entry * field->layout.element_words];
    honest->select(field, result, table, entries, indices);
}

static void square_and_branch(const struct field *field, word *result, const word *a)
{
    honest->square(field, result, a);
    if (result[0] % 2)
        sink = 0;
}

void plant_leak(struct hermes_modulus *modulus, const char *name)
{
    static struct kernel leaky;
    static struct path path;

    honest = modulus->path->batch;
    leaky = *honest;
    if (strcmp(name, "table-index") == 0)
        leaky.select = select_by_address;
    else if (strcmp(name, "table-branch") == 0)
        leaky.select = select_until_found;
    else if (strcmp(name, "digit-branch") == 0)
        leaky.square = square_and_branch;
    else
        errx(2, "no leak is called %s", name);
    path = *modulus->path;
    path.batch = &leaky;
    modulus->path = &path;
}
