# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests of health checks.

# Quick to see a refusal, yet patient with a loaded machine.
# shellcheck disable=SC2034
QUICK=(--check-interval 50ms --check-timeout 2s)

# await_health SERVICE HEALTH N...
await_health() {
	local number

	for number in "${@:3}"; do
		wait_until backend_is "$1" "backend$number" health "$2"
	done
}

reason_has() {
	[[ $(backend_status "$1" "backend$2" health_reason) == *"$3"* ]]
}

# These backends refuse the gateway's probes, and go on serving clients.
refuse_probes() {
	local number

	for number; do
		lab_in "backend$number" nft -f - <<-EOF
			table inet probes {
			    chain input {
			        type filter hook input priority 0;
			        ip saddr ${BACKEND_NET[4]}1 meta l4proto tcp reject with tcp reset
			    }
			}
		EOF
	done
}

accept_probes() {
	local number

	for number; do
		lab_in "backend$number" nft delete table inet probes
	done
}

shares() {
	ringlb status "$1" --json | jq -c '[.services[].backends[].share]'
}

count_exceeds() {
	(($(kernel_count "$1" "$2") > $3))
}

# await_connections HOST N: until it has accepted so many more.
await_connections() {
	wait_until count_exceeds "$1" TcpPassiveOpens $(($(kernel_count "$1" TcpPassiveOpens) + $2))
}
