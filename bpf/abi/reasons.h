/* SPDX-License-Identifier: MIT */
/* Why a packet goes to the backend that it does. Every name here shows in `ringlb lookup`. */
#ifndef RINGLB_ABI_REASONS_H
#define RINGLB_ABI_REASONS_H

#define REASONS(X)                                                                                 \
	X(record, "the flow's record")                                                             \
	X(pin, "a pin")                                                                            \
	X(affinity, "the client's affinity")                                                       \
	X(owner, "the slot's owner")                                                               \
	X(previous_owner, "the slot's previous owner")                                             \
	X(table_full, "the flow table has no room, so the slot's previous owner, else its owner")

#define REASON_ENUMERATOR(name, text) REASON_##name,
enum reason { REASONS(REASON_ENUMERATOR) };

#endif
