/* SPDX-License-Identifier: MIT */
/* The directories that the daemon makes for itself. */
#ifndef RINGLB_DAEMON_FILES_H
#define RINGLB_DAEMON_FILES_H

#include <sys/types.h>

#include "base/error.h"

/* Like `mkdir -p -m`, and on disk when it returns. One that exists is left as it is. */
int files_make_directory(const char *path, mode_t mode, struct error *error);

#endif
