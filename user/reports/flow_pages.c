// SPDX-License-Identifier: MIT
#include "reports/flow_pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "config/client_range.h"
#include "config/parse.h"
#include "config/settings.h"
#include "datapath/walk.h"

/* A table at its capacity has a flow at every other position. */
enum { PAGE_POSITIONS = 16384 };

static const char *const state_names[FLOW_STATES] = {
	[STATE_TCP_ESTABLISHED] = "established",
	[STATE_TCP_UNANSWERED] = "unanswered",
	[STATE_TCP_ADOPTED] = "adopted",
	[STATE_TCP_INHERITED] = "established",
	[STATE_UDP_ESTABLISHED] = "established",
	[STATE_UDP_UNANSWERED] = "unanswered",
	[STATE_UDP_NEW] = "new",
	[STATE_SYN_UNANSWERED] = "unanswered",
	[STATE_SYN] = "syn",
	[STATE_SYN_PROTECTED] = "syn",
	[STATE_REOPENING] = "reopening",
	[STATE_CLIENT_FIN] = "client_fin",
	[STATE_SERVER_FIN] = "server_fin",
	[STATE_CLOSING] = "closing",
};

struct page {
	const struct datapath *datapath;
	const char *service, *backend; /* NULL: any */
	bool by_address, by_client;
	struct ip_address address; /* that `backend` spells, if it does */
	uint16_t port;
	struct client_range clients;
	FILE *out;
};

static bool is_asked_for(const struct page *page, uint16_t id)
{
	struct known_backend known;

	if (!datapath_know_backend(page->datapath, id, &known) ||
	    (page->service && strcmp(page->service, known.service) != 0))
		return false;
	return !page->backend || !strcmp(page->backend, known.name) ||
	       (page->by_address && address_equal(&page->address, &known.address) &&
		(!page->port || page->port == known.port));
}

/* ::/0 spans the mapped form of IPv4 addresses, too. */
static bool is_among(const struct client_range *range, const struct ip_address *client)
{
	return address_is_ipv4(&range->first) == address_is_ipv4(client) &&
	       client_range_contains(range, &(struct client_range){ *client, *client });
}

static struct address_text end_text(const struct ip_address *address, __be16 port)
{
	return endpoint_text(address, (struct port_range){ ntohs(port), ntohs(port) });
}

/* A connection with a second chance counts for both of its backends, as it does in a drain. */
static void add_flow(void *context, const struct open_flow *open)
{
	const struct page *page = context;
	const struct flow *flow = &open->flow;
	struct known_backend known;

	if ((page->by_client && !is_among(&page->clients, &flow->client)) ||
	    !(is_asked_for(page, open->backend) || is_asked_for(page, open->second_chance)) ||
	    !datapath_know_backend(page->datapath, open->backend, &known))
		return;
	fprintf(page->out, "%s\t%s\t%s\t%s\t%s\t%s\t%u\t%s\n", known.service,
		protocol_name(flow->protocol), end_text(&flow->client, flow->client_port).text,
		end_text(&flow->server, flow->server_port).text, known.name,
		open->state == STATE_TCP_INHERITED && open->second_chance
			? "inherited"
			: state_names[open->state],
		open->idle_seconds,
		open->mapped ? end_text(&open->seen.client, open->seen.client_port).text : "");
}

static int check_names(const struct page *page, const struct config *config, struct error *error)
{
	for (uint32_t id = 1; id < BACKEND_IDS; id++)
		if (is_asked_for(page, id))
			return 0;
	if (!page->service)
		return page->backend
			       ? fail(error, "no service has a backend '%.80s'", page->backend)
			       : 0;

	const struct service *service = config_find_service(config, page->service, error);

	return service && (!page->backend || service_find_backend(service, page->backend, error))
		       ? 0
		       : -1;
}

static int read_filters(struct page *page, const struct request *request, struct error *error)
{
	const char *clients = json_string_value(json_object_get(request->settings, "client"));

	page->service = request->service;
	page->backend = json_string_value(json_object_get(request->settings, "backend"));
	page->by_address =
		page->backend && !parse_endpoint(page->backend, &page->address, &page->port, error);
	page->by_client = clients;
	if (clients && client_range_parse(clients, &page->clients, error))
		return fail_within(error, "--client");
	return 0;
}

/* POSITION/POSITIONS */
static int read_cursor(const char *cursor, uint32_t positions, uint32_t *first, struct error *error)
{
	char *rest;
	const unsigned long position = strtoul(cursor, &rest, 10);

	if (*rest != '/' || strtoul(rest + 1, NULL, 10) != positions || position >= positions)
		return fail(error, "the flow table was resized, so the list is incomplete; "
				   "ask again");
	*first = position;
	return 0;
}

static json_t *write_page(struct page *page, struct gateway *gateway, const struct request *request,
			  struct error *error)
{
	const char *cursor = json_get_text(request->settings, "cursor");
	const uint32_t positions = datapath_flow_positions(gateway->datapath);
	uint32_t first = 0;

	if (read_filters(page, request, error) ||
	    (*cursor ? read_cursor(cursor, positions, &first, error)
		     : check_names(page, gateway->served, error)))
		return NULL;

	const uint32_t end = MIN(first + PAGE_POSITIONS, positions);

	if (datapath_walk_flows(gateway->datapath, first, end - first, add_flow, page, error))
		return NULL;
	return json_pack("{so*}", "cursor",
			 end < positions ? json_sprintf("%u/%u", end, positions) : NULL);
}

void flow_pages_serve(struct gateway *gateway, struct client *client, const struct request *request)
{
	struct text_buffer buffer;
	struct page page = { .datapath = gateway->datapath, .out = text_buffer_open(&buffer) };
	struct error error;
	json_t *reply = write_page(&page, gateway, request, &error);
	char *lines = text_buffer_close(&buffer);

	if (reply)
		control_reply_with(client, reply, lines);
	else
		control_refuse(client, &error);
	free(lines);
}
