#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Balancers that share their changes through a real etcd.

load helpers
load fleet

setup() {
	common_setup
	lab_up --backends 3
	fleet_host etcd 5
}

teardown() {
	fleet_teardown
}

# ask_etcd METHOD JSON
ask_etcd() {
	lab_in etcd curl -sSf --noproxy '*' "http://$ETCD:2379/v3/$1" -d "$2"
}

ledger_key() {
	printf /ringlb/default/changes | base64
}

ledger_version() {
	ask_etcd kv/range "{\"key\": \"$(ledger_key)\"}" | jq -r '.kvs[0].version // 0'
}

ledger_has_version() {
	[[ $(ledger_version) == "$1" ]]
}

# file_with N...: a config file with these backends. $FLEET replaces its `fleet`.
file_with() {
	local number

	cat <<-EOF
		fleet: ${FLEET-{etcd: $ETCD:2379\}}
		flows: 4k
		timeouts: {closing: 1s, handshake: 1s}
		services:
		- name: web
		  address: ${SERVICE[4]}
		  port: $ECHO_PORT
		  mode: dsr
		  backends:
	EOF
	for number; do
		echo "  - {name: backend$number, address: ${BACKEND_NET[4]}$((10 + number))}"
	done
}

# fleet_is JQ_FILTER, as balancer 1 sees its members.
fleet_is() {
	on 1 ringlb fleet --json 2>/dev/null | jq -e ".members | $1" >/dev/null
}

await_agreement() {
	wait_until fleet_is "length == $1 and all(.state == \"current\") and
		(map(.fingerprints) | unique | length == 1)"
}

# fleet_up COUNT
fleet_up() {
	local number

	start_etcd
	file_with 1 2 | fleet_file
	for ((number = 1; number <= $1; number++)); do
		balancer_up $number
	done
	await_agreement "$1"
}

send_through() {
	lab_in gateway ip route replace "${SERVICE[4]}" via "${BACKEND_NET[4]}$((200 + $1))"
}

has_problem() {
	ringlb status --json | jq -e --arg what "$1" 'any(.problems[].what; contains($what))' >/dev/null
}

@test "a command on one balancer reaches all, and commands that race all land" {
	local balancer number pids=()

	# Nothing listens there, and no balancer may ask it.
	export http_proxy=http://$ETCD:3128
	fleet_up 3
	on 2 ringlb backend drain web backend1
	on_each '1 2 3' wait_until backend_is web backend1 state drained
	send_through 3
	assert_reaches backend2 "${SERVICE[4]}"
	grep -F 'backend web/backend1: drain true (was false) [uid 0 on balancer2]' "$LAB_DIR/balancer3.log"

	on 1 ringlb backend resume web backend1 --dry-run
	assert_equal "$(ledger_version)" 1

	for number in 1 2 3 4 5; do
		for balancer in 1 2 3; do
			on $balancer ringlb service add "s$balancer$number" "${SERVICE[4]}:$balancer$number" &
			pids+=($!)
		done
	done
	for number in "${pids[@]}"; do
		wait "$number"
	done
	await_agreement 3
	fleet_is 'all(.services | length == 16)'
	assert_equal "$(ledger_version)" 16

	on 3 ringlb reload --reset
	await_agreement 3
	on 1 backend_is web backend1 state active
	run on 1 ringlb fleet
	assert_line --regexp '^balancer1 +[0-9a-f]{12} +current( +[0-9a-f]{8}){3} +this one$'
	assert_line --regexp '^balancer3 .* current'
}

@test "--wait counts the flows of all, and --force and deadlines cut them on all" {
	fleet_up 2
	send_through 2
	hold first "${SERVICE[4]}" --count 40 --interval 100
	local flows
	flows=$(on 2 backend_status web backend1 flows)
	on 1 lab_spawn drain balancer1 "$RINGLB" backend remove web backend1 --wait
	wait_until grep -q "draining, $flows flows left" "$LAB_DIR/drain.log"
	run ! lab_has_ended drain
	release first
	wait_until lab_has_ended drain

	hold second "${SERVICE[4]}" --count 10 --quiet
	on 2 backend_is web backend2 flows 10
	run on 1 ringlb backend drain web backend2 --deadline 1s --wait
	assert_success
	assert_line 'web/backend2: drained, 0 flows left'
	grep -F 'backend web/backend2: 10 open flows cut by its deadline' "$LAB_DIR/balancer2.log"

	# Also on a balancer whose daemon is away at the time.
	on 2 ringlb backend resume web backend2
	hold third "${SERVICE[4]}" --count 10 --quiet
	balancer_stop 2
	on 1 ringlb backend remove web backend2 --force
	balancer_start 2
	wait_until grep -F 'backend web/backend2: 10 open flows cut by --force' "$LAB_DIR/balancer2.log"
}

@test "--wait says when it cannot hear from a member" {
	fleet_up 2
	balancer_stop 2
	run on 1 ringlb backend drain web backend1 --wait
	assert_failure 1
	assert_line 'ringlb: the drain goes on, but balancer2 fell silent before it was seen to drain'
	fleet_is '.[1].state == "silent"'
	run on 1 ringlb backend drain web backend1 --wait
	assert_success
	assert_line --partial 'note: cannot hear from balancer2'
	balancer_start 2
	await_agreement 2
}

@test "without etcd a balancer forwards, restarts and reloads, but refuses commands" {
	fleet_up 2
	on 1 ringlb backend drain web backend1
	await_agreement 2
	send_through 2
	hold held "${SERVICE[4]}" --count 20
	on 1 add_backend web 4 3
	on 1 lab_spawn drain balancer1 "$RINGLB" backend drain web backend2 --wait
	wait_until grep -q 'draining, 20 flows left' "$LAB_DIR/drain.log"
	lab_stop etcd KILL
	wait_until grep -q '^note: cannot hear from the other balancers' "$LAB_DIR/drain.log"

	run on 2 ringlb backend resume web backend1
	assert_failure 1
	assert_output "ringlb: the fleet's etcd cannot be used: http://$ETCD:2379: cannot connect; nothing was changed"
	balancer_stop 2 KILL
	balancer_start 2
	assert_reaches backend3 "${SERVICE[4]}"
	on 2 wait_until has_problem 'etcd cannot be used'
	on 2 ringlb reload
	on 2 ringlb status --ready

	# One that has lost its data gets the balancers' copy.
	rm -r "$LAB_DIR/etcd"
	start_etcd
	wait_until ledger_has_version 1
	balancer_up 3
	await_agreement 3
	on 3 backend_is web backend1 state drained
	release held
}

@test "a balancer that was cut off catches up, though the history is compacted" {
	local revision

	fleet_up 2
	lab_in etcd nft -f - <<-EOF
		table ip cut {
		    chain in { type filter hook input priority 0; ip saddr ${BACKEND_NET[4]}202 reject with tcp reset; }
		    chain out { type filter hook output priority 0; ip daddr ${BACKEND_NET[4]}202 tcp flags psh reject with tcp reset; }
		}
	EOF
	on 1 ringlb backend drain web backend1
	on 1 ringlb backend set web backend2 --weight 7
	revision=$(ask_etcd kv/put '{"key": "eA=="}' | jq .header.revision)
	ask_etcd kv/compaction "{\"revision\": $revision, \"physical\": true}"
	on 2 backend_is web backend1 state active
	lab_in etcd nft delete table ip cut
	await_agreement 2
	on 2 backend_is web backend2 weight 7
	on 1 ringlb backend resume web backend1
	on 2 wait_until backend_is web backend1 state active
}

@test "a new file can go round one balancer at a time, and no drain is lost" {
	fleet_up 2
	on 1 ringlb backend drain web backend1
	file_with 2 3 >"$LAB_DIR/balancer2.yaml"
	on 2 ringlb reload
	on 2 ringlb backend set web backend2 --weight 3
	on 1 wait_until backend_is web backend2 weight 3
	on 1 backend_is web backend1 state drained
	run on 2 ringlb backend drain web backend3
	assert_failure 1
	assert_output --partial "the balancers' files differ"
	run on 2 ringlb fleet
	assert_line 'balancer1: service web has another config than here'
	assert_equal "$(ledger_version)" 2

	# Once the files agree, the changes are restated once, and the displaced drain is forgotten.
	file_with 2 3 >"$LAB_DIR/balancer1.yaml"
	on 1 ringlb reload
	wait_until ledger_has_version 3
	await_agreement 2
	file_with 1 2 3 >"$LAB_DIR/balancer1.yaml"
	on 1 ringlb reload
	on 1 backend_is web backend1 state active
	on 1 backend_is web backend2 weight 3
	assert_equal "$(ledger_version)" 3
}

@test "the first to join brings its changes, and a member that refuses one says so" {
	start_etcd
	FLEET='' file_with 1 2 | fleet_file
	balancer_up 1
	run on 1 ringlb fleet
	assert_output --partial 'this balancer is in no fleet'
	on 1 ringlb backend set web backend1 --weight 5
	file_with 1 2 | tee "$LAB_DIR/balancer1.yaml" | fleet_file
	on 1 ringlb reload
	balancer_up 2
	await_agreement 2
	on 2 backend_is web backend1 weight 5

	on 1 ringlb backend add web "${BACKEND_NET[4]}202" --name itself
	on 2 wait_until has_problem "refuses the fleet's changes: backend web/itself"
	wait_until fleet_is '.[1].state == "refusing"'
	run on 1 ringlb backend drain web backend2 --wait
	assert_failure 1
	assert_output --partial 'balancer2 may still send new flows'
	on 2 ringlb backend remove web itself
	await_agreement 2
	on 2 backend_is web backend2 state drained

	ask_etcd kv/put "{\"key\": \"$(ledger_key)\", \"value\": \"eA==\"}"
	on 1 wait_until has_problem 'something else wrote them'
	run ! on 1 ringlb backend resume web backend2
	ask_etcd kv/deleterange "{\"key\": \"$(ledger_key)\"}"
	wait_until ledger_has_version 1
	await_agreement 2
	on 1 backend_is web backend2 state drained
}

# certify NAME OPTION...
certify() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj "/CN=$1" \
		-keyout "$LAB_DIR/$1.key" -out "$LAB_DIR/$1.crt" "${@:2}" 2>/dev/null
}

@test "TLS with a client certificate, past an endpoint that is down" {
	local signed=(-CA "$LAB_DIR/ca.crt" -CAkey "$LAB_DIR/ca.key")
	local etcd="etcd: [https://$ETCD:2479, https://$ETCD:2379]"
	local identity="cert-file: $LAB_DIR/client.crt, key-file: $LAB_DIR/client.key"

	certify ca
	certify stranger
	certify server "${signed[@]}" -addext "subjectAltName=IP:$ETCD"
	certify client "${signed[@]}"
	start_etcd https --cert-file "$LAB_DIR/server.crt" --key-file "$LAB_DIR/server.key" \
		--client-cert-auth --trusted-ca-file "$LAB_DIR/ca.crt"
	FLEET="{$etcd, ca-file: $LAB_DIR/ca.crt, $identity}" file_with 1 2 | fleet_file
	balancer_up 1
	balancer_up 2
	await_agreement 2
	on 1 ringlb backend drain web backend1
	on 2 wait_until backend_is web backend1 state drained
	on 2 ringlb config | ringlb check /dev/stdin

	FLEET="{$etcd, ca-file: $LAB_DIR/stranger.crt, $identity}" file_with 1 2 >"$LAB_DIR/balancer2.yaml"
	on 2 ringlb reload
	run ! on 2 ringlb backend resume web backend1
	assert_output --partial 'certificate problem'
	FLEET="{$etcd, ca-file: $LAB_DIR/ca.crt}" file_with 1 2 >"$LAB_DIR/balancer2.yaml"
	on 2 ringlb reload
	run ! on 2 ringlb backend resume web backend1
	assert_output --partial 'nothing was changed'
}
