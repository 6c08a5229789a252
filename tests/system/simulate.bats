#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `simulate`, as nobody and with no daemon. tests/unit/placement_test.c judges the figures.

load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cat >pool.yaml <<-'END'
		services:
		- {name: web, address: 192.0.2.10, port: 80, balance: off, vnodes: 1, backends: [
		    {name: a, address: 203.0.113.11}, {name: b, address: 203.0.113.12},
		    {name: c, address: 203.0.113.13}, {name: d, address: 203.0.113.14, drain: true},
		    {name: e, address: 203.0.113.15, backup: true}]}
		- {name: dns, address: '2001:db8::10', port: 53, protocol: udp, backends: [
		    {address: '2001:db8:2::11'}]}
	END
}

teardown() {
	:
}

simulate() {
	unshare --user --net "$RINGLB" simulate "$@"
}

refuses() {
	run -1 --separate-stderr simulate "${@:2}"
	assert_output ""
	# shellcheck disable=SC2154 # `run` sets it
	[[ $stderr == "ringlb: "*"$1"* && $stderr != *$'\n'* ]] || fail "simulate ${*:2}: $stderr"
}

# packets IPV4_HEADER IPV6_HEADER: three connections to `web`, two flows to `dns`, and noise.
packets() {
	local client=c633640a web=c000020a client6=20010db800010000000000000000000a
	local dns=20010db8000000000000000000000010 port

	ipv4() { echo "${1}450000280000${2}40${3}0000$4$5${6}00000000000000005${7}ffff00000000"; }
	for port in 9c40 9c41 9c41; do
		ipv4 "$1" 4000 06 $client $web ${port}0050 002
		ipv4 "$1" 4000 06 $web $client 0050$port 012
	done
	ipv4 "$1" 4000 06 $web $client 00509c42 012 # a reply alone
	ipv4 "$1" 0010 06 $client $web 9c430050 010 # a later fragment
	ipv4 "$1" 4000 01 $client $web 08000000 000 # a ping
	echo "${1}4500"
	echo "${2}6000000000081140$client6${dns}9c40003500080000"
	echo "${2}6000000000103c40$client6${dns}11000104000000009c41003500080000"
}

# capture FILE FORMAT LINK_TYPE IPV4_HEADER IPV6_HEADER
capture() {
	packets "$4" "$5" | sed 's/../ &/g; s/^/000000/' | text2pcap -q -F "$2" -l "$3" - "$1" &>/dev/null
}

@test "simulate: a pool by flags or from a file, with a join, a leave or a reweight" {
	run -0 simulate --backends 3 --join backend4
	assert_line "backends 3 -> 4, keys 262144, balance 1.05; the least that must move is 25.00%"
	assert_line --regexp '^ring +16384 +1\.0.. +0\.9.. +2[45]\...% +(0\.99|1\.0[01])x +1 +[0-9.]+ ms$'
	assert_line --regexp '^modulo .* 7[45]\...% '
	assert_line --partial "jump can only add or drop its last bucket"
	assert_json "$(simulate --backends a,b=3 --reweight a=3 --keys 100k --json)" \
		'.keys == 102400 and .least_moved == 0.25 and (.placements[0].moved - 0.25 | fabs) < 0.01
		 and [.placements[].name] == ["ring", "rendezvous", "maglev", "jump", "modulo"]'
	assert_json "$(simulate pool.yaml web --leave 203.0.113.12 --vnodes 1,256 --json)" \
		'.backends_before == 3 and .backends_after == 2 and .balance == "off" and
		 [.placements[:2][] | .vnodes, .heirs] == [1, 1, 256, 2]'
	assert_json "$(simulate pool.yaml web --leave a,b,c --json)" '.backends_after == 1'
}

@test "simulate: every format and link type of a capture gives the same flows" {
	local macs=020000000001020000000002 file figures
	local sll=0000000100060200000000010000 sll2=000000000002000100060200000000010000

	capture ethernet.pcap pcap 1 ${macs}0800 ${macs}86dd
	capture vlan.pcapng pcapng 1 ${macs}810000640800 ${macs}88a800018100006486dd
	capture cooked.pcap pcap 113 ${sll}0800 ${sll}86dd
	capture cooked2.pcapng pcapng 276 0800$sll2 86dd$sll2
	capture raw.pcap pcap 101 "" ""
	editcap -s 38 ethernet.pcap snapped
	for file in *.pcap*; do
		run -0 simulate --backends 2 --join c --pcap "$file" --json
		assert_json "$output" '.keys == 5'
		assert_equal "$(jq 'del(.placements[].build_ms)' <<<"$output")" \
			"${figures:=$(jq 'del(.placements[].build_ms)' <<<"$output")}"
	done
	assert_json "$(simulate pool.yaml dns --pcap raw.pcap --json)" '.keys == 2'
	assert_json "$(simulate pool.yaml web --pcap snapped --affinity client --json)" \
		'.keys == 3 and all(.placements[]; .busiest == 3)'
}

@test "simulate: bad input gets one line" {
	capture whole pcap 101 "" ""
	capture whole.ng pcapng 101 "" ""
	capture wireless pcap 105 "" ""
	head -c -5 whole >short
	head -c -5 whole.ng >short.ng
	head -c 24 whole >empty
	refuses "short: cannot read past packet 11: truncated" --pcap short
	refuses "short.ng: cannot read past packet 11: truncated" --pcap short.ng
	refuses "empty: it holds no TCP or UDP flow" --pcap empty
	refuses "no flow of service web, at 192.0.2.10:80" pool.yaml web --pcap empty
	refuses "its link type is 802.11" --pcap wireless
	refuses "not a pcap or pcapng file" --pcap pool.yaml
	refuses "absent: No such file" --pcap absent
	refuses "not both" --pcap whole --keys 5
	refuses "not both" pool.yaml web --backends 3
	sed 's/address: 203.0.113.11/address: pool.example/' pool.yaml >names.yaml
	refuses "pool.example is a DNS name" names.yaml web
	refuses "has 2 services; name one" pool.yaml
	refuses "did you mean 'backend1'" --backends 1 --leave backnd1
	refuses "no backend with weight after the change" --backends a --leave a
	refuses "has a backend a already" --backends a,b --join a
	refuses "give the new weight" --reweight backend1
	refuses "4096" --backends 4097
	refuses "at most 4096" --backends 4096 --join more
	refuses "--vnodes" --vnodes 1,,2
}

@test "simulate: the manual's comparison is what it prints" {
	local manual=$LAB_SOURCE/docs/ring.md line shown=0

	without_times() { sed -E 's/ +[0-9.]+ ms$//; s/ +BUILD$//' "$@"; }
	while read -ra words; do
		while IFS= read -r line; do
			grep -qxF "$line" <(without_times "$manual") || fail "not in the manual: $line"
			shown=$((shown + 1))
		done < <(simulate "${words[@]}" | head -n -3 | without_times)
	done < <(sed -n 's/^\$ ringlb simulate //p' "$manual")
	assert_equal $shown 28
}
