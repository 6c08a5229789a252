#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# Replies go through a router, which may change or die and say nothing. The lab's client is
# that router.

load wire
load doctor

# As on most networks, the IPv6 one is link-local.
ROUTER=([4]="${CLIENT_NET[4]}10" [6]=fe80::10)

setup() {
	common_setup
	lab_up --backends 1
	use_far_clients
	lab_in client ip address add "${ROUTER[6]}/64" dev eth0 nodad
	lab_in gateway ip route replace "${FORGED_PREFIX[6]}" via "${ROUTER[6]}" dev front
	keep_router_quiet
	MODES=(nat)
	serve
}

# With the gateway fixed in its table, the router has no cause to speak first.
keep_router_quiet() {
	printf 'neighbour replace %s1 dev eth0 lladdr 02:00:00:00:01:01\n' "${CLIENT_NET[@]}" |
		lab_ip client
}

hold_from_afar() {
	lab_spawn "held$FAMILY" far traffic hold "$ADDRESS" "$ECHO_PORT" --count 20 --interval 200
	wait_until has_reported "held$FAMILY" 0
	is_unharmed "held$FAMILY"
}

release_from_afar() {
	release "held$FAMILY"
}

# has_problems COUNT PATTERN: `status` shows so many that match.
has_problems() {
	(($(ringlb status | grep -c "which replies go through, $2") == $1))
}

assert_recovers() {
	wait_until has_problems 0 ''
	assert_json "$(ringlb status --json)" '.problems == []'
	assert has_level reply-routers ok
	each_service release_from_afar
}

@test "routers: a new MAC is found within seconds, and flows survive" {
	each_service hold_from_afar
	lab_in client ip link set eth0 address 02:00:00:00:01:77
	keep_router_quiet
	started=$SECONDS
	each_service release_from_afar
	# By itself the kernel would trust the old one for 15 s at the least.
	assert [ $((SECONDS - started)) -lt 12 ]
	assert_json "$(ringlb status --json)" '.problems == []'
}

@test "routers: a silent one is a problem in status and doctor, until it answers again" {
	# The router's own use of the service must not hide that it is a router.
	assert_reaches backend1 "${SERVICE[4]}" --source "${ROUTER[4]}"
	each_service hold_from_afar
	lab_in client nft -f - <<-EOF
		table netdev dead { chain in { type filter hook ingress device eth0 priority 0; policy drop; }; }
	EOF
	wait_until has_problems 2 'does not answer'
	run -1 doctor
	for family in 4 6; do
		assert_named reply-routers failure "${ROUTER[family]} on front.*does not answer"
	done
	lab_in client nft delete table netdev dead
	assert_recovers
	assert_equal "$(grep -c 'answers again' "$LAB_DIR/daemon.log")" 2
}

@test "routers: without IP forwarding they are probed too, and a silent path is avoided" {
	lab_in gateway sysctl -qw net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0
	lab_in gateway ip route replace "${FORGED_PREFIX[4]}" \
		nexthop via "${CLIENT_NET[4]}17" nexthop via "${ROUTER[4]}"
	sleep 0.3 # for the daemon's next tick
	each_service hold_from_afar
	lab_in client ip address delete "${CLIENT_NET[4]}17/24" dev eth0
	lab_in client ip link set eth0 address 02:00:00:00:01:77
	keep_router_quiet
	wait_until has_problems 1 'does not answer'
	each_service release_from_afar
}

@test "routers: one behind a link without a carrier is a problem too" {
	each_service hold_from_afar
	lab_in client sysctl -qw net.ipv6.conf.eth0.keep_addr_on_down=1
	lab_in client ip link set eth0 down
	wait_until has_problems 2 'is behind a link without a carrier'
	lab_ip client <<-EOF
		link set eth0 up
		address replace ${ROUTER[6]}/64 dev eth0 nodad
		route replace default via ${CLIENT_NET[4]}1
		route replace default via ${CLIENT_NET[6]}1
	EOF
	assert_recovers
}

# A flow's record names its next hop by an index, which must mean the same to the new programs.
@test "routers: replies keep their next hop over a restart" {
	lab_spawn held far traffic hold "${SERVICE[4]}" "$ECHO_PORT" --count 10 --interval 5
	wait_until has_reported held 0
	for signal in TERM KILL; do
		lab_stop_daemon $signal
		lab_start_daemon
	done
	release held
	assert_equal "$(drop_count)" 0
}
