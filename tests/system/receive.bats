#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `ringlb receive` on the backends, and the second chance that it gives an inherited connection.

load helpers
load receive

teardown() {
	undo_receive_everywhere
	common_teardown
}

backend_state() {
	lab_in backend1 sh -c 'ip -o address; tc qdisc show; tc filter show dev eth0 ingress; sysctl net.ipv4.conf'
}

has_delivered_more_than() {
	(($(receiver_count backend1 delivered) > $1))
}

# The same config, but no record and no history.
replace_balancer() {
	lab_stop_daemon
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR" >/dev/null
	lab_start_daemon
}

# inherit FAMILY [OPTION...]: 200 connections, then an add and a drain, then a fresh balancer.
inherit() {
	lab_up --backends 4
	for number in 1 2 3 4; do receive_everything_on "backend$number"; done
	lab_start_daemon
	add_service web "$1" gue 1 2 3 -- "${@:2}"
	hold held "${SERVICE[$1]}" --count 200 --quiet
	add_backend web "$1" 4
	ringlb backend drain web backend1 >/dev/null
	replace_balancer
}

# bats test_tags=vm
@test "receive: one command makes a bare host a backend in every mode, and --undo reverses it" {
	local before delivered family outer mode

	lab_up --backends 1
	strip_backend backend1
	before=$(backend_state)
	run -0 receive_on backend1 "${SERVICE[@]}" --from 203.0.113.1 --from 2001:db8:2::1 --dry-run
	assert_equal "$(backend_state)" "$before"
	run -0 receive_on backend1 "${SERVICE[@]}" --from 203.0.113.1 --from 2001:db8:2::1
	assert_output --partial 'set net/ipv4/conf/all/arp_ignore to 1'
	assert_output --partial 'set net/ipv4/conf/eth0/rp_filter to 2'
	assert_output --partial "added ${SERVICE[6]} to lo"

	lab_start_daemon
	for family in 4 6; do
		for outer in 4 6; do
			for mode in dsr ipip gue gue/udp; do
				[[ $mode != dsr || $outer == "$family" ]] || continue
				add_service web $family $mode
				add_backend web $outer 1
				if [[ $mode == */udp ]]; then
					ask "${SERVICE[family]}" --udp
				else
					upload "${SERVICE[family]}" --bytes 300000
				fi
				ringlb service remove web --force
			done
		done
	done

	# Shorter than the IPv6 header that it came in.
	add_service tiny 4 ipip/udp
	add_backend tiny 6 1
	delivered=$(receiver_count backend1 delivered)
	lab_in client bash -c "echo >/dev/udp/${SERVICE[4]}/$ECHO_PORT"
	wait_until has_delivered_more_than "$delivered"

	run -0 receive_on backend1 --undo
	assert_equal "$(backend_state)" "$before"
}

@test "receive: it is no open relay" {
	lab_up --backends 1
	strip_backend backend1
	receive_on backend1 "${SERVICE[4]}" --from 203.0.113.99
	lab_start_daemon
	add_service web 4 gue 1 -- --check none
	run -1 ask "${SERVICE[4]}" --timeout 300
	assert [ "$(receiver_count backend1 refused)" -gt 0 ]

	# A second run replaces the first. The address is on the host, but is not the receiver's.
	receive_on backend1 "${SERVICE_NET[4]}11" --from 203.0.113.1
	lab_in backend1 ip address add "${SERVICE[4]}" dev lo
	run -1 ask "${SERVICE[4]}" --timeout 300
	assert_equal "$(receiver_count backend1 delivered)" 0
}

@test "receive: bad input gets one line and changes nothing" {
	local before

	lab_up --backends 1
	strip_backend backend1
	before=$(backend_state)
	run -1 receive_on backend1 203.0.113.11
	assert_output --partial "give the service's address, not the backend's"
	run -1 receive_on backend1 "${SERVICE[4]}" --from 203.0.113.300/24
	assert_output --partial 203.0.113.300
	run -1 receive_on backend1 "${SERVICE[4]}" --interface eth9
	assert_output --partial 'no Ethernet interface eth9'
	run -1 receive_on backend1 224.0.0.1
	assert_output --partial multicast
	run -1 receive_on backend1 "${SERVICE[4]}" --gue-port 6081
	assert_output --partial 'needs --from'
	run -1 receive_on backend1 --undo "${SERVICE[4]}"
	assert_output --partial 'reverses everything'
	assert_equal "$(backend_state)" "$before"
}

@test "second chance: without it, a fresh balancer breaks connections whose slots moved" {
	inherit 4
	run -1 release held
	assert_json "$(report held)" '.broken > 50'
}

@test "second chance: a fresh balancer breaks none, and counts them toward both drains" {
	inherit 4 --second-chance
	probe held
	probe held
	is_unharmed held
	assert [ "$(receiver_count backend4 passed_on)" -gt 0 ]
	assert_equal "$(backend_status web backend1 state)" draining
	assert_json "$(ringlb status --json)" '[.services[].backends[].flows] | add == 400'
	assert_reaches 'backend2 backend3 backend4' "${SERVICE[4]}"

	# The record keeps its second chance when the pool changes again.
	ringlb backend drain web backend2
	release held
}

@test "second chance: over IPv6 and stateless too" {
	inherit 6 --second-chance --stateless
	probe held
	release held
	upload "${SERVICE[6]}" --bytes 3000000
}

@test "second chance: a backend that fails its check keeps its connections on a fresh balancer" {
	lab_up --backends 3
	for number in 1 2 3; do
		receive_everything_on "backend$number"
		lab_spawn "check$number" "backend$number" traffic serve check 7100
		wait_until grep -q ready "$LAB_DIR/check$number.log"
	done
	lab_start_daemon
	add_service web 4 gue 1 2 3 -- --second-chance --check-port 7100 --check-fall 1
	run -0 ringlb service set web --check tcp
	assert_output 'service web: check tcp (was unset)'
	wait_until backend_is web backend3 health up
	hold held "${SERVICE[4]}" --count 100 --quiet
	assert_json "$(report held)" '.backends.backend1 > 0'
	lab_stop check1
	replace_balancer
	wait_until backend_is web backend1 health down
	release held
}

@test "second chance: a cut ends the connections of that backend alone" {
	local on_first

	inherit 4 --second-chance
	on_first=$(lab_in backend1 ss -Htn state established dst "${CLIENT_NET[4]}10" | wc -l)
	probe held
	ringlb backend drain web backend1 --wait --deadline 0
	run -1 release held
	assert_json "$(report held)" ".broken == $on_first"
}

@test "second chance: a handshake under SYN cookies stays with its backend" {
	lab_up --backends 2
	for number in 1 2; do
		receive_everything_on "backend$number"
		lab_in "backend$number" sysctl -qw net.ipv4.tcp_syncookies=2
	done
	lab_start_daemon
	# A stateless service records no SYN, so every ACK names a second chance.
	for family in 4 6; do
		add_service "web$family" $family gue 1 2 -- --second-chance --stateless
		assert_reaches 'backend1 backend2' "${SERVICE[family]}"
	done
}

@test "second chance: a packet is passed on only inside the prefixes" {
	inherit 4 --second-chance
	receive_on backend4 "${SERVICE[4]}" --from 203.0.113.1
	run -1 release held
	assert_equal "$(receiver_count backend4 passed_on)" 0
	assert [ "$(receiver_count backend4 delivered)" -gt 0 ]
}
