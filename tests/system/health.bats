#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What a verdict does.

load helpers
load health

@test "killing 1, 2, then 3 of 4 backends fails no new connection and breaks none on a survivor" {
	lab_up --backends 4
	lab_start_daemon
	add_service web 4 nat 4 -- "${QUICK[@]}"
	hold survivors "${SERVICE[4]}" --count 50
	for number in 1 2 3; do add_backend web 4 $number; done
	hold load "${SERVICE[4]}" --count 100
	alive=(backend1 backend2 backend3 backend4)

	for number in 1 2 3; do
		lab_stop "backend$number" KILL
		await_health web down $number
		assert_reaches "${alive[*]:number}" "${SERVICE[4]}"
	done
	release survivors
	assert_equal "$(grep -c 'is down: tcp port 7000: Connection refused' "$LAB_DIR/daemon.log")" 3
}

@test "status shows a verdict only with its effect, also one that waits its turn" {
	lab_up --backends 3
	lab_start_daemon
	add_service web 4 nat 1 2 3 -- "${QUICK[@]}"
	await_health web up 1 2 3
	refuse_probes 1 2
	two_are_out() {
		ringlb status --json | jq -c '.services[0].backends' | tee -a "$LAB_DIR/seen" |
			jq -e '.[2].share == 1' >/dev/null
	}
	wait_until two_are_out
	assert_json "$(jq -s add "$LAB_DIR/seen")" 'all((.health == "up") == (.share > 0))'
}

@test "with no settings a dead nginx gets no flows, and its slots come back with it" {
	lab_up --backends 2
	lab_nginx backend1
	lab_nginx backend2
	lab_start_daemon
	ringlb service add web "${SERVICE[4]}:80"
	add_backend web 4 1
	add_backend web 4 2
	await_health web up 1 2
	before=$(shares web)

	lab_stop nginx-backend1 KILL
	await_health web down 1
	run -0 lab_in client curl -sS --noproxy '*' -H 'Connection: close' "http://${SERVICE[4]}/[1-30]"
	assert_equal "$(sort -u <<<"$output")" backend2
	run -0 ringlb status
	assert_line --regexp 'backend1 .* active +down .* 0\.0% .*tcp port 80: Connection refused'

	lab_nginx backend1
	await_health web up 1
	assert_equal "$(shares web)" "$before"
}

@test "a new backend gets no flows until its first probe passes, and then at once" {
	lab_up
	lab_start_daemon
	add_service web 4 nat 1 2 -- "${QUICK[@]}" --check-rise 100
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"

	refuse_probes 3
	run -0 ringlb backend add web "${BACKEND_NET[4]}13" --name backend3
	assert_output --partial 'backend web/backend3 is down: tcp port 7000: Connection refused'
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	accept_probes 3
	await_connections backend3 2
	assert_equal "$(backend_status web backend3 health)" up
}

@test "a down backend keeps its connections, and its recovery undoes no drain" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 dsr 1 2 -- "${QUICK[@]}"
	hold held "${SERVICE[4]}" --count 50
	refuse_probes 1
	await_health web down 1
	assert_reaches backend2 "${SERVICE[4]}"
	probe held

	ringlb backend drain web backend1
	accept_probes 1
	await_health web up 1
	assert_equal "$(backend_status web backend1 state)" draining
	assert_reaches backend2 "${SERVICE[4]}"
	release held
}

@test "on-down: cut ends the connections of a down backend, and only those" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1 2 -- "${QUICK[@]}" --on-down cut
	hold held "${SERVICE[4]}" --count 50 --quiet
	doomed=$(backend_status web backend1 flows)
	refuse_probes 1
	await_health web down 1
	assert_json "$(probe held)" ".broken == $doomed and .broken > 0"
}

@test "a down backend is no previous owner: packets without a record go to its successor" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 dsr 1 -- "${QUICK[@]}" --stateless
	add_backend web 4 2
	refuse_probes 1
	await_health web down 1
	flood "${SERVICE[4]}" --kind ack --count 200
	wait_until backend_is web backend2 packets 200
	assert_equal "$(backend_status web backend1 packets)" 0
}

@test "a removed backend's UDP flows move when it dies, and it can be added again" {
	lab_up --backends 2
	lab_start_daemon
	add_service dns 4 nat/udp 1 2 -- --check tcp "${QUICK[@]}"
	await_health dns up 1 2
	hold held "${SERVICE[4]}" --udp --count 50 --quiet
	moving=$(backend_status dns backend1 flows)
	ringlb backend remove dns backend1
	add_backend dns 4 1
	await_health dns up 1

	ringlb backend remove dns backend1
	lab_stop_daemon
	lab_start_daemon
	assert_json "$(probe held)" '.moved == 0'
	refuse_probes 1
	wait_until grep -q 'backend1 is down' "$LAB_DIR/daemon.log"
	await_health dns down 1
	assert_json "$(probe held)" ".moved == $moving and .moved > 0 and .broken == 0"
}

@test "a down backend's UDP flows move at once, but not when all are down" {
	lab_up --backends 2
	# With a long timeout, steady packets go for minutes without taking the full road.
	echo 'timeouts: {udp: 2h}' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service dns 4 dsr/udp 1 2 -- --check none
	assert_equal "$(backend_status dns backend1 health)" unchecked
	ringlb service set dns --check tcp "${QUICK[@]}"
	await_health dns up 1 2
	hold held "${SERVICE[4]}" --udp --count 50 --quiet
	probe held
	moving=$(backend_status dns backend1 flows)

	refuse_probes 1
	await_health dns down 1
	assert_json "$(probe held)" ".moved == $moving and .moved > 0 and .broken == 0"
	assert_equal "$(backend_status dns backend2 flows)" 50
	refuse_probes 2
	await_health dns down 2
	probe held
	assert_equal "$(backend_status dns backend2 flows)" 50
}

@test "a backup serves only while no other is up, and with all down all serve or none" {
	lab_up
	lab_start_daemon
	add_service web 4 nat 1 2 -- "${QUICK[@]}"
	add_backend web 4 3 --backup
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	refuse_probes 1 2
	await_health web down 1 2
	assert_reaches backend3 "${SERVICE[4]}"
	run -0 ringlb backend set web backend1 --weight 2 --dry-run
	refute_output --partial %

	ringlb backend drain web backend2
	refuse_probes 3
	await_health web down 3
	assert_reaches 'backend1 backend3' "${SERVICE[4]}"
	grep -q 'web: no backend is up; using all that are not drained' "$LAB_DIR/daemon.log"
	ringlb service set web --when-all-down reject
	run -1 ask "${SERVICE[4]}"
	assert_output --partial refused

	accept_probes 1
	await_health web up 1
	assert_reaches backend1 "${SERVICE[4]}"
	refuse_probes 1
	wait_until reason_has web 1 'it flaps'
}

@test "verdicts outlive kill -9 with no new table, and never touch the stored state" {
	lab_up
	lab_start_daemon
	add_service web 4 nat 1 2 3 -- "${QUICK[@]}"
	stored=$(stat -c '%i %y' "$STATE_DIR"/*)
	refuse_probes 1
	await_health web down 1
	assert_equal "$(stat -c '%i %y' "$STATE_DIR"/*)" "$stored"
	table=$(bpftool map lookup pinned "$PIN_DIR/tables" key 1 0 0 0)

	lab_stop_daemon KILL
	lab_start_daemon
	await_connections backend2 5
	assert_equal "$(backend_status web backend1 health)" down
	assert_equal "$(bpftool map lookup pinned "$PIN_DIR/tables" key 1 0 0 0)" "$table"
	run -1 grep -E 'is (up|down)' "$LAB_DIR/daemon.log"
}

@test "slow-start brings a joining backend to its share step by step" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1 2 -- --slow-start 1h
	assert_json "$(shares web)" '.[1] > 0.08 and .[1] < 0.1'
	assert_equal "$(backend_status web backend2 slow_start)" true
	ringlb service set web --slow-start 3s
	wait_until backend_is web backend2 slow_start null
	assert_json "$(shares web)" '.[1] > 0.48'
}

has_events() {
	ringlb backend set web backend2 --weight $((RANDOM % 1000 + 1)) >/dev/null
	[[ -s $LAB_DIR/text.log && -s $LAB_DIR/json.log ]]
}

@test "events follows every change, as text and as JSON lines, through a restart" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1 2 -- "${QUICK[@]}"
	lab_spawn text gateway "$RINGLB" events
	lab_spawn json gateway "$RINGLB" events --json
	wait_until has_events
	lab_stop_daemon
	lab_start_daemon
	refuse_probes 1

	wait_until grep -q 'Z web: backend backend1 is down: tcp port 7000' "$LAB_DIR/text.log"
	wait_until grep -q '"down"' "$LAB_DIR/json.log"
	assert_json "$(<"$LAB_DIR/json.log")" -s 'map(select(.event == "down") |
		[.service, .backend, (.message | endswith("refused"))]) == [["web", "backend1", true]]'
}
