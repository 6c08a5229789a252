/* SPDX-License-Identifier: MIT */
/* A frame in XDP or in tc. `is_skb` is a constant in every caller, so only one arm is compiled. */
#ifndef RINGLB_PARSE_FRAME_H
#define RINGLB_PARSE_FRAME_H

#include <linux/if_ether.h>

#include "lib/verifier.h"

enum { VLAN_TAG_BYTES = 4, MAX_HEADER_OFFSET = 2047 };

struct frame {
	void *context;
	bool is_skb;
	/* Set for a stretch of code that does not resize the frame. */
	bool held;
	void *start;
	__u32 checked; /* a constant: so many bytes from `start` on need no further check */
};

INLINE struct frame frame_of_xdp(struct xdp_md *context)
{
	return (struct frame){ .context = context };
}

INLINE struct frame frame_of_skb(struct __sk_buff *context)
{
	return (struct frame){ .context = context, .is_skb = true };
}

INLINE bool frame_is_on_loopback(struct frame frame)
{
	return frame.is_skb && ((struct __sk_buff *)frame.context)->ifindex == LOOPBACK_IFINDEX;
}

/* In C these are 32-bit fields, and the compiler would feel free to treat the pointers as such. */
#define CONTEXT_POINTER(context, type, field)                                                      \
	({                                                                                         \
		void *pointer;                                                                     \
		asm volatile("%0 = *(u32 *)(%1 + %2)"                                              \
			     : "=r"(pointer)                                                       \
			     : "r"(context), "i"(__builtin_offsetof(type, field)));                \
		pointer;                                                                           \
	})

INLINE void *frame_start(struct frame frame)
{
	if (frame.held)
		return frame.start;
	return frame.is_skb ? CONTEXT_POINTER(frame.context, struct __sk_buff, data)
			    : CONTEXT_POINTER(frame.context, struct xdp_md, data);
}

/* Of the first buffer. A jumbo frame goes on in others, but its headers are here. */
INLINE void *frame_end(struct frame frame)
{
	return frame.is_skb ? CONTEXT_POINTER(frame.context, struct __sk_buff, data_end)
			    : CONTEXT_POINTER(frame.context, struct xdp_md, data_end);
}

/* Reads the frame's start once, so that a check of its length holds for later reads. */
INLINE struct frame frame_hold(struct frame frame)
{
	frame.held = false;
	frame.start = frame_start(frame);
	frame.held = true;
	frame.checked = 0;
	return frame;
}

/* For a held frame. */
INLINE bool frame_check(struct frame *frame, __u32 size)
{
	frame->checked = size;
	return LIKELY(frame->start + size <= frame_end(*frame));
}

/* `size` bytes at `offset`, or NULL. Resizing the frame or calling a function makes it stale. */
INLINE void *frame_at(struct frame frame, __u64 offset, __u32 size)
{
	if (!__builtin_constant_p(offset))
		OPAQUE(offset);
	if (UNLIKELY(offset > MAX_HEADER_OFFSET))
		return NULL;

	void *header = frame_start(frame) + offset;

	if (!(__builtin_constant_p(offset) && offset + size <= frame.checked) &&
	    UNLIKELY(header + size > frame_end(frame)))
		return NULL;
	__builtin_assume(header != NULL);
	return header;
}

INLINE __u32 frame_length(struct frame frame)
{
	return frame.is_skb ? ((struct __sk_buff *)frame.context)->len
			    : bpf_xdp_get_buff_len(frame.context);
}

/* Whether so many bytes are in the first buffer. */
INLINE bool frame_starts_with(struct frame frame, __u32 length)
{
	return length <= (__u64)(frame_end(frame) - frame_start(frame));
}

INLINE bool frame_holds(struct frame frame, __u32 length)
{
	return LIKELY(frame_starts_with(frame, length)) || length <= frame_length(frame);
}

/* Of each segment's data if GRO has merged several, and else 0. */
INLINE __u32 frame_segment_size(struct frame frame)
{
	return frame.is_skb ? ((struct __sk_buff *)frame.context)->gso_size : 0;
}

INLINE long frame_load(struct frame frame, __u32 offset, void *to, __u32 size)
{
	return frame.is_skb ? bpf_skb_load_bytes(frame.context, offset, to, size)
			    : bpf_xdp_load_bytes(frame.context, offset, to, size);
}

INLINE long frame_store(struct frame frame, __u32 offset, void *from, __u32 size)
{
	return frame.is_skb ? bpf_skb_store_bytes(frame.context, offset, from, size, 0)
			    : bpf_xdp_store_bytes(frame.context, offset, from, size);
}

INLINE long frame_set_length(struct frame frame, __u32 length)
{
	return frame.is_skb
		       ? bpf_skb_change_tail(frame.context, length, 0)
		       : bpf_xdp_adjust_tail(frame.context, (int)(length - frame_length(frame)));
}

#endif
