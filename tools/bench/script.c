// SPDX-License-Identifier: MIT
/*
 * Direct return: SYN, ACK, data..., FIN, ACK, all from the client.
 * nat:           SYN, SYN-ACK, ACK, data from each side in turn..., FIN, the backend's FIN, ACK.
 * UDP:           a query, and in nat its reply.
 */
#include "script.h"

#include <netinet/tcp.h>

struct segment {
	uint8_t flags;
	bool reply, data;
};

static struct segment direct_segment(uint32_t phase, uint32_t life)
{
	if (phase == 0)
		return (struct segment){ .flags = TH_SYN };
	if (phase == life - 2)
		return (struct segment){ .flags = TH_FIN | TH_ACK };
	return (struct segment){ .flags = TH_ACK, .data = phase > 1 && phase < life - 2 };
}

static struct segment nat_segment(uint32_t phase, uint32_t life)
{
	if (phase < 2)
		return (struct segment){ .flags = TH_SYN | (phase ? TH_ACK : 0), .reply = phase };
	if (phase == 2 || phase == life - 1)
		return (struct segment){ .flags = TH_ACK };
	if (phase >= life - 3)
		return (struct segment){ .flags = TH_FIN | TH_ACK, .reply = phase == life - 2 };
	return (struct segment){ .flags = TH_ACK, .reply = phase % 2 == 0, .data = true };
}

static struct segment segment_at(const struct workload *workload, uint32_t phase)
{
	if (workload->udp)
		return (struct segment){ .reply = phase, .data = true };
	return (workload->mode == MODE_NAT ? nat_segment : direct_segment)(phase, workload->life);
}

struct packet script_packet(const struct workload *workload, uint32_t phase, struct client client,
			    struct placement placement)
{
	const struct segment segment = segment_at(workload, phase);
	struct packet packet = packet_to_service(workload, client, segment.flags);

	packet.padding = segment.data ? 0 : TCP_DATA_BYTES;
	for (uint32_t i = 0; i < phase; i++) {
		const struct segment earlier = segment_at(workload, i);
		const uint32_t length = earlier.data ? TCP_DATA_BYTES : !!(earlier.flags & TH_FIN);

		if (earlier.reply == segment.reply)
			packet.sent += length;
		else
			packet.received += length;
	}
	return segment.reply ? packet_from_backend(workload, packet, placement) : packet;
}
