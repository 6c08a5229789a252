#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What draws traffic to a balancer: its routes, `status --ready` under keepalived, and fingerprints.

load helpers
load fleet

teardown() {
	fleet_teardown
}

routes() {
	lab_in gateway ip -json route show table all |
		jq -r 'map(select(.table == "114" and .protocol == "114").dst) | join(" ")'
}

has_routes() {
	[[ $(routes) == "$*" ]]
}

fingerprints() {
	ringlb status --json | jq -r '.services[0].fingerprints | "\(.config) \(.table)"'
}

@test "a route stays while an active or draining backend has a next hop" {
	lab_up --backends 1
	lab_start_daemon
	run -1 ringlb status --ready
	add_service web 4 dsr -- --announce route
	has_routes
	run -1 ringlb status --ready
	assert_output 'ringlb: not ready: service web has no backend that can serve'
	add_backend web 4 1
	add_service web6 6 dsr 1 -- --announce route
	has_routes "${SERVICE[4]}" "${SERVICE[6]}"
	run -0 ringlb status --ready
	assert_output ready
	# They steer nothing here.
	run ! lab_in gateway ip route get "${SERVICE[4]}"
	assert_output --partial 'unreachable'

	lab_in gateway ip link set back down
	wait_until has_routes
	lab_in gateway ip link set back up
	wait_until has_routes "${SERVICE[4]}"
	ringlb service remove web6
	lab_in gateway ip route flush table 114
	wait_until has_routes "${SERVICE[4]}"

	hold held "${SERVICE[4]}" --count 5 --quiet
	ringlb backend drain web backend1
	has_routes "${SERVICE[4]}"
	ringlb status web --ready
	ringlb service remove web
	has_routes "${SERVICE[4]}"
	ringlb service remove web --force
	wait_until has_routes
}

@test "failing checks take the route away only with withdraw-when-all-down" {
	lab_up --backends 1
	lab_start_daemon
	add_service web 4 nat 1 -- --announce route --check tcp --check-interval 100ms
	lab_stop backend1
	wait_until backend_is web backend1 health down
	has_routes "${SERVICE[4]}"
	ringlb service set web --withdraw-when-all-down
	has_routes
	run -1 ringlb status --ready
	lab_spawn backend1 backend1 traffic serve backend1 "$ECHO_PORT"
	wait_until has_routes "${SERVICE[4]}"
}

@test "a restart moves no route and keeps a withdrawal, and detach takes the routes" {
	lab_up --backends 1
	lab_start_daemon
	add_service web 4 dsr 1 -- --announce route
	lab_spawn monitor gateway stdbuf -oL ip -4 monitor route
	lab_stop_daemon
	lab_start_daemon
	lab_stop_daemon KILL
	lab_start_daemon
	ringlb withdraw --dry-run
	ringlb withdraw
	wait_until grep -q ^Deleted "$LAB_DIR/monitor.log"
	assert_equal "$(grep -c 'table 114' "$LAB_DIR/monitor.log")" 1

	lab_stop_daemon
	lab_start_daemon
	ringlb reload --reset --dry-run
	has_routes
	run -1 ringlb status --ready
	assert_output --partial 'it is withdrawn'
	assert_reaches backend1 "${SERVICE[4]}"
	ringlb announce
	has_routes "${SERVICE[4]}"

	lab_stop_daemon
	has_routes "${SERVICE[4]}"
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	has_routes
}

@test "fingerprints depend on the config and the usable backends, not on history" {
	local first

	lab_up --backends 3
	fleet_file <<<'flows: 4k'
	balancer_up 1
	balancer_up 2
	on 1 add_service web 4 dsr 1 2
	on 2 add_service web 4 dsr 3 2 1
	first=$(on 1 fingerprints)
	assert_equal "$(on 2 fingerprints | grep -cE "${first/ /|}")" 0
	on 2 ringlb backend remove web backend3
	assert_equal "$(on 2 fingerprints)" "$first"
	balancer_stop 2
	balancer_start 2
	assert_equal "$(on 2 fingerprints)" "$first"

	lab_in balancer2 ip route add unreachable "${BACKEND_NET[4]}11"
	assert_equal "$(on 2 fingerprints | grep -oE "${first/ /|}")" "${first% *}"
	on 1 ringlb backend set web backend1 --zone east
	assert_equal "$(on 1 fingerprints | grep -oE "${first/ /|}")" "${first#* }"
}

# keepalived runs only a program that root alone can change, so it gets a copy.
start_keepalived() {
	local host=balancer$1

	mkdir -p "$LAB_DIR/bin"
	# shellcheck disable=SC2016
	on "$1" lab_spawn "keepalived$1" "$host" unshare --mount sh -c \
		'mount -t tmpfs -o mode=755 tmpfs "$0" && install "$1" "$0" && shift && PATH=$0:$PATH exec "$@"' \
		"$LAB_DIR/bin" "$RINGLB" keepalived --dont-fork --log-console --no-syslog --vrrp \
		--use-file "$EXAMPLES/keepalived.conf" --pid "$LAB_DIR/$host-keepalived" \
		--vrrp_pid "$LAB_DIR/$host-vrrp"
}

holds() {
	[[ $(lab_in "balancer$1" ip address show to "$2") ]]
}

has_all_flows() {
	assert_json "$(ringlb status --json)" '.flow_table.open == 200'
}

@test "a keepalived pair in dsr hands over on withdraw and on death, and breaks no connection" {
	local address=${BACKEND_NET[4]}100 number

	lab_up --backends 2
	for number in 1 2; do
		lab_in backend$number ip address add "$address" dev lo
	done
	fleet_file <<-EOF
		services:
		- {name: web, address: $address, port: $ECHO_PORT, mode: dsr,
		   backends: [${BACKEND_NET[4]}11, ${BACKEND_NET[4]}12]}
	EOF
	balancer_up 1
	balancer_up 2
	start_keepalived 1
	wait_until holds 1 "$address"
	start_keepalived 2
	hold held "$address" --count 200 --interval 200
	on 1 has_all_flows

	on 1 ringlb withdraw
	wait_until holds 2 "$address"
	probe held
	on 1 ringlb announce
	balancer_kill 2
	wait_until holds 1 "$address"
	release held
	grep -F 'Changing effective priority from 100 to 50' "$LAB_DIR/keepalived1.log"
}
