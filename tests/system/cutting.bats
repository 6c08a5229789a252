#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A cut resets both ends of a connection, though neither speaks.

load helpers
load ending

start() {
	lab_up --backends 1 "$@"
	lab_start_daemon
}

cut_first() {
	ringlb backend remove --all backend1 --force
}

@test "cutting: a deadline resets both ends of idle connections, in every mode" {
	start --one-armed
	idle_in_every_mode 10
	# As behind a firewall that hides closed ports.
	filter client output 'tcp flags rst drop'
	assert both_have_sockets 80
	ringlb backend drain --all backend1 --deadline 0
	within 2 both_have_sockets 0
	assert_json "$(probe gue6)" '.errors == {"Connection reset by peer": 10}'
}

@test "cutting: on-down resets a client whose backend has vanished" {
	start --backends 2
	idle_on_first nat 20 --on-down cut --check-interval 50ms --check-timeout 200ms
	add_backend nat4 4 2
	add_backend nat6 6 2
	filter backend1 input 'meta l4proto tcp drop'
	wait_until backend_is nat6 backend1 health down
	within 2 has_sockets client 0
}

@test "cutting: in nat the backend is reset though the client is gone" {
	start
	idle_on_first nat 20
	filter client input 'meta l4proto tcp drop'
	cut_first
	within 2 has_sockets backend1 0
}

@test "cutting: in nat a client that hears no question is reset by the backend's answer" {
	start
	idle_on_first nat 20
	deafen client
	cut_first
	within 2 both_have_sockets 0
}

@test "cutting: in direct return the backend is reset though the client has forgotten" {
	start --one-armed
	idle_on_first dsr 20
	forget client
	assert has_sockets backend1 40
	cut_first
	within 2 has_sockets backend1 0
}

@test "cutting: the questions pass connection tracking, and need no IP forwarding" {
	start --one-armed
	lab_in gateway sysctl -qw net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0
	filter client input 'ct state invalid drop'
	filter backend1 input 'ct state invalid drop'
	idle_on_first dsr 20
	cut_first
	within 2 both_have_sockets 0
}

@test "cutting: a download is reset at both ends" {
	start --one-armed
	add_service web 4 dsr 1
	lab_spawn download client traffic download "${SERVICE[4]}" "$ECHO_PORT" \
		--bytes 100000000000 --seconds 20
	wait_until both_have_sockets 1
	ringlb backend remove web backend1 --force
	within 2 both_have_sockets 0
}

@test "cutting: no question draws an untranslated answer from a nat backend" {
	lab_up --backends 1
	echo 'flows: 1k' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	idle_on_first nat 20
	# Evicts the records that replies are known by: the second 256 blocks of the table.
	for block in {0..255}; do
		echo "map update pinned $PIN_DIR/flows key $block 1 0 0 value$(printf ' 0%.0s' {1..128})"
	done | bpftool batch file -
	filter client input "ip saddr ${BACKEND_NET[4]}11 counter; ip6 saddr ${BACKEND_NET[6]}11 counter"
	cut_first
	within 2 both_have_sockets 0
	run lab_in client nft list ruleset
	refute_output --regexp 'packets [1-9]'
}

@test "cutting: the next daemon finishes a cut" {
	start
	idle_on_first nat 20
	deafen client
	deafen backend1
	cut_first
	lab_stop_daemon KILL
	unfilter client
	assert both_have_sockets 40
	lab_start_daemon
	within 2 both_have_sockets 0
}

@test "cutting: 10,000 connections are reset at once, in nat" {
	start
	idle_on_first nat 5000
	cut_first
	within 10 both_have_sockets 0
}
