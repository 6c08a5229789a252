/* SPDX-License-Identifier: MIT */
/* Rewrites the client's end of a packet by its flow's mapping. */
#ifndef RINGLB_REWRITE_MAPPING_H
#define RINGLB_REWRITE_MAPPING_H

#include "rewrite/nat.h"

enum { OPTION_END, OPTION_NOP, OPTION_TIMESTAMPS = 8, OPTION_EXPERIMENT = 253, MOST_OPTIONS = 16 };

/*
 * The offset of the timestamps option, or 0. It reads by the helper, since the verifier would
 * follow a packet pointer's bounds through every way that the options may lie.
 */
INLINE __u32 find_timestamps(struct frame frame, const struct packet *packet)
{
	const __u32 end = packet->ip.offset + packet->ip.length - packet->data_length;
	__u32 at = packet->ip.payload_offset + sizeof(struct tcp_header);
	__u8 option[2];

#pragma nounroll
	for (int i = 0; i < MOST_OPTIONS && at + sizeof(option) <= end; i++) {
		if (frame_load(frame, at, option, sizeof(option)) || option[0] == OPTION_END)
			break;
		if (option[0] == OPTION_TIMESTAMPS)
			return at;
		at += option[0] == OPTION_NOP ? 1 : option[1];
	}
	return 0;
}

/* Gives the option a kind that the backend skips (RFC 4727). */
INLINE void hide_timestamps(struct frame frame, const struct packet *packet)
{
	const __u16 rise = OPTION_EXPERIMENT - OPTION_TIMESTAMPS;
	const __u32 at = find_timestamps(frame, packet);
	__u8 kind = OPTION_EXPERIMENT;

	if (at && !frame_store(frame, at, &kind, sizeof(kind)))
		transport_checksum_change(frame, &packet->ip, 0,
					  at % 2 ? bpf_htons(rise) : bpf_htons(rise << 8));
}

/* Two clients may use one id at a time, and behind one source their fragments would be mixed. */
INLINE void nat_fragment_id(struct frame frame, const struct datagram *ip, __be16 port)
{
	if (ip->ipv6) {
		struct ipv6_extension *header =
			frame_at(frame, ip->fragment_header, sizeof(*header));

		if (header)
			header->id ^= port;
		return;
	}

	struct ipv4_header *header = frame_at(frame, ip->offset, sizeof(*header));

	if (!header)
		return;
	header->checksum =
		checksum_changed(header->checksum, sum_of_change(header->id, header->id ^ port));
	header->id ^= port;
}

INLINE void nat_client(struct frame frame, const struct packet *packet,
		       const struct ip_address *address, __be16 port, bool is_reply)
{
	nat_end(frame, packet, (struct translation){ address, port, !is_reply }, false);
}

INLINE void rewrite_mapped(struct frame frame, const struct packet *packet,
			   const struct translated_end *end, bool is_reply)
{
	nat_client(frame, packet, &end->address, end->port, is_reply);
	if (is_reply)
		return;
	if (packet->ip.more_fragments || packet->ip.fragment_offset)
		nat_fragment_id(frame, &packet->ip, end->port);
	if (packet_is_syn(packet) && mapping_has(end->mapping, MAPPING_NO_TIMESTAMPS))
		hide_timestamps(frame, packet);
}

VERIFIED_ONCE int xdp_rewrite_mapped(struct xdp_md *context, const struct packet *packet,
				     const struct translated_end *end, __u32 is_reply)
{
	if (packet && end)
		rewrite_mapped(frame_of_xdp(context), packet, end, is_reply);
	return 0;
}

VERIFIED_ONCE int skb_rewrite_mapped(struct __sk_buff *skb, const struct packet *packet,
				     const struct translated_end *end, __u32 is_reply)
{
	if (packet && end)
		rewrite_mapped(frame_of_skb(skb), packet, end, is_reply);
	return 0;
}

#endif
