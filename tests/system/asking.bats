#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A drain asks the ends of idle connections whether they live.

load helpers
load ending

# start TIMEOUTS
start() {
	lab_up --backends 1 --one-armed
	echo "timeouts: {closing: 1s, $1}" >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
}

spawn_drain() {
	lab_spawn drain gateway "$RINGLB" backend drain --all backend1 --wait
	wait_until grep -q 'flows left' "$LAB_DIR/drain.log"
}

@test "asking: --wait covers connections that are idle for longer than timeouts.tcp" {
	start 'tcp: 1s'
	# As translating routers do that take every plain question for invalid.
	filter client input 'meta nfproto ipv6 tcp flags == ack tcp doff 5 drop
		ct state invalid meta l4proto tcp reject with tcp reset
		tcp flags == ack tcp doff 5 reject with tcp reset'
	idle_on_first nat 10
	ECHO_PORT=7001 idle_on_first gue 10
	wait_until flows_are 'length == 0'
	spawn_drain
	wait_until flows_are 'length == 40 and all(.idle > 3)'
	for family in 4 6; do
		wait_until flows_are "length == 40 and all(.state == \"established\") and
			all(.idle < 4 or .service[3:] != \"$family\")"
	done
	refute lab_has_ended drain
	for job in {nat,gue}{4,6}; do
		release "$job"
	done
	wait_until lab_has_ended drain
}

@test "asking: --wait drops the connections that the ends have forgotten" {
	start 'tcp: 15m'
	# In nat the backend speaks for a client that is gone.
	ECHO_PORT=7001 add_service gone 4 nat 1
	ECHO_PORT=7001 hold gone "${SERVICE[4]}" --count 5 --quiet --source "${CLIENT_NET[4]}11"
	idle_on_first nat 5
	ECHO_PORT=7002 idle_on_first dsr 5
	ECHO_PORT=7003 idle_on_first ipip 5
	forget client
	forget backend1
	filter client input "ip daddr ${CLIENT_NET[4]}11 meta l4proto tcp drop"
	assert flows_are 'length == 35'
	spawn_drain
	within 30 lab_has_ended drain
	assert grep -q 'gone/backend1: drained' "$LAB_DIR/drain.log"
}

@test "asking: a client's reset is confirmed by the backend's answer, which ends it there too" {
	start 'tcp: 15m'
	idle_on_first nat 5
	ECHO_PORT=7001 idle_on_first dsr 5
	forget client
	spawn_drain
	within 15 lab_has_ended drain
	assert has_sockets backend1 0
}

@test "asking: in nat a drain and a cut find connections that are idle past idle-memory" {
	start 'tcp: 1s, idle-memory: 1s'
	idle_on_first nat 10
	wait_until flows_are 'length == 0'
	ringlb backend remove nat4 backend1 --force
	within 2 both_have_sockets 10
	spawn_drain
	wait_until flows_are 'length == 10 and all(.idle < 2)'
	release nat6
	wait_until lab_has_ended drain
}
