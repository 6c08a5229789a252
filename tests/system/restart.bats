#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The daemon stops, dies and is replaced, and the data path goes on.

load helpers
load scenarios

# Talking flows on backend1, which drains, and backend2; and backend3, which joined later. The UDP
# flows count every packet that is lost.
start_traffic() {
	lab_up
	lab_start_daemon
	add_service tcp 4 nat 1 2
	add_service udp 6 dsr/udp 1 2
	hold tcp "${SERVICE[4]}" --count 200
	hold udp "${SERVICE[6]}" --count 20 --udp --interval 1
	add_backend tcp 4 3
	add_backend udp 6 3
	ringlb backend drain --all backend1
	before=$(ringlb status --json)
}

assert_nothing_lost() {
	# shellcheck disable=SC2016
	assert_json "$(ringlb status --json)" --argjson before "$before" '
		def each(f): [.services[].backends[] | f];
		each([.name, .state, .flows, .share]) == ($before | each([.name, .state, .flows, .share]))
		and ([each(.packets), ($before | each(.packets))] | transpose | all(.[0] >= .[1]))'
	assert_reaches 'backend2 backend3' "${SERVICE[4]}"
	release tcp
	release udp
	assert_json "$(report udp)" '.lost == 0'
	assert_equal "$(drop_count)" 0
}

# ids FIELD KIND PIN...
ids() {
	local pin

	for pin in "${@:3}"; do
		bpftool -j "$2" show pinned "$pin" | jq -e ".$1" || return
	done
}

kept_ids() {
	ids id link "$PIN_DIR"/link_* && ids id map "$PIN_DIR"/{flows,backend_stats,drop_stats,backends}
}

program_ids() {
	ids prog_id link "$PIN_DIR"/link_*
}

@test "restart: stopping and starting loses no packet, flow, drain or counter" {
	start_traffic
	for signal in TERM INT KILL; do
		lab_stop_daemon $signal
		assert_json "$(probe tcp)" '.broken == 0'
		lab_start_daemon
	done
	assert_nothing_lost
}

# bats test_tags=vm
@test "restart: newly loaded programs take over the same links and maps" {
	start_traffic
	kept=$(kept_ids) programs=$(program_ids)
	lab_stop_daemon
	lab_start_daemon
	assert_equal "$(kept_ids)" "$kept"
	run -1 grep -xF "$programs" <<<"$(program_ids)"
	assert_nothing_lost
}

# The format version is the first word of the map's only value.
set_format_version() {
	local value

	read -ra value < <(bpftool -j map lookup pinned "$PIN_DIR/identity" key 0 0 0 0 |
		jq -r '.value | join(" ")')
	echo "${value[0]}"
	bpftool map update pinned "$PIN_DIR/identity" key 0 0 0 0 value "$1" "${value[@]:1}"
}

@test "restart: pins of an unknown format are refused, and forwarding stays as it is" {
	start_traffic
	lab_stop_daemon
	programs=$(program_ids) pins=$(ls "$PIN_DIR")
	version=$(set_format_version 200)
	run ! lab_start_daemon
	assert_output --partial "format version 200 and this ringlb reads 2 to $((version))"
	set_format_version 1
	run ! lab_start_daemon
	assert_output --partial 'format version 1 and'
	assert_equal "$(program_ids)" "$programs"
	assert_equal "$(ls "$PIN_DIR")" "$pins"

	set_format_version "$version"
	lab_start_daemon
	assert_nothing_lost
}

@test "restart: programs that cannot be loaded get one line, and --verbose tells why" {
	start_traffic
	lab_stop_daemon
	programs=$(program_ids)
	# Without CAP_PERFMON the verifier refuses the programs.
	run_unfit() {
		lab_in gateway setpriv --bounding-set -perfmon,-sys_admin "$RINGLB" run --interface front \
			--interface back --state-dir "$STATE_DIR" --pin-dir "$PIN_DIR" "$@"
	}
	run -1 run_unfit
	assert_equal "${#lines[@]}" 1
	assert_output --partial 'BPF programs'
	run -1 run_unfit --verbose
	assert_output --partial 'BEGIN PROG LOAD LOG'
	assert_equal "$(program_ids)" "$programs"

	lab_start_daemon
	assert_nothing_lost
}

@test "restart: resizing the flow table keeps its flows, by restart and by reload" {
	start_traffic
	entries=$(ids max_entries map "$PIN_DIR/flows")
	lab_stop_daemon
	echo 'flows: 4096' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	assert_equal "$(ids max_entries map "$PIN_DIR/flows")" $((entries / 256))
	echo 'flows: 65536' >"$LAB_DIR/ringlb.yaml"
	ringlb reload
	assert_equal "$(ids max_entries map "$PIN_DIR/flows")" $((entries / 16))
	assert_nothing_lost
}

@test "restart: a flow table too small for the open flows is refused" {
	lab_up --backends 1
	echo 'flows: 4096' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 dsr 1
	hold held "${SERVICE[4]}" --count 1100 --quiet
	entries=$(ids max_entries map "$PIN_DIR/flows")
	echo 'flows: 1024' >"$LAB_DIR/ringlb.yaml"
	run -1 ringlb reload
	assert_output --partial '1100 flows are open'
	assert_equal "$(ids max_entries map "$PIN_DIR/flows")" "$entries"
	release held
}

@test "restart: without a daemon, open connections go on and new ones are balanced" {
	daemon_killed
	assert_reaches 'backend1 backend2 backend3' "${SERVICE[4]}"
	release held
}

@test "restart: without a daemon, flows still age" {
	lab_up --backends 2
	echo 'timeouts: {udp: 3s}' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service dns 4 nat/udp 1
	hold talking "${SERVICE[4]}" --count 10 --udp
	hold silent "${SERVICE[4]}" --count 10 --udp --source-port 20000
	add_backend dns 4 2
	ringlb backend drain dns backend1
	lab_stop_daemon KILL
	release silent

	has_aged() {
		sleep 5 # asking renews a flow, so only silence can end it
		! ask "${SERVICE[4]}" --udp --count 10 --source-port 20000 | grep -v '^backend2 '
	}
	wait_until has_aged
	release talking
}

@test "restart: detach stops forwarding and leaves nothing behind" {
	start_traffic
	run -1 lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	release tcp
	release udp
	lab_stop_daemon
	programs=$(program_ids) flows=$(ids id map "$PIN_DIR/flows")

	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert [ ! -e "$PIN_DIR" ]
	is_gone() { ! bpftool "$1" show id "$2" &>/dev/null; }
	for program in $programs; do
		wait_until is_gone prog "$program"
	done
	wait_until is_gone map "$flows"
	for interface in front back; do
		refute grep -q xdp <(lab_in gateway ip link show $interface)
		refute grep -q clsact <(lab_in gateway tc qdisc show dev $interface)
		assert_equal "$(lab_in gateway tc filter show dev $interface ingress)" ''
	done
	run -1 ask "${SERVICE[4]}"
}

@test "restart: a pin directory is made with its parents, and a wrong one gets a safe remedy" {
	lab_up --backends 1
	daemon=(lab_in gateway "$RINGLB" run --interface front --state-dir "$STATE_DIR" --pin-dir)
	run -1 "${daemon[@]}" "$LAB_DIR/pins"
	assert_output --partial "try: mkdir -p $LAB_DIR/pins && mount -t bpf bpf $LAB_DIR/pins"
	assert [ ! -e "$LAB_DIR/pins" ]
	run -1 "${daemon[@]}" "$PIN_DIR.1"
	assert_output --partial 'may hold no dot'

	lab_start_daemon --interface front --pin-dir "$PIN_DIR/several/levels"
	assert [ -e "$PIN_DIR/several/levels/backend_stats" ]
}

@test "restart: pins that would end with the daemon are refused, and the remedy keeps forwarding" {
	lab_up --backends 1
	daemon=("$RINGLB" run --interface front --interface back --state-dir "$STATE_DIR")
	run -1 timeout 60 ip netns exec "ringlb-$LAB_NAME-gateway" "${daemon[@]}"
	assert_output --regexp '^ringlb: /sys/fs/bpf is not mounted here.*nsenter.*--pin-dir'

	lab_spawn daemon client ip netns exec "ringlb-$LAB_NAME-gateway" "${daemon[@]}" --pin-dir "$PIN_DIR"
	wait_until lab_daemon_has_settled
	add_service web 4 nat 1
	lab_stop_daemon
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "restart: detach keeps a qdisc that it found, and one that has another's filter" {
	lab_up --backends 1
	lab_in gateway tc qdisc add dev front clsact
	lab_start_daemon
	lab_in gateway tc filter add dev back egress bpf bytecode '1,6 0 0 0'
	lab_stop_daemon
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert grep -q clsact <(lab_in gateway tc qdisc show dev front)
	assert grep -q bytecode <(lab_in gateway tc filter show dev back egress)
}

@test "restart: detach from another network namespace says what it must leave" {
	lab_up --backends 1
	lab_start_daemon
	lab_stop_daemon
	run -0 lab_in client "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert_output --partial 'tc filter del dev NAME ingress pref 1'
	refute grep -q xdp <(lab_in gateway ip link show front)
	lab_in gateway tc filter del dev front ingress pref 1
	assert_equal "$(lab_in gateway tc filter show dev front ingress)" ''
}
