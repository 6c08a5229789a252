# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2153 # the tests read these variables, and tools/topology.bash sets those
#
# A flat LAN, in place of lab_up: one switch, one subnet, and nothing set up for ringlb on any host.
# Load it after helpers.
#
#   router      203.0.113.1            2001:db8:2::1            everyone's default route
#   gateway     ${LAN_HOST[FAMILY]}    .2 and ::2               one NIC, eth0; forwarding is off
#   backendN    203.0.113.(10+N)       2001:db8:2::(10+N)       `traffic serve` on ports 7000 to 7003
#   client      ${LAN_CLIENT[FAMILY]}  .100 to .107             on the LAN
#   far         ${FAR_CLIENT[FAMILY]}  198.51.100.10 to .17     behind the router
#   nobody      ${LAN_SPARE[FAMILY]}   .200 and ::200           for a service to announce
#
#   lan_up [BACKENDS]                  (2 by default)
#   lan_firewall                       the gateway drops all input and forwarding that is not its own
#   ask_from HOST ADDRESS [OPTION...]

LAN_ROUTER=([4]="${BACKEND_NET[4]}1" [6]="${BACKEND_NET[6]}1")
LAN_HOST=([4]="${BACKEND_NET[4]}2" [6]="${BACKEND_NET[6]}2")
LAN_CLIENT=([4]="${BACKEND_NET[4]}100" [6]="${BACKEND_NET[6]}100")
LAN_SPARE=([4]="${BACKEND_NET[4]}200" [6]="${BACKEND_NET[6]}200")
FAR_CLIENT=([4]="${CLIENT_NET[4]}10" [6]="${CLIENT_NET[6]}10")

# lan_configure HOST NET_ARRAY HOST_NUMBER...: with ARP and rp_filter as a distribution leaves them.
lan_configure() {
	local -n subnet=$2
	local family number

	lab_in "$1" sysctl -qw net.ipv4.conf.all.{arp_ignore=0,arp_announce=0,rp_filter=2}
	{
		echo "link set lo up"
		lab_addresses "$2" eth0 "${@:3}"
		# IPv6 would choose the last address as its source.
		for number in "${@:4}"; do
			echo "address change ${subnet[6]}$number/64 dev eth0 nodad preferred_lft 0"
		done
		for family in 4 6; do
			echo "route add default via ${subnet[family]}1"
		done
	} | lab_ip "$1"
}

# lan_host HOST HOST_NUMBER...
lan_host() {
	lab_host "$1"
	lab_plug "$1" eth0
	lan_configure "$1" BACKEND_NET "${@:2}"
}

lan_up() {
	local number

	lab_prepare
	: >"$LAB_DIR/flat"
	lab_switch
	lab_forwarding_host router
	lab_plug router eth0
	lab_host far
	lab_link router eth1 far eth0
	lab_ip router <<-EOF
		link set lo up
		$(lab_addresses BACKEND_NET eth0 1)
		$(lab_addresses CLIENT_NET eth1 1)
	EOF
	lan_configure far CLIENT_NET {10..17}
	lan_host gateway 2
	lan_host client {100..107}
	for ((number = 1; number <= ${1:-2}; number++)); do
		lan_host "backend$number" $((10 + number))
		lab_spawn "backend$number" "backend$number" \
			traffic serve "backend$number" "$ECHO_PORT" --count 4
		wait_until grep -q ready "$LAB_DIR/backend$number.log"
	done
}

lan_firewall() {
	lab_in gateway nft -f - <<-EOF
		table inet filter {
			chain input {
				type filter hook input priority 0; policy drop;
				iif lo accept
				ct state established,related accept
				icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept
			}
			chain forward { type filter hook forward priority 0; policy drop; }
		}
	EOF
}

ask_from() {
	lab_in "$1" traffic ask "$2" "$ECHO_PORT" "${@:3}"
}
