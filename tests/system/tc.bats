#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# Each hook by itself, with no daemon: above all the tc program, with no XDP in front of it.

load wire
load scenarios

serve_by_tc_alone() {
	local link

	serve --interface front --interface back --hook tc
	assert_attached front tc
	assert_attached back tc
	each_service add_empty_services
	lab_stop_daemon
	for link in front back; do
		# With `tx off` the sums are finished here, where the receivers will check them.
		lab_in gateway ethtool -K $link gro on tx off >/dev/null
	done
}

# packets_and_bytes [reply_]: what the TCP service of this mode and family has forwarded.
packets_and_bytes() {
	local key

	read -ra key < <(bpftool -j map dump pinned "$PIN_DIR/backends" |
		jq -r ".[] | select(.formatted.value.service == \"$MODE$FAMILY-tcp\").key | join(\" \")")
	bpftool -j map lookup pinned "$PIN_DIR/backend_stats" key "${key[@]}" |
		jq -r "[.formatted.values[].value] | [map(.${1:-}packets), map(.${1:-}bytes) | add] | @tsv"
}

# transfers_merged upload|download [reply_]: tc counts more than a link's MTU in the average packet.
transfers_merged() {
	local before after

	read -ra before < <(packets_and_bytes "${2:-}")
	assert_json "$(talk "$1" --bytes "$BULK")" ".intact and .bytes == $BULK"
	read -ra after < <(packets_and_bytes "${2:-}")
	assert [ $((after[1] - before[1])) -gt $((1500 * (after[0] - before[0]))) ]
}

carries_merged_packets() {
	transfers_merged upload
	transfers_merged download reply_
	exchange_datagram 4000
}

does_everything() {
	each_service carries_merged_packets
	# A full-sized segment that happens to come alone has no room for a tunnel.
	assert_equal "$(drop_count)" "$(drop_count too_big)"
	each_service answers_ping
	each_service is_refused
	assert_equal "$(event_count pings_answered) $(event_count sent_through_kernel)" "8 0"
	assert_equal "$(drop_count no_active_backend)" 16
}

@test "tc: alone, it forwards what GRO has merged, and answers" {
	lab_up --backends 1
	serve_by_tc_alone
	does_everything
}

# bats test_tags=vm
@test "tc: alone, it forwards unsegmented, unsummed packets, and answers" {
	lab_up --backends 1
	serve_by_tc_alone
	restore_offloads
	does_everything
}

@test "tc: XDP carries open connections without it" {
	xdp_left_alone
	release held
}
