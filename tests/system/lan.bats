#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A new user's first try, on a flat LAN.

load helpers
load lan

@test "lan: both clients reach the backends directly, and the gateway forwards nothing" {
	local family

	lan_up 1
	for family in 4 6; do
		run -0 ask_from client "${BACKEND_NET[family]}11"
		assert_output --partial "${LAN_CLIENT[family]}"
		run -0 ask_from far "${BACKEND_NET[family]}11"
		assert_output --partial "${FAR_CLIENT[family]}"
		assert_equal "$(lab_in gateway sysctl -n "net.ipv$family.conf.eth0.forwarding")" 0
	done
}
