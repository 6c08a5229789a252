/* SPDX-License-Identifier: MIT */
/* Finds the flow in a captured packet, of which little more than the ports need have been kept. */
#ifndef RINGLB_PLACEMENT_DECODE_H
#define RINGLB_PLACEMENT_DECODE_H

#include <stdint.h>

#include "abi/flow_hash.h"

struct link_header {
	int type_offset; /* of its EtherType; -1 if it has none, and IP follows */
	size_t size;
};

struct sighting {
	struct flow flow; /* with the sender for its client */
	bool is_syn_ack;
};

/* By libpcap's DLT number. False for a kind of link that is not known. */
bool decode_link_header(int link_type, struct link_header *header);
/* False unless it is TCP or UDP, and shows its ports. */
bool decode_packet(struct link_header header, const uint8_t *bytes, size_t size,
		   struct sighting *sighting);

#endif
