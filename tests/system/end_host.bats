#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `nat` on a gateway without IP forwarding, whose replies go by the daemon's copy of the routes.

load helpers

setup() {
	common_setup
	lab_up --backends 1
	lab_in gateway sysctl -qw net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0
	lab_start_daemon
	add_service web4 4 nat 1
	add_service web6 6 nat 1
}

assert_both_work() {
	assert_reaches backend1 "${SERVICE[4]}"
	assert_reaches backend1 "${SERVICE[6]}"
}

stays_in_xdp() {
	local before

	before=$(event_count sent_through_kernel)
	assert_both_work
	(($(event_count sent_through_kernel) == before))
}

@test "end host: the kernel resolves a new client, and then its replies stay in XDP" {
	# So that the client does not introduce itself.
	printf 'neighbour replace %s1 dev eth0 lladdr 02:00:00:00:01:01\n' "${CLIENT_NET[@]}" |
		lab_ip client
	lab_in gateway ip neighbour flush dev front
	refute stays_in_xdp
	wait_until stays_in_xdp
	lab_in gateway ip neighbour flush dev front
	ringlb status >/dev/null # the daemon has heard by now
	refute stays_in_xdp
	wait_until stays_in_xdp
	assert_equal "$(drop_count)" 0
	assert_json "$(ringlb status --json)" '.problems == []'
	run -0 lab_in gateway sysctl -a --pattern '\.forwarding$'
	refute_output --partial '= 1'
}

@test "end host: replies go on without the daemon, and through a restart and a resize" {
	local family

	for family in 4 6; do
		hold held$family "${SERVICE[family]}" --count 10 --interval 5
	done
	lab_stop_daemon KILL
	stays_in_xdp
	echo 'flows: 65536' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	grep -q 'resized' "$LAB_DIR/daemon.log"
	stays_in_xdp
	release held4
	release held6
	assert_equal "$(drop_count forwarding_off) $(drop_count no_route_to_client)" '0 0'
}

@test "end host: a client's new MAC and a new route are followed" {
	assert_both_work
	lab_in client ip link set eth0 address 02:00:00:00:01:77
	wait_until ask "${SERVICE[4]}" --timeout 200
	wait_until ask "${SERVICE[6]}" --timeout 200
	lab_in gateway ip rule add from "${SERVICE[4]}" prohibit
	wait_until refute ask "${SERVICE[4]}" --timeout 200
	assert [ "$(drop_count no_route_to_client)" -gt 0 ]
	lab_in gateway ip rule delete from "${SERVICE[4]}" prohibit
	wait_until ask "${SERVICE[4]}" --timeout 200
}

@test "end host: direct-return replies are not forwarded" {
	ringlb service set web4 --mode dsr --check none
	run ! ask "${SERVICE[4]}" --timeout 300
}
