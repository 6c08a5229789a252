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

# No client's reset leaves its host, as behind a firewall that hides closed ports.
resets_both_ends() {
	start --one-armed
	[[ $1 == nat ]] || lab_in gateway sysctl -qw net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0
	idle_on_first "$1" 20
	filter client output 'tcp flags rst drop'
	assert both_have_sockets 40
	"${@:2}"
	within 2 both_have_sockets 0
	assert_json "$(probe held6)" '.errors == {"Connection reset by peer": 20}'
}

@test "cutting: a deadline resets both ends of idle connections, in dsr" {
	resets_both_ends dsr ringlb backend drain --all backend1 --deadline 0
}

@test "cutting: --force resets both ends of idle connections, in ipip" {
	resets_both_ends ipip cut_first
}

@test "cutting: --force resets both ends of idle connections, in gue" {
	resets_both_ends gue cut_first
}

@test "cutting: on-down resets a client whose backend has vanished" {
	start --backends 2
	idle_on_first nat 20 --on-down cut --check-interval 50ms --check-timeout 200ms
	add_backend web4 4 2
	add_backend web6 6 2
	filter backend1 input 'meta l4proto tcp drop'
	wait_until backend_is web6 backend1 health down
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

@test "cutting: the questions pass connection tracking at both ends" {
	start --one-armed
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
