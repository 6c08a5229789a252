/* SPDX-License-Identifier: MIT */
/* Any frame against a simple model of the data path, for the seeded test and the fuzzer. */
#ifndef RINGLB_TESTS_MODEL_H
#define RINGLB_TESTS_MODEL_H

#include "gateway.h"

/* Publishes a TCP and a UDP service for every setup. */
void model_start(void);
/* Reads any bytes as the recipe for a packet and for damage to it, and checks what becomes of it.
 */
const struct outcome *model_check(const uint8_t *bytes, size_t size);

#endif
