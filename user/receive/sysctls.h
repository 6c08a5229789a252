/* SPDX-License-Identifier: MIT */
/* Kernel settings that are changed for a while. What they were is kept under /run until then. */
#ifndef RINGLB_RECEIVE_SYSCTLS_H
#define RINGLB_RECEIVE_SYSCTLS_H

#include <stdbool.h>

#include "base/remarks.h"

/* `name` is such as "net/ipv4/conf/all/arp_ignore". */
int sysctls_change(const char *name, long value, bool dry_run, struct remarks *done,
		   struct error *error);
/* Puts back all that was changed in this network namespace. */
int sysctls_restore(bool dry_run, struct remarks *done, struct error *error);

#endif
