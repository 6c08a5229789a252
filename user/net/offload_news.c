// SPDX-License-Identifier: MIT
/*
 * Hears ethtool's announcements of new features and queues. They come from the namespaces of veth
 * peers too, which is how a daemon that can no longer enter those keeps up with them.
 */
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>

#include "base/memory.h"
#include "net/internal.h"

/* The features have fixed names, but not fixed numbers. */
static bool find_feature_bits(struct net *net)
{
	enum { MOST_FEATURES = 256 };
	static const char *const names[OFFLOAD_COUNT] = {
		[OFFLOAD_GRO] = "rx-gro",
		[OFFLOAD_LRO] = "rx-lro",
		[OFFLOAD_TX_CHECKSUM] = "tx-checksum-ip-generic", /* the one kind that a veth has */
		[OFFLOAD_RX_VLAN] = "rx-vlan-hw-parse",
		[OFFLOAD_TX_VLAN] = "tx-vlan-hw-insert",
	};
	const struct link *loopback = net_link_by_index(net, 1);
	struct ethtool_gstrings *strings =
		memory_zeroed(1, sizeof(*strings) + (size_t)MOST_FEATURES * ETH_GSTRING_LEN);
	size_t found = 0;

	*strings =
		(struct ethtool_gstrings){ .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_FEATURES };
	if (!loopback || driver_ask(net, loopback->name, strings))
		strings->len = 0;
	for (size_t bit = 0; bit < strings->len; bit++)
		for (size_t i = 0; i < OFFLOAD_COUNT; i++)
			if (!strncmp((char *)strings->data + bit * ETH_GSTRING_LEN, names[i],
				     ETH_GSTRING_LEN)) {
				net->offload_news.bits[i] = bit;
				found++;
			}
	free(strings);
	return found == OFFLOAD_COUNT;
}

int offload_news_open(struct net *net)
{
	struct offload_news *news = &net->offload_news;
	struct generic_family family;
	int on = 1;

	if (netlink_open_generic(&news->netlink, ETHTOOL_GENL_NAME, &family))
		return -1;
	if (mnl_socket_setsockopt(news->netlink.socket, NETLINK_ADD_MEMBERSHIP, &family.group,
				  sizeof(family.group))) {
		netlink_close(&news->netlink);
		return -1;
	}
	news->hears_peers = find_feature_bits(net) &&
			    !mnl_socket_setsockopt(news->netlink.socket, NETLINK_LISTEN_ALL_NSID,
						   &on, sizeof(on));
	return mnl_socket_get_fd(news->netlink.socket);
}

static struct peer *find_peer(struct offload_news *news, int namespace, int ifindex)
{
	for (size_t i = 0; i < news->peer_count; i++)
		if (news->peers[i].namespace == namespace && news->peers[i].ifindex == ifindex)
			return &news->peers[i];
	return NULL;
}

static struct peer *add_peer(struct offload_news *news, int namespace, int ifindex)
{
	struct peer *peer = ARRAY_APPEND(news->peers, news->peer_count);

	*peer = (struct peer){ .namespace = namespace, .ifindex = ifindex };
	return peer;
}

static void hear_features(struct offload_news *news, int namespace, const struct attributes *found)
{
	const struct attributes header = attributes_nested(found->of[ETHTOOL_A_FEATURES_HEADER]);
	const struct nlattr *active =
		attributes_nested(found->of[ETHTOOL_A_FEATURES_ACTIVE]).of[ETHTOOL_A_BITSET_VALUE];
	const int ifindex = (int)attribute_u32(header.of[ETHTOOL_A_HEADER_DEV_INDEX]);
	struct peer *peer =
		find_peer(news, namespace, ifindex) ?: add_peer(news, namespace, ifindex);
	const uint32_t *words = active ? mnl_attr_get_payload(active) : NULL;

	peer->is_news = true;
	peer->known = active;
	for (size_t i = 0; active && i < OFFLOAD_COUNT; i++)
		peer->offloads.on[i] = news->bits[i] / 8 < mnl_attr_get_payload_len(active) &&
				       words[news->bits[i] / 32] >> news->bits[i] % 32 & 1;
}

static void hear(const struct nlmsghdr *message, void *context)
{
	struct net *net = context;
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	const int namespace = net->offload_news.netlink.namespace;

	if (namespace < 0)
		net->changed |= header->cmd == ETHTOOL_MSG_FEATURES_NTF ||
				header->cmd == ETHTOOL_MSG_CHANNELS_NTF;
	else if (header->cmd == ETHTOOL_MSG_FEATURES_NTF)
		hear_features(&net->offload_news, namespace, &found);
}

void offload_news_receive(struct net *net)
{
	struct offload_news *news = &net->offload_news;

	if (!news->netlink.socket || netlink_drain(&news->netlink, hear, net) >= 0)
		return;
	news->peer_count = 0;
	net->changed = true;
}

static bool is_peer_of_a_link(const struct net *net, const struct peer *peer)
{
	for (const struct link *link = net->links; link < net->links + net->link_count; link++)
		if (link->peer_elsewhere && link->peer_namespace == peer->namespace &&
		    link->peer == peer->ifindex)
			return true;
	return false;
}

void offload_news_settle(struct net *net, bool links_changed)
{
	struct offload_news *news = &net->offload_news;

	for (size_t i = news->peer_count; i--;) {
		struct peer *peer = &news->peers[i];

		if ((links_changed || peer->is_news) && !is_peer_of_a_link(net, peer)) {
			*peer = news->peers[--news->peer_count];
			continue;
		}
		net->changed |= peer->is_news;
		peer->is_news = false;
	}
}

static bool read_peer(const struct net *there, const struct link *veth, struct offloads *offloads)
{
	const struct link *peer = there ? net_link_by_index(there, veth->peer) : NULL;

	if (peer)
		*offloads = driver_offloads(there, peer);
	return peer;
}

bool driver_peer_offloads(struct net *net, const struct link *veth, struct offloads *offloads)
{
	struct offload_news *news = &net->offload_news;
	struct peer *peer = find_peer(news, veth->peer_namespace, veth->peer);

	if (!veth->peer_elsewhere)
		return read_peer(net, veth, offloads);
	if (!news->hears_peers)
		return false;
	if (!peer) {
		char path[PATH_MAX];
		struct error ignored;
		struct net *there = host_open_peer(net, veth, path, &ignored);

		peer = add_peer(news, veth->peer_namespace, veth->peer);
		peer->known = read_peer(there, veth, &peer->offloads);
		net_close(there);
	}
	*offloads = peer->offloads;
	return peer->known;
}
