#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The default check of a UDP service, against the backends' default ICMP limits.

load helpers
load ending
load health

# Every mode in both families, by the last number of the service address.
MODES=([10]=nat [11]=dsr [12]=ipip [13]=gue)

# each COMMAND: runs it with the mode, the family, the service's address and its own port.
each() {
	local number family

	for number in "${!MODES[@]}"; do for family in 4 6; do
		"$1" "${MODES[number]}" $family "${SERVICE_NET[family]}$number" $((ECHO_PORT + number - 10))
	done; done
}

# all_are HEALTH NAME COUNT: so many backends of this name, in all services.
all_are() {
	ringlb status --json | jq -e "[.services[].backends[] |
		select(.name == \"$2\" and .health == \"$1\")] | length == $3" >/dev/null
}

# listen JOB HOST ADDRESS PORT: a server that never answers.
listen() {
	lab_spawn "$1" "$2" socat -u "UDP4-RECV:$4,bind=$3" STDOUT
	wait_until is_listening "$2" "$4"
}

is_listening() {
	[[ -n $(lab_in "$1" ss -Hlun "sport = $2") ]]
}

@test "udp ports: steady flows leave a removed backend whose server stops, in every mode and family" {
	lab_up --backends 2
	lab_start_daemon
	begin() {
		ringlb service add "$1$2" "$(endpoint "$3" "$4")/udp" --mode "$1"
		add_backend "$1$2" "$2" 1
		ECHO_PORT=$4 hold "$1$2" "$3" --udp --count 10 --quiet
		ringlb backend remove "$1$2" backend1
		add_backend "$1$2" "$2" 2
	}
	each begin
	# Its flows are still in dsr, and so must its probes be.
	ringlb service set dsr4 --mode gue
	wait_until all_are up backend1 8

	lab_stop backend1
	PATIENCE=4 wait_until all_are down backend1 8
	has_moved() { assert_json "$(probe "$1$2")" '.moved == 10 and .broken == 0'; }
	each has_moved
	all_are down backend2 0
}

@test "udp ports: a server that never answers stays in, goes out when it stops, and comes back" {
	lab_up --backends 2
	listen own backend1 "${BACKEND_NET[4]}11" 514
	listen shared backend2 "${SERVICE[4]}" 515
	lab_start_daemon
	ringlb service add own "${SERVICE[4]}:514/udp"
	add_backend own 4 1
	ringlb service add shared "${SERVICE[4]}:515/udp" --mode dsr
	add_backend shared 4 2
	await_health own up 1
	await_health shared up 2

	lab_stop own
	lab_stop shared
	PATIENCE=4 await_health own down 1
	PATIENCE=4 await_health shared down 2
	listen own backend1 "${BACKEND_NET[4]}11" 514
	listen shared backend2 "${SERVICE[4]}" 515
	await_health own up 1
	await_health shared up 2
	assert_json "$(ringlb status --json)" '[.services[] | .packets, .reply_packets] | add == 0'
	assert_equal "$(event_count flows_recorded) $(drop_count)" '0 0'
}

@test "udp ports: closed ports that use up their host's ICMP errors do not come up" {
	lab_up --backends 1
	echo "services:
	  - {name: many, address: ${SERVICE[4]}, port: 53, protocol: udp,
	     check: {interval: 100ms, timeout: 100ms},
	     backends: [$(seq -s , -f "{address: ${BACKEND_NET[4]}11, port: %g}" 8001 8004)]}
	  - {name: range, address: ${SERVICE[4]}, port: 100-200, protocol: udp,
	     backends: [{name: backend1, address: ${BACKEND_NET[4]}11}]}" | tr -d '\t' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	wait_until count_exceeds backend1 UdpNoPorts 10
	assert_json "$(ringlb status many --json)" '[.services[].backends[].health] | unique == ["down"]'
	run ! grep 'is up:' "$LAB_DIR/daemon.log"
	backend_is range backend1 health unchecked
}

@test "udp ports: without a real path, a port counts as closed only where the server has answered" {
	lab_up --backends 2
	lab_in gateway ip address delete "${BACKEND_NET[6]}1/64" dev back
	# It answers an empty datagram too.
	lab_spawn answers backend1 socat "UDP4-RECVFROM:514,null-eof,fork" 'SYSTEM:echo yes'
	wait_until is_listening backend1 514
	listen silent backend2 0.0.0.0 514
	lab_start_daemon
	ringlb service add lacks "[${SERVICE[6]}]:514/udp" --mode ipip
	ringlb service add shuns "${SERVICE[4]}:514/udp" --mode dsr --check-real-path=false
	for name in lacks shuns; do
		add_backend $name 4 1
		add_backend $name 4 2
	done
	wait_until all_are up backend1 2
	wait_until all_are up backend2 2

	lab_stop answers
	lab_stop silent
	listen silent backend2 "${SERVICE[4]}" 514
	wait_until all_are down backend1 2
	wait_until reason_has lacks 2 'never answered there'
	wait_until reason_has shuns 2 'never answered there'
	all_are up backend2 2
}

@test "udp ports: a nat backend that refuses only the gateway stays in, and one that refuses clients does not" {
	lab_up --backends 2
	filter backend1 input "ip saddr ${BACKEND_NET[4]}1 meta l4proto udp reject"
	lab_start_daemon
	add_service walled 4 nat/udp 1 -- --check none
	add_service dies 6 nat/udp 2
	hold walled "${SERVICE[4]}" --udp --count 2 --interval 50
	# The errors that these draw count as replies.
	lab_spawn dies client traffic churn "${SERVICE[6]}" "$ECHO_PORT" --udp --interval 50 --timeout 50
	await_health dies up 2
	# As an upgrade does.
	ringlb service set walled --check udp-port
	lab_stop backend2
	wait_until reason_has walled 1 'does not refuse its clients'
	release walled
	refused=$(kernel_count backend1 IcmpOutDestUnreachs)
	await_health dies down 2
	wait_until count_exceeds backend1 IcmpOutDestUnreachs $((refused + 1))
	run ! grep 'walled.* is down' "$LAB_DIR/daemon.log"
}

@test "udp ports: neither one error nor those that quote another datagram take a backend down" {
	lab_up --backends 3
	filter backend1 input 'udp length 8 limit rate 1/day burst 1 packets reject'
	# The quoted source address, and the quoted destination port.
	filter backend2 output 'icmp type destination-unreachable @th,160,32 set 1'
	filter backend3 output 'icmp type destination-unreachable @th,240,16 set 1'
	lab_stop backend2
	lab_stop backend3
	lab_start_daemon
	add_service dns 4 dsr/udp 1 2 3
	await_health dns up 1 2 3
	assert count_exceeds backend1 IcmpOutDestUnreachs 0
	run ! grep 'is down' "$LAB_DIR/daemon.log"
}

@test "udp ports: steady flows leave the dead backend of a removed service" {
	lab_up --backends 2
	lab_start_daemon
	add_service old 4 nat/udp 1
	await_health old up 1
	hold held "${SERVICE[4]}" --udp --count 10 --quiet
	ringlb service remove old
	ringlb service add wide "${SERVICE[4]}:$ECHO_PORT-$((ECHO_PORT + 1))/udp"
	add_backend wide 4 2
	lab_stop backend1
	PATIENCE=4 await_health old down 1
	assert_json "$(probe held)" '.moved == 10 and .broken == 0'
}
