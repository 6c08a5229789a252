// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/sockios.h>
#include <linux/virtio_net.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "net/internal.h"

int driver_ask(const struct net *net, const char *name, void *command)
{
	struct ifreq request = { .ifr_data = command };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	return ioctl(mnl_socket_get_fd(net->requests.socket), SIOCETHTOOL, &request);
}

struct offloads driver_offloads(const struct net *net, const struct link *link)
{
	static const struct ethtool_value masks[OFFLOAD_COUNT] = {
		[OFFLOAD_GRO] = { ETHTOOL_GGRO, 1 },
		[OFFLOAD_LRO] = { ETHTOOL_GFLAGS, ETH_FLAG_LRO },
		[OFFLOAD_TX_CHECKSUM] = { ETHTOOL_GTXCSUM, 1 },
		[OFFLOAD_RX_VLAN] = { ETHTOOL_GFLAGS, ETH_FLAG_RXVLAN },
		[OFFLOAD_TX_VLAN] = { ETHTOOL_GFLAGS, ETH_FLAG_TXVLAN },
	};
	struct offloads offloads;

	for (size_t i = 0; i < OFFLOAD_COUNT; i++) {
		struct ethtool_value value = { .cmd = masks[i].cmd };

		offloads.on[i] = !driver_ask(net, link->name, &value) && value.data & masks[i].data;
	}
	return offloads;
}

bool driver_stop_lro(const struct net *net, const struct link *link)
{
	struct ethtool_value flags = { .cmd = ETHTOOL_GFLAGS };

	if (driver_ask(net, link->name, &flags) || !(flags.data & ETH_FLAG_LRO))
		return false;
	flags = (struct ethtool_value){ ETHTOOL_SFLAGS, flags.data & ~ETH_FLAG_LRO };
	return !driver_ask(net, link->name, &flags) && !driver_offloads(net, link).on[OFFLOAD_LRO];
}

struct driver driver_of(const struct net *net, const struct link *link)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };
	struct driver driver = {};

	if (!driver_ask(net, link->name, &info)) {
		snprintf(driver.name, sizeof(driver.name), "%s", info.driver);
		snprintf(driver.bus, sizeof(driver.bus), "%s", info.bus_info);
	}
	if (!driver_ask(net, link->name, &channels)) {
		driver.rx_queues = channels.combined_count + channels.rx_count;
		driver.tx_queues = channels.combined_count + channels.tx_count;
	}
	return driver;
}

/* Where a driver has a total, its queues' own counters do not match. */
static bool counts_losses(const char *name)
{
	static const char *const patterns[] = {
		"rx_queue_*_xdp_tx_errors",   /* veth */
		"tx_queue_*_xdp_xmit_errors", /* veth */
		"tx_queue_*_xdp_tx_drops",    /* virtio-net in Linux 6.1 */
		"tx_xdp_tx_drops",	      /* virtio-net in Linux 6.12 */
		"rx_xdp_tx_full",	      /* mlx4, mlx5 */
		"rx_xdp_redirect_fail",	      /* mlx4 */
		"rx_xdp_tx_err",	      /* mlx5 */
		"tx_xdp_full",		      /* mlx5 */
		"tx_xdp_err",		      /* mlx5 */
		"rx_xdp_tx_errors?*",	      /* gve */
		"rx_xdp_redirect_errors?*",   /* gve */
		"tx_xdp_xmit_errors?*",	      /* gve */
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

bool driver_xdp_losses(const struct net *net, const struct link *link, uint64_t *lost)
{
	/* The kernel writes as many as there are by then, and queues may be added at any time. */
	const size_t room = 1 << 17;
	struct ethtool_gstrings *names = memory_zeroed(1, sizeof(*names) + room * ETH_GSTRING_LEN);
	struct ethtool_stats *values = memory_zeroed(1, sizeof(*values) + room * sizeof(__u64));
	bool counts = false;

	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_STATS;
	values->cmd = ETHTOOL_GSTATS;
	if (driver_ask(net, link->name, names) || driver_ask(net, link->name, values) ||
	    names->len != values->n_stats)
		names->len = 0;
	for (size_t i = 0; i < names->len; i++) {
		char name[ETH_GSTRING_LEN + 1] = "";

		memcpy(name, names->data + i * ETH_GSTRING_LEN, ETH_GSTRING_LEN);
		if (!strstr(name, "xdp") || !counts_losses(name))
			continue;
		counts = true;
		*lost += values->data[i];
	}
	free(values);
	free(names);
	return counts;
}

/* By the bus, since /sys/class/net may be that of another network namespace. */
static bool read_virtio_features(const struct driver *driver, char *bits, int size)
{
	char pattern[128];
	glob_t files = {};
	FILE *file = NULL;
	bool found;

	snprintf(pattern, sizeof(pattern), "/sys/bus/*/devices/%s/virtio*/features", driver->bus);
	if (!glob(pattern, 0, NULL, &files))
		file = fopen(files.gl_pathv[0], "re");
	globfree(&files);
	found = file && fgets(bits, size, file);
	if (file)
		fclose(file);
	return found;
}

/* As virtnet_set_big_packets() decides. */
enum virtio_buffers driver_virtio_buffers(const struct link *link, const struct driver *driver)
{
	enum { GUEST_USO4 = 54 };
	static const int merging[] = { VIRTIO_NET_F_GUEST_TSO4, VIRTIO_NET_F_GUEST_TSO6,
				       VIRTIO_NET_F_GUEST_ECN, VIRTIO_NET_F_GUEST_UFO, GUEST_USO4 };
	char bits[65] = "";

	if (!read_virtio_features(driver, bits, sizeof(bits)))
		return VIRTIO_BUFFERS_UNKNOWN;
	if (bits[VIRTIO_NET_F_MRG_RXBUF] == '1')
		return VIRTIO_BUFFERS_MERGEABLE;
	for (size_t i = 0; i < ARRAY_SIZE(merging); i++)
		if (bits[merging[i]] == '1')
			return VIRTIO_BUFFERS_BIG;
	return bits[VIRTIO_NET_F_MTU] == '1' && link->max_mtu > ETH_DATA_LEN ? VIRTIO_BUFFERS_BIG
									     : VIRTIO_BUFFERS_SMALL;
}

/* From linux/netdev.h of Linux 6.3. */
enum { NETDEV_DEV_GET = 1, NETDEV_DEV_IFINDEX = 1, NETDEV_DEV_XDP_FEATURES = 3 };

static void parse_xdp_features(const struct nlmsghdr *message, void *features)
{
	const struct nlattr *found =
		attributes_of(message, sizeof(struct genlmsghdr)).of[NETDEV_DEV_XDP_FEATURES];

	*(uint64_t *)features = found ? mnl_attr_get_u64(found) : 0;
}

bool driver_xdp_features(const struct link *link, uint64_t *features)
{
	static bool lacking; /* the kernel runs modprobe each time that it is asked in vain */
	struct generic_family family;
	struct netlink netlink;
	struct request request;
	bool known;

	if (lacking)
		return false;

	const int failure = netlink_open_generic(&netlink, "netdev", &family);

	lacking = failure == -ENOENT;
	if (failure)
		return false;
	request_start_generic(&request, family.id, NETDEV_DEV_GET);
	mnl_attr_put_u32(&request.header, NETDEV_DEV_IFINDEX, link->ifindex);
	known = !netlink_ask(&netlink, &request, parse_xdp_features, features);
	netlink_close(&netlink);
	return known;
}
