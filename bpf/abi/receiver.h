/* SPDX-License-Identifier: MIT */
/* What `ringlb receive` shares with its program. */
#ifndef RINGLB_ABI_RECEIVER_H
#define RINGLB_ABI_RECEIVER_H

#include "abi/types.h"

/* The key of `trusted`, a longest-prefix map. IPv4 is in its mapped form, 96 bits longer. */
struct trusted_prefix {
	__u32 length;
	struct ip_address address;
};

/* `receiver_stats`, per CPU. */
struct receiver_counters {
	__u64 delivered;
	__u64 passed_on; /* to the packet's second chance */
	__u64 refused;	 /* for a service address, but not from a trusted prefix */
};

#endif
