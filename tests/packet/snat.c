// SPDX-License-Identifier: MIT
#include "snat.h"

struct packet mapped(struct endpoint source, struct packet packet)
{
	packet.from = source;
	return at_backend(packet, 'a');
}

struct packet mapped_reply(struct endpoint source, struct packet seen_by_client)
{
	seen_by_client.to = source;
	return from_backend(seen_by_client, 'a');
}

struct endpoint check_mapping(struct packet packet)
{
	check_fate(receive(FRONT, packet), FORWARDED, DROP_none);

	const struct endpoint source = check_frame(&last->frame).from;

	check(source.port >= SNAT_FIRST_PORT, "the port is %u", source.port);
	check_forwarded(FRONT, mapped(source, packet), 'a');
	return source;
}

void check_mapped(struct endpoint source, struct packet packet)
{
	receive(FRONT, packet);
	check_forwarded(FRONT, mapped(source, packet), 'a');
}

void check_mapped_reply(struct endpoint source, struct packet packet)
{
	receive(plan.segment, mapped_reply(source, packet));
	check_returned(packet, 'a');
}

struct endpoint check_mapped_handshake(uint32_t client)
{
	const struct endpoint source = check_mapping(tcp(client, SYN));

	check_mapped_reply(source, reversed(tcp(client, 0), SYN | ACK));
	check_mapped(source, tcp(client, ACK));
	return source;
}

uint16_t steer_mapped(struct packet packet)
{
	struct bytes frame = frame_on(FRONT, packet);

	return gateway_run(FRONT, &frame) == XDP_REDIRECT
		       ? get16(frame.data + ETHERNET_SIZE + ip_header_size(&packet.to.address))
		       : 0;
}
