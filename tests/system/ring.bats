#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016 # the variables in single quotes are jq's
# `lookup`, `--dry-run`, `ring` and zones, each judged by what then really happens.

load helpers

CLIENT=${CLIENT_NET[4]}10

# start BACKENDS_IN_THE_LAB N... [-- OPTION...]
start() {
	lab_up --backends "$1"
	lab_start_daemon
	add_service web 4 nat "${@:2}"
}

shares() {
	ringlb status --json | jq -c '[.services[0].backends[] | select(.share > 0) | {name, share}] | sort'
}

# foresee ARGUMENT...: a dry run, then the change. Leaves the dry run's word on the ring in $output.
foresee() {
	local before preview

	before=$(shares)
	preview=$(ringlb "$@" --dry-run --json | jq -e '.rings[0]')
	assert_equal "$(shares)" "$before"
	ringlb "$@" >/dev/null
	assert_json "$preview" --argjson before "$before" --argjson after "$(shares)" \
		'def shares(f): [.backends[] | {name, share: f} | select(.share > 0)];
		 (shares(.share_before) | map(.share) | sort) == ($before | map(.share) | sort) and
		 (shares(.share) | sort) == $after'
	assert_equal "$(ringlb ring web --json | jq -c '{moved, moves}')" \
		"$(jq -c '{moved, moves}' <<<"$preview")"
	output=$preview
}

# lookups FIRST_PORT COUNT [OPTION...]: as one array.
lookups() {
	local port

	for ((port = $1; port < $1 + $2; port++)); do
		ringlb lookup web "$CLIENT:$port" --json "${@:3}"
	done | jq -sc .
}

@test "ring: a dry run foresees the shares, the moves and the flows that stay" {
	start 4 1 2 3
	hold held "${SERVICE[4]}" --count 200
	on_first=$(backend_status web backend1 flows)
	run -0 ringlb backend remove web backend1 --force --dry-run
	assert_line --regexp '^web at 192.0.2.10:7000: 3[23]\...% of the key space would move$'
	assert_line --regexp '^ +1[67]\...%  backend1 -> backend2$'
	assert_line --regexp '^  backend1 +3[23]\...% +0\.00%$'
	assert_line --partial "$((200 - on_first)) would stay put, 0 of them in the keys that move; $on_first would be cut"

	foresee backend drain web backend1
	assert_json "$output" ".flows == {staying: 200, in_moved_keys: $on_first, cut: 0}
		and all(.moves[]; .from == \"backend1\")"
	foresee backend add web "${BACKEND_NET[4]}14" --name backend4 --weight 2
	assert_json "$output" '(.moved - 0.5 | fabs) < 0.01 and all(.moves[]; .to == "backend4")'
	foresee backend set web backend2 --name renamed
	foresee service set web --vnodes 3
	foresee service set web --affinity client
	assert_json "$output" '.rehashed and .moves == [] and .moved > 0.5'
	assert_json "$(ringlb backend set web backend3 --zone rack1 --dry-run --json)" '.rings == []'
	assert_json "$(ringlb reload --reset --dry-run --json)" \
		'.rings[0] | .moved == 1 and all(.moves[]; .to == null) and .flows.staying == 200'
	release held
}

@test "ring: a dry run knows of backups, and of backends that are down" {
	start 3 1 2 -- --check tcp
	add_backend web 4 3 --backup
	wait_until backend_is web backend3 health up
	lab_stop backend2
	wait_until backend_is web backend2 health down
	foresee backend drain web backend1
	assert_json "$output" '.moves == [{from: "backend1", to: "backend3", share: 1}]'
}

@test "ring: lookup tells a new connection from an open one" {
	start 2 1
	hold held "${SERVICE[4]}" --count 1
	open=$(lab_in client ss -Htn state established | awk '{ print $3 }')
	add_backend web 4 2
	ringlb backend drain web backend1
	run -0 ringlb lookup web "$open"
	assert_line "  goes to         backend1: the flow's record"
	assert_line "  owner           backend2"
	assert_line --regexp '^  record          backend1, open, idle for [0-9]+s$'
	run -0 ringlb lookup web "$CLIENT:9"
	assert_line "  new connection  backend2: the slot's owner"
	assert_line "  mid-connection  backend1: the slot's previous owner"
	assert_json "$(lookups 9 1)" '.[0] | .backend == "backend2" and .successors == [] and .record == null'
	ringlb service set web --deny "$CLIENT"
	assert_json "$(lookups 9 1)" '.[0] | .backend == null and .dropped == "denied"'
	assert_json "$(ringlb lookup web "$open" --json)" '.backend == "backend1"'
	release held

	ringlb service add range "${SERVICE[4]}:6000-7999" --mode dsr --check none
	assert_json "$(ringlb lookup range "$CLIENT:9" --port 6001 --json)" '.server | endswith(":6001")'
	while IFS='|' read -r text arguments; do
		read -ra words <<<"$arguments"
		run -1 ringlb lookup "${words[@]}"
		assert_output --partial "$text"
	done <<-END
		say which with --port|range $CLIENT:9
		the narrower service web takes port 7000|range $CLIENT:9 --port 7000
		--port|web $CLIENT:9 --port 80
		give the client's port too|web $CLIENT
		the service is IPv4|web [2001:db8:1::10]:9
		did you mean 'web'|wbe $CLIENT:9
		16|web $CLIENT:9 --successors 17
	END
}

@test "ring: slots go to their heirs, which without the bound are their first successors" {
	start 4 1 2 3 4 -- --vnodes 4
	for balance in off 1.05; do
		ringlb service set web --balance "$balance"
		before=$(lookups 1000 40)
		leaver=$(jq -r '.[0].owner' <<<"$before")
		ringlb backend drain web "$leaver"
		assert_json "$before" --argjson after "$(lookups 1000 40)" --arg leaver "$leaver" \
			'[., $after] | transpose | map(select(.[0].owner == $leaver)) |
			 all(.[0].heir == .[1].backend)'
		assert_json "$before" --arg balance "$balance" \
			'all(.heir == .successors[0]) == ($balance == "off") and
			 all([.owner] + .successors | unique | length == 4)'
		ringlb backend resume web "$leaver"
	done
}

@test "ring: zones move no slot, order a spread, and drain as one" {
	start 4 1 2 3 4
	add_service dns 4 nat/udp 1 3
	hold held "${SERVICE[4]}" --count 40
	before=$(shares)
	ringlb backend set --all backend1 backend2 --zone east
	ringlb backend set --all backend3 backend4 --zone west
	assert_equal "$(shares)" "$before"
	assert_json "$(lookups 1000 20 --spread 2)" 'def east: . < "backend3";
		all(.spread[0] == .owner and (.spread | map(east) | sort == [false, true])) and
		any((.owner | east) == (.successors[0] | east))'

	foresee backend drain web --zone east
	assert_reaches 'backend3 backend4' "${SERVICE[4]}"
	backend_is dns backend1 state active
	assert_json "$(ringlb backend drain --zone east --json)" '.backends | length == 3'
	backend_is dns backend1 state drained
	ringlb backend resume --all --zone east
	assert_equal "$(shares)" "$before"
	release held
	run -1 ringlb backend drain web --zone eest
	assert_output --partial "unknown zone 'eest'; did you mean 'east'?"
	run -2 ringlb backend drain web backend3 --zone east
}

# arcs BAND [NAME]: how many the picture has.
arcs() {
	xmllint --xpath "count(//*[@id='$1']/*[contains(., '${2:-}')])" "$LAB_DIR/ring.svg"
}

@test "ring: bars and a picture show the shares and the last change" {
	start 3 1 2 -- --vnodes 8 --balance off
	ringlb backend add web "${BACKEND_NET[4]}13" --name 'c+[3]'
	run -0 ringlb ring web --svg "$LAB_DIR/ring.svg"
	assert_line --regexp '^  backend. +1 +33\.33% +[0-9.]+% +-[0-9.]+  #{40}$|^  c.*#{40}$'
	assert_line --regexp '^the last change, [0-9]+s ago, moved [0-9.]+% of the key space$'
	ring=$(ringlb ring web --json)
	assert_json "$ring" '. as $ring | .step == 1 and
		([.arcs, (.arcs[1:] + [{slot: .slots}])] | transpose |
		 map(select(.[0].owner == 2) | .[1].slot - .[0].slot) | add / $ring.slots -
		 $ring.backends[2].share | fabs) < 0.00001'
	(($(arcs owners 'c+[3]') > 0 && $(arcs moved backend) > 0 && $(arcs moved 'c+[3]') == 0))

	ringlb service set web --vnodes 16384
	assert_json "$(ringlb ring web --svg "$LAB_DIR/ring.svg" --json)" '.step == 1024'
	(($(arcs owners) > 100))
	run -1 ringlb ring web --svg /dev/full
	assert_output --partial "cannot write /dev/full: No space left on device"

	before=$(ringlb ring web --json | jq -c .backends[].share)
	lab_stop_daemon
	lab_start_daemon
	assert_json "$(ringlb ring web --json)" '.changed_at == null and .moved == 0'
	assert_equal "$(ringlb ring web --json | jq -c .backends[].share)" "$before"
}
