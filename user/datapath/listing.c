// SPDX-License-Identifier: MIT
/* Fills the spare directory with our MACs, addresses and ports, and switches to it. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "datapath/internal.h"
#include "net/announce.h"

enum { KEY_ATTEMPTS = 1 << 16 };

struct listing {
	struct directory *directory;
	uint16_t host_count, page_count;
	bool overlong; /* a chain is, so the key will not do */
	__u64 *macs;
	size_t mac_count;
};

static void want_mac(struct listing *listing, const struct link *link, uint16_t vlan,
		     const struct attachment *attachment)
{
	const __u64 generic = attachment->xdp == LINK_XDP_GENERIC ? MAC_IS_GENERIC : 0;
	__u64 mac = 0;

	memcpy(&mac, link->mac, sizeof(link->mac));

	const __u64 entry = directory_mac_entry(mac, vlan);

	for (size_t i = 0; i < listing->mac_count; i++) {
		if ((listing->macs[i] & ~MAC_IS_GENERIC) == entry) {
			listing->macs[i] |= generic;
			return;
		}
	}
	*ARRAY_APPEND(listing->macs, listing->mac_count) = entry | generic;
}

/* A frame is for this host if it is for the named link, or for one that stands on it. */
static void want_macs_of(struct listing *listing, struct datapath *datapath,
			 const struct link *named)
{
	const struct attachment *attachment = attach_find(datapath, named);
	const struct link *carrier = net_link_carrier(datapath->net, named);
	const bool every_vlan = carrier == named;
	/* Then a frame of the named VLAN looks like any other. */
	const bool untagged = every_vlan || net_link_strips_tags(datapath->net, carrier);
	size_t count;
	const struct link *links = net_links(datapath->net, &count);

	for (const struct link *link = links; attachment && link < links + count; link++) {
		if (link != named && link->lower != named->ifindex &&
		    link->ifindex != named->master)
			continue;
		want_mac(listing, link, every_vlan ? VLAN_ANY : named->vlan, attachment);
		if (untagged)
			want_mac(listing, link, VLAN_NONE, attachment);
	}
}

static bool place_macs(const struct listing *listing, uint64_t seed)
{
	struct directory *directory = listing->directory;

	directory->mac_key = hash_mix(seed) | 1;
	for (size_t i = 0; i < ARRAY_SIZE(directory->macs); i++)
		directory->macs[i] = NO_MAC;
	for (size_t i = 0; i < listing->mac_count; i++) {
		__u64 *place = &directory->macs[directory_mac_index(
			directory, listing->macs[i] & ~MAC_IS_GENERIC)];

		if (*place != NO_MAC)
			return false;
		*place = listing->macs[i];
	}
	return true;
}

static int list_macs(struct listing *listing, struct datapath *datapath,
		     const struct config *config, struct error *error)
{
	for (size_t i = 0; i < config->interfaces.count; i++) {
		const struct link *link =
			net_link_by_name(datapath->net, config->interfaces.items[i].text);

		if (link)
			want_macs_of(listing, datapath, link);
	}
	for (uint64_t seed = 1; seed <= KEY_ATTEMPTS; seed++)
		if (place_macs(listing, seed))
			return 0;
	return fail(error, "the interfaces have too many MAC addresses between them (%zu)",
		    listing->mac_count / 2);
}

static struct host *list_host(struct listing *listing, const struct ip_address *address)
{
	struct directory *directory = listing->directory;
	const bool ipv6 = !address_is_ipv4(address);
	__u16 *link = &directory->heads[directory_head(directory, address, ipv6)];

	for (int length = 1; *link; link = &directory->hosts[*link].next) {
		if (address_equal(&directory->hosts[*link].address, address))
			return &directory->hosts[*link];
		listing->overlong |= ++length > DIRECTORY_CHAIN;
	}
	*link = ++listing->host_count;
	directory->hosts[*link] = (struct host){ .address = *address, .ipv6 = ipv6 };
	return &directory->hosts[*link];
}

/* Over whatever had these ports before. `entry` stands for `count` ports from `first` on. */
static void list_ports(struct listing *listing, __u16 *entry, unsigned int first,
		       unsigned int count, struct port_range ports, __u16 service)
{
	const unsigned int last = first + count - 1, step = count / DIRECTORY_PAGE_SIZE;
	__u16(*pages)[DIRECTORY_PAGE_SIZE] = listing->directory->pages;

	if (ports.last < first || ports.first > last)
		return;
	if (ports.first <= first && ports.last >= last) {
		*entry = service;
		return;
	}
	if (!(*entry & DIRECTORY_PAGE_LINK)) {
		for (size_t i = 0; i < DIRECTORY_PAGE_SIZE; i++)
			pages[listing->page_count][i] = *entry;
		*entry = DIRECTORY_PAGE_LINK | listing->page_count++;
	}
	for (size_t i = 0; i < DIRECTORY_PAGE_SIZE; i++)
		list_ports(listing, &pages[*entry - DIRECTORY_PAGE_LINK][i], first + i * step, step,
			   ports, service);
}

static void list_pool(struct listing *listing, const struct datapath *datapath,
		      const struct pool *pool)
{
	const bool udp = pool->key.protocol == PROTOCOL_UDP;
	struct host *host = list_host(listing, &pool->key.address);

	list_ports(listing, &host->ports[udp], 0, UINT16_MAX + 1, pool->key.ports,
		   (__u16)(pool - datapath->pools + 1));
	/* The kernel answers for an address that the operator gave it, behind the firewall. */
	if (pool->service && (!net_is_local(datapath->net, &pool->key.address) ||
			      announce_owns(datapath->net, &pool->key.address)))
		host->roles |= HOST_ANSWERS_PING;
	for (size_t i = 0; i < pool->member_count; i++) {
		const struct target *target = &datapath->targets[pool->members[i]];

		if (target->mode != MODE_DSR)
			list_host(listing, &target->address)->roles |=
				target->mode == MODE_NAT ? HOST_NAT_BACKEND << udp
							 : HOST_TUNNEL_BACKEND;
	}
}

/* Later ones win a port: a removed service gives way to any other, a wide range to a narrow one. */
static int compare_precedence(const void *a, const void *b)
{
	const struct pool *x = *(const struct pool *const *)a, *y = *(const struct pool *const *)b;

	if (!x->service != !y->service)
		return x->service ? 1 : -1;
	return (y->key.ports.last - y->key.ports.first) - (x->key.ports.last - x->key.ports.first);
}

static void list_hosts(struct listing *listing, const struct datapath *datapath)
{
	const struct pool **order =
		memory_zeroed(datapath->pool_count, sizeof(const struct pool *));
	struct directory *directory = listing->directory;
	uint64_t seed = datapath->identity.secret_seed;

	for (size_t i = 0; i < datapath->pool_count; i++)
		order[i] = &datapath->pools[i];
	qsort(order, datapath->pool_count, sizeof(const struct pool *), compare_precedence);
	/* Even at the limits, a key in which no chain is too long comes within a few tries. */
	do {
		memcpy(directory->address_key, hash_key_from_seed(++seed).client,
		       sizeof(directory->address_key));
		memset(directory->heads, 0, sizeof(directory->heads));
		memset(directory->hosts, 0, sizeof(directory->hosts));
		memset(directory->pages, 0, sizeof(directory->pages));
		listing->host_count = listing->page_count = 0;
		listing->overlong = false;
		for (size_t i = 0; i < datapath->pool_count; i++)
			if (order[i]->service || order[i]->member_count)
				list_pool(listing, datapath, order[i]);
	} while (listing->overlong);
	free(order);
}

static int list_service(struct datapath *datapath, const struct config *config,
			const struct pool *pool, struct listed_service *listed, struct error *error)
{
	const struct service *service = pool->service;

	*listed = (struct listed_service){
		.steady_mask = globals_steady_mask(config, pool->key.protocol, service,
						   STATE_STEADY_FOR_REQUESTS),
		.id = pool->member_count ? pool->id : 0,
		.address = pool->key.address,
		.endpoint = directory_endpoint(htons(pool->key.ports.first), pool->key.protocol,
					       !address_is_ipv4(&pool->key.address)),
	};
	/* No record is steady in a resize: its tag may also be that of a flow yet to be moved. */
	if (datapath->programs->rodata->constants.old_buckets)
		listed->steady_mask = RECORD_NONE_STEADY;
	if (!service) {
		listed->flags = SERVICE_LEAVING | (pool->by_client ? SERVICE_BY_CLIENT : 0);
		return 0;
	}
	listed->affinity_timeout = (__s32)service->affinity_timeout;
	listed->flags = (service->mode == MODE_NAT ? SERVICE_NAT : 0) |
			(service->stateless ? SERVICE_STATELESS : 0) |
			(service->second_chance ? SERVICE_SECOND_CHANCE : 0) |
			(service->affinity == AFFINITY_CLIENT ? SERVICE_BY_CLIENT : 0);
	if (service->pin_count) {
		listed->flags |= SERVICE_STEERED;
		if (steering_add(datapath, config, pool, &listed->steering_set, error))
			return -1;
	}
	if (!service->allow.count && !service->deny.count)
		return 0;
	listed->flags |= SERVICE_FILTERED;
	return rules_add(datapath, service, &listed->rule_set, error);
}

/* Nothing takes precedence over a present service of one port. */
static void list_shortcuts(struct directory *directory, const struct datapath *datapath)
{
	memset(directory->shortcuts, 0, sizeof(directory->shortcuts));
	for (size_t i = 0; i < datapath->pool_count; i++) {
		const struct pool *pool = &datapath->pools[i];
		const struct listed_service *listed = &directory->services[i + 1];

		if (pool->service && pool->key.ports.first == pool->key.ports.last)
			directory->shortcuts[directory_shortcut(
				&listed->address, listed->endpoint,
				!address_is_ipv4(&listed->address))] = i + 1;
	}
}

int listing_publish(struct datapath *datapath, const struct config *config, struct error *error)
{
	struct balancer_bpf__bss *globals = datapath->programs->bss;
	const __u32 live = globals->live_directory;
	struct listing listing = { .directory = &globals->directories[!live] };
	int result = datapath->grace_owed ? programs_wait_for_packets(datapath, error) : 0;

	if (result)
		return -1;
	memset(listing.directory->services, 0, sizeof(listing.directory->services));
	for (size_t i = 0; i < datapath->pool_count && !result; i++)
		result = list_service(datapath, config, &datapath->pools[i],
				      &listing.directory->services[i + 1], error);
	if (!result)
		result = list_macs(&listing, datapath, config, error);
	free(listing.macs);
	if (result)
		return -1;
	list_hosts(&listing, datapath);
	list_shortcuts(listing.directory, datapath);
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is never written */
	if (memcmp(listing.directory, &globals->directories[live], sizeof(struct directory)) != 0) {
		__atomic_store_n(&globals->live_directory, !live, __ATOMIC_RELEASE);
		datapath->grace_owed = true;
	}
	return 0;
}
