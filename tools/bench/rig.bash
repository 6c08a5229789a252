# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# A gateway with one link and nobody on it, for the benchmarks that need no real traffic. The network
# and the pins live in namespaces of the calling process, so they end with it however it ends.

export BUILD=${BUILD:-build}
: "${RINGLB:=$BUILD/ringlb}"

die() {
	echo "bench: $*" >&2
	exit 1
}

# Everything lies behind one router but the dsr backends. tools/bench/workload.h has the same MACs.
network_commands() {
	local number

	cat <<-EOF
		link add wire address 02:00:00:00:00:01 type veth peer name router
		address add 198.51.100.253/24 dev wire
		address add 2001:db8:1::fd/64 dev wire nodad
		link set router up
		link set wire up
		neighbour add 198.51.100.254 lladdr 02:00:00:00:00:fe dev wire
		neighbour add 2001:db8:1::fe lladdr 02:00:00:00:00:fe dev wire
		route add default via 198.51.100.254
		route add default via 2001:db8:1::fe
	EOF
	for number in {1..125}; do
		printf 'neighbour add 198.51.100.%d lladdr 02:00:00:00:01:%02x dev wire\n' "$number" "$number"
	done
}

ringlb() {
	"$RINGLB" "$@"
}

# numbered NUMBER: an address in 198.19.0.0/16, without a newline.
numbered() {
	printf '198.19.%d.%d' $(($1 / 256)) $(($1 % 256))
}

# large_config MODE SERVICES BACKENDS [WEIGHT]: services s0, s1... from 198.19.0.0 on, each with
# backends of its own from 198.19.64.0 on. The weight is that of each service's first backend.
large_config() {
	local mode=$1 service backend

	shift
	printf 'interfaces: [wire]\nservices:\n'
	for ((service = 0; service < $1; service++)); do
		printf '  - {name: s%d, port: 80, mode: %s, check: none, address: ' $service "$mode"
		numbered $service
		printf ', backends: [{weight: %d, address: ' "${3:-1}"
		numbered $((64 * 256 + service * $2))
		printf '}'
		for ((backend = 1; backend < $2; backend++)); do
			printf ', '
			numbered $((64 * 256 + service * $2 + backend))
		done
		printf ']}\n'
	done
}

launch_daemon() {
	"$RINGLB" run --config "$WORK/ringlb.yaml" --state-dir "$WORK/state" \
		--pin-dir "$WORK/bpf/ringlb" 2>"$WORK/log" &
	daemon=$!
}

await_socket() {
	until [[ -S $RINGLB_SOCKET ]]; do
		kill -0 "$daemon" 2>/dev/null || die "ringlb did not start: $(<"$WORK/log")"
		sleep 0.02
	done
}

start_daemon() {
	launch_daemon
	await_socket
	ringlb status --ready >/dev/null || die "ringlb did not start: $(<"$WORK/log")"
}

stop_daemon() {
	[[ ${daemon:-} ]] || return 0
	kill "$daemon" 2>/dev/null || true
	wait "$daemon" || true
	daemon=
}

reset_gateway() {
	stop_daemon
	ringlb detach --pin-dir "$WORK/bpf/ringlb" >/dev/null
	rm -rf "$WORK/state"
}

clean_up() {
	stop_daemon
	umount --lazy "$WORK/bpf" || true
	rm -rf "$WORK"
}

# rig_up ARGUMENT...: runs the script anew with these, in its namespaces, and returns only there.
rig_up() {
	((EUID == 0)) || die "needs root: sudo make bench"
	[[ ${RIG_OF:-} == "$$" ]] || RIG_OF=$$ exec unshare --net --mount "$0" "$@"
	WORK=$(mktemp -d)
	trap clean_up EXIT
	export RINGLB_SOCKET=$WORK/control.sock
	mkdir "$WORK/bpf"
	mount -t bpf bpf "$WORK/bpf"
	network_commands | ip -batch -
	# Without this the veth would be served in tc.
	ethtool -K router gro on tx off >/dev/null
	echo 1 >/proc/sys/net/ipv4/ip_forward
}

# Of the numbers on standard input.
median() {
	sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}
