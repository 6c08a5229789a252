/* SPDX-License-Identifier: MIT */
/* The daemon's own files and directories. */
#ifndef RINGLB_BASE_FILES_H
#define RINGLB_BASE_FILES_H

#include <sys/types.h>

#include "base/error.h"

#define FILES_DENIED                                                                               \
	"permission denied, as the daemon gives up root's power to ignore file modes; chown root " \
	"it, or move it to a directory of root's"

/* Like `mkdir -p -m`, and on disk when it returns. One that exists is left as it is. */
int files_make_directory(const char *path, mode_t mode, struct error *error);

#endif
