#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `ringlb top`, on a tmux server of the test's own.

load helpers

terminal() {
	tmux -f /dev/null -S "$LAB_DIR/tmux" "$@" 3>&-
}

teardown() {
	[[ ${BATS_TEST_COMPLETED:-} ]] || screen || true
	terminal kill-server 2>/dev/null || true
	common_teardown
}

# open_top COLUMNS LINES
open_top() {
	terminal new-session -d -x "$1" -y "$2" "'$RINGLB' top; echo \"ended with \$?\"; exec sleep 600"
}

screen() {
	terminal capture-pane -p
}

shows() {
	screen | grep -E -- "$1" >/dev/null
}

lacks() {
	! shows "$1"
}

@test "top: 80x24 holds rates, shares, health, a drain, drops and the heaviest client" {
	local rate='[1-9][0-9.]*[kM]?'

	lab_up --backends 3
	lab_start_daemon
	add_service web 4 nat 1 2
	add_service empty 6 nat
	hold held "${SERVICE[4]}" --count 60 --interval 20 --source "${CLIENT_NET[4]}12"
	ringlb backend drain web backend2
	add_backend web 4 3 --weight 3
	ringlb backend add web "${BACKEND_NET[4]}13:9" --name a-name-that-is-too-long-for-the-screen-7
	flood "${SERVICE[6]}" --count 7
	left=$(backend_status web backend2 flows)
	open_top 80 24

	wait_until shows "^web +$rate +$rate +0 +60  192.0.2.10:7000/tcp nat$"
	wait_until shows "^  backend1 +$rate +$rate +0 +$((60 - left)) +$rate% +25.0%  active +up$"
	wait_until shows '^  backend3 +0 +0 +0 +0 +0.0% +75.0%  active +up$'
	wait_until shows "^  backend2 .* 0.0%  draining +up$"
	wait_until shows "^    \[ {10}\] $left flows left"
	wait_until shows '^  a-na~-screen-7 .* active +down$'
	wait_until shows '^    .*refused'
	wait_until shows '^drops: no_active_backend 7$'
	wait_until shows "^198.51.100.12 +$rate +$rate +100.0%  web$"

	terminal resize-window -x 160 -y 40
	wait_until shows "^  backend2 .* draining +up +\[ {10}\] $left flows left"
	wait_until shows '^  a-name-that-is-too-long-for-the-screen-7 '
	release held
	wait_until shows '^  backend2 .* drained +up$'
	terminal send-keys q
	wait_until shows '^ended with 0$'
}

@test "top: it scrolls, and outlasts a tiny window and a restart of the daemon" {
	lab_up --backends 1
	echo "services: [{name: web, address: ${SERVICE[4]}, port: 80, check: none, backends: [
		$(printf "{address: ${BACKEND_NET[4]}11, name: b%s, port: 1%s}," {10..69}{,})]}]" |
		tr -d '\t' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	open_top 80 24
	wait_until shows 'rows 1-15 of 61'
	terminal send-keys End
	wait_until shows '^  b69 '
	terminal send-keys c Home Down
	wait_until shows 'rows 2-21 of 61'
	lacks HEAVIEST

	terminal resize-window -x 10 -y 2
	wait_until shows '^ringlb'
	terminal resize-window -x 80 -y 30
	wait_until shows 'rows 2-27 of 61'

	lab_stop_daemon KILL
	wait_until shows '^stale: no daemon is running'
	lab_start_daemon
	wait_until shows '^q quit'
}

@test "top: a script gets the rates as JSON" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1 2
	run -1 ringlb top
	assert_output 'ringlb: top needs a terminal; for a script, give --json or --clients'
	run -1 ringlb top wbe --json
	assert_output --partial "did you mean 'web'"

	# shellcheck disable=SC2016
	lab_spawn asking client bash -c 'for _ in {1..600}; do traffic ask "$0" "$1" --count 5; sleep 0.1; done' \
		"${SERVICE[4]}" "$ECHO_PORT"
	sees_new_flows() {
		ringlb top --json | jq -e '.services[0] | .new_flows_per_second > 0
			and .packets_per_second > 2 * .new_flows_per_second
			and .bits_per_second >= 320 * .packets_per_second
			and ([.backends[].packet_share] | add | . > 0.999 and . < 1.001)
			and [.backends[].fair_share] == [0.5, 0.5]'
	}
	wait_until sees_new_flows
}
