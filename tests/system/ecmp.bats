#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Balancers behind a router that speaks BGP and spreads by ECMP, with the BIRD files of the manual.

load helpers
load fleet
load receive

teardown() {
	undo_receive_everywhere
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

# replace_after_changes SECOND_CHANCE: kills a balancer, adds one backend and drains another, and
# then replaces a balancer with a fresh one. Prints how many of 1,000 connections that broke.
replace_after_changes() {
	local number

	lab_up --backends 5
	for number in {1..5}; do receive_everything_on "backend$number"; done
	web_file "$1" "${BACKEND_NET[4]}"{11..14}
	ecmp_up 1 2 3
	ecmp_await "${SERVICE[4]}" 1 2 3
	hold held "${SERVICE[4]}" --count 1000 --quiet

	balancer_kill 3
	ecmp_await "${SERVICE[4]}" 1 2
	probe held
	is_unharmed held

	on_each '1 2' ringlb backend add web "${BACKEND_NET[4]}15"
	on_each '1 2' ringlb backend drain web "${BACKEND_NET[4]}11"
	web_file "$1" "{address: ${BACKEND_NET[4]}11, drain: true}" "${BACKEND_NET[4]}"{12..15}
	balancer_kill 2
	ecmp_await "${SERVICE[4]}" 1
	ecmp_join 4
	ecmp_await "${SERVICE[4]}" 1 4
	release held || true
	echo "# second-chance: $1, broken: $(report held | jq .broken) of 1000" >&3
}

# web_file SECOND_CHANCE BACKEND...
web_file() {
	fleet_file <<-EOF
		services:
		- {name: web, address: ${SERVICE[4]}, port: $ECHO_PORT, mode: gue, announce: route,
		   second-chance: $1, backends: [$(IFS=, && echo "${*:2}")]}
	EOF
}

@test "a fresh balancer breaks none of 1,000 connections after a pool change, with second chance" {
	replace_after_changes true
	is_unharmed held
}

@test "without second chance, it breaks those that it inherits in moved slots" {
	replace_after_changes false
	assert_json "$(report held)" '.broken > 50'
}
