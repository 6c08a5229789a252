# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests that look at the sockets of both ends.

# idle_on_first MODE COUNT: backend1 has so many silent connections in each of web4 and web6.
idle_on_first() {
	local family

	for family in 4 6; do
		add_service "web$family" $family "$1" 1 -- "${@:3}"
		hold "held$family" "${SERVICE[family]}" --count "$2" --quiet
	done
}

# has_sockets HOST COUNT
has_sockets() {
	(($(lab_in "$1" ss -Htn state established "sport = $ECHO_PORT or dport = $ECHO_PORT" | wc -l) == $2))
}

both_have_sockets() {
	has_sockets client "$1" && has_sockets backend1 "$1"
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
	lab_in "$1" ss -Kt state established "sport = $ECHO_PORT or dport = $ECHO_PORT" >/dev/null
	unfilter "$1"
	has_sockets "$1" 0
}
