#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The file, the changes made by command on top of it, and the disk that keeps them.

load helpers

setup() {
	common_setup
	lab_up
	FILE=$LAB_DIR/ringlb.yaml
	cat >"$FILE" <<-EOF
		services:
		  - name: web
		    address: ${SERVICE[4]}
		    port: $ECHO_PORT
		    backends:
		      - {name: backend1, address: 203.0.113.11, weight: 1}
		      - {name: backend2, address: 203.0.113.12, weight: 2}
	EOF
}

teardown() {
	umount --lazy "$STATE_DIR" 2>/dev/null || true
	common_teardown
}

# 'backend1:1 backend2:2:drained'
assert_pool() {
	assert_equal "$(ringlb status --json | jq -r '[.services[0].backends[] | select(.removed | not) |
		"\(.name):\(.weight)\(if .state == "active" then "" else ":drained" end)"] | sort | join(" ")')" "$1"
}

@test "state: changes by command survive a reload, a restart and kill -9, and leave the file alone" {
	lab_start_daemon
	assert_json "$(ringlb status --json)" '.differences == []'
	file=$(<"$FILE")
	add_backend web 4 3
	ringlb backend drain web backend1
	ringlb backend set web backend2 --weight 7
	add_service dns 6 dsr/udp 1
	config=$(ringlb config)

	ringlb reload
	assert_equal "$(ringlb config)" "$config"
	for signal in TERM KILL; do
		lab_stop_daemon $signal
		lab_start_daemon
		assert_equal "$(ringlb config)" "$config"
	done
	assert_reaches 'backend2 backend3' "${SERVICE[4]}"
	assert_equal "$(<"$FILE")" "$file"
	run -0 ringlb status
	assert_line "  backend web/backend2: weight 7 (file: 2)"

	# As after a reboot.
	lab_stop_daemon KILL
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	lab_start_daemon
	assert_equal "$(ringlb config)" "$config"
	assert_reaches 'backend2 backend3' "${SERVICE[4]}"
}

@test "state: an edit to the same thing in the file wins, running or stopped" {
	lab_start_daemon
	ringlb backend set web backend1 backend2 --weight 7
	ringlb backend drain web backend1
	sed -i 's/weight: 1/weight: 3/' "$FILE"
	run -0 ringlb reload
	assert_line "backend web/backend1: weight 3 (was 7)"
	assert_line --partial "note: dropped: backend web/backend1"
	assert_pool 'backend1:3:drained backend2:7'

	lab_stop_daemon
	sed -i 's/weight: 2/weight: 4/' "$FILE"
	lab_start_daemon
	assert_pool 'backend1:3:drained backend2:4'

	# A change that lost stays lost when the file goes back.
	lab_stop_daemon KILL
	sed -i 's/weight: 4/weight: 2/' "$FILE"
	lab_start_daemon
	assert_pool 'backend1:3:drained backend2:2'
}

@test "state: reload --reset drops the changes for good, and breaks no connection" {
	lab_start_daemon
	add_backend web 4 3 --weight 10
	ringlb backend remove web backend1
	hold held "${SERVICE[4]}" --count 30
	ringlb reload --reset
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	lab_stop_daemon KILL
	lab_start_daemon
	assert_json "$(ringlb status --json)" '.differences == []'
	release held
}

@test "state: a reload is all or nothing, by command or by SIGHUP" {
	cd "$LAB_DIR"
	lab_start_daemon --config ringlb.yaml --interface front --interface back
	cd /
	config=$(ringlb config)
	good=$(sed 's/weight: 2/weight: 9/' "$FILE")
	for bad in '      - {address: 203.0.113.13, wieght: 1}' '      - {address: 203.0.113.1}' \
		'interfaces: [missing0]'; do
		printf '%s\n' "$good" "$bad" >"$FILE"
		run -1 ringlb reload
		assert_equal ${#lines[@]} 1
		assert_equal "$(ringlb config)" "$config"
	done
	lab_signal daemon HUP
	wait_until grep -q "reload refused, and nothing changed: .*missing0" "$LAB_DIR/daemon.log"
	rm "$FILE"
	run -1 ringlb reload
	assert_pool 'backend1:1 backend2:2'

	hold held "${SERVICE[4]}" --count 30
	printf '%s\n' "$good" 'flows: 4096' >"$FILE"
	lab_signal daemon HUP
	wait_until backend_is web backend2 weight 9
	assert_json "$(ringlb status --json)" '.flow_table | .capacity == 4096 and .open == 30'
	release held
}

@test "state: a file that has been emptied is refused, unless it says that it has no services" {
	lab_start_daemon
	: >"$FILE"
	run -1 ringlb reload
	assert_output "ringlb: $FILE is empty; for no services, write \`services: []\` in it"
	lab_stop_daemon
	run -1 lab_start_daemon
	assert_output --partial 'is empty'
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"

	echo 'services: []' >"$FILE"
	lab_start_daemon
	assert_json "$(ringlb status --json)" 'all(.services[]; .removed)'
}

@test "state: a file that the daemon could not read again is named as such" {
	chown 65534 "$FILE"
	chmod 600 "$FILE"
	lab_start_daemon
	run -1 ringlb reload
	assert_output --partial "chown root"
}

@test "state: a full disk refuses the change and keeps the old state" {
	mkdir "$STATE_DIR"
	mount -t tmpfs -o size=256k,mode=700 tmpfs "$STATE_DIR"
	lab_start_daemon
	ringlb backend set web backend2 --weight 1
	run ! cp /dev/zero "$STATE_DIR/ballast"

	run -1 ringlb backend drain web backend1
	assert_output --partial "No space left on device"
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	assert_equal "$(ls "$STATE_DIR")" $'ballast\nstate.yaml'
	lab_stop_daemon KILL
	lab_start_daemon
	assert_pool 'backend1:1 backend2:1'

	rm "$STATE_DIR/ballast"
	ringlb backend drain web backend1
	assert_reaches backend2 "${SERVICE[4]}"
}

@test "state: a change that the data path refuses is taken out of the store again" {
	lab_start_daemon
	ringlb backend set web backend2 --weight 1
	stored=$(<"$STATE_DIR/state.yaml")
	hold held "${SERVICE[4]}" --count 10
	bpftool map freeze pinned "$PIN_DIR/backends"

	run -1 ringlb backend add web 203.0.113.13 --name backend3
	assert_equal "$(<"$STATE_DIR/state.yaml")" "$stored"
	assert_pool 'backend1:1 backend2:1'
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	release held
}

@test "state: a damaged or newer file is reported and kept, and forwarding goes on" {
	state=$STATE_DIR/state.yaml
	lab_start_daemon
	ringlb backend drain web backend1
	hold held "${SERVICE[4]}" --count 10
	lab_stop_daemon
	cp "$state" "$LAB_DIR/intact"

	for damage in 's/drain: true/drain: false/' "\$d" 'd' 's/^format: 1$/format: 2/'; do
		sed "$damage" "$LAB_DIR/intact" | tee "$LAB_DIR/damaged" >"$state"
		run -1 lab_start_daemon
		assert_output --regexp "^ringlb: $state: .*(damaged|format version 2)"
		assert_equal ${#lines[@]} 1
		cmp "$state" "$LAB_DIR/damaged"
	done
	assert_output --partial "format version 2"
	assert_reaches backend2 "${SERVICE[4]}"

	cp "$LAB_DIR/intact" "$state"
	lab_start_daemon
	echo damage >"$state"
	run -1 ringlb backend set web backend2 --weight 5
	assert_output --partial "damaged"
	assert_equal "$(<"$state")" damage
	mv "$state" "$LAB_DIR/damaged"
	ringlb backend set web backend2 --weight 5
	lab_stop_daemon
	lab_start_daemon
	assert_pool 'backend1:1:drained backend2:5'
	release held
}

@test "state: a file that was asked for must exist, and some interface must be named" {
	run -1 lab_start_daemon --config "$LAB_DIR/missing.yaml" --interface front
	assert_output --partial "missing.yaml"
	run -1 lab_start_daemon --config "$FILE"
	assert_output --partial "--interface"
	assert [ ! -e "$PIN_DIR" ]

	echo 'interfaces: [front]' >>"$FILE"
	lab_start_daemon --config "$FILE" --interface back --interface front
	assert_json "$(ringlb status --json)" '[.interfaces[].name] == ["front", "back"] and .differences == []'
}
