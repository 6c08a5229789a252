#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# This build takes over from the last release, which `make released` builds from the history.

load wire
load ending
load health

RELEASED=$BUILD/released/ringlb

# Clients by their part. Each is the last number of an address in CLIENT_NET.
HOLDER=10 CHURNER=11 BOUND=12 IDLE_BOUND=13 DENIED=14 PINNED=15 STRANGER=16

setup() {
	common_setup
	[[ -e $RELEASED ]] ||
		skip 'no build of the last release: "make released" needs a clone with the whole history'
	INTERFACES=(--interface front --interface back)
}

# The release's own commands talk to its daemon.
as_released() {
	RINGLB=$RELEASED "$@"
}

start_daemon() {
	lab_start_daemon --config "$LAB_DIR/ringlb.yaml" "${INTERFACES[@]}"
}

# start_and_kill_after CALLS: see tests/released/kill_after.c.
start_and_kill_after() {
	lab_spawn daemon gateway env LD_PRELOAD="$BUILD/released/kill_after.so" KILL_AFTER="$1" \
		"$RINGLB" run --config "$LAB_DIR/ringlb.yaml" "${INTERFACES[@]}" \
		--state-dir "$STATE_DIR" --pin-dir "$PIN_DIR"
	wait_until lab_has_ended daemon
	assert grep -q '^killed after' "$LAB_DIR/daemon.log"
}

from() {
	echo "--source=${CLIENT_NET[${2:-4}]}$1"
}

# service NAME ADDRESS BACKEND_FAMILY BACKEND_NUMBER SETTINGS
service() {
	echo "  - {name: $1, address: '$2', port: $ECHO_PORT, $5,"
	echo "     backends: [{name: backend$4, address: '${BACKEND_NET[$3]}1$4'}]}"
}

# The probes are patient with a loaded machine. A backend that is down stays so, as none passes a
# hundred probes in a test's time, whereas one whose verdict was lost would be up after one.
write_config() {
	local patient='check: {timeout: 5s, interval: 5s}'

	cat >"$LAB_DIR/ringlb.yaml" <<-EOF
		flows: $FLOWS
		timeouts: {closing: 1s}
		services:
		$(service nat "${SERVICE[NAT]}" "$NAT" 3 "mode: nat, $patient")
		$(service dsr "${SERVICE[DSR]}" "$DSR" 3 "mode: dsr, $patient")
		$(service udp "${SERVICE[4]}" 4 1 'protocol: udp, check: none')
		$(service sticky "$STICKY" 4 1 "affinity: client, $patient")
		$(service stateless "$STATELESS" 4 1 "affinity: client, mode: dsr, stateless: true, $patient")
		$(service checked "$CHECKED" 4 1 'check: {timeout: 5s, interval: 1s, fall: 1, rise: 100}')
		$(service guarded "$CHECKED" 4 1 'protocol: udp, check: none')
	EOF
}

# hold_job JOB ADDRESS [OPTION...]
hold_job() {
	hold "$@"
	HELD+=("$1")
}

# Half of the connections talk and half are silent. Their slots remember backend3 as the previous
# owner, so only their records lead to backend1, which drains.
drain_under_connections() {
	local name=$1 family=$2 half=$(($3 / 2))

	add_backend "$name" "$family" 1
	add_backend "$name" "$family" 2
	await_health "$name" up 1 2
	ringlb backend drain "$name" backend3 >/dev/null
	hold_job "$name-talking" "${SERVICE[family]}" --count $half
	hold_job "$name-silent" "${SERVICE[family]}" --count $half --quiet
	ringlb backend drain "$name" backend1 --deadline 1h >/dev/null
	ringlb backend set "$name" backend2 --weight 3 >/dev/null
}

# The ring then gives every client to backend2. IDLE_BOUND has a binding and no flow record.
bind_and_pin_clients() {
	hold_job bound "$STICKY" "$(from $BOUND)" --count 10
	ask "$STATELESS" "$(from $IDLE_BOUND)" >/dev/null
	add_backend sticky 4 2 --weight 1000
	add_backend sticky 4 3
	add_backend stateless 4 2 --weight 1000
	await_health sticky up 2 3
	await_health stateless up 2
	ringlb pin add sticky "${CLIENT_NET[4]}$PINNED" backend3 >/dev/null
	hold_job pinned "$STICKY" "$(from $PINNED)" --count 10
}

# Each opens flows until it is stopped.
start_churn() {
	churn() { lab_spawn "$1" client traffic churn "$2" "$ECHO_PORT" --count 4 --interval 40 "${@:3}"; }
	churn nat-churn "${SERVICE[NAT]}" "$(from $CHURNER "$NAT")"
	churn dsr-churn "${SERVICE[DSR]}" "$(from $CHURNER "$DSR")"
	churn checked-churn "$CHECKED" "$(from $CHURNER)"
	churn denied "$CHECKED" "$(from $DENIED)" --udp --timeout 10
	churn not-allowed "$CHECKED" "$(from $STRANGER)" --udp --timeout 10
}

open_flows() {
	local family

	for family in 4 6; do
		ringlb flows --client "${CLIENT_NET[family]}$HOLDER" --json
	done | jq -c '[.service, .client, .backend]' | sort
}

# prepare CONNECTIONS NAT_FAMILY DSR_FAMILY: the release runs a gateway, changed by commands.
prepare() {
	NAT=$2 DSR=$3 HELD=()
	STICKY=${SERVICE_NET[4]}11 STATELESS=${SERVICE_NET[4]}12 CHECKED=${SERVICE_NET[4]}13
	lab_up --backends 4
	# The kernel must not route a direct-return reply that ringlb fails to know.
	lab_in gateway sysctl -qw net.ipv4.conf.back.rp_filter=1
	write_config
	start_daemon
	add_backend checked 4 4
	await_health checked up 4
	refuse_probes 4
	ringlb service set guarded --allow "${CLIENT_NET[4]}0/28" --deny "${CLIENT_NET[4]}$DENIED" >/dev/null
	drain_under_connections nat "$NAT" "$1"
	drain_under_connections dsr "$DSR" "$1"
	hold_job udp "${SERVICE[4]}" --udp --count 20 --interval 20
	add_backend udp 4 2
	ringlb backend remove udp backend1 >/dev/null
	bind_and_pin_clients
	await_health checked down 4
	accept_probes 4
	start_churn

	wait_until has_dropped
	open_flows >"$LAB_DIR/flows"
	assert_equal "$(wc -l <"$LAB_DIR/flows")" $((2 * $1 + 20))
	cp "$STATE_DIR/state.yaml" "$LAB_DIR/state.yaml"
	CONFIG=$(ringlb config | sed '/^flows:/d') KEPT=$(kept_ids) BEFORE=$(ringlb status --json)
	lab_stop_daemon
}

has_dropped() {
	(($(drop_count denied)))
}

kept_ids() {
	local pin

	for pin in "$PIN_DIR"/link_*; do
		bpftool -j link show pinned "$pin" | jq -e .id
	done
	for pin in backends {backend,drop,event,forgotten}_stats; do
		bpftool -j map show pinned "$PIN_DIR/$pin" | jq -e .id
	done
}

flow_pins() {
	(cd "$PIN_DIR" && echo ./*flows | tr -d ./)
}

xdp_program() {
	lab_in gateway ip -j link show "$1" | jq -e '.[0].xdp.prog.id'
}

# assert_as_before JQ_FILTER, of `status --json`.
assert_as_before() {
	assert_equal "$(jq -e "$1" <<<"$AFTER")" "$(jq -e "$1" <<<"$BEFORE")"
}

# shellcheck disable=SC2016
assert_status_is_whole() {
	AFTER=$(ringlb status --json)
	assert_as_before '.differences | select(length > 0)'
	assert_as_before '[.services[].backends[] |
		{name, id, since, state, removed, weight, share, deadline_ms, health}]'
	assert_as_before '[.services[].backends[] | select(.state == "draining" or .health == "down") |
		{name, flows, new_flows, health_reason}]'
	assert_json "$AFTER" --argjson before "$BEFORE" '
		def counters: [.drops[$before.drops | keys[]], .events[], (.services[] | (., .backends[]) |
			.packets, .bytes, .reply_packets, .reply_bytes, .new_flows)];
		[counters, ($before | counters)] | transpose | all(.[0] >= .[1])'
	assert_json "$(jq -c .drops <<<"$AFTER")" '.denied == add'
	assert_equal "$(kept_ids)" "$KEPT"
	refute grep -wE 'up|down' "$LAB_DIR/daemon.log"
}

assert_clients_keep_their_backends() {
	assert_reaches backend1 "$STICKY" "$(from $BOUND)"
	assert_reaches backend3 "$STICKY" "$(from $PINNED)"
	assert_reaches backend1 "$STATELESS" "$(from $IDLE_BOUND)"
}

assert_churn_was_unharmed() {
	local job

	for job in {nat,dsr,checked}-churn denied not-allowed; do
		lab_stop "$job"
		case $job in
		*-churn) assert_json "$(report "$job")" '.flows > 0 and .broken == 0' ;;
		*) assert_json "$(report "$job")" '.flows > 0 and .broken == .flows' ;;
		esac
	done
	assert_equal "$(backend_status guarded backend1 packets)" 0
	assert_reaches backend1 "$CHECKED" --udp
}

# Thousands of talking connections overflow a veth's queue. The few of a kill test do not.
queue_overflows() {
	local host

	for host in client gateway switch; do
		lab_in "$host" ip -statistics -json link
	done | jq -s '[.[][].stats64.tx.dropped] | add'
}

has_no_flows() {
	ringlb flows "$1" --json >"$LAB_DIR/left" && [[ ! -s $LAB_DIR/left ]]
}

# The silent connections speak only after their records are checked.
assert_upgraded() {
	local job

	assert_equal "$(flow_pins)" flows
	assert_status_is_whole
	assert_equal "$(ringlb config | sed '/^flows:/d')" "$CONFIG"
	cmp "$STATE_DIR/state.yaml" "$LAB_DIR/state.yaml"
	assert_equal "$(open_flows | diff - "$LAB_DIR/flows" | head)" ''
	assert_clients_keep_their_backends
	# Without a binding or a pin, those clients would have gone here.
	for job in $BOUND $PINNED; do
		assert_reaches backend2 "$STATELESS" "$(from "$job")"
	done
	assert_reaches backend2 "$STICKY" "$(from $IDLE_BOUND)"
	assert_churn_was_unharmed

	for job in "${HELD[@]}"; do
		release "$job"
	done
	assert_json "$(report udp)" ".lost <= $(queue_overflows)"
	assert_json "$(report nat-silent)" '.backends.backend1 > 0'
	assert_json "$(report dsr-silent)" '.backends.backend1 > 0'
	for job in nat dsr; do
		wait_until has_no_flows $job || fail "$(head "$LAB_DIR/left")"
	done
}

# While no daemon runs, connections talk, close, and open to stay silent until the next one does.
use_and_finish() {
	local job

	for job in {nat,dsr}-talking udp; do
		assert_json "$(probe "$job")" '.broken == 0 and .moved == 0'
	done
	hold_job late "${SERVICE[NAT]}" "$(from $STRANGER "$NAT")" --count 50 --quiet
	release closing
	assert_reaches backend1 "$STICKY" "$(from $BOUND)"
	assert_reaches backend3 "$STICKY" "$(from $PINNED)"

	start_daemon
	assert_json "$(ringlb flows nat --client "${CLIENT_NET[NAT]}$STRANGER" --json | jq -s .)" \
		'length == 50 and all(.state != "syn")'
	assert_upgraded
}

# prepare_for_kill NAT_FAMILY DSR_FAMILY
prepare_for_kill() {
	FLOWS=64k
	as_released prepare 100 "$@"
	hold closing "${SERVICE[NAT]}" "$(from $BOUND "$NAT")" --count 50 --quiet
	FRONT=$(xdp_program front) BACK=$(xdp_program back)
}

# assert_taken_over INTERFACE...: these have a new XDP program, and no other has.
assert_taken_over() {
	local taken=()

	[[ $(xdp_program front) == "$FRONT" ]] || taken+=(front)
	[[ $(xdp_program back) == "$BACK" ]] || taken+=(back)
	assert_equal "${taken[*]}" "$*"
}

@test "upgrade: 10,000 connections in nat and 10,000 in dsr go on, and all else is kept" {
	FLOWS=1m
	as_released prepare 10000 4 6
	start_daemon
	assert grep -q 'upgraded the flow table' "$LAB_DIR/daemon.log"
	assert_upgraded
}

@test "upgrade: killed as the old table is set aside, the next start finishes" {
	prepare_for_kill 6 4
	start_and_kill_after rename:1
	assert_equal "$(flow_pins)" old_flows
	assert_taken_over
	use_and_finish
}

@test "upgrade: killed when only the clients' side is taken over" {
	INTERFACES=(--interface back --interface front)
	prepare_for_kill 4 6
	start_and_kill_after bpf_link_update:1
	assert_taken_over front
	use_and_finish
}

@test "upgrade: killed when only the backends' side is taken over" {
	prepare_for_kill 6 4
	start_and_kill_after bpf_link_update:1
	assert_taken_over back
	use_and_finish
}

# The live flows of this table move in 128 runs.
@test "upgrade: killed with half of the flows moved" {
	prepare_for_kill 6 4
	start_and_kill_after 'bpf_link_update:2 bpf_prog_test_run_opts:64'
	assert_equal "$(flow_pins)" 'flows old_flows'
	assert_taken_over front back
	use_and_finish
}

@test "upgrade: from a release that was killed in the middle of a resize, and killed again" {
	prepare_for_kill 4 6
	sed -i 's/^flows: .*/flows: 32k/' "$LAB_DIR/ringlb.yaml"
	as_released start_and_kill_after 'rename:1 bpf_link_update:2 bpf_prog_test_run_opts:64'
	assert_equal "$(flow_pins)" 'flows old_flows'
	# A resize keeps a binding without a flow only if its client is heard meanwhile.
	ask "$STATELESS" "$(from $IDLE_BOUND)" >/dev/null
	start_and_kill_after rename:1
	assert_equal "$(flow_pins)" 'flows older_flows'
	start_and_kill_after bpf_link_update:2
	assert_equal "$(flow_pins)" 'flows old_flows older_flows'
	use_and_finish
}

@test "upgrade: an interface that the release has in generic mode moves to tc" {
	lab_up --backends 1
	bridge_link back BACKEND_NET
	INTERFACES=(--interface front --interface br-back)
	echo 'flows: 4096' >"$LAB_DIR/ringlb.yaml"
	as_released start_daemon
	as_released add_service web4 4 nat 1 -- --check none
	as_released add_service web6 6 dsr 1 -- --check none
	assert_regex "$(lab_in gateway ip link show br-back)" xdpgeneric
	hold held4 "${SERVICE[4]}" --count 50 --interval 20
	hold held6 "${SERVICE[6]}" --count 50 --interval 20
	lab_stop_daemon
	start_daemon
	assert_attached front xdp
	assert_attached br-back tc
	release held4
	release held6
	assert_json "$(ringlb status --json)" '.drops | add == 0'
}

@test "upgrade: nat connections that the release has not seen confirmed are confirmed later" {
	lab_up --backends 1
	echo 'flows: 4096' >"$LAB_DIR/ringlb.yaml"
	as_released start_daemon
	as_released add_service web 4 nat 1 -- --check none
	hold held "${SERVICE[4]}" --count 30 --quiet
	# Their records are lost, and the replies that follow are not acknowledged.
	lab_stop_daemon
	lab_in gateway "$RELEASED" detach --pin-dir "$PIN_DIR"
	as_released start_daemon
	filter client output 'tcp flags == ack drop'
	probe held
	lab_stop_daemon
	start_daemon
	assert flows_are 'length == 30 and all(.state == "adopted")'
	unfilter client
	probe held
	probe held
	assert flows_are 'length == 30 and all(.state == "established")'
}

# bats test_tags=vm
@test "upgrade: a flow table too small for the release's open flows is refused" {
	lab_up --backends 1
	echo 'flows: 4096' >"$LAB_DIR/ringlb.yaml"
	as_released start_daemon
	as_released add_service web 4 nat 1
	hold held "${SERVICE[4]}" --count 1100 --quiet
	lab_stop_daemon

	echo 'flows: 1024' >"$LAB_DIR/ringlb.yaml"
	run ! start_daemon
	assert_output --partial '1100 flows are open'
	echo 'flows: 2048' >"$LAB_DIR/ringlb.yaml"
	start_daemon
	assert_equal "$(backend_status web backend1 flows)" 1100
	release held
}

# The release's `detach` leaves the pins that it does not know. The `deny` in them must not come back
# to a removed service, where it would end the connections that have no record.
@test "upgrade: the release refuses the new pins until a detach, and can be upgraded again" {
	lab_up --backends 1
	echo 'flows: 4096' >"$LAB_DIR/ringlb.yaml"
	start_daemon
	add_service web 4 dsr 1 -- --stateless --deny "${CLIENT_NET[4]}$DENIED"
	hold first "${SERVICE[4]}" --count 10
	lab_stop_daemon
	run ! as_released start_daemon
	assert_output --regexp 'format version 3 .* reads version 2.*ringlb detach'
	release first

	lab_in gateway "$RELEASED" detach --pin-dir "$PIN_DIR"
	as_released start_daemon
	run -1 ask "${SERVICE[4]}" "$(from $DENIED)" --timeout 100
	as_released ringlb service set web --deny "${CLIENT_NET[4]}$STRANGER"
	hold second "${SERVICE[4]}" "$(from $DENIED)" --count 10 --quiet --timeout 5000
	as_released ringlb service remove web
	lab_stop_daemon
	start_daemon
	release second
}

@test "upgrade: programs that cannot be loaded leave the pins to the release" {
	lab_up --backends 1
	echo 'flows: 4096' >"$LAB_DIR/ringlb.yaml"
	as_released start_daemon
	as_released add_service web 4 nat 1
	hold held "${SERVICE[4]}" --count 10
	lab_stop_daemon
	pins=$(ls "$PIN_DIR")

	# Without CAP_PERFMON the verifier refuses the programs.
	run -1 lab_in gateway setpriv --bounding-set -perfmon,-sys_admin "$RINGLB" run \
		"${INTERFACES[@]}" --state-dir "$STATE_DIR" --pin-dir "$PIN_DIR"
	assert_output --partial 'BPF programs'
	assert_equal "$(ls "$PIN_DIR")" "$pins"
	as_released start_daemon
	release held
}
