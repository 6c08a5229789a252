/* SPDX-License-Identifier: MIT */
/* What a kernel may lack whatever its age. Each returns -1 with the cause and the remedy. */
#ifndef RINGLB_BASE_KERNEL_H
#define RINGLB_BASE_KERNEL_H

#include "base/error.h"

int kernel_check_btf(struct error *error);
int kernel_check_preemption(struct error *error);

#endif
