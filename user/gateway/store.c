// SPDX-License-Identifier: MIT
/*
 * One file, replaced whole by rename. The store remembers the text that it last read or wrote, so
 * it skips a write that would change nothing, and notices a file that something else has damaged.
 */
#include "gateway/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "config/state.h"

#define STATE_FILE "state.yaml"
#define NEXT_FILE STATE_FILE ".new"
#define WITHDRAWN_FILE "withdrawn"

struct store {
	const char *path;
	int directory;
	char *text, *previous; /* NULL: no file */
};

struct store *store_open(const char *directory, struct error *error)
{
	struct store *store;

	if (files_make_directory(directory, 0700, error))
		return NULL;
	store = memory_zeroed(1, sizeof(*store));
	store->path = directory;
	store->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->directory >= 0 && !flock(store->directory, LOCK_EX | LOCK_NB))
		return store;
	if (errno == EWOULDBLOCK)
		fail(error, "a daemon is already running with its state in %s; stop it first",
		     directory);
	else
		fail(error, "cannot use the state directory %s: %m", directory);
	store_close(store);
	return NULL;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	if (store->directory >= 0)
		close(store->directory);
	free(store->text);
	free(store->previous);
	free(store);
}

/* Leaves `*text` NULL when there is no file. The caller frees it, also after a failure. */
static int read_file(const struct store *store, const char *name, char **text, size_t *size,
		     struct error *error)
{
	const int fd = openat(store->directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat file;
	int result = 0;

	*text = NULL;
	if (fd < 0)
		return errno == ENOENT ? 0 : fail(error, "%m");
	if (fstat(fd, &file) || !S_ISREG(file.st_mode) || file.st_size > MAX_STATE_BYTES) {
		result = fail(error, "not a file of at most %d MiB", MAX_STATE_BYTES >> 20);
	} else {
		*size = (size_t)file.st_size;
		*text = memory_zeroed(*size + 1, 1);
		if (read(fd, *text, *size) != file.st_size)
			result = fail(error, "cannot read all of it: %m");
	}
	close(fd);
	return result;
}

struct config *store_restore(struct store *store, const struct config *file,
			     struct remarks *dropped, struct error *error)
{
	struct config *config = NULL;
	struct error cause;
	size_t size = 0;

	if (!read_file(store, STATE_FILE, &store->text, &size, &cause))
		config = store->text ? state_restore(store->text, size, file, dropped, &cause)
				     : config_copy(file);
	if (!config)
		fail(error,
		     "%s/" STATE_FILE ": %s; forwarding is left as it is; restore the file, or "
		     "move it away to drop the changes made by command",
		     store->path, cause.text);
	return config;
}

static int replace_file(const struct store *store, const char *name, const char *text,
			struct error *error)
{
	const int directory = store->directory;
	const int fd = openat(directory, NEXT_FILE,
			      O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	int result = 0;

	if (fd < 0 || dprintf(fd, "%s", text) < 0 || fsync(fd) ||
	    renameat(directory, NEXT_FILE, directory, name)) {
		result = fail(error, "cannot store the change in %s: %s", store->path,
			      errno == EACCES ? FILES_DENIED : strerror(errno));
		unlinkat(directory, NEXT_FILE, 0);
	}
	if (fd >= 0)
		close(fd);
	return result;
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static int sync_directory(const struct store *store, struct error *error)
{
	return fsync(store->directory) ? fail(error, "cannot sync %s: %m", store->path) : 0;
}

/* Refuses to overwrite what this daemon did not write. A file that has gone is written anew. */
static int check_file(struct store *store, struct error *error)
{
	size_t size = 0;
	char *found;
	int result = read_file(store, STATE_FILE, &found, &size, error);

	if (!result && found && (strlen(found) != size || !same_text(found, store->text)))
		result = fail(error, "it is damaged, or something else wrote to it; move it away, "
				     "and the next change writes it anew");
	if (!result && !found) {
		free(store->text);
		store->text = NULL;
	}
	free(found);
	return result ? fail_within(error, "%s/" STATE_FILE, store->path) : 0;
}

/* NULL when there is nothing to store and no file, so that a full disk stops no plain start. */
static char *next_text(const struct store *store, const struct config *file,
		       const struct config *effective)
{
	return store->text || !config_equal(file, effective) ? state_format(file, effective) : NULL;
}

int store_save(struct store *store, const struct config *file, const struct config *effective,
	       struct error *error)
{
	struct error ignored;
	int result = 0;
	char *text;

	if (check_file(store, error))
		return -1;
	text = next_text(store, file, effective);
	if (text && strlen(text) > MAX_STATE_BYTES)
		result = fail(error, "the changes made by command would pass the limit of %d MiB",
			      MAX_STATE_BYTES >> 20);
	else if (text && !same_text(text, store->text))
		result = replace_file(store, STATE_FILE, text, error);
	if (result) {
		free(text);
		return -1;
	}
	free(store->previous);
	store->previous = store->text;
	store->text = text;
	if (same_text(store->text, store->previous) || !sync_directory(store, error))
		return 0;
	store_undo(store, &ignored);
	return -1;
}

void store_confirm(struct store *store)
{
	free(store->previous);
	store->previous = NULL;
}

int store_undo(struct store *store, struct error *error)
{
	char *const undone = store->text;

	if (same_text(undone, store->previous))
		return 0;
	if (store->previous && replace_file(store, STATE_FILE, store->previous, error))
		return -1;
	if (!store->previous && unlinkat(store->directory, STATE_FILE, 0))
		return fail(error, "cannot remove %s/" STATE_FILE ": %m", store->path);
	store->text = store->previous;
	store->previous = undone;
	return sync_directory(store, error);
}

int store_read(const struct store *store, const char *name, char **text, struct error *error)
{
	size_t size;

	return read_file(store, name, text, &size, error);
}

int store_write(struct store *store, const char *name, const char *text, struct error *error)
{
	return replace_file(store, name, text, error) ?: sync_directory(store, error);
}

bool store_is_withdrawn(const struct store *store)
{
	return !faccessat(store->directory, WITHDRAWN_FILE, F_OK, 0);
}

int store_set_withdrawn(struct store *store, bool withdrawn, struct error *error)
{
	if (withdrawn ? mknodat(store->directory, WITHDRAWN_FILE, S_IFREG | 0600, 0)
		      : unlinkat(store->directory, WITHDRAWN_FILE, 0))
		return fail(error, "cannot store the change in %s: %m", store->path);
	return sync_directory(store, error);
}
