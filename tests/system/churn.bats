#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Pools change, and open connections do not notice.

load helpers
load scenarios

survives_churn() {
	pool_churn "$@"
	release held
	release later
	assert_json "$(report held)" '.rounds == 52 and (.backends | add) == 1000'
	assert_equal "$(drop_count)" 0
}

@test "churn: 1,000 connections through 50 pool changes, nat over IPv4" {
	survives_churn 4 nat
}

@test "churn: 1,000 connections through 50 pool changes, nat over IPv6" {
	survives_churn 6 nat
}

@test "churn: 1,000 connections through 50 pool changes, dsr over IPv4" {
	survives_churn 4 dsr
}

@test "churn: 1,000 connections through 50 pool changes, dsr over IPv6" {
	survives_churn 6 dsr
}

@test "churn: every CPU sends while tables swap, and each packet goes to the old pool or the new" {
	swap_under_load "${SWAPS:-30}"
	sent=$(cat "$LAB_DIR"/cpu*.log | jq -s 'map(.sent) | add')
	all_forwarded() {
		"$LAB_SOURCE/tools/ringlb-stats" "$PIN_DIR" |
			awk -v left="$sent" '$1 == "swapped" { left -= $5 } END { exit left != 0 }'
	}
	assert_equal "$(drop_count)" 0
	wait_until all_forwarded
	# Nothing listens on the service's port.
	for number in 1 2 3 4; do
		assert [ "$(kernel_count backend$number UdpNoPorts)" -gt 0 ]
	done
	assert_equal "$(kernel_count backend5 UdpNoPorts)" 0
	echo "# $sent packets through ${SWAPS:-30} swaps" >&3
}

@test "churn: a removed backend keeps its id, and its connections, while others' ids are reused" {
	ids_reused
	release held
}

@test "churn: every packet for a service is counted, for a backend or under a reason" {
	flood_of_all_kinds
	wait_until is_all_accounted_for
}
