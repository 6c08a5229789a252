/* SPDX-License-Identifier: MIT */
/*
 * What tc does with a packet's whole payload: fragments it, or sums it. The kernel's own
 * forwarding cannot fragment for us, as it refuses packets from this host's addresses.
 */
#ifndef RINGLB_REWRITE_FRAGMENT_H
#define RINGLB_REWRITE_FRAGMENT_H

#include "parse/parse.h"
#include "send/punt.h"

enum { MAX_PAYLOAD_BYTES = 16000, MAX_FRAGMENTS = 64, SUM_CHUNK_BYTES = 500 };

/* Twice the size, since the verifier adds up the bounds of an offset and a length. */
struct payload {
	__u8 bytes[2 * MAX_PAYLOAD_BYTES];
};

MAP(payloads, PERCPU_ARRAY, __u32, struct payload, 1, 0);

INLINE struct payload *payload_copy(struct __sk_buff *skb, __u32 offset, __u64 length)
{
	struct payload *payload = array_at(&payloads, 0);
	const __u64 size = verified_length(length, MAX_PAYLOAD_BYTES);

	if (!payload || length > MAX_PAYLOAD_BYTES ||
	    bpf_skb_load_bytes(skb, offset, payload->bytes, size))
		return NULL;
	__builtin_memset(payload->bytes + size, 0, SUM_CHUNK_BYTES);
	return payload;
}

/* The folded sum of a whole packet, or -1. */
VERIFIED_ONCE int payload_sum(struct __sk_buff *skb, __u32 offset, __u32 length)
{
	struct payload *payload = payload_copy(skb, offset, length);
	__u64 sum = 0;

	if (!payload)
		return -1;
#pragma nounroll
	for (__u64 done = 0; done < MAX_PAYLOAD_BYTES; done += SUM_CHUNK_BYTES) {
		OPAQUE(length);
		if (done >= length)
			break;
		sum += (__u32)bpf_csum_diff(NULL, 0, (__be32 *)(payload->bytes + done),
					    SUM_CHUNK_BYTES, 0);
	}
	return sum_fold(sum);
}

INLINE bool fragment_write_header(struct frame frame, const struct datagram *ip, __u32 done,
				  __u32 length, bool more)
{
	if (ip->ipv6) {
		struct ipv6_header *header = frame_at(
			frame, ip->offset, sizeof(*header) + sizeof(struct ipv6_extension));

		if (!header)
			return false;
		header->protocol = PROTOCOL_FRAGMENT;
		header->payload_length = bpf_htons(sizeof(struct ipv6_extension) + length);
		*(struct ipv6_extension *)(header + 1) = (struct ipv6_extension){
			.protocol = ip->protocol,
			.offset_and_more = bpf_htons(done | more),
			.id = ip->fragment_id,
		};
		return true;
	}

	struct ipv4_header *header = frame_at(frame, ip->offset, sizeof(*header));

	if (!header)
		return false;

	const __u64 before = (__u64)header->length + header->fragment;

	header->length = bpf_htons(ip->payload_offset - ip->offset + length);
	header->fragment = bpf_htons((ip->fragment_offset + done) / 8 |
				     (more || ip->more_fragments ? IPV4_MORE_FRAGMENTS : 0));
	header->checksum = checksum_changed(
		header->checksum, sum_of_change(before, (__u64)header->length + header->fragment));
	return true;
}

INLINE __u32 fragment_data_offset(const struct datagram *ip)
{
	return ip->payload_offset + (ip->ipv6 ? sizeof(struct ipv6_extension) : 0);
}

/* Makes the frame into one fragment, and sends a copy round to the start of tc. */
VERIFIED_ONCE int fragment_one(struct __sk_buff *skb, const struct datagram *ip, __u64 done,
			       __u64 length)
{
	struct payload *payload = array_at(&payloads, 0);

	length = verified_length(length, MAX_PAYLOAD_BYTES);
	done = at_most(done, MAX_PAYLOAD_BYTES);
	if (!ip || !payload)
		return false;
	return !bpf_skb_change_tail(skb, fragment_data_offset(ip) + length, 0) &&
	       !bpf_skb_store_bytes(skb, fragment_data_offset(ip), payload->bytes + done, length,
				    0) &&
	       fragment_write_header(frame_of_skb(skb), ip, done, length,
				     done + length < payload_length(ip)) &&
	       !bpf_clone_redirect(skb, skb->ifindex, BPF_F_INGRESS);
}

/* Pieces of like size, since the kernel will not trim a frame to less than its old headers. */
INLINE __u32 fragment_step(__u32 total, __u32 most)
{
	const __u32 pieces = (total + most - 1) / most;

	return ((total + pieces - 1) / pieces + 7) & ~7U;
}

/* Sends an IPv4 packet, or a tunnel's outer IPv6 one, in fragments. The frame is then spent. */
VERIFIED_ONCE int fragment_packet(struct __sk_buff *skb, const struct datagram *ip, int mtu,
				  __u32 stage)
{
	if (!ip)
		return false;

	const __s32 most = (mtu - (__s32)(fragment_data_offset(ip) - ip->offset)) & ~7;
	const __u32 total = payload_length(ip);
	const __u32 step = fragment_step(total, most);
	__u32 done = 0;

	if (most <= 0 || total > (__u32)most * MAX_FRAGMENTS ||
	    !payload_copy(skb, ip->payload_offset, total) || !punt_mark_again(skb, stage))
		return false;
	COUNT_EVENT(packets_fragmented);
#pragma nounroll
	for (int i = 0; i < MAX_FRAGMENTS && done < total; i++, done += step)
		if (!fragment_one(skb, ip, done, total - done < step ? total - done : step))
			return false;
	return true;
}

#endif
