# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Zipf-distributed clients in a lab of tools/topology.bash, for the tests and the benchmark of hot
# keys. The k-th of them, from $HEAVIEST on, opens 1/k as many connections as the first.

HEAVIEST=198.18.0.1

# zipf_start CLIENTS [OPTION...]: job `held` keeps 200 connections, and `churn` opens short ones.
zipf_start() {
	local clients=(--source "$HEAVIEST" --zipf "$1")

	lab_ip client <<<'route add local 198.18.0.0/20 dev lo'
	# One address must not run out of ports.
	lab_in client sysctl -qw net.ipv4.tcp_max_tw_buckets=0
	hold held "${SERVICE[4]}" "${clients[@]}" --count 200 --quiet
	lab_spawn churn client traffic churn "${SERVICE[4]}" "$ECHO_PORT" "${clients[@]}" \
		--count 50 --interval 20 "${@:2}"
}

# Fails if any connection of either job broke or moved.
zipf_stop() {
	release held && lab_signal churn TERM && wait_until lab_has_ended churn &&
		report churn | jq -e '.broken == 0 and .flows > 0' >/dev/null
}

backend_packets() {
	ringlb status "$1" --json | jq -c '[.services[0].backends[].packets]'
}

# has_passed SERVICE PACKETS_OF_EACH_BACKEND MORE
has_passed() {
	sleep 0.2
	backend_packets "$1" | jq -e --argjson before "$2" "add >= (\$before | add) + $3" >/dev/null
}

# busiest_backend SERVICE PACKETS: its part of that many packets over the mean, by the counters.
busiest_backend() {
	local before

	before=$(backend_packets "$1")
	wait_until has_passed "$1" "$before" "$2" || return
	backend_packets "$1" | jq --argjson before "$before" \
		'[., $before] | transpose | map(.[0] - .[1]) | max / (add / length)'
}

# zipf_bound CLIENTS BACKENDS: no placement of whole clients beats the mean, or the heaviest alone.
zipf_bound() {
	jq -n "[1, $2 / ([range($1) | 1 / (. + 1)] | add)] | max"
}
