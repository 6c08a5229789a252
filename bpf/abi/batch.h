/* SPDX-License-Identifier: MIT */
/* `batches`, pinned and per CPU: packets that were sent before their commit. See bpf/batch.h. */
#ifndef RINGLB_ABI_BATCH_H
#define RINGLB_ABI_BATCH_H

#include "abi/types.h"

enum { BATCH_NOTES = 64 };

/* All that commit needs to know of a datagram, or of an ACK without SYN, FIN or RST. */
struct note {
	__u64 hash;
	__u32 check;
	__u16 backend;
	__u16 epoch_mask;
	__u32 ports; /* as in struct flow */
	__u32 sequence;
	__u16 data_length;
	__u16 service;
	__u32 home;		  /* home_position() */
	struct ip_address client; /* of IPv4, only the last word */
};

enum batch_lock {
	BATCH_FREE,
	BATCH_SEALED, /* the daemon wants the notes committed, by their CPU or else by itself */
	BATCH_HELD,   /* the daemon is changing the slots, and no note may be added */
};

struct batch {
	__u64 open_in; /* the tick in which notes may be added; 0 while it is closed */
	__u32 count;
	__u32 now; /* of all the notes */
	__u32 lock;
	struct note notes[BATCH_NOTES] __attribute__((aligned(8)));
};

#endif
