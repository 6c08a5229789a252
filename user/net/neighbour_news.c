// SPDX-License-Identifier: MIT
/* Passes the kernel's neighbour table on: whole at first, and then each change. */
#include <linux/rtnetlink.h>

#include "base/memory.h"
#include "net/internal.h"

enum { MAX_WAITING = 8192 };

static void append_neighbour(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	const struct attributes found = attributes_of(message, sizeof(*header));
	const struct nlattr *mac = found.of[NDA_LLADDR]; /* only a valid entry has one */
	struct neighbour_news *news = context;
	struct neighbour_item item = {
		.key = { .scope = header->ndm_ifindex, .ipv6 = header->ndm_family == AF_INET6 },
		.resolved = message->nlmsg_type == RTM_NEWNEIGH && mac &&
			    mnl_attr_get_payload_len(mac) == ETH_ALEN,
	};

	if ((header->ndm_family != AF_INET && header->ndm_family != AF_INET6) ||
	    header->ndm_flags & NTF_PROXY || (news->whole && !item.resolved))
		return;
	item.key.address = attribute_address(found.of[NDA_DST], header->ndm_family);
	if (item.resolved)
		memcpy(item.value.mac, mnl_attr_get_payload(mac), ETH_ALEN);
	*ARRAY_APPEND(news->items, news->count) = item;
}

void neighbour_news_hear(struct net *net, const struct nlmsghdr *message)
{
	net->news_is_complete &= net->news.count < MAX_WAITING;
	if (net->news_is_complete)
		append_neighbour(message, &net->news);
}

struct neighbour_news net_neighbour_news(struct net *net, bool whole)
{
	struct neighbour_news news = net->news;
	struct request request;

	net->news = (struct neighbour_news){};
	if (net->news_is_complete && !whole)
		return news;
	news.whole = true;
	request_start(&request, RTM_GETNEIGH, NLM_F_DUMP, sizeof(struct ndmsg));
	/* After a failure there is no news, and the next call tries again. */
	net->news_is_complete = news.whole =
		!netlink_dump(&net->requests, &request, append_neighbour, &news, &news.count);
	if (!news.whole)
		news.count = 0;
	return news;
}
