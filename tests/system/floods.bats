#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Forged packets, and services and tables without room for records.

load helpers
load scenarios

# They must have kept their records, not been saved by previous owners and recorded again.
quiet_flows_survive() {
	local recorded

	flood_during_add "$@"
	recorded=$(event_count flows_recorded)
	release held
	assert_equal "$(event_count flows_recorded)" "$recorded"
}

# Of every map that the program uses.
# Without the copy of the kernel's neighbour table, which changes whenever a host is heard from.
kernel_memory() {
	local id

	id=$(lab_in gateway ip -json link show front | jq '.[0].xdp.prog.id')
	for id in $(bpftool -j prog show id "$id" | jq '.map_ids[]'); do
		bpftool -j map show id "$id"
	done | jq -se 'map(select(.name != "host_neighbours").bytes_memlock) | add'
}

# Backends that answer a flood slow it down, as they share its CPU. This lets it die past the gateway.
shield_backends() {
	lab_in switch nft -f - <<-EOF
		table netdev shield {
			chain forged {
				type filter hook ingress device "to-gateway" priority 0
				ip saddr ${FORGED_PREFIX[4]} drop
			}
		}
	EOF
}

has_flooded() {
	(($(backend_status web backend2 packets) > $1))
}

# open_under_flood JOB SEED FIRST: the flood has sent FIRST packets, and goes on while they open.
open_under_flood() {
	local packets

	flood "${SERVICE[4]}" --seed "$2" --count "$3" >"$LAB_DIR/rate.log"
	packets=$(backend_status web backend2 packets)
	start_flood "${SERVICE[4]}" --seed $(($2 + 10))
	wait_until has_flooded "$packets"
	hold "$1" "${SERVICE[4]}" --count 1000 --quiet
	refute lab_has_ended flood
	lab_stop flood
	echo "# $1: $(report rate | jq .per_second) forged SYNs a second" >&3
}

# The whole lab keeps to one CPU, so a packet crosses every link before the next is sent. On two, the
# sender outruns the other hosts, and the veth rings lose a third of all packets, honest ones too.
honest_connections_pass() {
	local capacity=${FLOODED_CAPACITY:-65536}

	taskset -cp "$(taskset -cp $BASHPID | sed 's/.*[ ,-]//')" $BASHPID >/dev/null
	lab_up
	start_with_service 4 "$1" '' "flows: $capacity"
	open_under_flood answered 0 20000
	shield_backends
	open_under_flood settled 20 $((4 * capacity))
	ringlb backend drain web backend1
	open_under_flood moved 40 $((8 * capacity))
	assert [ "$(event_count sent_to_previous)" -gt 0 ]
	assert_equal "$(drop_count flow_table_full)" 0
	release answered
	release settled
	release moved
}

@test "floods: SYNs during an add move no quiet connection, nat" {
	quiet_flows_survive 4 nat syn
}

@test "floods: SYNs during an add move no quiet connection, dsr" {
	quiet_flows_survive 6 dsr syn
}

@test "floods: ACKs during an add move no quiet connection, nat" {
	quiet_flows_survive 6 nat ack
}

@test "floods: ACKs during an add move no quiet connection, dsr" {
	quiet_flows_survive 4 dsr ack
}

@test "floods: datagrams during an add move no quiet UDP flow, nat" {
	quiet_flows_survive 4 nat/udp udp
}

@test "floods: datagrams during an add move no quiet UDP flow, dsr" {
	quiet_flows_survive 6 dsr/udp udp
}

@test "floods: honest connections open during the fastest flood, nat" {
	honest_connections_pass nat
}

@test "floods: honest connections open during the fastest flood, dsr" {
	honest_connections_pass dsr
}

@test "floods: a blind sender locks nobody out with a second segment, nat" {
	lab_up --backends 1
	echo 'flows: 1k' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	for family in 4 6; do
		add_service web$family $family nat 1
		for seed in {1..8}; do
			for kind in syn null; do
				flood "${SERVICE[family]}" --kind $kind --count 500 --seed "$seed"
			done
		done
		ask "${SERVICE[family]}" --count 100 --timeout 5000
	done
	assert_equal "$(drop_count flow_table_full)" 0
}

@test "floods: a service's own timeout ends its flows and no other's, after a restart too" {
	lab_up --backends 1
	lab_start_daemon
	add_service brief 4 nat/udp 1 -- --timeouts-udp 1s
	add_service usual 6 nat/udp 1
	lab_stop_daemon
	lab_start_daemon
	ask "${SERVICE[6]}" --udp --count 10
	ask "${SERVICE[4]}" --udp --count 10
	PATIENCE=10 wait_until backend_is brief backend1 flows 0
	assert backend_is usual backend1 flows 10
}

@test "floods: neither DNS exchanges nor connections starve another service" {
	lab_up --backends 1
	echo 'flows: 1k' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service dns 4 nat/udp 1
	add_service web 4 nat 1
	add_service other 6 nat 1
	for first in {20000..22500..500}; do
		for _ in 1 2; do
			run ask "${SERVICE[4]}" --udp --count 500 --source-port "$first" --timeout 200
		done
	done
	ask "${SERVICE[4]}" --count 100 --timeout 5000

	lab_spawn greedy client traffic hold "${SERVICE[4]}" "$ECHO_PORT" --count 2500 --quiet --timeout 300
	wait_until has_reported greedy 0
	assert_json "$(report greedy)" '.backends.backend1 > 1024'
	ask "${SERVICE[6]}" --count 100 --timeout 5000
}

@test "floods: pressure shows in status and the counters, and memory does not grow" {
	lab_up --backends 1
	echo 'flows: 1024' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 nat 1
	run -0 ringlb status
	refute_output --partial 'under pressure'
	kernel=$(kernel_memory) daemon=$(daemon_memory)

	flood "${SERVICE[4]}" --count 100000
	run -0 ringlb status
	assert_output --partial 'under pressure'
	assert [ "$(event_count flows_evicted)" -gt 90000 ]
	assert_equal "$(kernel_memory)" "$kernel"
	assert [ "$(daemon_memory)" -le $((daemon + 512)) ]
}

@test "floods: a forged RST or FIN moves no connection that goes on talking" {
	lab_up
	lab_start_daemon
	for family in 4 6; do
		modes=([4]=nat [6]=dsr)
		add_service web$family $family "${modes[family]}" 1 2
		hold held "${SERVICE[family]}" --count 100 --source-port 20000 --quiet
		add_backend web$family $family 3
		ringlb backend drain web$family backend1 backend2
		for kind in rst fin syn; do
			flood "${SERVICE[family]}" --kind $kind --count 100 \
				--source "${CLIENT_NET[family]}10" --source-port 20000
			assert_json "$(probe held)" '.broken == 0'
		done
		assert_json "$(ringlb status web$family --json)" '[.services[].backends[].flows] | add == 100'
		release held
	done
}

@test "floods: the table takes its stated capacity with no flow unrecorded" {
	capacity=${CAPACITY:-65536}
	lab_up --backends 1
	echo "flows: $capacity" >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 dsr 1 -- --check none
	flood "${SERVICE[4]}" --kind ack --count "$capacity"
	wait_until backend_is web backend1 packets "$capacity"
	assert_equal "$(event_count flows_unrecorded)" 0
	assert_equal "$(event_count flows_evicted)" 0
	assert_equal "$(backend_status web backend1 flows)" "$capacity"
}

@test "floods: a table full of live connections breaks none, in dsr" {
	lab_up --one-armed
	echo 'flows: 1024' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 dsr 1 2
	hold held "${SERVICE[4]}" --count 5000 --quiet
	assert [ "$(event_count flows_unrecorded)" -gt 0 ]
	add_backend web 4 3
	ringlb backend drain web backend1
	release held
}

@test "stateless: connections without records survive a pool change, and new ones follow it" {
	stateless_change 4
	hold later "${SERVICE[4]}" --count 100 --quiet
	assert_json "$(report later)" '.backends.backend4 > 90'
	assert_json "$(probe held)" '.broken == 0'
	assert [ "$(event_count sent_to_previous)" -gt 0 ]
	ringlb backend drain web backend4
	release later
	release held
}

@test "stateless: a drain waits for the connections that it cannot count, and says so" {
	stateless_change 6
	lab_spawn drain gateway "$RINGLB" backend drain web backend1 --wait
	wait_until grep -q 'cannot be counted' "$LAB_DIR/drain.log"
	assert backend_is web backend1 state draining
	run -0 ringlb status
	assert_output --partial stateless
	refute lab_has_ended drain
	release held
}

@test "stateless: UDP follows the ring, and nat is refused" {
	lab_up --backends 2
	lab_start_daemon
	add_service dns 4 dsr/udp 1 -- --stateless
	assert_reaches backend1 "${SERVICE[4]}" --udp --source-port 20000
	add_backend dns 4 2
	ringlb backend drain dns backend1
	assert_reaches backend2 "${SERVICE[4]}" --udp --source-port 20000
	assert_equal "$(event_count flows_recorded)" 0

	run ! add_service web 4 nat -- --stateless
	assert_output --regexp 'stateless.*nat|nat.*stateless'
}

@test "silence: a half-closed connection keeps its backend past closed-memory, dsr" {
	lab_up --backends 2
	echo 'timeouts: {handshake: 1s, closing: 1s, closed-memory: 1s}' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 dsr 1 -- --check none
	lab_signal backend1 STOP
	lab_spawn upload client traffic upload "${SERVICE[4]}" "$ECHO_PORT" --bytes 100
	wait_until eval 'ringlb flows | grep -q closing'
	add_backend web 4 2
	ringlb backend drain web backend1
	sleep 4
	packets=$(backend_status web backend1 packets)
	lab_signal backend1 CONT
	wait_until lab_has_ended upload
	assert [ "$(backend_status web backend1 packets)" -gt "$packets" ]
	assert backend_is web backend2 packets 0
}

@test "silence: a nat backend that speaks first after idle-memory reaches its client" {
	lab_up --backends 1
	echo 'timeouts: {tcp: 1s, idle-memory: 1s}' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	lab_signal backend1 STOP
	for family in 4 6; do
		add_service web$family $family nat 1 -- --check none
		lab_spawn ask$family client traffic ask "${SERVICE[family]}" "$ECHO_PORT" --timeout 15000
		wait_until backend_is web$family backend1 packets 3
	done
	sleep 3
	lab_signal backend1 CONT
	for family in 4 6; do
		wait_until lab_has_ended ask$family
		assert_regex "$(report ask$family)" '^backend1 '
		assert_reaches backend1 "${BACKEND_NET[family]}11"
	done
}
