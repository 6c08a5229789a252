#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The instruments themselves: the other tests mean nothing unless these can see harm.

load helpers

# Without a balancer: the gateway routes the service address to one backend.
route_service_to() {
	lab_in gateway ip route replace "${SERVICE[$1]}" via "${BACKEND_NET[$1]}$((10 + $2))"
}

@test "lab: the traffic tool counts broken connections and moved UDP flows" {
	lab_up --backends 2
	for family in 4 6; do
		route_service_to $family 1
		hold tcp "${SERVICE[family]}" --count 300 --quiet
		hold udp "${SERVICE[family]}" --count 200 --quiet --udp
		assert_json "$(probe tcp)" '.broken == 0 and .backends == {backend1: 300}'
		assert_json "$(upload "${SERVICE[family]}")" '.intact and .bytes == 1048576'
		assert_json "$(download "${SERVICE[family]}")" '.intact and .bytes == 1048576'
		assert_reaches backend1 "${SERVICE[family]}" --udp --size 4000 --count 3

		route_service_to $family 2
		run ! release tcp
		assert_json "$(report tcp)" '.broken == 300'
		run ! release udp
		assert_json "$(report udp)" '.moved == 200 and .broken == 0'
	done
}

@test "lab: forged packets are valid, and can be sent from the lab's client alone" {
	lab_up --backends 1
	for family in 4 6; do
		route_service_to $family 1
		assert_reaches backend1 "${SERVICE[family]}" --count 1
		flood "${SERVICE[family]}" --kind syn --count 50
	done
	half_open() { (($(lab_in backend1 ss -Htn state syn-recv | wc -l) == 100)); }
	wait_until half_open

	run -1 lab_in backend1 traffic flood "${SERVICE[4]}" "$ECHO_PORT"
	assert_output --partial "only in a lab's client"
}
