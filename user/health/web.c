// SPDX-License-Identifier: MIT
/* The `http` and `https` probes. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "health/internal.h"

enum { MAX_BODY_BYTES = 64 << 10 };

struct transfer {
	struct http_transfer http;
	struct curl_slist *destination;
	char *body;
	size_t body_size;
	bool has_enough; /* so it was we who ended it */
};

static bool has_wanted_text(const struct probe *probe)
{
	const char *text = probe->check->body;

	return !*text ||
	       (probe->transfer->body &&
		memmem(probe->transfer->body, probe->transfer->body_size, text, strlen(text)));
}

/* A short page is read to its end, so that the server does not log an abort. */
static size_t on_body(const char *bytes, size_t one, size_t size, void *context)
{
	const struct probe *probe = context;
	struct transfer *transfer = probe->transfer;
	const size_t taken = MIN(size, MAX_BODY_BYTES - transfer->body_size);

	(void)one;
	if (*probe->check->body) {
		transfer->body = transfer->body ?: memory_zeroed(MAX_BODY_BYTES, 1);
		memcpy(transfer->body + transfer->body_size, bytes, taken);
	}
	transfer->body_size += taken;
	transfer->has_enough = taken < size;
	return taken;
}

static void judge(struct http_transfer *http, CURLcode code)
{
	struct probe *probe = http->context;
	const struct transfer *transfer = probe->transfer;
	const struct status_range wanted = probe->check->status.first
						   ? probe->check->status
						   : (struct status_range){ 200, 399 };
	long status = 0, number = 0;

	curl_easy_getinfo(transfer->http.easy, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(transfer->http.easy, CURLINFO_OS_ERRNO, &number);
	if (code == CURLE_COULDNT_CONNECT && number)
		probe_fail_by_errno(probe, (int)number);
	else if (code && !transfer->has_enough)
		probe_finish(probe,
			     code == CURLE_SSL_CACERT_BADFILE || code == CURLE_OUT_OF_MEMORY
				     ? OUTCOME_UNABLE
				     : OUTCOME_FAILED,
			     "%s", http->cause);
	else if (status < wanted.first || status > wanted.last)
		probe_finish(probe, OUTCOME_FAILED, "status %ld", status);
	else if (!has_wanted_text(probe))
		probe_finish(probe, OUTCOME_FAILED, "the body lacks '%s'", probe->check->body);
	else
		probe_finish(probe, OUTCOME_PASSED, "status %ld", status);
}

/* The URL has the name for Host and TLS; the connection goes to the backend whatever that is. */
static void aim(const struct probe *probe, struct transfer *transfer)
{
	const struct check *check = probe->check;
	const struct address_text endpoint =
		endpoint_text(&probe->key.address, (struct port_range){ probe->port, probe->port });
	char text[3 * CHECK_TEXT_SIZE];

	snprintf(text, sizeof(text), "%s://%s%s", probe->type == CHECK_HTTPS ? "https" : "http",
		 *check->host ? check->host : endpoint.text, check->path);
	curl_easy_setopt(transfer->http.easy, CURLOPT_URL, text);
	snprintf(text, sizeof(text), "::%s", endpoint.text);
	transfer->destination = curl_slist_append(NULL, text);
	curl_easy_setopt(transfer->http.easy, CURLOPT_CONNECT_TO, transfer->destination);
}

static void set_trust(const struct check *check, CURL *handle)
{
	curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, check->verify ? 1L : 0L);
	curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, check->verify ? 2L : 0L);
	/* A resumed session would hide a certificate that has expired. */
	curl_easy_setopt(handle, CURLOPT_SSL_SESSIONID_CACHE, 0L);
	/*
	 * Either the file alone or the system's directory alone, which is read a certificate at a
	 * time. The system's bundle would stall the loop while all of it is parsed.
	 */
	curl_easy_setopt(handle, CURLOPT_CAINFO, *check->ca_file ? check->ca_file : NULL);
	if (*check->ca_file)
		curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
}

static curl_socket_t give_socket(void *probe, curlsocktype purpose, struct curl_sockaddr *address)
{
	(void)purpose, (void)address;
	return socket_take(probe);
}

static int say_connected(void *context, curl_socket_t fd, curlsocktype purpose)
{
	(void)context, (void)fd, (void)purpose;
	return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static void start_transfer(struct probe *probe)
{
	struct transfer *transfer = probe->transfer = memory_zeroed(1, sizeof(*transfer));

	probe->health->http = probe->health->http ?: http_open(probe->health->base);
	transfer->http = (struct http_transfer){ .done = judge, .context = probe };
	http_prepare(&transfer->http);
	aim(probe, transfer);
	set_trust(probe->check, transfer->http.easy);
	curl_easy_setopt(transfer->http.easy, CURLOPT_FRESH_CONNECT, 1L);
	curl_easy_setopt(transfer->http.easy, CURLOPT_FORBID_REUSE, 1L);
	/* libcurl would cache every address, and walk them all twice for each transfer. */
	curl_easy_setopt(transfer->http.easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
	curl_easy_setopt(transfer->http.easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(transfer->http.easy, CURLOPT_WRITEDATA, probe);
	if (probe->socket) {
		curl_easy_setopt(transfer->http.easy, CURLOPT_OPENSOCKETFUNCTION, give_socket);
		curl_easy_setopt(transfer->http.easy, CURLOPT_OPENSOCKETDATA, probe);
		curl_easy_setopt(transfer->http.easy, CURLOPT_SOCKOPTFUNCTION, say_connected);
	}
	http_start(probe->health->http, &transfer->http);
}

static void on_connected(int fd, short what, void *probe)
{
	const int failure = socket_greet(probe);

	(void)fd, (void)what;
	if (failure)
		probe_fail_by_errno(probe, failure);
	else
		start_transfer(probe);
}

/* libcurl has only version 1 of the PROXY header, so it gets a socket that has sent version 2. */
static void web_start(struct probe *probe)
{
	if (!probe->proxied)
		start_transfer(probe);
	else if (socket_ask(probe, on_connected))
		probe_fail_by_errno(probe, errno);
}

static void web_stop(struct probe *probe)
{
	struct transfer *transfer = probe->transfer;

	socket_probes.stop(probe);
	if (!transfer)
		return;
	http_end(probe->health->http, &transfer->http);
	curl_slist_free_all(transfer->destination);
	free(transfer->body);
	free(transfer);
	probe->transfer = NULL;
}

const struct probe_kind web_probes = { .start = web_start, .stop = web_stop };
