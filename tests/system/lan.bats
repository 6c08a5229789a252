#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A new user's first try, on a flat LAN.

load helpers
load lan
load doctor

# Both clients, and both backends.
assert_balances() {
	local host answers

	for host in client far; do
		answers=$(ask_from $host "$1" --count 40) || fail "$host: $(sort <<<"$answers" | tail -n 3)"
		assert_equal "$(cut -d' ' -f1 <<<"$answers" | sort -u | paste -sd' ')" 'backend1 backend2'
	done
}

# add_pool NAME FAMILY PORT: prints what the last `backend add` says.
add_pool() {
	ringlb backend add "$1" "$(endpoint "${BACKEND_NET[$2]}11" "$3")" >/dev/null
	ringlb backend add "$1" "$(endpoint "${BACKEND_NET[$2]}12" "$3")"
}

# Runs what $output prints as remedies.
paste_remedies() {
	local remedies

	# shellcheck disable=SC2034 # mend reads it
	remedies=$(sed -n 's/.*to mend it: //p' <<<"$output")
	mend
}

# pages_from HOST ADDRESS: who answers 30 requests.
pages_from() {
	lab_in "$1" curl --noproxy '*' -sSfg --fail-early -m 5 -H 'Connection: close' \
		"http://$(endpoint "$2" 80)/"{1..30} | sort -u | paste -sd' '
}

@test "lan: three commands balance nginx, at this host's address or an announced one, behind a firewall" {
	local family address host

	lan_up
	lab_nginx backend1
	lab_nginx backend2
	lab_start_daemon --interface eth0
	for family in 4 6; do
		ringlb service add "own$family" "$(endpoint "${LAN_HOST[family]}" 80)" --snat all
		ringlb service add "spare$family" "$(endpoint "${LAN_SPARE[family]}" 80)" --snat all \
			--announce address
		output=$(add_pool "own$family" $family 80 && add_pool "spare$family" $family 80)
		refute_output --regexp 'warning|failure'
	done
	for firewall in true lan_firewall; do
		$firewall
		for address in "${LAN_HOST[@]}" "${LAN_SPARE[@]}"; do
			for host in client far gateway; do
				assert_equal "$host $address $(pages_from $host "$address")" \
					"$host $address backend1 backend2"
			done
		done
	done
	assert_json "$(doctor --json)" 'all(.findings[]; .level == "ok")'
	assert_equal "$(drop_count)" 0
	run -0 lab_in gateway sysctl -a --pattern '\.forwarding$'
	refute_output --partial '= 1'
}

@test "lan: without the flags, adding a backend says what will go wrong, and its remedies work" {
	local family

	lan_up
	lab_start_daemon
	for family in 4 6; do
		run -0 ringlb service add "web$family" "$(endpoint "${LAN_SPARE[family]}" "$ECHO_PORT")"
		assert_output --partial "service set web$family --announce address"
		run -0 add_pool "web$family" $family "$ECHO_PORT"
		assert_output --partial 'only this host and clients on that subnet can connect'
		assert_output --partial "service set web$family --snat all"
		assert_output --partial "service set web$family --announce address"
		paste_remedies
		assert_balances "${LAN_SPARE[family]}"
	done
	assert_json "$(doctor --json)" 'all(.findings[]; .level == "ok")'
}

@test "lan: the advice is true of each value of snat, and status shows clients that get no answer" {
	lan_up
	lab_start_daemon
	ringlb service add web "${LAN_HOST[4]}:$ECHO_PORT" --snat none
	run -0 add_pool web 4 "$ECHO_PORT"
	assert_output --partial 'no client can connect'
	run ! ask_from client "${LAN_HOST[4]}" --timeout 200
	run -0 ringlb service set web --snat hairpin
	assert_output --partial 'only this host and clients on that subnet can connect'
	ask_from client "${LAN_HOST[4]}"
	ask_from gateway "${LAN_HOST[4]}"

	ringlb service add web6 "[${LAN_HOST[6]}]:$ECHO_PORT"
	add_pool web6 6 "$ECHO_PORT"
	assert_json "$(ringlb status --json)" '.problems == []'
	run ! ask_from far "${LAN_HOST[6]}" --timeout 1300
	run ringlb status
	assert_output --regexp 'failure +nat-clients: .* of web6 .* no reply has come back'
	paste_remedies
	assert_balances "${LAN_HOST[6]}"
	assert_json "$(ringlb status --json)" '.problems == []'
}

@test "lan: backends behind the router are warned of too, as on a cloud network" {
	local advice

	lan_up 0
	lab_spawn server far traffic serve far "$ECHO_PORT"
	wait_until grep -q ready "$LAB_DIR/server.log"
	lab_start_daemon
	ringlb service add web "${LAN_HOST[4]}:$ECHO_PORT"
	run -0 ringlb backend add web "${FAR_CLIENT[4]}"
	assert_output --regexp 'behind a router on .* no client on another host can connect'
	advice=$output
	run ! ask "${LAN_HOST[4]}" --timeout 200
	ask_from gateway "${LAN_HOST[4]}"
	output=$advice
	paste_remedies
	assert_reaches far "${LAN_HOST[4]}"
}

@test "lan: a source address that this host does not answer for is a failure, with a remedy" {
	local family

	lan_up
	lab_start_daemon
	for family in 4 6; do
		run -0 ringlb service add "web$family" "$(endpoint "${LAN_HOST[family]}" "$ECHO_PORT")" \
			--snat all --snat-addresses "${LAN_SPARE[family]}"
		assert_output --regexp 'failure +snat-addresses'
		add_pool "web$family" $family "$ECHO_PORT"
		assert_mended snat-addresses failure 'replies to it are lost'
		assert_balances "${LAN_HOST[family]}"
		run -0 ask_from far "${LAN_HOST[family]}"
		assert_output --partial "${LAN_SPARE[family]}"
		run -0 ask_from gateway "${BACKEND_NET[family]}11"
		refute_output --partial "${LAN_SPARE[family]}"
	done
	run -0 ringlb service add lost "${LAN_HOST[4]}:81" --snat-addresses 192.0.2.77
	assert_output --regexp 'warning +snat-addresses: .*ip route add 192.0.2.77 via'
}
