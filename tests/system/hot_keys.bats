#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `top --clients`, `pin` and `rebalance`, with real connections.

load helpers
load health
# shellcheck source=tools/zipf.bash
source "$LAB_SOURCE/tools/zipf.bash"

CLIENT=198.51.100.10

web_up() {
	lab_up --backends "$1"
	lab_start_daemon
	# shellcheck disable=SC2046 # a list of numbers
	add_service web 4 nat $(seq "$1") -- --affinity client
}

pins() {
	ringlb pin list web --json | jq -c '.services[0].pins'
}

@test "hot keys: a pin steers new connections, shows in lookup, and outlives the daemon" {
	web_up 3
	hold held "${SERVICE[4]}" --count 20
	local other=backend1
	[[ $(report held) != *backend1* ]] || other=backend2

	run -0 ringlb pin add web 198.51.100.0/24 "$other" --dry-run
	assert_line "pin web/198.51.100.0/24: to $other (was none)"
	assert_equal "$(pins)" '[]'
	ringlb pin add web 198.51.100.0/24 "$other"
	assert_reaches "$other" "${SERVICE[4]}"
	assert_json "$(ringlb lookup web "$CLIENT:1" --json)" \
		".backend == \"$other\" and .decided_by == \"pin\" and .pin.clients == \"198.51.100.0/24\""

	lab_stop_daemon KILL
	assert_reaches "$other" "${SERVICE[4]}"
	lab_start_daemon
	ringlb reload
	assert_reaches "$other" "${SERVICE[4]}"

	ringlb backend drain web "$other"
	run -0 ringlb pin list
	assert_output --partial "the ring, as $other is unusable"
	assert_json "$(ringlb lookup web "$CLIENT:1" --json)" '.decided_by != "pin"'
	ringlb backend resume web "$other"

	ringlb pin add web "$CLIENT-198.51.100.12" --spread 2
	# shellcheck disable=SC2016 # a variable of jq
	assert_json "$(pins)" --argjson lookup "$(ringlb lookup web "$CLIENT:1" --spread 2 --json)" \
		'.[1].goes_to == $lookup.spread'
	assert_reaches "$(pins | jq -r '.[1].goes_to | sort | join(" ")')" "${SERVICE[4]}"
	ringlb config >"$LAB_DIR/saved.yaml"
	ringlb check "$LAB_DIR/saved.yaml"
	ringlb pin remove web "$CLIENT-198.51.100.12"
	release held
}

@test "hot keys: a spread takes in a new backend once it is up, and replaces one that is down" {
	lab_up --backends 3
	lab_start_daemon
	add_service web 4 nat 1 -- --affinity client "${QUICK[@]}"
	ringlb pin add web "$CLIENT" --spread 2
	add_backend web 4 2
	await_health web up 2
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"

	add_backend web 4 3
	await_health web up 3
	local -a spread
	mapfile -t spread < <(pins | jq -r '.[0].goes_to[]')
	refuse_probes "${spread[0]#backend}"
	await_health web down "${spread[0]#backend}"
	assert_reaches "$(printf 'backend%s\n' 1 2 3 | grep -vx "${spread[0]}" | xargs)" "${SERVICE[4]}"
	accept_probes "${spread[0]#backend}"
	await_health web up "${spread[0]#backend}"
	assert_reaches "$(printf '%s\n' "${spread[@]}" | sort | xargs)" "${SERVICE[4]}"
}

@test "hot keys: a pin is renamed and removed with its backend, and bad ones change nothing" {
	web_up 2
	ringlb pin add web "$CLIENT" "${BACKEND_NET[4]}12"
	ringlb backend set web backend2 --name spare
	run -1 ringlb pin add web 198.51.100.11 spar
	assert_output --partial "did you mean 'spare'"
	run -1 ringlb pin add web 198.51.100.11
	assert_output --partial 'either a backend or a spread'
	run -1 ringlb pin remove web 198.51.100.11
	assert_output --partial 'has no pin of 198.51.100.11'
	assert_equal "$(pins)" "[{\"clients\":\"$CLIENT\",\"backend\":\"spare\",\"goes_to\":[\"spare\"]}]"
	run -0 ringlb backend remove web spare
	assert_line "pin web/$CLIENT: removed"
	assert_reaches backend1 "${SERVICE[4]}"

	run -0 ringlb rebalance web --for 1s
	assert_output --partial 'cannot help: there is too little traffic'
	ringlb service set web --affinity flow
	run -1 ringlb rebalance web
	assert_output --partial 'affinity: client'
}

@test "hot keys: top names the heaviest clients by packets and by bytes" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 6 nat/udp 1 2
	hold many "${SERVICE[6]}" --udp --count 20 --interval 10 --source "${CLIENT_NET[6]}11"
	hold large "${SERVICE[6]}" --udp --count 10 --interval 10 --source "${CLIENT_NET[6]}12" --size 1400
	assert_json "$(ringlb top --clients --json)" \
		'[.services[0].clients[].address] == ["2001:db8:1::11", "2001:db8:1::12"]'
	run -0 ringlb top --clients web --by bytes --count 1
	assert_line --index 2 --regexp '^  2001:db8:1::12 +[0-9.]+% .* backend[12]'
	assert_equal "${#lines[@]}" 3
}

@test "hot keys: rebalance comes within 1.15 of the best for Zipf clients, and breaks nothing" {
	web_up 5
	zipf_start 100
	local bound

	bound=$(zipf_bound 100 5)
	assert_json "$(busiest_backend web 10000)" ". > 1.3 * $bound"
	assert_json "$(ringlb rebalance web --for 1s --dry-run --json)" '.moves != []'
	assert_equal "$(pins)" '[]'
	ringlb rebalance web --for 3s
	assert_json "$(pins)" 'length > 0 and length < 30 and all(.rebalanced > 0)'
	assert_json "$(busiest_backend web 20000)" ". < 1.15 * $bound"
	zipf_stop
}

@test "hot keys: rebalance --every drops its own pins once they cool, and says what it cannot do" {
	lab_up --backends 3
	cat >"$LAB_DIR/ringlb.yaml" <<-EOF
		services:
		  - {name: web, address: ${SERVICE[4]}, port: $ECHO_PORT, affinity: client,
		     backends: [{name: a, address: 203.0.113.11}, 203.0.113.12, 203.0.113.13],
		     pins: [{clients: 198.18.9.1, backend: a, rebalanced: 200000},
		            {clients: 198.18.9.2, backend: a},
		            {clients: $CLIENT, backend: a, rebalanced: 900000}]}
	EOF
	lab_start_daemon
	hold held "${SERVICE[4]}" --count 50 --interval 10
	lab_spawn rebalance gateway "$RINGLB" rebalance web --every 1s
	wait_until grep -q 'unpin 198.18.9.1, which has cooled' "$LAB_DIR/rebalance.log"
	lab_stop rebalance
	assert_json "$(pins)" "map(.clients) == [\"198.18.9.2\", \"$CLIENT\"]"
	assert [ "$(grep -c '^web: ' "$LAB_DIR/rebalance.log")" -ge 3 ]
	run -0 grep -F "$CLIENT alone is 3.00 times the share of a" "$LAB_DIR/rebalance.log"
	assert_output --partial "ringlb pin add web $CLIENT --spread 3"
	release held
}
