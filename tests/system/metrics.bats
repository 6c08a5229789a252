#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The pinned maps tell what `status` tells, with the daemon alive or dead.

load helpers

@test "metrics: bpftool alone says which backend got how much, and why packets were dropped" {
	lab_up --backends 2
	lab_start_daemon
	add_service dns 4 nat/udp 1 -- --check none # the backends would count its datagrams
	add_service empty 4 nat
	ask "${SERVICE[4]}" --udp --count 30 --size 972 --source-port 20000
	add_backend dns 4 2
	ringlb backend drain dns backend1
	ask "${SERVICE[4]}" --udp --count 12 --size 472 --source-port 21000
	flood "${SERVICE[4]}" --count 7
	all_dropped() { (($(drop_count no_active_backend) == 7)); }
	wait_until all_dropped

	# What the backends' kernels received, since a slow answer makes a client ask again.
	first=$(kernel_count backend1 UdpInDatagrams) second=$(kernel_count backend2 UdpInDatagrams)
	assert [ "$first" -ge 30 ]
	assert [ "$second" -ge 12 ]
	assert_json "$(ringlb status --json)" "
		[.services[0].backends[] | .packets, .bytes] == [$first, ${first}000, $second, $((second * 500))]
		and .drops.no_active_backend == 7"

	for _ in alive dead; do
		run -0 "$LAB_SOURCE/tools/ringlb-stats" "$PIN_DIR"
		assert_line --regexp "^dns +backend1 +203.0.113.11[^ ]* +draining +$first +${first}000 +$first +${first}000$"
		assert_line --regexp "^dns +backend2 +203.0.113.12[^ ]* +active +$second +$((second * 500)) "
		assert_line --regexp '^no_active_backend +7$'
		lab_stop_daemon KILL
	done
}

@test "metrics: every packet for a service is forwarded or dropped, and the counters add up" {
	lab_up --backends 2
	echo 'flows: 1024' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 6 nat 1 2 -- --deny 2001:db8:f::/120
	for kind in syn ack fin rst; do
		flood "${SERVICE[6]}" --kind $kind --count 5000
	done
	adds_up() {
		ringlb status --json | jq -e '.services[0].packets + (.drops | add) == 20000'
	}
	wait_until adds_up
	assert_equal "$(drop_count denied)" $((4 * 256))
}

@test "metrics: the manual names every drop reason and event" {
	names=$(grep -oP '^\tX\(\K\w+' "$LAB_SOURCE/bpf/abi/metrics.h")
	for name in $names; do
		grep -q "\`$name\`" "$LAB_SOURCE/docs/metrics.md" || fail "docs/metrics.md lacks $name"
	done
}
