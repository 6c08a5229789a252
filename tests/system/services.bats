#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Which packets a service takes, where new flows go, and what is left to the kernel.

load helpers

setup() {
	common_setup
	lab_up
	lab_start_daemon
}

# The one backend that all new flows from a client address reach.
backend_of_client() {
	local backends

	backends=$(ask "${SERVICE[$1]}" --source "${CLIENT_NET[$1]}$2" --count 20 | cut -d' ' -f1 | sort -u)
	[[ $backends == backend? ]] && echo "$backends"
}

backends_of_clients() {
	local client

	for client in {10..17}; do
		backend_of_client "$1" "$client" || return
	done
}

@test "services: a port range and any port keep the port that was asked for" {
	for family in 4 6; do
		range=${SERVICE_NET[family]}10 any=${SERVICE_NET[family]}11
		ringlb service add range$family "$(endpoint "$range" 7001-7002)" --check-port 7001
		ringlb service add any$family "$(endpoint "$any" any)/udp"
		add_backend range$family $family 1
		add_backend any$family $family 2
		for ECHO_PORT in 7000 7001 7002 7003; do
			run -0 ask "$any" --udp
			assert_output --partial "backend2 $(endpoint "${BACKEND_NET[family]}12" $ECHO_PORT) "
			run ask "$range"
			case $ECHO_PORT in
			7001 | 7002) assert_output --partial "backend1 $(endpoint "${BACKEND_NET[family]}11" $ECHO_PORT) " ;;
			# The gateway's kernel has no route for it.
			*) assert_output 'failed: Network is unreachable' ;;
			esac
		done
	done
}

@test "services: weights decide the shares of new flows" {
	add_service web 4 nat 1
	add_backend web 4 2 --weight 3
	hold held "${SERVICE[4]}" --count 2000 --quiet
	# 500 is expected, with a standard deviation of 19.
	assert_json "$(report held)" '.backends.backend1 | . > 380 and . < 620'
}

@test "services: client affinity holds through a pool change, until the backend drains" {
	for family in 4 6; do
		add_service web$family $family nat 1 2 -- --affinity client
		before=$(backends_of_clients $family)
		add_backend web$family $family 3 --weight 1000
		assert_equal "$(backends_of_clients $family)" "$before"
		ringlb backend drain web$family backend1 backend2
		assert_equal "$(backends_of_clients $family | sort -u)" backend3
	done
}

@test "services: client affinity ends with its timeout" {
	add_service web 4 dsr 1 -- --affinity client --affinity-timeout 1s
	assert_equal "$(backend_of_client 4 10)" backend1
	add_backend web 4 2 --weight 1000
	has_moved() {
		sleep 3 # asking renews the affinity, so only silence can end it
		[[ $(backend_of_client 4 10) == backend2 ]]
	}
	wait_until has_moved
}

@test "services: without an active backend, new flows are refused and open ones go on" {
	for family in 4 6; do
		add_service tcp$family $family nat 1
		add_service udp$family $family dsr/udp
		hold held "${SERVICE[family]}" --count 10
		ringlb backend drain tcp$family backend1
		run -1 ask "${SERVICE[family]}"
		assert_output 'failed: Connection refused'
		run -1 ask "${SERVICE[family]}" --udp
		assert_output 'failed: Connection refused'
		release held
	done
	assert [ "$(drop_count no_active_backend)" -ge 4 ]
	assert_equal "$(drop_count)" "$(drop_count no_active_backend)"
}

@test "services: refusals are rate-limited, and all are counted" {
	add_service web 4 nat
	started=$SECONDS
	flood "${SERVICE[4]}" --count 100000
	all_counted() { (($(drop_count no_active_backend) == 100000)); }
	wait_until all_counted
	assert [ "$(event_count answers_sent)" -le $((1000 * $(nproc) * (SECONDS - started + 2))) ]
	assert_equal $(($(event_count answers_sent) + $(event_count answers_rate_limited))) 100000
}

@test "services: other traffic reaches the gateway's kernel, and is not counted" {
	lab_spawn local gateway traffic serve gateway "$ECHO_PORT"
	wait_until grep -q ready "$LAB_DIR/local.log"
	for family in 4 6; do
		add_service web$family $family nat 1
		assert_reaches gateway "${CLIENT_NET[family]}1"
		assert_reaches gateway "${CLIENT_NET[family]}1" --udp
		assert_reaches backend2 "${BACKEND_NET[family]}12"
		upload "${BACKEND_NET[family]}12"

		# Another protocol on the service's own address and port.
		lab_in gateway ip route add "${SERVICE[family]}" via "${BACKEND_NET[family]}13"
		assert_reaches backend3 "${SERVICE[family]}" --udp
	done
	assert_json "$(ringlb status --json)" '[.services[].backends[].packets] == [0, 0]'
	assert_equal "$(drop_count)" 0
}

@test "services: a nat backend can be reached directly, beside its service" {
	for family in 4 6; do
		add_service tcp$family $family nat 1
		add_service udp$family $family nat/udp 1
		hold balanced "${SERVICE[family]}" --count 50 --source-port 20000
		assert_reaches backend1 "${BACKEND_NET[family]}11"
		assert_reaches backend1 "${BACKEND_NET[family]}11" --udp
		download "${BACKEND_NET[family]}11"
		release balanced
	done
	assert_equal "$(drop_count)" 0
}

@test "services: a new connection on a closed one's port goes to the ring's current owner" {
	for family in 4 6; do
		add_service web$family $family nat 1
		assert_reaches backend1 "${SERVICE[family]}" --source-port 20000
		add_backend web$family $family 2
		ringlb backend drain web$family backend1
		wait_until backend_is web$family backend1 flows 0
		assert_reaches backend2 "${SERVICE[family]}" --source-port 20000
	done
}
