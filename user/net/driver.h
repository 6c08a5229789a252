/* SPDX-License-Identifier: MIT */
/* What a link's driver does to frames, as far as it bears on XDP. Needs CAP_NET_ADMIN. */
#ifndef RINGLB_NET_DRIVER_H
#define RINGLB_NET_DRIVER_H

#include "net/net.h"

enum offload {
	OFFLOAD_GRO,
	OFFLOAD_LRO,
	OFFLOAD_TX_CHECKSUM,
	OFFLOAD_RX_VLAN,
	OFFLOAD_TX_VLAN,
	OFFLOAD_COUNT
};

struct offloads {
	bool on[OFFLOAD_COUNT];
};

struct offloads driver_offloads(const struct net *net, const struct link *link);
/* True if it was on, and is now off. */
bool driver_stop_lro(const struct net *net, const struct link *link);
/*
 * Those of a veth's other end. False if they are not known: one in another namespace can be read
 * only with CAP_SYS_ADMIN, and is followed from then on, or from its next change.
 */
bool driver_peer_offloads(struct net *net, const struct link *veth, struct offloads *offloads);

struct driver {
	char name[32], bus[32];	       /* as `ethtool -i` has them */
	uint32_t rx_queues, tx_queues; /* 0 if it does not say */
};

struct driver driver_of(const struct net *net, const struct link *link);

/* Adds the frames that XDP sent and the driver lost, by its statistics. False if it has none. */
bool driver_xdp_losses(const struct net *net, const struct link *link, uint64_t *lost);

enum virtio_buffers {
	VIRTIO_BUFFERS_SMALL,
	VIRTIO_BUFFERS_MERGEABLE,
	VIRTIO_BUFFERS_BIG,
	VIRTIO_BUFFERS_UNKNOWN
};

/* How a virtio-net device receives. */
enum virtio_buffers driver_virtio_buffers(const struct link *link, const struct driver *driver);

/* The kernel's NETDEV_XDP_ACT_*, which the headers of Linux 6.1 lack. */
enum { XDP_FEATURE_REDIRECT_TARGET = 1 << 2, XDP_FEATURE_RX_FRAGS = 1 << 5 };

/* False before Linux 6.3. */
bool driver_xdp_features(const struct link *link, uint64_t *features);

#endif
