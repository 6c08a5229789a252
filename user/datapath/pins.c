// SPDX-License-Identifier: MIT
/* The pin directory: what outlives the daemon, the lock on it, and its format. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "abi/format2.h"
#include "base/files.h"
#include "base/log.h"
#include "datapath/internal.h"

#define USUAL_MOUNT "/sys/fs/bpf"

enum { OLDEST_PIN_FORMAT = 2 };

/* `identity` is made first and removed last, so it is there whenever any other is. */
static const char *const pinned_maps[] = {
	"backends",    "backend_stats", "drop_stats",	 "event_stats", "forgotten_stats",
	"targets",     "tables",	"flows",	 "old_flows",	"older_flows",
	"batches",     "fragments",	"nat_pairs",	 "rules",	"rule_sets",
	"return_hops", "snat_sources",	"fragment_ends", "identity",
};

struct pin_path pin_path(const char *pin_dir, const char *name)
{
	struct pin_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", pin_dir, name);
	return path;
}

static bool is_on_bpffs(const char *path)
{
	struct statfs status;

	return !statfs(path, &status) && (uint32_t)status.f_type == BPF_FS_MAGIC;
}

/* Judged by the nearest directory that exists. */
static bool would_be_on_bpffs(const char *path)
{
	char copy[PATH_MAX], *nearest = copy;

	snprintf(copy, sizeof(copy), "%s", path);
	while (access(nearest, F_OK) && strcmp(nearest, ".") != 0 && strcmp(nearest, "/") != 0)
		nearest = dirname(nearest);
	return is_on_bpffs(nearest);
}

static bool has_other_mounts(pid_t process)
{
	struct stat ours, theirs;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", process);
	return !stat("/proc/self/ns/mnt", &ours) && !stat(path, &theirs) &&
	       ours.st_ino != theirs.st_ino;
}

/* As under `ip netns exec`, or as a container's first process. */
static bool mounts_end_with_us(void)
{
	return getpid() == 1 || has_other_mounts(getppid()) || has_other_mounts(1);
}

static int make_directory(const char *pin_dir, struct error *error)
{
	if (!strncmp(pin_dir, USUAL_MOUNT "/", strlen(USUAL_MOUNT "/")) &&
	    !would_be_on_bpffs(pin_dir)) {
		if (mounts_end_with_us())
			return fail(
				error, USUAL_MOUNT
				" is not mounted here, and a mount made here would take "
				"forwarding with it when the daemon stops; in place of `ip netns "
				"exec NAME` use `nsenter --net=/run/netns/NAME`, or give a "
				"--pin-dir on a BPF filesystem that is mounted outside");
		if (!mount("bpf", USUAL_MOUNT, "bpf", 0, "mode=0700"))
			log_line("mounted a BPF filesystem on " USUAL_MOUNT);
	}
	/* The remedy mounts on the directory itself: on its parent it would hide other files. */
	if (!would_be_on_bpffs(pin_dir))
		return fail(
			error,
			"%s is not on a BPF filesystem; try: mkdir -p %s && mount -t bpf bpf %s",
			pin_dir, pin_dir, pin_dir);
	if (access(pin_dir, F_OK) && errno == EPERM && strchr(pin_dir, '.'))
		return fail(error, "cannot make %s: a name on a BPF filesystem may hold no dot",
			    pin_dir);
	return files_make_directory(pin_dir, 0700, error);
}

/* Returns a descriptor that holds the lock. */
int pins_lock(const char *pin_dir, bool create, struct error *error)
{
	if (create && make_directory(pin_dir, error))
		return -1;

	const int fd = open(pin_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fail(error, "cannot open %s: %m", pin_dir);
	if (!is_on_bpffs(pin_dir))
		fail(error, "%s is not on a BPF filesystem, so it holds no pins", pin_dir);
	else if (flock(fd, LOCK_EX | LOCK_NB))
		fail(error, "a ringlb daemon is running on %s; stop it first", pin_dir);
	else
		return fd;
	close(fd);
	return -1;
}

/* Returns a descriptor of the map, or a negative errno. */
static int open_map(const char *pin_dir, const char *name, struct bpf_map_info *info)
{
	const int fd = bpf_obj_get(pin_path(pin_dir, name).text);
	__u32 size = sizeof(*info);

	*info = (struct bpf_map_info){ 0 };
	if (fd >= 0)
		bpf_obj_get_info_by_fd(fd, info, &size);
	return fd;
}

static int invent_identity(struct identity *identity, struct error *error)
{
	if (getrandom(identity, sizeof(*identity), 0) != sizeof(*identity))
		return fail(error, "cannot get random bytes: %m");
	identity->format_version = PIN_FORMAT_VERSION;
	/* It stands in for the start of a MAC: unicast, and locally administered. */
	identity->punt_mark = (identity->punt_mark & ~3U) | 2;
	return 0;
}

/*
 * The `detach` of format 2 leaves the maps that it does not know, and their ids mean other things
 * by now. No program uses them before `identity` says so.
 */
static void remove_leftovers(const char *pin_dir)
{
	static const char *const since_format3[] = { "batches",	     "nat_pairs",   "rules",
						     "rule_sets",    "return_hops", "snat_sources",
						     "fragment_ends" };

	for (size_t i = 0; i < ARRAY_SIZE(since_format3); i++)
		unlink(pin_path(pin_dir, since_format3[i]).text);
}

/* The identity of the pins that are there, as it is once they are upgraded; else a new one. */
int pins_read_identity(const char *pin_dir, struct identity *identity, struct error *error)
{
	union {
		struct identity identity;
		char of_any_format[4096];
	} value = { 0 };
	struct bpf_map_info info;
	const __u32 only = 0;
	const int fd = open_map(pin_dir, "identity", &info);

	if (fd == -ENOENT) {
		remove_leftovers(pin_dir);
		return invent_identity(identity, error);
	}
	if (fd < 0)
		return fail(error, "cannot open the pins in %s: %m", pin_dir);

	const bool readable = info.type == BPF_MAP_TYPE_ARRAY && info.value_size <= sizeof(value) &&
			      !bpf_map_lookup_elem(fd, &only, &value);

	close(fd);
	*identity = value.identity;
	/* All zero: the daemon that made the pins died before it could attach anything. */
	if (readable && !identity->format_version && !identity->secret_seed)
		return invent_identity(identity, error);
	if (!readable || identity->format_version < OLDEST_PIN_FORMAT ||
	    identity->format_version > PIN_FORMAT_VERSION)
		return fail(
			error,
			"the pins in %s have format version %u and this ringlb reads %u to %u; "
			"forwarding goes on as it is: run the release that made them, or `ringlb "
			"detach` first",
			pin_dir, identity->format_version, OLDEST_PIN_FORMAT, PIN_FORMAT_VERSION);
	if (identity->format_version == 2)
		remove_leftovers(pin_dir);
	identity->format_version = PIN_FORMAT_VERSION;
	return 0;
}

/* By the map itself, since an upgrade may have been stopped at any step. */
struct pinned_table pins_flow_table(const char *pin_dir, const char *name)
{
	struct bpf_map_info info;
	const int fd = open_map(pin_dir, name, &info);
	const bool format2 = info.value_size == FORMAT2_BLOCK_BYTES;

	if (fd >= 0)
		close(fd);
	return (struct pinned_table){ format2 ? info.max_entries / FORMAT2_BLOCKS_PER_BUCKET
					      : buckets_in(info.max_entries),
				      info.max_entries, info.value_size, format2 };
}

/* On loading, libbpf takes each map from its pin, or creates and pins it. Not the flow tables. */
void pins_assign(const char *pin_dir, struct balancer_bpf *programs)
{
	for (size_t i = 0; i < ARRAY_SIZE(pinned_maps); i++) {
		/* That is its released name. */
		struct bpf_map *map =
			!strcmp(pinned_maps[i], "targets")
				? programs->maps.backend_entries
				: bpf_object__find_map_by_name(programs->obj, pinned_maps[i]);

		if (map != programs->maps.flows && map != programs->maps.old_flows &&
		    map != programs->maps.older_flows)
			bpf_map__set_pin_path(map, pin_path(pin_dir, pinned_maps[i]).text);
	}
}

/* What else the directory holds is somebody else's, and keeps it in place. */
int pins_remove(const char *pin_dir, struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(pinned_maps); i++) {
		const struct pin_path path = pin_path(pin_dir, pinned_maps[i]);

		if (unlink(path.text) && errno != ENOENT)
			return fail(error, "cannot remove %s: %m", path.text);
	}
	rmdir(pin_dir);
	return 0;
}
