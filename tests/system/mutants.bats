#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# With its mechanism taken out, each scenario must go wrong. `make mutants` builds the binaries.

load helpers
load scenarios

use_mutant() {
	export RINGLB=$BUILD/mutants/$1
}

# assert_harmed JOB...: between them, at least one flow broke or moved.
assert_harmed() {
	local job reports=''

	for job; do
		release "$job" || true
		reports+=$(report "$job")
	done
	assert_json "$reports" --slurp 'map(.broken + .moved) | add > 0'
	echo "# $(jq -sr '"\(map(.broken + .moved) | add) of \(map(.flows) | add) flows harmed"' <<<"$reports")" >&3
}

@test "mutants: without flow records, pool changes break connections" {
	use_mutant no-flow-records
	pool_churn 4 dsr
	assert_harmed held later
}

@test "mutants: without previous owners, a pool change breaks stateless connections" {
	use_mutant no-previous-owners
	stateless_change 4
	assert_harmed held
}

@test "mutants: if live flows can be evicted, a flood moves them" {
	use_mutant live-flows-evictable
	flood_during_add 4 nat/udp udp
	assert_harmed held
}

@test "mutants: if the link is not pinned, XDP stops forwarding with the daemon" {
	use_mutant link-not-pinned
	xdp_left_alone --timeout 3000
	assert_harmed held
}

@test "mutants: if a swap is not one store, packets find no table" {
	use_mutant swap-not-atomic
	swap_under_load 10
	assert [ "$(drop_count no_active_backend)" -gt 0 ]
}

@test "mutants: if an id is freed while records name it, connections move to its next holder" {
	use_mutant id-released-early
	ids_reused
	assert_harmed held
}

@test "mutants: if a change is not stored, a crash undoes it" {
	use_mutant changes-not-stored
	lab_up
	start_with_service 4 nat
	ringlb backend drain web backend1
	lab_stop_daemon KILL
	lab_start_daemon
	assert_equal "$(backend_status web backend1 state)" active
}

@test "mutants: if a drop is not counted, the counters do not add up, until an upgrade mends it" {
	use_mutant drops-not-counted
	flood_of_all_kinds
	assert_equal "$(drop_count)" 0

	lab_backend 2
	add_backend empty 4 1
	hold held "${SERVICE[4]}" --count 100
	add_backend empty 4 2
	ringlb backend drain empty backend1
	lab_stop_daemon
	RINGLB=$BUILD/ringlb
	lab_start_daemon
	flood "${SERVICE[6]}" --count 1000
	assert_equal "$(drop_count denied)" 1000
	assert_equal "$(backend_status empty backend1 flows)" 100
	release held
}
