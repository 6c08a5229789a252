/* SPDX-License-Identifier: MIT */
/* What a service's `check` means once its gaps are filled, and whether it makes sense. */
#ifndef RINGLB_CONFIG_CHECK_H
#define RINGLB_CONFIG_CHECK_H

#include "config/model.h"

/* Never CHECK_DEFAULT. */
enum check_type check_type_of(const struct service *service);
/* Whether a new backend waits for its first pass. Not where that would be a mere silence. */
bool check_holds_newcomers(const struct service *service);
/* 0 for a check that has no port. */
uint16_t check_port_of(const struct service *service, const struct backend *backend);
/* Whether the probe connects to a port where clients' connections bring a PROXY header. */
bool check_sends_proxy_header(const struct service *service, const struct backend *backend);
int check_validate(const struct service *service, struct error *error);

struct check_bytes {
	char bytes[CHECK_TEXT_SIZE];
	size_t size;
	bool valid;
};

/* Of `send` or `expect`, in which \xNN, \r, \n and \\ stand for bytes. */
struct check_bytes check_unescape(const char *text);

#endif
