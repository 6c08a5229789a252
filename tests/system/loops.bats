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

# list_each_other MODE FAMILY BACKEND_FAMILY CHECK: a service on each of two balancers.
list_each_other() {
	local own

	for own in 1 2; do
		on $own add_service "web$2" "$2" "$1" -- --check "$4"
		on $own ringlb backend add "web$2" "${BACKEND_NET[$3]}$((203 - own))" --name peer
	done
	lab_in gateway ip route replace "${SERVICE[$2]}" via "${BACKEND_NET[$2]}201"
}

two_balancers() {
	lab_up --backends 0
	fleet_file <<<'flows: 1k'
	balancer_up 1
	balancer_up 2
}

# names_loops BALANCER COUNT
names_loops() {
	(($(on "$1" ringlb status | grep -c 'loops: backend peer of web. sends packets') == $2))
}

packets_of() {
	on "$1" ringlb status --json | jq '[.services[].packets] | add'
}

# assert_syns_expire BALANCER 'PACKETS PACKETS': one in each family, and what each balancer sent on.
assert_syns_expire() {
	send_one 4 "$ECHO_PORT"
	send_one 6 "$ECHO_PORT"
	wait_until on "$1" drops_are ttl_expired 2
	assert_equal "$(packets_of 1) $(packets_of 2)" "$2"
	names_loops 1 2
	names_loops 2 2
}

@test "loops: a SYN between two dsr balancers that list each other expires, and both name the loop" {
	two_balancers
	list_each_other dsr 4 4 none
	list_each_other dsr 6 6 none
	names_loops 1 0
	assert_syns_expire 2 '64 62'
	on 1 bash -ec "$(on 1 ringlb status --json | jq -r '[.problems[] | select(.check == "loops")][0].remedy')"
	names_loops 1 1
}

@test "loops: so does one between two that unwrap each other's tunnels" {
	two_balancers
	for own in 1 2; do
		lab_in balancer$own "$RINGLB" receive "${SERVICE[@]}" --from "${BACKEND_NET[4]}0/24" \
			--from "${BACKEND_NET[6]}/64"
	done
	list_each_other ipip 4 6 none
	list_each_other gue 6 4 none
	# Across a veth a packet stays marked as wrapped, and tc cannot wrap it a second time.
	lab_in client sysctl -qw net.ipv4.ip_default_ttl=3 net.ipv6.conf.eth0.hop_limit=3
	assert_syns_expire 1 '2 2'
}

@test "loops: two balancers' probes of each other cross twice, and show the loop with no client" {
	two_balancers
	list_each_other dsr 4 4 tcp
	list_each_other dsr 6 6 tcp
	wait_until names_loops 1 2
	wait_until names_loops 2 2
	on_each '1 2' ringlb service set web4 --check none
	on_each '1 2' ringlb service set web6 --check none
	# Each probe that a balancer sent on has expired at its maker.
	all_expired() { on 1 drops_are ttl_expired "$(packets_of 2)"; }
	wait_until all_expired
}
