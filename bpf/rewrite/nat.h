/* SPDX-License-Identifier: MIT */
/* Rewrites the service's address and port to a backend's, and the client's by any mapping. */
#ifndef RINGLB_REWRITE_NAT_H
#define RINGLB_REWRITE_NAT_H

#include "abi/mapping.h"
#include "rewrite/ttl.h"

/* What the client's end of a mapped flow becomes: its source in a request, itself in a reply. */
struct translated_end {
	struct ip_address address;
	__be16 port;
	__u32 mapping; /* 0: it stays as it is */
};

/* One end of a packet. */
struct translation {
	const struct ip_address *address;
	__be16 port; /* 0 keeps it */
	bool of_source;
};

/* Returns the change to a pseudo-header's sum, or 0 if the header is not there. */
INLINE __u64 nat_address(struct frame frame, __u32 offset, bool ipv6, struct translation to,
			 bool lower)
{
	if (ipv6) {
		struct ipv6_header *header = frame_at(frame, offset, sizeof(*header));

		if (!header)
			return 0;

		struct ip_address *field = to.of_source ? &header->source : &header->destination;
		const __u64 change = sum_of_change(sum_of_address(field, true),
						   sum_of_address(to.address, true));

		*field = *to.address;
		header->ttl -= lower;
		return change;
	}

	struct ipv4_header *header = frame_at(frame, offset, sizeof(*header));

	if (!header)
		return 0;

	__be32 *field = to.of_source ? &header->source : &header->destination;
	const __u64 change = sum_of_change(*field, to.address->words[3]);

	*field = to.address->words[3];
	header->ttl -= lower;
	header->checksum =
		checksum_changed(header->checksum, change - (lower ? bpf_htons(1 << 8) : 0));
	return change;
}

INLINE __u64 nat_port(struct frame frame, __u32 offset, struct translation to)
{
	__be16 *field = to.port ? frame_at(frame, offset + (to.of_source ? 0 : sizeof(*field)),
					   sizeof(*field))
				: NULL;

	if (!field)
		return 0;

	const __u64 change = sum_of_change(*field, to.port);

	*field = to.port;
	return change;
}

INLINE __u32 transport_checksum_offset(const struct datagram *ip)
{
	return ip->payload_offset + (ip->protocol == IPPROTO_TCP
					     ? __builtin_offsetof(struct tcp_header, checksum)
					     : __builtin_offsetof(struct udp_header, checksum));
}

/* Returns the change to the checksum field itself. */
INLINE __u64 nat_transport_checksum(struct frame frame, const struct datagram *ip, __u64 change)
{
	__sum16 *field = frame_at(frame, transport_checksum_offset(ip), sizeof(*field));
	const bool is_udp = ip->protocol == IPPROTO_UDP;

	if (!field || (is_udp && !*field))
		return 0;

	const __sum16 before = *field;
	const __sum16 after = checksum_changed(before, change);

	*field = is_udp ? checksum_nonzero(after) : after;
	return sum_of_change(before, *field);
}

INLINE void transport_checksum_change(struct frame frame, const struct datagram *ip,
				      __u64 pseudo_header_change, __u64 change)
{
	if (!frame.is_skb) {
		nat_transport_checksum(frame, ip, pseudo_header_change + change);
		return;
	}

	/* Only the kernel knows whether a NIC is still to finish this checksum. */
	const __u32 offset = transport_checksum_offset(ip);
	const __u64 flags = ip->protocol == IPPROTO_UDP ? BPF_F_MARK_MANGLED_0 : 0;

	bpf_l4_csum_replace(frame.context, offset, 0, sum_fold(pseudo_header_change),
			    flags | BPF_F_PSEUDO_HDR);
	bpf_l4_csum_replace(frame.context, offset, 0, sum_fold(change), flags);
}

/* The quote is of a packet that went the other way, so its other end changes. */
INLINE void nat_quote(struct frame frame, const struct packet *packet, struct translation to,
		      __u64 outer_change)
{
	const struct datagram *ip = &packet->ip, *quoted = &packet->quoted;

	to.of_source = !to.of_source;

	const __u64 address_change = nat_address(frame, quoted->offset, ip->ipv6, to, false);
	__u64 change = nat_port(frame, quoted->payload_offset, to);

	if (transport_checksum_offset(quoted) + sizeof(__sum16) <= ip->offset + ip->length)
		change += nat_transport_checksum(frame, quoted, address_change + change);
	/* An IPv4 header still sums to zero, and ICMP for IPv4 has no pseudo-header. */
	if (ip->ipv6)
		change += address_change + outer_change;

	struct icmp_header *icmp = frame_at(frame, ip->payload_offset, sizeof(*icmp));

	if (icmp)
		icmp->checksum = checksum_changed(icmp->checksum, change);
}

INLINE void nat_end(struct frame frame, const struct packet *packet, struct translation to,
		    bool lower)
{
	const struct datagram *ip = &packet->ip;
	const __u64 change = nat_address(frame, ip->offset, ip->ipv6, to, lower);

	if (packet->kind == PACKET_TRANSPORT)
		transport_checksum_change(frame, ip, change,
					  nat_port(frame, ip->payload_offset, to));
	else if (packet->kind == PACKET_ICMP_ERROR)
		nat_quote(frame, packet, to, change);
}

INLINE void nat_server(struct frame frame, const struct packet *packet,
		       const struct backend_entry *backend, bool is_reply)
{
	const struct translation to = {
		.address = is_reply ? &backend->service_address : &backend->address,
		.port = is_reply && backend->port ? backend->service_port : backend->port,
		.of_source = is_reply,
	};

	nat_end(frame, packet, to, true);
}

/* All that changes in a packet that goes into no tunnel, but for its mapping. */
INLINE void rewrite_bare(struct frame frame, const struct packet *packet,
			 const struct backend_entry *backend, bool is_reply)
{
	if (backend->mode == MODE_NAT)
		nat_server(frame, packet, backend, is_reply);
	else
		lower_ttl(frame, &packet->ip);
}

#endif
