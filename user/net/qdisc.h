/* SPDX-License-Identifier: MIT */
/*
 * Knows a clsact qdisc that ringlb made from one that it found. The mark is an empty filter chain,
 * which judges no packet, outlasts the process and goes with the qdisc. Needs CAP_NET_ADMIN.
 */
#ifndef RINGLB_NET_QDISC_H
#define RINGLB_NET_QDISC_H

#include <stdbool.h>

/* One that cannot be marked counts as found. */
void qdisc_mark(int ifindex);
/* Whether it has the mark and nothing else, at ingress or egress. */
bool qdisc_is_spent(int ifindex);

#endif
