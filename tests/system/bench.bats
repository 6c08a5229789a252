#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The benchmark gives a figure to a balancer that works, and to no other.

load helpers

QUICK='--rounds 1 --packets 1000 --earlier 1000'

# In the order of enum fault in faulty_balancer.bpf.c.
declare -gA FAULT=([none]=0 [checksum]=1 [payload]=2 [next_hop]=3 [half_pool]=4 [random_backend]=5
	[drops_when_timed]=6 [moves_fin]=7 [damages_fin]=8 [drops_timed_fin]=9)

setup() {
	common_setup
	PINS=$BATS_TEST_TMPDIR/bpf
	mkdir "$PINS"
	mount -t bpf bpf "$PINS"
	bpftool prog load "$BUILD/tests/system/faulty_balancer.bpf.o" "$PINS/program" pinmaps "$PINS"
	FAULTY=faulty=$(bpftool -j prog show pinned "$PINS/program" | jq .id)
}

teardown() {
	umount "$PINS"
}

# Prints the command that sets FAULT and BACKENDS.
setter() {
	echo "bpftool map update pinned $PINS/settings key 0 0 0 0 value ${FAULT[$1]} $2 0 0"
}

# time_faulty FAULT [OPTION...]
time_faulty() {
	eval "$(setter "$1" 100)"
	# shellcheck disable=SC2086 # a list of words
	run "$BUILD/tools/bench/xdpbench" $QUICK "${@:2}" "$FAULTY"
}

assert_refused() {
	assert_failure 1
	assert_output --partial "$1"
	refute_output --regexp 'faulty +[0-9]'
}

bench() {
	BENCH_FLAGS=$QUICK run "$LAB_SOURCE/tools/bench/run" "$@"
}

# bench_through SCRIPT CASE...: the script runs before each ringlb command, with its arguments.
bench_through() {
	local stand_in=$BATS_TEST_TMPDIR/ringlb

	printf '%s\n' '#!/bin/bash' "$1" "exec ${RINGLB@Q} \"\$@\"" >"$stand_in"
	chmod +x "$stand_in"
	RINGLB=$stand_in bench "${@:2}"
}

# bench_misreporting COMMAND FILTER CASE...: what `ringlb COMMAND --json` prints goes through it.
bench_misreporting() {
	bench_through "[[ \$* != '$1 --json' ]] || { ${RINGLB@Q} $1 --json | $2; exit; }" "${@:3}"
}

@test "bench: a balancer without faults gets a figure" {
	time_faulty none
	assert_success
	assert_output --regexp 'faulty +[0-9]'
}

@test "bench: wrong packets are refused" {
	time_faulty checksum
	assert_refused 'wrong IP checksum'
	time_faulty payload
	assert_refused 'byte 43 of the packet'
	time_faulty next_hop
	assert_refused 'wrong Ethernet header'
	time_faulty none --mode gue
	assert_refused 'a tunnel of protocol 4'
	time_faulty none --no-service
	assert_refused 'wrong XDP verdict'
}

@test "bench: one packet dropped during the timing is refused" {
	time_faulty drops_when_timed
	assert_refused '1 timed packets were not forwarded'
}

@test "bench: an uneven or unsteady choice of backends is refused" {
	time_faulty half_pool
	assert_refused 'uneven spread'
	time_faulty random_backend
	assert_refused 'moved from backend'
}

@test "bench: a balancer that forgets flows when its pool grows is refused" {
	time_faulty none --grow "$(setter none 125)"
	assert_refused 'moved from backend'
}

@test "bench: a balancer that ignores its new backends is refused" {
	time_faulty none --grow true
	assert_refused 'uneven spread'
}

@test "bench: ringlb passes the checks in every mode, beside a peer" {
	eval "$(setter none 100)"
	PEERS=$FAULTY bench tcp-1k nat-reply dsr gue
	assert_success
	assert_line --regexp '^tcp-1k +faulty +[0-9]'
	for name in tcp-1k nat-reply dsr gue; do
		assert_line --regexp "^$name +ringlb +[0-9]"
	done
}

@test "bench: fewer records than the case has flows are refused" {
	QUICK+=' --flows 1024'
	bench tcp-64k
	assert_failure 1
	assert_output --partial 'recorded 1024 of 65536 flows'
}

@test "bench: a FIN that is moved, damaged or dropped is refused" {
	time_faulty moves_fin --life 8
	assert_refused "left their connection's backend"
	time_faulty damages_fin --life 8
	assert_refused 'wrong IP checksum'
	time_faulty drops_timed_fin --life 8
	assert_refused '1 timed packets were not forwarded'
}

@test "bench: ringlb passes the checks of whole connections in every mode, beside a peer" {
	local cases=(life-8 udp-query life-nat life-dsr life-gue udp-query-nat)

	eval "$(setter none 100)"
	PEERS=$FAULTY bench "${cases[@]}"
	assert_success
	assert_line --regexp '^life-8 +faulty +[0-9]'
	assert_line --regexp '^udp-query +faulty +[0-9]'
	for name in "${cases[@]}"; do
		assert_line --regexp "^$name +ringlb +[0-9]"
	done
}

@test "bench: connections come too slowly to be taken for a flood" {
	QUICK+=' --rounds 2 --packets 2000000 --earlier 120000'
	bench life-8
	assert_success
}

@test "bench: connections that went unrecorded are refused" {
	# shellcheck disable=SC2016 # for the stand-in to expand
	bench_through '[[ $1 != run ]] || echo "flows: 2k" >>"$3"' life-8
	assert_failure 1
	assert_output --regexp 'forwarded [0-9]+ packets without a record'
	bench_misreporting status 'jq .events.syns_unrecorded=1' life-8
	assert_failure 1
	assert_output --partial 'forwarded 1 packets without a record'
	bench_misreporting status 'jq .events.flows_recorded-=1' udp-query
	assert_failure 1
	assert_output --partial 'made 11415 records for 11416 flows'
}

@test "bench: a connection that stays open after its FIN is refused" {
	bench_misreporting flows 'sed 0,/closing/s//established/' life-8
	assert_failure 1
	assert_output --partial '1025 connections open, where 1024 were left open'
	bench_misreporting flows 'sed s/closing/adopted/' life-8
	assert_failure 1
	assert_output --partial 'stray records of'
}

@test "bench: an unknown case is refused with the list of cases" {
	bench tcp-2k
	assert_failure 1
	assert_output --partial "no case 'tcp-2k'; the cases are: tcp-1k"
}
