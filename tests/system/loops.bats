#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Packets that would go round and round.

load helpers
load fleet

UNSERVED=7001

# count_arrivals HOST: of packets for the service addresses, on its eth0.
count_arrivals() {
	lab_in "$1" nft -f - <<-EOF
		table netdev loops {
		    counter arrivals {}
		    chain in {
		        type filter hook ingress device eth0 priority 0;
		        ip daddr ${SERVICE[4]} counter name arrivals
		        ip6 daddr ${SERVICE[6]} counter name arrivals
		    }
		}
	EOF
}

arrivals() {
	lab_in "$1" nft -j list counters | jq '[.nftables[].counter.packets] | add'
}

# drops_are REASON COUNT
drops_are() {
	(($(drop_count "$1") == $2))
}

# send_one FAMILY PORT [--udp]: one packet from the client, which gives up before it would repeat it.
send_one() {
	ECHO_PORT=$2 ask "${SERVICE[$1]}" --timeout 100 "${@:3}" >/dev/null || true
}

# The lab's client is the router too: it routes the service addresses to the gateway, and back they come.
route_in_a_circle() {
	local family

	lab_up --backends 1
	lab_in client sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 \
		net.ipv4.conf.all.accept_local=1
	lab_start_daemon
	for family in 4 6; do
		lab_in gateway ip -$family route add default via "${CLIENT_NET[family]}10"
		add_service web$family $family nat 1
		assert_reaches backend1 "${SERVICE[family]}"
	done
	count_arrivals client
}

@test "loops: a packet that no service takes crosses the router's link once, also without the daemon" {
	route_in_a_circle
	lab_stop_daemon
	for family in 4 6; do
		send_one $family $UNSERVED
		send_one $family "$ECHO_PORT" --udp
	done
	wait_until drops_are routed_back 4
	assert_equal "$(arrivals client)" 0
}

@test "loops: a router that receives at another MAC than it sends from gets the packet back once" {
	route_in_a_circle
	lab_in client nft add rule netdev loops in ether daddr 00:00:5e:00:01:01 meta pkttype set host
	for family in 4 6; do
		lab_in gateway ip neighbour replace "${CLIENT_NET[family]}10" dev front lladdr 00:00:5e:00:01:01
		send_one $family $UNSERVED
	done
	wait_until drops_are routed_back 2
	# Once more if the second ended meanwhile.
	assert [ "$(arrivals client)" -le 3 ]
}

@test "loops: the kernel still forwards a service address to its owner, and translates it" {
	route_in_a_circle
	lab_in gateway nft -f - <<-EOF
		table inet published {
		    chain in {
		        type nat hook prerouting priority dstnat;
		        tcp dport 7002 dnat ip to ${BACKEND_NET[4]}11
		        tcp dport 7002 dnat ip6 to ${BACKEND_NET[6]}11
		    }
		}
	EOF
	for family in 4 6; do
		ECHO_PORT=7002 assert_reaches backend1 "${SERVICE[family]}"
		lab_in gateway ip route add "${SERVICE[family]}" via "${BACKEND_NET[family]}11"
		ECHO_PORT=$UNSERVED assert_reaches backend1 "${SERVICE[family]}"
		ECHO_PORT=$UNSERVED upload "${SERVICE[family]}"
	done
	assert_equal "$(drop_count)" 0
}
