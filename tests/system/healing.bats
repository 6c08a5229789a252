#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The network changes under a running daemon, and nobody tells it.

load helpers

# One backend in both families, with connections that stay quiet until they are released.
start_holding() {
	local family

	lab_start_daemon
	for family in 4 6; do
		add_service web$family $family "$1" "${@:2}"
		hold held$family "${SERVICE[family]}" --count 20 --quiet
	done
}

answers() {
	ask "$1" --timeout 500 &>/dev/null
}

assert_heals() {
	local family

	for family in 4 6; do
		wait_until answers "${SERVICE[family]}"
		release held$family
	done
}

has_problem() {
	[[ $(backend_status "$1" "$2" problem) != null ]]
}

@test "a flushed neighbour costs nothing" {
	lab_up --backends 2
	start_holding nat 1 2
	lab_in gateway ip neighbour flush all
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	assert_reaches 'backend1 backend2' "${SERVICE[6]}"
	assert_heals
	assert_equal "$(drop_count)" 0
}

@test "a deleted qdisc gets its filter back, which replies to an unknown neighbour need" {
	lab_up --backends 1
	start_holding nat 1
	lab_in gateway tc qdisc delete dev back clsact
	lab_in gateway ip neighbour flush all
	assert_heals
	wait_until grep -q 'put the tc filter back on back' "$LAB_DIR/daemon.log"
}

# bats test_tags=vm
@test "a backend's new MAC is found though it says nothing, and its flows survive" {
	lab_up --backends 1
	# With the gateway fixed in its table, the backend has no cause to speak first.
	lab_in gateway ip link set back address 02:00:00:00:02:01
	start_holding dsr 1
	lab_ip backend1 <<-EOF
		link set eth0 address 02:00:00:00:02:77
		neighbour replace ${BACKEND_NET[4]}1 dev eth0 lladdr 02:00:00:00:02:01
		neighbour replace ${BACKEND_NET[6]}1 dev eth0 lladdr 02:00:00:00:02:01
	EOF
	assert_heals
	assert_equal "$(drop_count no_next_hop)" 0
}

@test "a changed route is followed, and flows survive" {
	local family

	lab_up --backends 0
	lab_router
	lab_backend 1 router
	lab_start_daemon
	for family in 4 6; do
		add_service web$family $family nat
		ringlb backend add web$family "${REMOTE_NET[family]}11"
		hold held$family "${SERVICE[family]}" --count 20 --quiet
	done
	# The router's old addresses go, so the old next hop cannot last.
	lab_addresses BACKEND_NET eth0 2 | sed 's/ add / delete /; s/ nodad//' | lab_ip router
	lab_addresses BACKEND_NET eth0 3 | lab_ip router
	lab_in router ip route replace default via "${BACKEND_NET[4]}1"
	for family in 4 6; do
		wait_until has_problem web$family "${REMOTE_NET[family]}11"
	done
	for family in 4 6; do
		lab_in gateway ip route replace "${REMOTE_NET[family]}0/${PREFIX_LENGTH[family]}" \
			via "${BACKEND_NET[family]}3"
	done
	assert_heals
}

@test "flows survive a carrier flap" {
	lab_up --backends 1
	start_holding nat 1
	lab_in switch ip link set to-gateway down
	wait_until has_problem web4 backend1
	assert_regex "$(backend_status web6 backend1 problem)" 'down|carrier'
	lab_in switch ip link set to-gateway up
	assert_heals
}

# bats test_tags=vm
@test "a re-created interface is attached again, and flows survive" {
	lab_up --backends 1
	lab_in gateway ip link set back address 02:00:00:00:02:01
	start_holding nat 1
	lab_in gateway ip link delete back
	wait_until has_problem web4 backend1
	lab_plug gateway back
	lab_in gateway ip link set back address 02:00:00:00:02:01
	lab_addresses BACKEND_NET back 1 | lab_ip gateway
	assert_heals
	assert_json "$(ringlb status --json)" '[.interfaces[].xdp] == ["native", "native"]'
}

@test "a backend that stops answering gets no new flows until it returns, and status says why" {
	local family

	lab_up --backends 2
	start_holding nat 1 2
	lab_in switch ip link set to-backend2 nomaster
	for family in 4 6; do
		wait_until has_problem web$family backend2
		assert_reaches backend1 "${SERVICE[family]}"
		run -0 ringlb status web$family
		assert_output --regexp "${BACKEND_NET[family]}12 .*answer"
	done
	lab_in switch ip link set to-backend2 master br0
	for family in 4 6; do
		wait_until backend_is web$family backend2 problem null
		wait_until backend_is web$family backend2 health up
		assert_reaches 'backend1 backend2' "${SERVICE[family]}"
	done
	assert_heals
}

@test "a backend without a route gets no new flows, and status says why" {
	local family

	lab_up --backends 2
	start_holding dsr 1 2
	for family in 4 6; do
		lab_in gateway ip route add blackhole "${BACKEND_NET[family]}12"
		wait_until has_problem web$family backend2
		assert_regex "$(backend_status web$family backend2 problem)" 'no route'
		assert_reaches backend1 "${SERVICE[family]}"
		lab_in gateway ip route delete blackhole "${BACKEND_NET[family]}12"
		wait_until backend_is web$family backend2 problem null
		wait_until backend_is web$family backend2 health up
	done
	assert_heals
}
