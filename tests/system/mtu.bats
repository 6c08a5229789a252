#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# Packets too big for some hop. A tunnel can take IPv6 over a hop of 1280 bytes only in fragments,
# which it takes the kernel's own tunnels to reassemble: those cases are in tests/vm.

load wire

# The least that takes an IPv6 packet of 1280 bytes in GUE over IPv6.
TUNNEL_MTU=1332

@test "mtu: 100 MB go up and down across a 1280-byte hop on the client's side" {
	lab_up --backends 1
	use_far_clients
	narrow_hop client 1280 FAR_NET eth1 CLIENT_NET
	serve
	each_service carries_everything $((100 * MEGABYTE))
	assert_some kernel_count backend1 IcmpInDestUnreachs
	assert_some kernel_count backend1 Icmp6InPktTooBigs
}

@test "mtu: the gateway's own link to the clients is narrow" {
	lab_up --backends 1
	narrow_link front client CLIENT_NET 1280
	serve
	each_service carries_everything
	assert_some kernel_count backend1 IcmpInDestUnreachs
	assert_some kernel_count backend1 Icmp6InPktTooBigs
}

@test "mtu: the gateway's own link to the backends is narrow" {
	lab_up --backends 1
	narrow_link back backend1 BACKEND_NET $TUNNEL_MTU
	serve
	each_service carries_everything
	assert_some drop_count too_big
}

@test "mtu: a hop between the gateway and the backend is narrow" {
	use_remote_backend
	narrow_hop router $TUNNEL_MTU REMOTE_NET br0 BACKEND_NET
	serve
	each_service carries_everything
	assert_some event_count path_mtus_learnt
}

@test "mtu: a narrow hop is found for a tunnel of the other family" {
	use_remote_backend
	MODES=(ipip gue) BACKEND_FAMILY=([4]=6 [6]=4)
	narrow_hop router $TUNNEL_MTU REMOTE_NET br0 BACKEND_NET
	serve
	each_service carries_everything
}

@test "mtu: IPv4 without DF is delivered in fragments, with no ICMP" {
	lab_up --backends 1
	FAMILIES=(4)
	narrow_link back backend1 BACKEND_NET 1280
	lab_in client sysctl -qw net.ipv4.ip_no_pmtu_disc=1
	serve
	each_service carries_everything
	each_service exchange_datagram 1400
	assert_some event_count packets_fragmented
	assert_equal "$(kernel_count client IcmpInDestUnreachs)" 0
}

@test "mtu: a nat reply without DF is delivered in fragments, with no ICMP" {
	lab_up --backends 1
	MODES=(nat) FAMILIES=(4)
	narrow_link front client CLIENT_NET 1280
	# A socket reads the setting when it is made.
	lab_in backend1 sysctl -qw net.ipv4.ip_no_pmtu_disc=1
	lab_stop backend1
	lab_spawn backend1 backend1 traffic serve backend1 "$ECHO_PORT"
	wait_until grep -q ready "$LAB_DIR/backend1.log"
	serve
	each_service carries_everything
	assert_some event_count packets_fragmented
	assert_equal "$(kernel_count backend1 IcmpInDestUnreachs)" 0
}

knows_uplink_mtu() {
	assert_regex "$(lab_in backend1 ip route get "$SOURCE")" ' mtu 1420 '
}

@test "mtu: merged nat replies that are too big for the uplink do not go back onto the bridge" {
	lab_up --backends 1
	MODES=(nat)
	bridge_link back BACKEND_NET
	lab_in switch ethtool -K to-gateway tx on tso on >/dev/null
	narrow_link front client CLIENT_NET 1420
	lab_in gateway nft -f - <<-EOF
		table netdev watch {
			counter strays {}
			chain out {
				type filter hook egress device br-back priority 0
				ip daddr ${CLIENT_NET[4]}0/24 counter name strays
				ip6 daddr ${CLIENT_NET[6]}/64 counter name strays
			}
		}
	EOF
	serve --interface front --interface br-back
	assert_attached br-back tc
	each_service talk download --bytes "$BULK"
	assert_json "$(ringlb status --json)" \
		'[.services[] | select(.name | endswith("tcp")) | .reply_bytes > 1500 * .reply_packets] == [true, true]'

	# Merged replies are cut to fit. The backend is told of one that comes alone.
	lab_in switch ethtool -K to-gateway tx off >/dev/null
	each_service transfer_both_ways
	each_service knows_uplink_mtu
	assert_regex "$(lab_in gateway nft list counter netdev watch strays)" 'packets 0 '
	# A stray may also wait there for the client's MAC.
	refute_regex "$(lab_in gateway ip neighbour show dev br-back nud all)" \
		"${CLIENT_NET[4]}|${CLIENT_NET[6]}"
}

@test "mtu: a link that is narrowed while the daemon runs is followed" {
	lab_up --backends 1
	serve
	each_service transfer_both_ways 100000
	narrow_link back backend1 BACKEND_NET $TUNNEL_MTU
	each_service carries_everything
}

# bats test_tags=vm
@test "mtu: jumbo frames pass whole, in native mode" {
	lab_up --backends 1
	printf 'link set %s mtu 9000\n' front back | lab_ip gateway
	printf 'link set %s mtu 9000\n' to-gateway to-backend1 br0 | lab_ip switch
	lab_in client ip link set eth0 mtu 9000
	lab_in backend1 ip link set eth0 mtu 9000
	serve
	assert_attached front xdp
	each_service exchange_datagram 8000
	assert_equal "$(kernel_count backend1 IpReasmReqds) $(kernel_count backend1 Ip6ReasmReqds)" "0 0"
	each_service transfer_both_ways
	each_service exchange_datagram 20000
}
