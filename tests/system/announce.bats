#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `announce: address`, with service addresses on the client's subnet, where no route leads to them.

load helpers

setup() {
	common_setup
	ON_LINK=([4]="${CLIENT_NET[4]}100" [6]="${CLIENT_NET[6]}100")
	lab_up --backends 1
	lab_start_daemon --interface back --interface front
}

# announce NAME FAMILY [PORT]
announce() {
	ringlb service add "$1" "$(endpoint "${ON_LINK[$2]}" "${3:-$ECHO_PORT}")" --announce address
	add_backend "$1" "$2" 1
}

# The gateway's interfaces that have the address.
holders() {
	lab_in gateway ip -json address |
		jq -r --arg address "$1" '[.[] | select(any(.addr_info[]; .local == $address)).ifname] | join(" ")'
}

is_held_by() {
	[[ $(holders "$1") == "$2" ]]
}

client_knows_gateway_as() {
	[[ $(lab_in client ip neighbour show "$1") == *02:00:00:00:01:01* ]]
}

@test "the LAN finds an announced address, which goes with the last service that has it" {
	local family

	for family in 4 6; do
		announce web $family
		announce other $family 7001
		assert_equal "$(holders "${ON_LINK[family]}")" front
		assert_reaches backend1 "${ON_LINK[family]}"
		ringlb service remove web --force
		assert_equal "$(holders "${ON_LINK[family]}")" front
		ringlb service remove other --force
		assert_equal "$(holders "${ON_LINK[family]}")" ''
	done
}

@test "an address on no attached subnet goes on the first interface" {
	add_service web 4 nat 1 -- --announce address
	assert_equal "$(holders "${SERVICE[4]}")" back
}

@test "neighbours that knew the address elsewhere are told" {
	local family

	for family in 4 6; do
		lab_in client ip neighbour add "${ON_LINK[family]}" dev eth0 \
			lladdr 02:00:00:00:00:99 nud stale
		announce web$family $family
		wait_until client_knows_gateway_as "${ON_LINK[family]}"
	done
}

@test "the host never sends from an announced address" {
	local family

	for family in 4 6; do
		announce web$family $family
		# By longest match, the announced address would be the best source for this one.
		assert_json "$(lab_in gateway ip -json route get "${CLIENT_NET[family]}101")" \
			".[0].prefsrc == \"${CLIENT_NET[family]}1\""
	done
}

@test "an announced address that is deleted comes back" {
	announce web 6
	lab_in gateway ip address delete "${ON_LINK[6]}/128" dev front
	wait_until is_held_by "${ON_LINK[6]}" front
	assert_reaches backend1 "${ON_LINK[6]}"
}

@test "a restarted daemon knows its own addresses from the operator's" {
	lab_in gateway ip address add "${ON_LINK[4]}/32" dev front
	announce web4 4
	announce web6 6
	lab_stop_daemon KILL
	assert_reaches backend1 "${ON_LINK[6]}"
	lab_start_daemon
	ringlb service remove web4 --force
	ringlb service remove web6 --force
	assert_equal "$(holders "${ON_LINK[4]}")" front
	assert_equal "$(holders "${ON_LINK[6]}")" ''
}

@test "another instance on the host leaves them alone" {
	announce web 4
	lab_stop_daemon
	lab_link gateway spare switch spare
	PIN_DIR=$PIN_DIR-other STATE_DIR=$STATE_DIR-other lab_start_daemon --interface spare
	assert_equal "$(holders "${ON_LINK[4]}")" front
}

@test "detach takes announced addresses away" {
	announce web4 4
	announce web6 6
	lab_stop_daemon
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert_equal "$(holders "${ON_LINK[4]}")$(holders "${ON_LINK[6]}")" ''
	assert_equal "$(holders "${CLIENT_NET[4]}1")" front
}
