// SPDX-License-Identifier: MIT
/* Chooses an interface's hook: native XDP where that works, and tc alone elsewhere. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "abi/flow_hash.h"
#include "base/clock.h"
#include "base/memory.h"
#include "datapath/internal.h"
#include "net/driver.h"

#define FOR_XDP "; for native XDP, "

/* Visits the links whose drivers run an interface's XDP program: a bond's members, or itself. */
#define PORTS_FOREACH(port, net, link)                                                             \
	for (const struct link *port = next_port(net, link, NULL); port;                           \
	     (port) = next_port(net, link, port))

static const struct link *next_port(const struct net *net, const struct link *link,
				    const struct link *port)
{
	size_t count;
	const struct link *links = net_links(net, &count);

	if (link->kind != LINK_BOND)
		return port ? NULL : link;
	for (port = port ? port + 1 : links; port < links + count; port++)
		if (port->master == link->ifindex)
			return port;
	return NULL;
}

/* Notes the cause, and returns where to word it. */
static struct error *tc_because(struct hook_choice *choice, enum tc_cause cause)
{
	choice->cause = cause;
	return &choice->reason;
}

/* XDP sends into the peer's GRO queue, and cannot tell an unfinished checksum from a whole one. */
static int check_veth(struct net *net, const struct link *port, bool has_vlans,
		      struct hook_choice *choice)
{
	struct offloads peer;

	if (!driver_peer_offloads(net, port, &peer))
		return fail(tc_because(choice, TC_CAUSE_veth_peer),
			    "ringlb cannot see the offloads of the peer of %s" FOR_XDP
			    "run `ethtool -K PEER gro on tx off` there, and set `hook: xdp`",
			    port->name);
	if (!peer.on[OFFLOAD_GRO] || peer.on[OFFLOAD_TX_CHECKSUM])
		return fail(tc_because(choice, TC_CAUSE_veth_peer),
			    "the peer of %s %s" FOR_XDP "run `ethtool -K PEER gro on tx off` there",
			    port->name,
			    peer.on[OFFLOAD_GRO] ? "leaves checksums unfinished"
						 : "has no GRO to take XDP's frames");
	if (has_vlans && peer.on[OFFLOAD_TX_VLAN])
		return fail(tc_because(choice, TC_CAUSE_vlan_stripping),
			    "the peer of %s sends VLAN tags beside the frame" FOR_XDP
			    "run `ethtool -K PEER txvlan off` there",
			    port->name);
	return 0;
}

/* This driver takes a program that it will never run, and an MTU that the program cannot have. */
static int check_virtio(const struct link *port, const struct driver *driver,
			struct hook_choice *choice)
{
	enum { HEADROOM_AND_TAILROOM = 576 };
	const uint32_t one_buffer = getpagesize() - HEADROOM_AND_TAILROOM - ETH_HLEN;
	const enum virtio_buffers buffers = driver_virtio_buffers(port, driver);
	uint64_t features = 0;

	if (buffers == VIRTIO_BUFFERS_UNKNOWN)
		return fail(tc_because(choice, TC_CAUSE_driver),
			    "/sys does not show whether virtio-net would run XDP on %s",
			    port->name);
	if (buffers == VIRTIO_BUFFERS_BIG)
		return fail(tc_because(choice, TC_CAUSE_driver),
			    "virtio-net would never run XDP on %s" FOR_XDP
			    "give the device mergeable buffers (mrg_rxbuf=on)",
			    port->name);
	if (port->mtu > one_buffer &&
	    !(driver_xdp_features(port, &features) && features & XDP_FEATURE_RX_FRAGS))
		return fail(tc_because(choice, TC_CAUSE_mtu),
			    "virtio-net gives XDP no frame of several buffers" FOR_XDP
			    "lower the MTU of %s to %u",
			    port->name, one_buffer);
	return 0;
}

static bool is_one_of(const struct driver *driver, const char *const *names)
{
	while (*names && strcmp(driver->name, *names) != 0)
		names++;
	return *names;
}

/* These have XDP, and no ndo_xdp_xmit(). */
static const char *const without_redirects[] = { "mlx4_en",   "ixgbevf", "nfp",
						 "nfp_netvf", "nicvf",	 NULL };
/* These send a redirect on the queue that has the CPU's number, or not at all. */
static const char *const with_queue_by_cpu[] = { "mlx5_core", "i40e", NULL };

/* For what a driver does wrong without refusing the program. */
static int check_port(struct net *net, const struct link *link, const struct link *port,
		      struct hook_choice *choice)
{
	const bool has_vlans = net_link_has_vlans(net, link);

	if (port->kind == LINK_VETH)
		return check_veth(net, port, has_vlans, choice);

	const struct offloads offloads = driver_offloads(net, port);
	const struct driver driver = driver_of(net, port);

	if (offloads.on[OFFLOAD_LRO])
		return fail(tc_because(choice, TC_CAUSE_lro),
			    "%s merges packets (LRO); run `ethtool -K %s lro off`", port->name,
			    port->name);
	if (has_vlans && offloads.on[OFFLOAD_RX_VLAN])
		return fail(tc_because(choice, TC_CAUSE_vlan_stripping),
			    "%s strips VLAN tags before XDP" FOR_XDP
			    "run `ethtool -K %s rxvlan off`",
			    port->name, port->name);
	if (port != link && is_one_of(&driver, without_redirects))
		return fail(tc_because(choice, TC_CAUSE_driver),
			    "the driver of %s takes no XDP redirects, which a bond needs",
			    port->name);
	return strcmp(driver.name, "virtio_net") ? 0 : check_virtio(port, &driver, choice);
}

/* Of all that a driver's refusal may depend on. Never 0. */
static uint64_t digest_of(struct net *net, const struct link *link)
{
	uint64_t digest = 0;

	PORTS_FOREACH(port, net, link) {
		const struct offloads offloads = driver_offloads(net, port);
		const struct driver driver = driver_of(net, port);
		const uint32_t facts[] = {
			port->ifindex,	  port->mtu,	    port->up,
			driver.rx_queues, driver.tx_queues, port == link ? 0 : port->xdp_program_id
		};

		for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
			digest = hash_mix(digest + facts[i]);
		for (size_t i = 0; i < OFFLOAD_COUNT; i++)
			digest = hash_mix(digest + offloads.on[i]);
	}
	return digest | 1;
}

int hook_check_unowned(struct net *net, const struct link *link, struct error *error)
{
	const struct link now = net_link_now(net, link);

	if (!now.xdp_program_id)
		return 0;

	/* Only while the daemon starts may it look the name up. */
	const int fd = bpf_prog_get_fd_by_id(now.xdp_program_id);
	const struct bpf_prog_info info = program_info(fd);

	if (fd >= 0)
		close(fd);
	return fail(error,
		    "%s already has the XDP program %s%sid %u, which ringlb will not remove; see "
		    "`bpftool prog show id %u`",
		    link->name, info.name, *info.name ? ", " : "with ", now.xdp_program_id,
		    now.xdp_program_id);
}

struct hook_choice hook_choose(struct net *net, enum hook setting, const struct link *link,
			       const struct attachment *attachment)
{
	struct hook_choice choice = {};

	if (setting == HOOK_TC) {
		fail(tc_because(&choice, TC_CAUSE_setting), "`hook` is tc");
		return choice;
	}
	choice.other_program = attachment->link_fd < 0 ? net_link_now(net, link).xdp_program_id : 0;
	if (choice.other_program && choice.other_program == attachment->choice.other_program)
		return attachment->choice;
	if (choice.other_program && hook_check_unowned(net, link, &choice.reason)) {
		choice.cause = TC_CAUSE_other_program;
		return choice;
	}
	if (attachment->refused_in && attachment->refused_in == digest_of(net, link))
		return attachment->refusal;
	if (setting == HOOK_AUTO)
		PORTS_FOREACH(port, net, link)
			if (check_port(net, link, port, &choice))
				break;
	return choice;
}

void hook_note_refusal(struct net *net, const struct link *link, struct attachment *attachment,
		       const char *words, int cause)
{
	attachment->refusal = (struct hook_choice){};
	fail(tc_because(&attachment->refusal, TC_CAUSE_driver), "%s%s", words,
	     cause == EOPNOTSUPP ? ""
				 : FOR_XDP "mend that, often by a lower MTU or with `ethtool -L`");
	attachment->refused_in = digest_of(net, link);
	attachment->choice = attachment->refusal;
}

/* Many drivers announce that they take redirects only once they have a program. */
uint32_t hook_redirect_cpus(struct net *net, const struct link *link, struct error *limit)
{
	uint32_t cpus = EVERY_CPU;

	PORTS_FOREACH(port, net, link) {
		const struct driver driver = driver_of(net, port);
		uint64_t features;

		if (!port->running)
			continue;
		if (driver_xdp_features(port, &features) ? !(features & XDP_FEATURE_REDIRECT_TARGET)
							 : is_one_of(&driver, without_redirects)) {
			fail(limit, "%s takes no XDP redirects, so tc sends what leaves by it",
			     port->name);
			return 0;
		}
		if (!is_one_of(&driver, with_queue_by_cpu) || driver.tx_queues >= cpus ||
		    (int)driver.tx_queues >= libbpf_num_possible_cpus())
			continue;
		cpus = driver.tx_queues;
		fail(limit,
		     "%s has no queue for XDP redirects from CPU %u and above, so tc takes what "
		     "arrives on those; add queues with `ethtool -L`, or keep interrupts off them",
		     port->name, cpus);
	}
	return cpus;
}

/* A counter may start again, and a bond's new member brings its past along. */
void hook_read_losses(struct net *net, const struct link *link, struct losses *losses)
{
	struct losses now = { .total = losses->total,
			      .rose_at = losses->rose_at,
			      .read_at = clock_microseconds() };

	PORTS_FOREACH(port, net, link)
		if (driver_xdp_losses(net, port, &now.reading)) {
			now.counted = true;
			now.ports = hash_mix(now.ports + port->ifindex);
		}
	if (now.ports == losses->ports && now.reading > losses->reading) {
		now.total += now.reading - losses->reading;
		now.rose_at = now.read_at;
	}
	*losses = now;
}
