// SPDX-License-Identifier: MIT
/* Bulk data over one connection, hashed at both ends. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <xxhash.h>

#include "traffic.h"

static void move_all(int fd, void *data, size_t size, bool sending)
{
	for (size_t done = 0; done < size;) {
		char *rest = (char *)data + done;
		ssize_t moved =
			sending ? send(fd, rest, size - done, 0) : recv(fd, rest, size - done, 0);

		if (moved > 0)
			done += moved;
		else if (!moved)
			errx(1, "the backend closed the connection");
		else if (errno == EAGAIN)
			errx(1, "the transfer stalled");
		else if (errno != EINTR)
			err(1, "the transfer broke");
	}
}

static int transfer(const struct options *options, enum request direction)
{
	static char chunk[CHUNK_SIZE];
	struct message message = { .request = direction, .bytes = options->bytes };
	bool uploading = direction == REQUEST_UPLOAD, intact;
	XXH64_state_t *hash = XXH64_createState();
	int fd = client_connect(options, 0, 0);
	uint64_t done = 0;

	if (fd < 0)
		errx(1, "connect: %s", strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
	XXH64_reset(hash, 0);
	move_all(fd, &message, sizeof(message), true);
	while (done < message.bytes && !stop_requested) {
		size_t size = MIN(sizeof(chunk), message.bytes - done);

		if (uploading)
			pattern_fill(chunk, size, done);
		move_all(fd, chunk, size, uploading);
		XXH64_update(hash, chunk, size);
		done += size;
		poll(NULL, 0, options->interval);
	}
	if (uploading)
		shutdown(fd, SHUT_WR);
	move_all(fd, &message, sizeof(message), false);

	intact = message.bytes == done && message.hash == XXH64_digest(hash);
	XXH64_freeState(hash);
	print_json(json_pack("{ss sI sb}", "backend", message.backend, "bytes", (json_int_t)done,
			     "intact", intact));
	return !intact;
}

int upload(const struct options *options)
{
	return transfer(options, REQUEST_UPLOAD);
}

int download(const struct options *options)
{
	return transfer(options, REQUEST_DOWNLOAD);
}
