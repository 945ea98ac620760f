/* Each experiment takes whole numbers, and prints one JSON value. */
#pragma once

#include "measure.h"

/* ROUNDS */
void measure_encryption(const unsigned *arguments);

/* MEMBERS DELAY_MS SEQUENTIAL BLINDING_BITS SLOTS */
void measure_protocol(const unsigned *arguments);

/* BLINDING_BITS SAMPLES */
void measure_leakage(const unsigned *arguments);

/* POINTS LEAST SEED */
void measure_clusters(const unsigned *arguments);
