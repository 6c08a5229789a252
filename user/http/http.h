/* SPDX-License-Identifier: MIT */
/* libcurl's transfers on the event loop. The caller sets their options and reads their info. */
#ifndef RINGLB_HTTP_HTTP_H
#define RINGLB_HTTP_HTTP_H

#include <curl/curl.h>
#include <event2/event.h>

struct http;

struct http_transfer {
	CURL *easy;
	/* Never called from within http_start(). It may start and end any transfer. */
	void (*done)(struct http_transfer *transfer, CURLcode result);
	void *context;
	char cause[CURL_ERROR_SIZE]; /* of a failure, in libcurl's words */
};

/* The transfers of one `struct http` share their connections. */
struct http *http_open(struct event_base *base);
/* End every transfer first. */
void http_close(struct http *http);

/* Makes `easy`: HTTP or HTTPS only, and no proxy whatever the environment says. */
void http_prepare(struct http_transfer *transfer);
/* The transfer must stay in place until it is ended. Once done, it may be started again. */
void http_start(struct http *http, struct http_transfer *transfer);
/* Abandons it if it is under way, and frees `easy`, which may be NULL. */
void http_end(struct http *http, struct http_transfer *transfer);

#endif
