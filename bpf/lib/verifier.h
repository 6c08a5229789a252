/* SPDX-License-Identifier: MIT */
/* What it takes to write C that both the compiler and the verifier agree with. */
#ifndef RINGLB_LIB_VERIFIER_H
#define RINGLB_LIB_VERIFIER_H

#include <linux/bpf.h>
#include <linux/in.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "abi/types.h"

/*
 * A global function is verified once, by itself, instead of at every call. It may be passed null
 * pointers as far as the verifier knows. A call costs 15 ns on CPUs with return mitigations, so
 * steady packets meet none.
 */
#define VERIFIED_ONCE __attribute__((noinline))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))
/*
 * Makes the compiler keep a value in one register: so that the verifier can follow its bound, or so
 * that a pointer is not worked out again at every use.
 */
#define OPAQUE(value) asm volatile("" : "+r"(value))

#define OPAQUE_POINTER(pointer)                                                                    \
	do {                                                                                       \
		OPAQUE(pointer);                                                                   \
		__builtin_assume((pointer) != NULL);                                               \
	} while (0)

#define MAP(name, map_type, key_type, value_type, entries, flags)                                  \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##map_type);                                             \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

/* Adds one to a counter of a per-CPU array that has one value, of this type. */
#define COUNT_IN(map, type, name)                                                                  \
	do {                                                                                       \
		type *counters = array_at(&(map), 0);                                              \
		if (counters)                                                                      \
			counters->name++;                                                          \
	} while (0)

/* BPF has no conditional move, and the compiler would make a branch of these two if it could. */
INLINE __u64 is_negative(__s64 value)
{
	OPAQUE(value);
	return (__u64)value >> 63;
}

/* For values below 2^63. */
INLINE __u64 lesser(__u64 a, __u64 b)
{
	__s64 difference = (__s64)(b - a);
	__s64 mask = difference >> 63;

	OPAQUE(mask);
	return a + (difference & mask);
}

/* The lesser of the two, in a form whose bound older verifiers can follow. */
INLINE __u64 at_most(__u64 value, __u64 most)
{
	OPAQUE(value);
	if (value > most)
		value = most;
	OPAQUE(value);
	return value;
}

/* The same, and known to be above zero. */
INLINE __u64 verified_length(__u64 length, __u64 most)
{
	return at_most(length - 1, most - 1) + 1;
}

INLINE void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

#endif
