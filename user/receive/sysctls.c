// SPDX-License-Identifier: MIT
#include "receive/sysctls.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/host.h"

struct path {
	char text[PATH_MAX];
};

/* Namespaces share /run, and no two have the same cookie while the machine is up. */
static struct path journal_path(void)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	unsigned long long cookie = 0;
	socklen_t size = sizeof(cookie);
	struct path path;

	getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size);
	close(fd);
	snprintf(path.text, sizeof(path.text), "/run/ringlb-receive.%llu", cookie);
	return path;
}

static int write_line(const char *path, const char *mode, long value, const char *name)
{
	FILE *file = fopen(path, mode);

	if (!file)
		return -1;
	fprintf(file, "%ld%s%s\n", value, *name ? " " : "", name);
	return fclose(file);
}

static int write_sysctl(const char *name, long value, bool dry_run, struct remarks *done,
			struct error *error)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "/proc/sys/%s", name);
	if (!dry_run && write_line(path.text, "r+e", value, ""))
		return errno == ENOENT ? 0 : fail(error, "cannot set %s: %m", name);
	remarks_add(done, "set %s to %ld", name, value);
	return 0;
}

int sysctls_change(const char *name, long value, bool dry_run, struct remarks *done,
		   struct error *error)
{
	const struct path journal = journal_path();
	long before;

	if (host_sysctl(&before, 1, name) || before == value)
		return 0;
	if (!dry_run && write_line(journal.text, "ae", before, name))
		return fail(error, "cannot write %s: %m", journal.text);
	return write_sysctl(name, value, dry_run, done, error);
}

int sysctls_restore(bool dry_run, struct remarks *done, struct error *error)
{
	const struct path journal = journal_path();
	FILE *file = fopen(journal.text, "re");
	char line[256], *name;
	int result = 0;

	if (!file)
		return errno == ENOENT ? 0 : fail(error, "cannot read %s: %m", journal.text);
	while (!result && fgets(line, sizeof(line), file)) {
		const long value = strtol(line, &name, 10);

		name[strcspn(name, "\n")] = '\0';
		result = write_sysctl(name + strspn(name, " "), value, dry_run, done, error);
	}
	fclose(file);
	if (!result && !dry_run)
		unlink(journal.text);
	return result;
}
