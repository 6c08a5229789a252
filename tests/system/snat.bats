#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Source NAT with real sockets: on a flat LAN, in a hairpin, from the gateway itself, and short of ports.

load helpers
load lan
load ending

: "${SHORT_CONNECTIONS:=80000}"

# serve_lan [OPTION...]: web4, web6, dns4 and dns6 on the gateway's own addresses, with one backend.
serve_lan() {
	local family

	lan_up 1
	lab_start_daemon
	for family in 4 6; do
		SERVICE[family]=${LAN_HOST[family]}
		add_service "web$family" $family nat 1 -- "$@"
		add_service "dns$family" $family nat/udp 1 -- "$@"
	done
}

# assert_seen_as SOURCE HOST ADDRESS [OPTION...]: over TCP and UDP, the backend sees that source.
assert_seen_as() {
	local protocol answers

	for protocol in '' --udp; do
		answers=$(ask_from "$2" "$3" --count 20 --timeout 5000 $protocol "${@:4}") || fail "$answers"
		assert_equal "$(sed -E 's/.* \[?([^] ]*)\]?:[0-9]+$/\1/' <<<"$answers" | sort -u)" "$1"
	done
}

# assert_transfers HOST ADDRESS [DATAGRAM_BYTES]
assert_transfers() {
	assert lab_in "$1" traffic upload "$2" "$ECHO_PORT" --bytes 3000000
	assert lab_in "$1" traffic download "$2" "$ECHO_PORT" --bytes 3000000
	assert ask_from "$1" "$2" --udp --size "${3:-5000}" --count 5
}

@test "snat: all serves every client of a flat LAN, through a firewall and with no forwarding" {
	local family host

	serve_lan --snat all
	lan_firewall
	for family in 4 6; do
		for host in far client backend1; do
			assert_seen_as "${LAN_HOST[family]}" $host "${SERVICE[family]}"
			assert_transfers $host "${SERVICE[family]}"
		done
		assert_seen_as "${LAN_HOST[family]}" gateway "${SERVICE[family]}"
		assert_transfers gateway "${SERVICE[family]}" 1400
	done
	assert_json "$(ringlb status --json)" '.problems == []'
}

@test "snat: by default only a client that could not work otherwise loses its address" {
	local family host

	lab_up --backends 2
	lab_in gateway ip route add default via "${CLIENT_NET[4]}10"
	lab_in gateway ip route add default via "${CLIENT_NET[6]}10"
	lab_start_daemon
	for family in 4 6; do
		# The lab's backends have the usual service addresses themselves.
		SERVICE[family]=${SERVICE_NET[family]}99
		add_service "web$family" $family nat 1
		add_service "dns$family" $family nat/udp 1
		assert_seen_as "${CLIENT_NET[family]}10" client "${SERVICE[family]}"
		for host in backend1 backend2 gateway; do
			assert_seen_as "${BACKEND_NET[family]}1" $host "${SERVICE[family]}"
		done
		assert_transfers gateway "${SERVICE[family]}"
	done
	ringlb service set web4 --snat none
	refute ask_from backend2 "${SERVICE[4]}" --timeout 300
	refute ask_from gateway "${SERVICE[4]}" --timeout 300
}

@test "snat: one client port reaches one backend through two services" {
	local family

	lab_up --backends 1
	lab_start_daemon
	for family in 4 6; do
		add_service "first$family" $family nat 1 -- --affinity client
		hold "first$family" "${SERVICE[family]}" --count 200 --source-port 20000
		SERVICE[family]=${SERVICE_NET[family]}11
		add_service "second$family" $family nat 1 -- --affinity client
		hold "second$family" "${SERVICE[family]}" --count 200 --source-port 20000
		release "first$family"
		release "second$family"
	done
	assert_equal "$(drop_count)" 0
}

source_of() {
	ringlb flows "$1" --json | jq -r .source
}

@test "snat: the gateway's own connection and a mapping can have the same port" {
	local family name port backend

	serve_lan --snat all --check none
	lan_firewall
	for name in web4 web6 dns4 dns6; do
		local udp=()

		family=${name: -1} backend=${BACKEND_NET[family]}11
		[[ $name == web* ]] || udp=(--udp)
		hold mapped "${SERVICE[family]}" "${udp[@]}"
		port=$(source_of $name)
		lab_spawn own gateway traffic hold "$backend" "$ECHO_PORT" --source-port "${port##*:}" "${udp[@]}"
		wait_until has_reported own 0
		assert_equal "$(source_of $name)" "$port"
		release own
		release mapped
	done
}

@test "snat: no mapping takes a port that the gateway has toward the backend" {
	serve_lan --snat all --check none
	lab_spawn own gateway traffic hold "${BACKEND_NET[4]}11" "$ECHO_PORT" --count 2000 --quiet
	wait_until has_reported own 0
	hold mapped "${SERVICE[4]}" --count 2000 --quiet
	release own
	release mapped
}

@test "snat: mappings outlive a crash and a resize, and flows and lookup show them" {
	local client source

	serve_lan --snat all
	hold web "${SERVICE[6]}" --count 200 --interval 20
	hold dns "${SERVICE[4]}" --count 200 --interval 20 --udp
	lab_spawn own gateway traffic hold "${SERVICE[4]}" "$ECHO_PORT" --count 20 --interval 20
	wait_until has_reported own 0
	read -r client source < <(ringlb flows dns4 --json | jq -r '"\(.client) \(.source)"')
	assert_equal "${source%:*}" "${LAN_HOST[4]}"

	lab_stop_daemon KILL
	assert_seen_as "${LAN_HOST[4]}" client "${SERVICE[4]}"
	echo 'flows: 64k' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	assert_json "$(ringlb status --json)" '.flow_table.capacity == 65536'
	assert_json "$(ringlb lookup dns4 "$client" --json)" ".record.source == \"$source\""
	run ringlb flows dns4 --client "${client%:*}"
	assert_line --regexp "$client .* $source\$"
	release web
	release dns
	release own
}

@test "snat: a cut resets both ends" {
	serve_lan --snat all --check none
	hold far "${SERVICE[4]}" --count 20 --quiet
	lab_spawn own gateway traffic hold "${SERVICE[6]}" "$ECHO_PORT" --count 20 --quiet
	wait_until has_reported own 0
	assert has_sockets backend1 40
	ringlb backend remove --all backend1 --force
	within 2 both_have_sockets 0
	within 2 has_sockets gateway 0
}

ports_are() {
	ringlb status --json | jq -e --arg word "$1" \
		'any(.problems[]; .check == "snat-ports" and (.what | contains($word)))' >/dev/null
}

@test "snat: status warns before the ports run out, and then new flows are refused" {
	lab_up --backends 1
	lab_start_daemon
	add_service dns 4 nat/udp 1 -- --snat all
	hold held "${SERVICE[4]}" --udp --count 20
	flood "${SERVICE[4]}" --kind udp --count 58000
	assert ports_are 'is running out'
	assert_equal "$(drop_count snat_ports_exhausted)" 0
	flood "${SERVICE[4]}" --kind udp --count 20000 --seed 2
	assert ports_are 'has run out'
	sleep 1 # the flood has used up this second's refusals
	run ask "${SERVICE[4]}" --udp --count 100
	assert_line 'failed: Connection refused'
	assert ask_from gateway "${BACKEND_NET[4]}11" --udp --count 50
	release held

	lab_in gateway ip address add "${BACKEND_NET[4]}3/24" dev back
	ringlb service set dns --snat-addresses "${BACKEND_NET[4]}1,${BACKEND_NET[4]}3"
	assert ask "${SERVICE[4]}" --udp --count 200
}

@test "snat: short connections through one source need no second SYN, though the backend closes first" {
	lab_up --backends 1
	lab_in backend1 sysctl -qw net.ipv4.tcp_max_tw_buckets=262144
	lab_start_daemon
	add_service web 4 nat 1 -- --snat all
	SECONDS=0
	run lab_in client traffic churn "${SERVICE[4]}" "$ECHO_PORT" --closed --count 100 \
		--flows "$SHORT_CONNECTIONS" --source "${CLIENT_NET[4]}10" --zipf 8
	echo "# $output in $SECONDS s" >&3
	assert_json "$output" ".flows == $SHORT_CONNECTIONS and .broken == 0"
	assert_equal "$(kernel_count client TcpExtTCPSynRetrans)" 0
	assert_equal "$(drop_count)" 0
}
