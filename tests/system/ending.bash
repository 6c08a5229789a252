# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests that look at the sockets of both ends.

SERVED='( sport >= 7000 and sport <= 7003 ) or ( dport >= 7000 and dport <= 7003 )'

# idle_on_first MODE COUNT [OPTION...]: backend1 has so many silent connections in each
# family. The services and the jobs are named MODE4 and MODE6.
idle_on_first() {
	local family

	for family in 4 6; do
		add_service "$1$family" $family "$1" 1 -- "${@:3}"
		hold "$1$family" "${SERVICE[family]}" --count "$2" --quiet
	done
}

# idle_in_every_mode COUNT: eight times that.
idle_in_every_mode() {
	local mode port=7000

	for mode in nat dsr ipip gue; do
		ECHO_PORT=$((port++)) idle_on_first $mode "$1"
	done
}

# has_sockets HOST COUNT
has_sockets() {
	(($(lab_in "$1" ss -Htn state established "$SERVED" | wc -l) == $2))
}

both_have_sockets() {
	has_sockets client "$1" && has_sockets backend1 "$1"
}

# flows_are JQ_FILTER, of the list of flows
flows_are() {
	ringlb flows --json | jq -es "$1" >/dev/null
}

# within SECONDS COMMAND...: it comes true so soon. A slow machine has a longer $PATIENCE.
within() {
	local start=${EPOCHREALTIME/./} taken

	wait_until "${@:2}"
	taken=$(((${EPOCHREALTIME/./} - start) / 1000))
	((taken <= $1 * 1000 * (PATIENCE > 60 ? PATIENCE : 60) / 60)) || fail "${*:2} took $taken ms"
}

# filter HOST HOOK RULE
filter() {
	lab_in "$1" nft -f - <<<"table inet lab { chain $2 { type filter hook $2 priority 0; $3; }; }"
}

unfilter() {
	lab_in "$1" nft delete table inet lab
}

# Lets the question of a keepalive, a bare ACK with no options, reach no socket of this host.
deafen() {
	filter "$1" input 'tcp flags == ack tcp doff 5 drop'
}

# forget client|backend1: the host closes its connections, and its word of that is lost.
forget() {
	filter "$1" output 'meta l4proto tcp drop'
	lab_in "$1" ss -Kt state established "$SERVED" >/dev/null
	unfilter "$1"
	has_sockets "$1" 0
}
