// SPDX-License-Identifier: MIT
/*
 * Reads flows from a capture. libpcap is loaded here and not linked: it brings D-Bus, libsystemd
 * and their libraries, which would slow the start of every command and lie in the daemon unused.
 */
#include <dlfcn.h>
#include <pcap/pcap.h>
#include <search.h>

#include "placement/decode.h"
#include "placement/keys.h"

#define LIBPCAP(reading, function) ((__typeof__(&(function)))dlsym((reading)->library, #function))

struct reading {
	void *library;
	struct keys *keys;
	struct link_header link_header;
	void *seen; /* a tree whose keys are the hashes of the flows themselves */
	uint64_t packets;
};

static struct flow reversed(const struct flow *flow)
{
	struct flow back = *flow;

	back.client = flow->server;
	back.server = flow->client;
	back.client_port = flow->server_port;
	back.server_port = flow->client_port;
	return back;
}

static bool goes_to(const struct flow *flow, const struct service *service)
{
	const uint16_t port = ntohs(flow->server_port);

	return address_equal(&flow->server, &service->address) &&
	       flow->protocol == service->protocol && port >= service->ports.first &&
	       port <= service->ports.last;
}

static int compare_hashes(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void keep_hash(void *hash)
{
	(void)hash;
}

/* Without a service to go by, the client is whoever sends the first packet, if not a SYN-ACK. */
static void on_packet(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
	struct reading *reading = (struct reading *)context;
	struct keys *keys = reading->keys;
	const bool any_server = !keys->service->ports.first;
	struct sighting sighting;

	reading->packets++;
	if (!decode_packet(reading->link_header, bytes, header->caplen, &sighting))
		return;

	const struct flow forth = sighting.flow, back = reversed(&forth);
	const bool is_reply = any_server ? sighting.is_syn_ack : !goes_to(&forth, keys->service);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is compared, and never followed */
	const void *hash = (void *)(uintptr_t)(flow_hash(&keys->hash_key, &forth) +
					       flow_hash(&keys->hash_key, &back));

	if ((!any_server && is_reply && !goes_to(&back, keys->service)) ||
	    tfind(hash, &reading->seen, compare_hashes))
		return;
	tsearch(hash, &reading->seen, compare_hashes);
	keys_add_flow(keys, is_reply ? &back : &forth);
}

static int read_packets(struct reading *reading, pcap_t *capture, struct error *error)
{
	const int link_type = LIBPCAP(reading, pcap_datalink)(capture);
	const struct service *service = reading->keys->service;

	if (!decode_link_header(link_type, &reading->link_header))
		return fail(error, "its link type is %s; give Ethernet, Linux cooked or raw IP",
			    LIBPCAP(reading, pcap_datalink_val_to_description_or_dlt)(link_type));
	if (LIBPCAP(reading, pcap_loop)(capture, -1, on_packet, (u_char *)reading))
		return fail(error, "cannot read past packet %llu: %s",
			    (unsigned long long)reading->packets,
			    LIBPCAP(reading, pcap_geterr)(capture));
	if (reading->seen)
		return 0;
	if (!service->ports.first)
		return fail(error, "it holds no TCP or UDP flow");
	return fail(error, "it holds no flow of service %s, at %s", service->name,
		    endpoint_text(&service->address, service->ports).text);
}

static int read_file(struct reading *reading, const char *path, struct error *error)
{
	FILE *file = fopen(path, "re");
	char cause[PCAP_ERRBUF_SIZE];
	pcap_t *capture;
	int result;

	if (!file)
		return fail(error, "%m");
	capture = LIBPCAP(reading, pcap_fopen_offline)(file, cause);
	if (!capture) {
		fclose(file);
		return fail(error, "not a pcap or pcapng file: %s", cause);
	}
	result = read_packets(reading, capture, error);
	LIBPCAP(reading, pcap_close)(capture);
	return result;
}

int keys_add_capture(struct keys *keys, const char *path, struct error *error)
{
	struct reading reading = { .library = dlopen(LIBPCAP_SONAME, RTLD_NOW), .keys = keys };
	int result;

	if (!reading.library)
		return fail(error, "reading a capture needs libpcap: %s", dlerror());
	result = read_file(&reading, path, error) ? fail_within(error, "%s", path) : 0;
	tdestroy(reading.seen, keep_hash);
	dlclose(reading.library);
	return result;
}
