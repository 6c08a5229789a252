// SPDX-License-Identifier: MIT
/* libcurl says which sockets to watch and when to wake it; libevent does both. */
#include "http/http.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

struct http {
	struct event_base *base;
	CURLM *multi;
	struct event *timer;
};

static void finish_transfers(struct http *http)
{
	const CURLMsg *message;
	int left;

	while ((message = curl_multi_info_read(http->multi, &left))) {
		const CURLcode result = message->data.result;
		struct http_transfer *transfer;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
		curl_multi_remove_handle(http->multi, transfer->easy);
		if (result && !*transfer->cause)
			snprintf(transfer->cause, sizeof(transfer->cause), "%s",
				 curl_easy_strerror(result));
		transfer->done(transfer, result);
	}
}

/* The timer's descriptor is -1, which is CURL_SOCKET_TIMEOUT. */
static void on_event(int fd, short what, void *context)
{
	struct http *http = context;
	int running;

	curl_multi_socket_action(http->multi, fd,
				 (what & EV_READ ? CURL_CSELECT_IN : 0) |
					 (what & EV_WRITE ? CURL_CSELECT_OUT : 0),
				 &running);
	finish_transfers(http);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wish, void *context, void *event)
{
	const short what =
		(wish & CURL_POLL_IN ? EV_READ : 0) | (wish & CURL_POLL_OUT ? EV_WRITE : 0);
	struct http *http = context;

	(void)easy;
	if (event)
		event_free(event);
	if (wish == CURL_POLL_REMOVE)
		return 0;
	event = event_new(http->base, fd, what | EV_PERSIST, on_event, http);
	curl_multi_assign(http->multi, fd, event);
	return event_add(event, NULL);
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
	const struct timeval delay = timeval_of(milliseconds * 1000);
	const struct http *http = context;

	(void)multi;
	return milliseconds < 0 ? event_del(http->timer) : event_add(http->timer, &delay);
}

struct http *http_open(struct event_base *base)
{
	struct http *http = memory_zeroed(1, sizeof(*http));

	curl_global_init(CURL_GLOBAL_DEFAULT);
	*http = (struct http){ base, curl_multi_init(), evtimer_new(base, on_event, http) };
	curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, http);
	curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timer);
	curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
	return http;
}

void http_close(struct http *http)
{
	if (!http)
		return;
	curl_multi_cleanup(http->multi);
	curl_global_cleanup();
	event_free(http->timer);
	free(http);
}

void http_prepare(struct http_transfer *transfer)
{
	CURL *easy = transfer->easy = curl_easy_init();

	curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->cause);
	curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(easy, CURLOPT_PROXY, "");
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "ringlb");
}

void http_start(struct http *http, struct http_transfer *transfer)
{
	*transfer->cause = '\0';
	curl_multi_add_handle(http->multi, transfer->easy);
}

void http_end(struct http *http, struct http_transfer *transfer)
{
	if (!transfer->easy)
		return;
	curl_multi_remove_handle(http->multi, transfer->easy);
	curl_easy_cleanup(transfer->easy);
	transfer->easy = NULL;
}
