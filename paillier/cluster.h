/* Geometry that clustering and peer groups share. */
#pragma once

#include <hermes/paillier_groups.h>

/* Ordered as the distance is; the Euclidean one is left squared. */
double paillier_distance(const struct paillier_point *a, const struct paillier_point *b, enum paillier_norm norm);

/* Sets each centre to the mean of the points with its label, and each size to their number. Labels from label_count
 * up are passed over. */
void paillier_centres(const struct paillier_point *points, const uint32_t *labels, size_t count,
                      struct paillier_point *centres, size_t *sizes, size_t label_count);
