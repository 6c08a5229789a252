/* SPDX-License-Identifier: MIT */
/*
 * A mapping is the source that a nat backend sees in place of the client's own address and port.
 *
 * The request record holds the mapping. The copy for replies lies under the translated tuple, so to
 * own that record is to own the port. It links to the request record, whose details name the
 * client.
 */
#ifndef RINGLB_ABI_MAPPING_H
#define RINGLB_ABI_MAPPING_H

#include "abi/backend.h"

/* A mapping, from the top: 4 flags, 12 bits of an index into `snat_sources`, and the port. */
enum {
	MAPPING_SOURCE_SHIFT = 16,
	SNAT_SOURCES = 1 << 12, /* index 0 keeps the client's address */
	MAPPING_FLAGS_SHIFT = 28,
};

enum mapping_flag {
	MAPPING_HEADER_DUE = 1,	   /* the backend has yet to acknowledge its PROXY header */
	MAPPING_NO_TIMESTAMPS = 2, /* the port is in TIME_WAIT there; see select/mapping.h */
	MAPPING_LOCAL = 4,	   /* the client is this host */
	MAPPING_DIRECT = 8,	   /* and connects to the backend itself; see match/local.h */
};

/* The last few ports are kept for this host's own connections, so that probes outlast an
 * exhaustion. */
enum { SNAT_FIRST_PORT = 1024, SNAT_KEPT_PORTS = 256 };
enum { SNAT_PORTS = (1 << 16) - SNAT_FIRST_PORT - SNAT_KEPT_PORTS };

INLINE __u32 mapping_make(__be16 port, __u32 source, __u32 flags)
{
	return port | source << MAPPING_SOURCE_SHIFT | flags << MAPPING_FLAGS_SHIFT;
}

INLINE __be16 mapping_port(__u32 mapping)
{
	return (__be16)mapping;
}

INLINE __u32 mapping_source(__u32 mapping)
{
	return mapping >> MAPPING_SOURCE_SHIFT & (SNAT_SOURCES - 1);
}

INLINE bool mapping_has(__u32 mapping, enum mapping_flag flags)
{
	return mapping & mapping_make(0, 0, flags);
}

/* A link, from the top: a one, 4 bits that only TIME_WAIT uses, and the request's position. */
enum { LINK_FIN_BITS = 4, LINK_POSITION_BITS = 27 };

INLINE __u32 link_make(__u32 position, __u32 sequence_after_fin)
{
	return 1U << 31 | sequence_after_fin >> (32 - LINK_FIN_BITS) << LINK_POSITION_BITS |
	       position;
}

/* Of a reply record's `extra`, which otherwise is a route. */
INLINE bool is_link(__u32 extra)
{
	return extra >> 31;
}

INLINE __u32 link_position(__u32 link)
{
	return link & ((1 << LINK_POSITION_BITS) - 1);
}

INLINE bool link_leads_to(__u32 extra, __u32 position)
{
	return is_link(extra) && link_position(extra) == position;
}

/* Whether the number is surely ahead of the FIN that the link remembers. */
INLINE bool link_fin_is_before(__u32 link, __u32 sequence)
{
	const __u32 steps = 1 << LINK_FIN_BITS;
	const __u32 ahead =
		((sequence >> (32 - LINK_FIN_BITS)) - (link >> LINK_POSITION_BITS)) % steps;

	return ahead && ahead < steps / 2;
}

/* `snat_rules`, by backend id: which new flows get a mapping. The daemon fills it afresh. */
struct snat_rule {
	__u16 first_source; /* its sources are a run of `snat_sources` */
	__u8 source_count;
	__u8 snat;	    /* enum snat */
	__u8 subnet_length; /* of 128 bits; 0 if the backend is behind a router */
	bool proxy_protocol;
	__u16 padding;
} __attribute__((aligned(8)));

enum { MAX_PROXY_HEADER_BYTES = 52 };

INLINE __u32 proxy_header_bytes(bool ipv6)
{
	return ipv6 ? MAX_PROXY_HEADER_BYTES : 28;
}

INLINE struct flow flow_from_details(const struct flow_details *details,
				     const struct backend_entry *backend, __u32 mapping)
{
	return (struct flow){
		.client = details->client,
		.server = *(mapping_has(mapping, MAPPING_DIRECT) ? &backend->address
								 : &backend->service_address),
		.ports = details->ports,
		.protocol = backend->protocol,
		.ipv6 = !address_is_ipv4(&backend->service_address),
	};
}

/* The flow as its nat backend sees it. `source` is the mapping's, and may be NULL for index 0. */
INLINE struct flow flow_mapped(const struct flow *flow, const struct backend_entry *backend,
			       __u32 mapping, const struct ip_address *source)
{
	struct flow seen = flow_to_backend(flow, backend);

	if (mapping)
		seen.client_port = mapping_port(mapping);
	if (mapping_source(mapping) && source)
		seen.client = *source;
	return seen;
}

#endif
