#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Taking backends and services out, gently and by force.

load helpers

# held_on_first MODE [OPTION...]: backend1 has 20 flows, and backend2 none.
held_on_first() {
	lab_up --backends 2 --one-armed
	cat >"$LAB_DIR/ringlb.yaml" <<<'timeouts: {closing: 1s, handshake: 1s}'
	lab_start_daemon
	add_service web 4 "$1" 1
	hold held "${SERVICE[4]}" --count 20 "${@:2}"
	add_backend web 4 2
}

waits_for_last_flow() {
	held_on_first "$1"
	lab_spawn drain gateway "$RINGLB" backend drain web backend1 --wait
	wait_until grep -qw 20 "$LAB_DIR/drain.log"
	assert_reaches backend2 "${SERVICE[4]}"
	assert backend_is web backend1 state draining
	assert backend_is web backend1 flows 20
	refute lab_has_ended drain

	release held
	wait_until lab_has_ended drain
	assert backend_is web backend1 state drained
	assert backend_is web backend1 flows 0
}

assert_all_cut() {
	run ! release held
	assert_json "$(report held)" '.errors == {"Connection reset by peer": 20}'
	assert [ "$(drop_count flow_cut)" -ge 20 ]
}

@test "draining: --wait shows the flows left and returns after the last, in nat" {
	waits_for_last_flow nat
	refute grep 'half-closed\|--deadline' "$LAB_DIR/drain.log"
}

@test "draining: --wait shows the flows left and returns after the last, in dsr" {
	waits_for_last_flow dsr
	assert grep -q '^note: web/backend1: 20 flows ended half-closed' "$LAB_DIR/drain.log"
}

@test "draining: --deadline cuts what is left when it passes, and not before" {
	held_on_first nat
	ringlb backend drain web backend1 --deadline 1h
	assert_json "$(probe held)" '.broken == 0'
	timeout "$PATIENCE" "$RINGLB" backend drain web backend1 --deadline 1s --wait
	assert backend_is web backend1 state drained
	assert_all_cut
}

@test "draining: resume gives a backend new flows again" {
	held_on_first dsr
	ringlb backend drain web backend1
	assert_reaches backend2 "${SERVICE[4]}"
	ringlb backend resume web backend1
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	release held
}

@test "draining: a UDP flow stays on its draining backend" {
	held_on_first nat/udp --udp
	ringlb backend drain web backend1
	assert_reaches backend2 "${SERVICE[4]}" --udp
	release held
}

@test "draining: UDP flows that never fall idle are named, and so is the remedy" {
	held_on_first dsr/udp --udp
	lab_spawn drain gateway "$RINGLB" backend drain web backend1 --wait
	wait_until grep -q '20 UDP flows keep sending.*--deadline' "$LAB_DIR/drain.log"
	run ringlb status
	assert_output --partial 'may never fall idle: --deadline'
	run ringlb backend drain web backend1 --deadline 1h
	refute_output --partial 'never fall idle'
	ringlb backend drain web backend1 --deadline 0
	wait_until lab_has_ended drain
}

@test "draining: remove keeps a backend until its last flow ends" {
	held_on_first nat
	ringlb backend remove web backend1
	assert_reaches backend2 "${SERVICE[4]}"
	assert backend_is web backend1 flows 20
	release held
	wait_until backend_is web backend1 name ''
}

@test "draining: remove --force resets the backend's connections now" {
	held_on_first dsr
	ringlb backend remove web backend1 --force
	assert_all_cut
}

@test "draining: a removed service keeps its connections, and takes no new ones" {
	held_on_first nat
	ringlb service remove web
	run -1 ask "${SERVICE[4]}"
	assert_output 'failed: Network is unreachable'
	release held
}

@test "draining: a new backend never inherits the flows of a removed one" {
	held_on_first nat --quiet
	lab_backend 3
	ringlb backend remove web backend1 backend2
	# Both ids were looked at, and the one without flows was freed.
	one_id_left() { dump_map backends | jq -e 'map(.value.backend) == ["backend1"]' >/dev/null; }
	wait_until one_id_left
	add_backend web 4 3
	release held
}
