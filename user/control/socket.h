/* SPDX-License-Identifier: MIT */
/* The control socket as a file: both of its ends, and its group. */
#ifndef RINGLB_CONTROL_SOCKET_H
#define RINGLB_CONTROL_SOCKET_H

#include <sys/types.h>

#include "base/error.h"

#define NO_GROUP ((gid_t)-1)
#define SOCKET_WHO_MAY "the control socket is for root and the `group` of the config; use sudo"

/* Returns a socket connected to the daemon, or -1 with errno set. */
int socket_connect(const char *path);
/* Returns a listener for root alone, or -1. Replaces one that a dead daemon left. */
int socket_listen(const char *path, struct error *error);
/* An empty name gives NO_GROUP. */
int socket_find_group(const char *name, gid_t *group, struct error *error);

#endif
