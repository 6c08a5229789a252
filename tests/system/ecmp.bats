# SPDX-License-Identifier: MIT
# Balancers behind a router that speaks BGP and spreads by ECMP, with the BIRD files of the manual.

load helpers
load fleet

teardown() {
	fleet_teardown
}

has_flows() {
	assert_json "$(ringlb status --json)" '.flow_table.open > 100'
}

@test "1,000 connections outlive a withdrawn balancer, its return and a killed one" {
	local family

	lab_up --backends 3
	fleet_file <<-EOF
		services:
		- {name: web4, address: ${SERVICE[4]}, port: $ECHO_PORT, mode: dsr, announce: route,
		   backends: [${BACKEND_NET[4]}11, ${BACKEND_NET[4]}12, ${BACKEND_NET[4]}13]}
		- {name: web6, address: "${SERVICE[6]}", port: $ECHO_PORT, mode: gue, announce: route,
		   backends: [${BACKEND_NET[4]}11, ${BACKEND_NET[4]}12, ${BACKEND_NET[4]}13]}
	EOF
	ecmp_up 1 2 3
	for family in 4 6; do
		ecmp_await "${SERVICE[family]}" 1 2 3
		hold held$family "${SERVICE[family]}" --count 500 --interval 200
	done
	on_each '1 2 3' has_flows

	on 1 ringlb withdraw
	for family in 4 6; do
		ecmp_await "${SERVICE[family]}" 2 3
		probe held$family
	done
	on 1 ringlb announce
	ecmp_await "${SERVICE[4]}" 1 2 3

	balancer_kill 2
	for family in 4 6; do
		ecmp_await "${SERVICE[family]}" 1 3
		release held$family
	done
}
