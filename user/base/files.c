// SPDX-License-Identifier: MIT
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static int make_in(const char *parent, const char *path, mode_t mode, struct error *error)
{
	const int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int result = 0;

	if (fd < 0 || (mkdir(path, mode) && errno != EEXIST) || fsync(fd))
		result = fail(error, "cannot make the directory %s: %m", path);
	if (fd >= 0)
		close(fd);
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the path, which the kernel bounds */
int files_make_directory(const char *path, mode_t mode, struct error *error)
{
	const char *parent;
	char *copy;
	int result;

	if (!access(path, F_OK))
		return 0;
	if (errno != ENOENT)
		return fail(error, "cannot use the directory %s: %m", path);
	copy = memory_string(path);
	parent = dirname(copy);
	result = files_make_directory(parent, 0755, error) ?: make_in(parent, path, mode, error);
	free(copy);
	return result;
}
