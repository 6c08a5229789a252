// SPDX-License-Identifier: MIT
/*
 * The watch is only a doorbell: it rings when it is set up, on each event and when it ends, and the
 * owner then reads the key. So a watch that was cut off or compacted has missed nothing, and needs
 * no revision to resume from.
 */
#include "etcd/etcd.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "etcd/coding.h"
#include "http/http.h"

enum { CONNECT_MS = 1500, CALL_MS = 3000, IDLE_SECONDS = 2, MAX_REPLY_BYTES = 128 << 20 };

static const struct timeval watch_pause = { .tv_usec = 500000 };

struct call {
	LIST_ENTRY(call) link;
	struct etcd *etcd;
	struct http_transfer transfer;
	const char *method;
	char *body;
	struct evbuffer *received;
	size_t endpoint, tries_left;
	etcd_handler *handler;
	void *context;
};

struct etcd {
	const struct fleet_settings *settings;
	struct http *http;
	struct curl_slist *headers;
	size_t endpoint; /* the last to answer */
	LIST_HEAD(, call) calls;
	struct call *watch;
	struct event *rewatch, *bell;
	void (*ring)(void *context);
};

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
	const struct call *call = context;

	evbuffer_add(call->received, bytes, size * count);
	return evbuffer_get_length(call->received) > MAX_REPLY_BYTES ? 0 : size * count;
}

static void set_tls_files(CURL *easy, const struct fleet_settings *settings)
{
	if (*settings->ca_file) {
		curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca_file);
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
	if (*settings->cert_file)
		curl_easy_setopt(easy, CURLOPT_SSLCERT, settings->cert_file);
	if (*settings->key_file)
		curl_easy_setopt(easy, CURLOPT_SSLKEY, settings->key_file);
	/* Or an encrypted key would have OpenSSL wait for a terminal. */
	curl_easy_setopt(easy, CURLOPT_KEYPASSWD, "");
}

static struct call *call_new(struct etcd *etcd, const char *method, json_t *request)
{
	struct call *call = memory_zeroed(1, sizeof(*call));
	CURL *easy;

	*call = (struct call){ .etcd = etcd,
			       .transfer.context = call,
			       .method = method,
			       .body = json_dumps(request, JSON_COMPACT),
			       .received = evbuffer_new(),
			       .endpoint = etcd->endpoint };
	json_decref(request);
	LIST_INSERT_HEAD(&etcd->calls, call, link);
	http_prepare(&call->transfer);
	easy = call->transfer.easy;
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, etcd->headers);
	curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->body);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS);
	curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)IDLE_SECONDS);
	curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, 1L);
	/* Giving up on a name must not wait for the resolver. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
	set_tls_files(easy, etcd->settings);
	return call;
}

static void call_free(struct call *call)
{
	LIST_REMOVE(call, link);
	http_end(call->etcd->http, &call->transfer);
	evbuffer_free(call->received);
	free(call->body);
	free(call);
}

static const char *endpoint_of(const struct etcd *etcd, size_t index)
{
	return etcd->settings->etcd.items[index].text;
}

const char *etcd_endpoint(const struct etcd *etcd)
{
	return endpoint_of(etcd, etcd->endpoint);
}

static void call_start(struct call *call)
{
	char url[sizeof(struct url) + 32];

	snprintf(url, sizeof(url), "%s/v3/%s", endpoint_of(call->etcd, call->endpoint),
		 call->method);
	curl_easy_setopt(call->transfer.easy, CURLOPT_URL, url);
	evbuffer_drain(call->received, evbuffer_get_length(call->received));
	http_start(call->etcd->http, &call->transfer);
}

/* Every answer has a header; that of a stream, as a lease's renewal is, lies within "result". */
static const json_t *answer_in(const json_t *reply)
{
	const json_t *answer = json_object_get(reply, "result") ?: reply;

	return json_object_get(answer, "header") ? answer : NULL;
}

static void explain(const struct call *call, CURLcode result, const json_t *reply,
		    struct error *error)
{
	const char *message = json_string_value(
		json_object_get(reply, "message")
			?: json_object_get(json_object_get(reply, "error"), "message"));
	long status = 0;

	curl_easy_getinfo(call->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
	/* libcurl's own words for these two count milliseconds, and so would fill the log. */
	if (result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT)
		fail(error, "%s", result == CURLE_COULDNT_CONNECT ? "cannot connect" : "no answer");
	else if (result || message)
		fail(error, "%s", result ? call->transfer.cause : message);
	else
		fail(error, "HTTP status %ld, and no answer of etcd's v3 JSON gateway", status);
	fail_within(error, "%s", endpoint_of(call->etcd, call->endpoint));
}

static void on_call_done(struct http_transfer *transfer, CURLcode result)
{
	struct call *call = transfer->context;
	struct etcd *etcd = call->etcd;
	json_t *reply = json_loadb((const char *)evbuffer_pullup(call->received, -1),
				   evbuffer_get_length(call->received), 0, NULL);
	const json_t *answer = answer_in(reply);
	struct error error = { "" };

	if (answer && call->tries_left < etcd->settings->etcd.count - 1 &&
	    call->endpoint != etcd->endpoint) {
		etcd->endpoint = call->endpoint;
		event_active(etcd->rewatch, EV_TIMEOUT, 0);
	}
	if (!answer && call->tries_left) {
		call->tries_left--;
		call->endpoint = (call->endpoint + 1) % etcd->settings->etcd.count;
		call_start(call);
	} else {
		if (!answer)
			explain(call, result, reply, &error);
		call->handler(call->context, answer, &error);
		call_free(call);
	}
	json_decref(reply);
}

static struct call *post(struct etcd *etcd, const char *method, json_t *request,
			 etcd_handler *handler, void *context)
{
	struct call *call = call_new(etcd, method, request);

	call->transfer.done = on_call_done;
	call->handler = handler;
	call->context = context;
	curl_easy_setopt(call->transfer.easy, CURLOPT_TIMEOUT_MS, (long)CALL_MS);
	call_start(call);
	return call;
}

void etcd_call(struct etcd *etcd, const char *method, json_t *request, etcd_handler *handler,
	       void *context)
{
	post(etcd, method, request, handler, context)->tries_left = etcd->settings->etcd.count - 1;
}

void etcd_call_once(struct etcd *etcd, const char *method, json_t *request, etcd_handler *handler,
		    void *context)
{
	post(etcd, method, request, handler, context);
}

/* A line for each event. etcd leaves the stream open after it cancels a watch, so we end it. */
static size_t receive_events(char *bytes, size_t size, size_t count, void *context)
{
	const struct call *call = context;
	size_t taken = receive(bytes, size, count, context);
	char *line;

	while ((line = evbuffer_readln(call->received, NULL, EVBUFFER_EOL_LF))) {
		json_t *reply = json_loads(line, 0, NULL);
		const json_t *answer = answer_in(reply);

		if (!answer || json_is_true(json_object_get(answer, "canceled")))
			taken = 0;
		json_decref(reply);
		free(line);
		event_active(call->etcd->bell, EV_TIMEOUT, 0);
	}
	return taken;
}

static void on_watch_done(struct http_transfer *transfer, CURLcode result)
{
	const struct call *call = transfer->context;

	(void)result;
	event_active(call->etcd->bell, EV_TIMEOUT, 0);
	event_add(call->etcd->rewatch, &watch_pause);
}

/* An event of its own, since libcurl must not be called from within its callbacks. */
static void on_bell(int fd, short what, void *context)
{
	const struct etcd *etcd = context;

	(void)fd, (void)what;
	etcd->ring(etcd->watch->context);
}

static void start_watch(struct etcd *etcd, json_t *request, void *context)
{
	struct call *call = etcd->watch = call_new(etcd, "watch", request);

	call->transfer.done = on_watch_done;
	call->context = context;
	curl_easy_setopt(call->transfer.easy, CURLOPT_WRITEFUNCTION, receive_events);
	call_start(call);
}

static void on_rewatch(int fd, short what, void *context)
{
	struct etcd *etcd = context;
	struct call *old = etcd->watch;

	(void)fd, (void)what;
	if (!old)
		return;
	start_watch(etcd, json_loads(old->body, 0, NULL), old->context);
	call_free(old);
}

void etcd_watch(struct etcd *etcd, const char *key, void (*ring)(void *context), void *context)
{
	etcd->ring = ring;
	start_watch(etcd, json_pack("{s{so}}", "create_request", "key", etcd_key(key)), context);
}

struct etcd *etcd_open(struct event_base *base, const struct fleet_settings *settings)
{
	/* The last makes a member that has lost its leader say so, instead of going quiet. */
	static const char *const headers[] = { "Content-Type: application/json",
					       "Expect:", "Grpc-Metadata-Hasleader: true" };
	struct etcd *etcd = memory_zeroed(1, sizeof(*etcd));

	etcd->settings = settings;
	etcd->http = http_open(base);
	etcd->rewatch = evtimer_new(base, on_rewatch, etcd);
	etcd->bell = evtimer_new(base, on_bell, etcd);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		etcd->headers = curl_slist_append(etcd->headers, headers[i]);
	return etcd;
}

void etcd_close(struct etcd *etcd)
{
	for (struct call *call = LIST_FIRST(&etcd->calls), *next; call; call = next) {
		next = LIST_NEXT(call, link);
		call_free(call);
	}
	event_free(etcd->rewatch);
	event_free(etcd->bell);
	http_close(etcd->http);
	curl_slist_free_all(etcd->headers);
	free(etcd);
}
