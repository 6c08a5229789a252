#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# TCP and UDP through each forwarding mode, in both families.

load helpers

# The backend must see the client's own address, and with direct return the service's too.
assert_addresses_seen() {
	local family=$1 mode=$2 backend server client expected

	read -r backend server client < <(ask "${SERVICE[family]}" --source-port 20000 "${@:3}")
	expected=${SERVICE[family]}
	[[ $mode != nat ]] || expected=${BACKEND_NET[family]}1${backend#backend}
	assert_equal "$server" "$(endpoint "$expected" "$ECHO_PORT")"
	assert_equal "$client" "$(endpoint "${CLIENT_NET[family]}10" 20000)"
}

carries_traffic() {
	local mode=$1 family

	lab_up "${@:2}"
	lab_start_daemon
	for family in 4 6; do
		add_service tcp$family $family "$mode" 1 2 3
		add_service udp$family $family "$mode/udp" 1 2 3
		assert_reaches 'backend1 backend2 backend3' "${SERVICE[family]}"
		assert_reaches 'backend1 backend2 backend3' "${SERVICE[family]}" --udp --size 1200
		assert_addresses_seen $family "$mode"
		assert_addresses_seen $family "$mode" --udp
	done
	assert_equal "$(drop_count)" 0
	for family in 4 6; do
		upload "${SERVICE[family]}" --bytes 2000000
		download "${SERVICE[family]}" --bytes 2000000
	done
}

@test "modes: nat with two interfaces" {
	carries_traffic nat
}

# bats test_tags=vm
@test "modes: nat with one interface" {
	carries_traffic nat --one-armed
}

@test "modes: dsr with two interfaces" {
	carries_traffic dsr
}

@test "modes: dsr with one interface, whose replies never see the gateway" {
	carries_traffic dsr --one-armed
	assert_json "$(ringlb status --json)" '[.services[].reply_packets] == [0, 0, 0, 0]'
}

@test "modes: ipip with two interfaces" {
	carries_traffic ipip
}

@test "modes: ipip with one interface" {
	carries_traffic ipip --one-armed
}

@test "modes: nat and tunnels reach backends beyond a router, tunnels in either family" {
	lab_up --backends 0
	lab_router
	lab_backend 1 router
	lab_backend 2 router
	lab_start_daemon
	for family in 4 6; do
		for number in 0 1 2; do
			modes=(nat ipip gue) address=${SERVICE_NET[family]}1$number name=s$family$number
			other=$((number ? 10 - family : family))
			ringlb service add "$name" "$(endpoint "$address" "$ECHO_PORT")" --mode "${modes[number]}"
			ringlb backend add "$name" "${REMOTE_NET[family]}11"
			ringlb backend add "$name" "${REMOTE_NET[other]}12"
			assert_reaches 'backend1 backend2' "$address"
		done
	done
}

@test "modes: nat takes a service's port to each backend's own, and nginx answers" {
	lab_up --backends 1
	lab_nginx backend1
	lab_start_daemon
	for family in 4 6; do
		service=$(endpoint "${SERVICE[family]}" 8080)
		ringlb service add web$family "$service"
		ringlb backend add web$family "$(endpoint "${BACKEND_NET[family]}11" 80)"
		run -0 lab_in client curl -sS --noproxy '*' --max-time "$PATIENCE" "http://$service/"
		assert_output backend1
	done
}
