/* SPDX-License-Identifier: MIT */
/* The Internet checksum, for the few packets that user space makes. */
#ifndef RINGLB_BASE_CHECKSUM_H
#define RINGLB_BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

#include "abi/types.h"

/* Of an even number of bytes. Sums may be added, to each other and to numbers in host order. */
uint32_t checksum_sum(const void *data, size_t size);
__be16 checksum_finish(uint32_t sum);

#endif
