#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# What only the kernel's own ipip, sit, ip6tnl and fou can receive: an IPv6 packet of 1280 bytes
# that had to cross a hop of 1280 bytes in a fragmented outer packet.

load ../system/wire

@test "tunnels: every mode crosses a link of 1280 bytes to the backends" {
	lab_up --backends 1
	assert [ -e "$LAB_DIR/kernel-tunnels" ]
	narrow_link back backend1 BACKEND_NET 1280
	serve
	each_service carries_everything
}

@test "tunnels: both outer families cross a hop of 1280 bytes beyond a router" {
	use_remote_backend
	MODES=(ipip gue)
	narrow_hop router 1280 REMOTE_NET br0 BACKEND_NET
	serve
	each_service carries_everything

	BACKEND_FAMILY=([4]=6 [6]=4)
	write_services
	ringlb reload
	each_service carries_everything
}
