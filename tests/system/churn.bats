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

# Each reload replaces the whole pool, and makes another service anew, whose backend must get nothing.
write_pools() {
	cat >"$LAB_DIR/ringlb.yaml" <<-EOF
		services:
		  - name: swapped
		    address: ${SERVICE[4]}
		    port: 9
		    protocol: udp
		    mode: dsr
		    stateless: true
		    backends: [{address: ${BACKEND_NET[4]}1$1}, {address: ${BACKEND_NET[4]}1$2}]
		  - name: bystander
		    address: ${SERVICE_NET[4]}11
		    port: $((1000 + $3))
		    backends: [{address: ${BACKEND_NET[4]}15}]
	EOF
}

@test "churn: every CPU sends while tables swap, and each packet goes to the old pool or the new" {
	lab_up --backends 5
	write_pools 1 2 0
	lab_start_daemon
	# Each sender runs the data path on its own CPU.
	read -r first second _ < <(taskset -cp $$ | sed 's/.*: //; s/[-,]/ /g')
	for cpu in "$first" "${second:?this test needs two CPUs}"; do
		lab_spawn "cpu$cpu" client taskset -c "$cpu" traffic flood "${SERVICE[4]}" 9 --kind udp \
			--count 1000000000 --seconds 300
	done
	for ((swap = 1; swap <= ${SWAPS:-30}; swap++)); do
		write_pools $((swap % 2 * 2 + 1)) $((swap % 2 * 2 + 2)) $swap
		ringlb reload >/dev/null
	done
	lab_stop "cpu$first"
	lab_stop "cpu$second"

	sent=$(cat "$LAB_DIR"/cpu*.log | jq -s 'map(.sent) | add')
	all_forwarded() {
		"$LAB_SOURCE/tools/ringlb-stats" "$PIN_DIR" |
			awk -v left="$sent" '$1 == "swapped" { left -= $5 } END { exit left != 0 }'
	}
	assert_equal "$(drop_count)" 0
	wait_until all_forwarded
	# Nothing listens on the service's port.
	for number in 1 2 3 4; do
		assert [ "$(udp_count backend$number NoPorts)" -gt 0 ]
	done
	assert_equal "$(udp_count backend5 NoPorts)" 0
	echo "# $sent packets through $((swap - 1)) swaps" >&3
}
