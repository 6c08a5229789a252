# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For tests that wire the lab in some way, and then try every mode and family on it.
#
#   serve [ARGUMENT...]        starts the daemon with a TCP and a UDP service for each of $MODES and
#                              $FAMILIES, whose one backend is backend1 in the network $POOL
#   each_service COMMAND...    runs it for each, with MODE, FAMILY, ADDRESS and SOURCE set
#   talk VERB [OPTION...]      a `traffic` client, from SOURCE to ADDRESS
#   capture JOB HOST DEVICE    records what arrives there, until `dissect` reads it
#
# Each mode has a service address and a client address of its own, so that no mode profits from a
# path MTU that another has taught the hosts.

load "${BASH_SOURCE[0]%/*}/helpers.bash"

MODES=(nat dsr ipip gue) FAMILIES=(4 6)
POOL=BACKEND_NET CLIENT=client CLIENTS=CLIENT_NET
declare -gA MODE_HOST=([nat]=10 [dsr]=11 [ipip]=12 [gue]=13)
declare -ga BACKEND_FAMILY=([4]=4 [6]=6)
MEGABYTE=1000000
: "${BULK:=$((4 * MEGABYTE))}"

each_service() {
	local -n clients=$CLIENTS

	for MODE in "${MODES[@]}"; do
		for FAMILY in "${FAMILIES[@]}"; do
			ADDRESS=${SERVICE_NET[FAMILY]}${MODE_HOST[$MODE]}
			SOURCE=${clients[FAMILY]}${MODE_HOST[$MODE]}
			echo "$MODE, IPv$FAMILY: $*" >&2
			"$@"
		done
	done
}

print_services() {
	local -n pool=$POOL
	local protocol

	for protocol in tcp udp; do
		echo "- {name: $MODE$FAMILY-$protocol, address: '$ADDRESS', port: $ECHO_PORT," \
			"protocol: $protocol, mode: $MODE, check: none," \
			"backends: [{name: backend1, address: '${pool[BACKEND_FAMILY[FAMILY]]}11'}]}"
	done
}

every_backend_owns_slots() {
	[[ $(ringlb status --json | jq 'all(.services[].backends[]; .share > 0)') == true ]]
}

write_services() {
	{ echo services: && each_service print_services 2>/dev/null; } >"$LAB_DIR/ringlb.yaml"
}

# shellcheck disable=SC2120
serve() {
	write_services
	lab_start_daemon ${1:+--config "$LAB_DIR/ringlb.yaml"} "$@"
	wait_until every_backend_owns_slots
}

talk() {
	lab_in "$CLIENT" traffic "$1" "$ADDRESS" "$ECHO_PORT" --source "$SOURCE" \
		--seconds $((2 * PATIENCE)) "${@:2}"
}

# `traffic` fails unless both ends have the same hash.
transfer_both_ways() {
	local direction result

	for direction in upload download; do
		result=$(talk $direction --bytes "${1:-$BULK}") || fail "the $direction failed: $result"
		assert_json "$result" ".intact and .bytes == ${1:-$BULK}"
	done
}

exchange_datagram() {
	run -0 talk ask --udp --size "$1"
	assert_output --regexp '^backend1 '
}

carries_everything() {
	transfer_both_ways "$@"
	exchange_datagram 4000
}

answers_ping() {
	lab_in client ping -n -c 1 -W "$PATIENCE" -s 1000 -p 5a -I "$SOURCE" "$ADDRESS" >"$LAB_DIR/ping"
	assert_regex "$(<"$LAB_DIR/ping")" "1008 bytes from $ADDRESS: icmp_seq=1 [^(]*"$'\n\n'
}

# For TCP and UDP, on the port after the one that is served.
add_empty_services() {
	local protocol

	for protocol in tcp udp; do
		ringlb service add "empty-$MODE$FAMILY-$protocol" \
			"$(endpoint "$ADDRESS" $((ECHO_PORT + 1)))/$protocol" --mode "$MODE" >/dev/null
	done
}

# By those, with a reset and with an ICMP error. A client ignores either if its checksum is wrong.
is_refused() {
	local ECHO_PORT=$((ECHO_PORT + 1))

	run -1 talk ask
	assert_output 'failed: Connection refused'
	run -1 talk ask --udp
	assert_output 'failed: Connection refused'
}

# send_datagram SOCAT_OPTIONS: one that is too short for the server to answer.
send_datagram() {
	lab_in "$CLIENT" socat -u - \
		"UDP$FAMILY-SENDTO:$(endpoint "$ADDRESS" "$ECHO_PORT"),$1" <<<hello
}

# assert_some COMMAND...: it prints a number above zero.
assert_some() {
	(($("$@") > 0)) || fail "expected more than 0 from: $*"
}

# assert_attached DEVICE xdp|tc: by the daemon's word, and by the kernel's.
assert_attached() {
	assert_json "$(ringlb status --json)" \
		"[.interfaces[] | select(.name | test(\"^$1\\\\b\")).hook] | unique == [\"$2\"]"
	assert_regex "$(lab_in gateway tc filter show dev "$1" ingress)" ringlb_tc
	if [[ $2 == xdp ]]; then
		assert_regex "$(lab_in gateway ip link show dev "$1")" " xdp "
	else
		refute_regex "$(lab_in gateway ip link show dev "$1")" xdp
	fi
}

# A backend1 behind the router, where `dsr` cannot reach.
use_remote_backend() {
	lab_up --backends 0
	lab_router
	lab_backend 1 router
	POOL=REMOTE_NET MODES=(nat ipip gue)
}

# Clients on a host `far`, for which the lab's client is a router.
use_far_clients() {
	# shellcheck disable=SC2034 # read by name
	FAR_NET=([4]=198.18.0. [6]=2001:db8:f::)
	CLIENT=far CLIENTS=FAR_NET
	lab_host far
	lab_link client eth1 far eth0
	lab_in far ethtool -K eth0 tx off >/dev/null
	lab_in client sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
	lab_addresses FAR_NET eth1 1 | lab_ip client
	lab_ip far <<-EOF
		$(lab_addresses FAR_NET eth0 {10..13})
		route add default via ${FAR_NET[4]}1
		route add default via ${FAR_NET[6]}1
	EOF
}

# offer_full_segments HOST NET_ARRAY: whatever it knows of the path, so that TCP's handshake does
# not spare the other end from finding that out by ICMP.
offer_full_segments() {
	local -n net=$2

	lab_ip "$1" <<-EOF
		route replace default via ${net[4]}1 advmss 1460
		route replace default via ${net[6]}1 advmss 1440
	EOF
}

# narrow_hop ROUTER MTU NET_ARRAY DEVICE DEFAULT_NET_ARRAY: both ways through a router are narrow,
# though its links are not.
narrow_hop() {
	local -n beyond=$3 near=$5
	local family prefix

	for family in 4 6; do
		prefix=${beyond[family]}0/${PREFIX_LENGTH[family]}
		echo "route delete $prefix dev $4"
		echo "route add $prefix dev $4 mtu lock $2"
		echo "route replace default via ${near[family]}1 mtu lock $2"
	done | lab_ip "$1"
	offer_full_segments "$CLIENT" "$CLIENTS"
	offer_full_segments backend1 "$POOL"
}

# narrow_link DEVICE HOST NET_ARRAY MTU: the gateway's link to a host.
narrow_link() {
	lab_in gateway ip link set "$1" mtu "$4"
	lab_in "$2" ip link set eth0 mtu "$4"
	offer_full_segments "$2" "$3"
}

# move_addresses HOST NET_ARRAY FROM TO HOST_NUMBER...: a host's default route follows them.
move_addresses() {
	local -n moved=$2

	{
		echo "address flush dev $3 scope global"
		lab_addresses "$2" "$4" "${@:5}"
		[[ $1 == gateway ]] || printf 'route replace default via %s1\n' "${moved[@]}"
	} | lab_ip "$1"
}

# bridge_link DEVICE NET_ARRAY: br-DEVICE, which has no native XDP, takes its place on the gateway.
bridge_link() {
	lab_ip gateway <<-EOF
		link add br-$1 up type bridge mcast_snooping 0
		link set $1 master br-$1
	EOF
	move_addresses gateway "$2" "$1" "br-$1" 1
}

bridge_the_gateway() {
	bridge_link front CLIENT_NET
	bridge_link back BACKEND_NET
}

# The lab's hosts send finished packets. By default, a veth sends 64 KB at a time, unsummed.
restore_offloads() {
	lab_in client ethtool -K eth0 tx on tso on >/dev/null
	lab_in switch ethtool -K to-gateway tx on tso on >/dev/null
}

# route_to_remote DEVICE: the gateway reaches the backends beyond the router through this link.
route_to_remote() {
	lab_ip gateway <<-EOF
		address add 198.19.1.1/32 dev $1
		address add 2001:db8:4::1/128 dev $1 nodad
		route replace ${REMOTE_NET[4]}0/24 dev $1
		route replace ${REMOTE_NET[6]}0/64 dev $1
	EOF
}

# GRO would merge segments ahead of the capture, and leave their checksums unfinished.
capture() {
	lab_in "$2" ip link set "$3" gro_max_size 0
	lab_spawn "$1" "$2" tcpdump -Z root --immediate-mode -U -B 32768 -s 2048 -Q in -i "$3" \
		-w "$LAB_DIR/$1.pcap"
	wait_until grep -q listening "$LAB_DIR/$1.log"
}

# has_captured JOB COUNT TCPDUMP_FILTER
has_captured() {
	(($(tcpdump -qnr "$LAB_DIR/$1.pcap" "$3" 2>/dev/null | wc -l) >= $2))
}

# dissect JOB DISPLAY_FILTER FIELD...: a line for each packet.
dissect() {
	local fields=("${@:3}")

	tshark -nr "$LAB_DIR/$1.pcap" -Y "$2" -T fields -E separator=/s "${fields[@]/#/-e}" \
		-X "lua_script:$LAB_SOURCE/tests/system/gue.lua" \
		-o{ip,tcp,udp}.check_checksum:TRUE -o tcp.desegment_tcp_streams:FALSE 2>/dev/null
}
