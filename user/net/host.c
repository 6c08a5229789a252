// SPDX-License-Identifier: MIT
#include "net/host.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int host_sysctl(long *values, size_t count, const char *name)
{
	char path[PATH_MAX], text[64] = "", *cursor = text;
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	for (size_t i = 0; i < count; i++)
		values[i] = strtol(cursor, &cursor, 10);
	return size > 0 ? 0 : -1;
}
