// SPDX-License-Identifier: MIT
#include "control/socket.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"

static int bind_socket(int fd, const struct sockaddr_un *address)
{
	const mode_t mask = umask(0117);
	const int result = bind(fd, (const struct sockaddr *)address, sizeof(*address));

	umask(mask);
	return result ? result : listen(fd, SOMAXCONN);
}

static int connect_socket(int fd, const struct sockaddr_un *address)
{
	return connect(fd, (const struct sockaddr *)address, sizeof(*address));
}

static int open_socket(const char *path, int flags,
		       int (*join)(int fd, const struct sockaddr_un *address))
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd;

	if (!*path || strlen(path) >= sizeof(address.sun_path)) {
		errno = *path ? ENAMETOOLONG : EINVAL;
		return -1;
	}
	memcpy(address.sun_path, path, strlen(path));
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	if (fd >= 0 && join(fd, &address)) {
		const int cause = errno;

		close(fd);
		errno = cause;
		return -1;
	}
	return fd;
}

int socket_connect(const char *path)
{
	return open_socket(path, 0, connect_socket);
}

/* Whether the path is free. Makes its directory. */
static int prepare(const char *path, struct error *error)
{
	struct stat file;
	int fd;

	if (!lstat(path, &file) && !S_ISSOCK(file.st_mode))
		return fail(error, "%s is not a socket; give another --socket", path);
	fd = open_socket(path, SOCK_NONBLOCK, connect_socket);
	if (fd >= 0 || errno == EAGAIN) {
		if (fd >= 0)
			close(fd);
		return fail(error, "a daemon is already running on %s; stop it first", path);
	}
	if (errno != ENOENT && errno != ECONNREFUSED)
		return fail(error, "cannot use the socket %s: %m", path);
	/* It has fitted a socket address, so it is short. */
	return files_make_directory(dirname(strdupa(path)), 0755, error);
}

int socket_listen(const char *path, struct error *error)
{
	int fd;

	if (prepare(path, error))
		return -1;
	unlink(path);
	fd = open_socket(path, SOCK_NONBLOCK, bind_socket);
	return fd < 0 ? fail(error, "cannot listen on %s: %m", path) : fd;
}

int socket_find_group(const char *name, gid_t *group, struct error *error)
{
	const struct group *entry = *name ? getgrnam(name) : NULL;

	if (*name && !entry)
		return fail(error, "this host has no group '%s'; create it: groupadd --system %s",
			    name, name);
	*group = entry ? entry->gr_gid : NO_GROUP;
	return 0;
}
