#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A removed service goes on carrying its open connections, and so must keep `allow` and `deny`.

load helpers

count_forged_packets() {
	lab_in backend1 nft -f - <<-EOF
		table inet watch {
			counter forged {}
			chain in {
				type filter hook prerouting priority 0
				ip saddr ${FORGED_PREFIX[4]} counter name forged
				ip6 saddr ${FORGED_PREFIX[6]} counter name forged
			}
		}
	EOF
}

forged_at_backend() {
	lab_in backend1 nft -j list counter inet watch forged | jq '.nftables[].counter.packets // empty'
}

# Waits until the floods have brought the gateway more packets.
let_floods_run() {
	local goal=$(($(arrived) + 20000))

	has_arrived() { (($(arrived) >= goal)); }
	wait_until has_arrived
	refute lab_has_ended syn
	refute lab_has_ended ack
}

arrived() {
	lab_in gateway ip -j -s link show dev front | jq '.[0].stats64.rx.packets'
}

# keeps_out FAMILY MODE RULE...
keeps_out() {
	local family=$1 kind

	lab_up --backends 1
	count_forged_packets
	lab_start_daemon
	add_service web "$family" "$2" 1 -- "${@:3}"
	hold held "${SERVICE[family]}" --count 20 --quiet
	for kind in syn ack; do
		lab_spawn $kind client traffic flood "${SERVICE[family]}" "$ECHO_PORT" --kind $kind \
			--count 1000000000 --seconds 120
	done
	let_floods_run
	assert [ "$(drop_count denied)" -gt 0 ]

	ringlb service remove web
	let_floods_run
	assert_equal "after the removal: $(forged_at_backend)" "after the removal: 0"
	lab_stop_daemon KILL
	let_floods_run
	lab_start_daemon
	let_floods_run
	# Any change has the new daemon delete the rules that it takes to be unused.
	ringlb service add other "$(endpoint "${SERVICE_NET[family]}11" "$ECHO_PORT")"
	let_floods_run
	lab_stop syn
	lab_stop ack
	release held
	assert_equal "after the restart: $(forged_at_backend)" "after the restart: 0"

	# Without the rule they do arrive, and are counted.
	add_service web "$family" "$2" 1
	flood "${SERVICE[family]}" --kind ack --count 10
	has_leaked() { (($(forged_at_backend) > 0)); }
	wait_until has_leaked
}

@test "removal: deny holds while a removed service drains, and over a restart" {
	keeps_out 4 nat --deny "${FORGED_PREFIX[4]}"
}

@test "removal: allow holds while a removed service drains, and over a restart" {
	keeps_out 6 dsr --allow "${CLIENT_NET[6]}/64"
}
