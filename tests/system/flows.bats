#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `ringlb flows` lists what the clients hold, whatever its reader and the table do meanwhile.

load helpers

count() {
	ringlb flows --json "$@" | wc -l
}

@test "flows: each is listed with the backend that answers it, and the filters pick among them" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1 2
	add_service dns 6 nat/udp 1
	run -0 ringlb flows
	assert_output 'no open flows'
	hold first "${SERVICE[4]}" --count 40 --source "${CLIENT_NET[4]}10"
	hold second "${SERVICE[4]}" --count 5 --source "${CLIENT_NET[4]}12" --source-port 20000
	answers=$(ask "${SERVICE[6]}" --udp --count 3 --source "${CLIENT_NET[6]}10" --source-port 21000)

	assert_equal "$(count) $(count web) $(count dns)" "48 45 3"
	assert_equal "$(count --client "${CLIENT_NET[4]}12/30") $(count --client "${CLIENT_NET[4]}8/30")" "5 40"
	assert_equal "$(count --client ::/0) $(count --client 0.0.0.0/0) $(count dns --client 0.0.0.0/0)" "3 45 0"
	assert_equal "$(count --backend backend1)" $(($(backend_status web backend1 flows) + 3))
	assert_equal "$(ringlb flows dns --json | jq -r .backend)" "$(cut -d' ' -f1 <<<"$answers")"
	for port in {20000..20004}; do
		client=${CLIENT_NET[4]}12:$port
		backend=$(ringlb flows --json | jq -r "select(.client == \"$client\").backend")
		assert [ -n "$(lab_in "$backend" ss -Htn dst "$client")" ]
	done
	run -0 ringlb flows
	assert_line --index 0 --regexp '^SERVICE +PROTOCOL +CLIENT +SERVER +BACKEND +STATE +IDLE +SOURCE$'
	assert_line --regexp '^web +tcp +198.51.100.12:20000 +192.0.2.10:7000 +backend[12] +established +[0-9]+s$'
	assert_line --regexp '^dns +udp +\[2001:db8:1::10\]:21002 +\[2001:db8::10\]:7000 +backend1 '

	left=$(backend_status web backend2 flows)
	ringlb backend remove web backend2
	for backend in backend2 "${BACKEND_NET[4]}12" "${BACKEND_NET[4]}12:$ECHO_PORT"; do
		assert_equal "$(count web --backend "$backend")" "$left"
	done

	run -1 ringlb flows wbe
	assert_output --partial "did you mean 'web'"
	run -1 ringlb flows dns --backend backend2
	assert_output --partial "unknown backend 'backend2'"
	run -1 ringlb flows --backend nobody
	assert_output "ringlb: no service has a backend 'nobody'"
	run -1 ringlb flows --client 198.51.100.0/33
	assert_output --partial 'ringlb: --client: '
}

# Leaves `flows` blocked on a full pipe, whose other end is $reader.
stall_a_listing() {
	rm -f "$LAB_DIR/pipe"
	mkfifo "$LAB_DIR/pipe"
	"$RINGLB" flows --json >"$LAB_DIR/pipe" 2>"$LAB_DIR/errors" 3>&- &
	lister=$!
	exec {reader}<"$LAB_DIR/pipe"
	read -r first <&"$reader"
}

@test "flows: a reader may stall or vanish, and the daemon restart or resize the table, in mid-walk" {
	lab_up --backends 1
	echo 'flows: 64k' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service dns 4 nat/udp 1
	flood "${SERVICE[4]}" --kind udp --count 20000
	wait_until backend_is dns backend1 flows 20000

	stall_a_listing
	exec {reader}<&-
	wait "$lister" || true

	stall_a_listing
	lab_stop_daemon KILL
	lab_start_daemon
	{ echo "$first" && cat <&"$reader"; } | jq -r .client >"$LAB_DIR/clients"
	wait "$lister"
	assert_equal "$(wc -l <"$LAB_DIR/clients") $(sort -u "$LAB_DIR/clients" | wc -l)" "20000 20000"

	stall_a_listing
	echo 'flows: 33333' >"$LAB_DIR/ringlb.yaml"
	ringlb reload
	cat <&"$reader" >/dev/null
	wait "$lister" && fail "an incomplete list passed for whole"
	assert_equal "$(<"$LAB_DIR/errors")" \
		'ringlb: the flow table was resized, so the list is incomplete; ask again'
	assert_equal "$(count)" 20000
}
