#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# What ringlb puts on the wire, as real hosts, routers and tools see it.

load wire

# The router has no default route, and drops what comes in by another link than it would answer on.
filter_reverse_paths() {
	local family

	for family in 4 6; do
		echo "route delete default via ${BACKEND_NET[family]}1"
		echo "route add ${CLIENT_NET[family]}0/${PREFIX_LENGTH[family]} via ${BACKEND_NET[family]}1"
		echo "route add ${SERVICE_NET[family]}0/${PREFIX_LENGTH[family]} via ${REMOTE_NET[family]}11"
	done | lab_ip router
	lab_in router sysctl -qw net.ipv4.conf.all.rp_filter=1
	# IPv6 has no rp_filter.
	lab_in router nft -f - <<-EOF
		table ip6 strict {
			chain forward {
				type filter hook forward priority 0
				fib saddr . iif oif missing drop
			}
		}
	EOF
}

tunnels_pass_a_strict_router() {
	use_remote_backend
	MODES=(ipip gue)
	filter_reverse_paths
	serve
	each_service carries_everything
}

@test "wire: tunnels pass a router with strict reverse-path filtering" {
	tunnels_pass_a_strict_router
}

# bats test_tags=vm
@test "wire: tunnels of the other family pass a router with strict reverse-path filtering" {
	BACKEND_FAMILY=([4]=6 [6]=4)
	tunnels_pass_a_strict_router
}

@test "wire: gue comes from the gateway's address, and from one port for each flow" {
	lab_up --backends 1
	MODES=(gue)
	serve
	capture out backend1 eth0
	each_service talk ask --count 50 >/dev/null
	wait_until has_captured out 400 'udp port 6080'
	run ! has_captured out 1 "udp and not src ${BACKEND_NET[4]}1 and not src ${BACKEND_NET[6]}1"

	# A line for each flow and outer port that were seen together.
	dissect out gue udp.srcport tcp.stream | sort -u >"$LAB_DIR/pairs"
	assert_equal "$(wc -l <"$LAB_DIR/pairs")" 100
	(($(cut -d' ' -f1 "$LAB_DIR/pairs" | sort -u | wc -l) > 90))
}

send_marked_datagram() {
	local option=([4]=ip-tos [6]=ipv6-tclass)

	send_datagram "${option[FAMILY]}=$((0xba))" # expedited forwarding, ECT(0)
}

@test "wire: DSCP and ECN carry over to the outer header" {
	lab_up --backends 1
	BACKEND_FAMILY=([4]=6 [6]=4) MODES=(ipip gue)
	serve
	capture out backend1 eth0
	each_service send_marked_datagram
	wait_until has_captured out 2 "dst ${BACKEND_NET[4]}11 and ip[1] == 0xba"
	wait_until has_captured out 2 "dst ${BACKEND_NET[6]}11 and ip6[0:2] & 0xff0 == 0xba0"
}

@test "wire: the service address answers ping by itself" {
	lab_up --backends 1
	serve
	each_service answers_ping
	assert_equal "$(event_count pings_answered)" 8
	assert_equal "$(kernel_count backend1 IcmpInEchos) $(kernel_count backend1 Icmp6InEchos)" "0 0"
}

traces_the_route() {
	run -0 lab_in client traceroute -n -T -p "$ECHO_PORT" -q 1 -N 1 -m 4 -w "$PATIENCE" "$ADDRESS"
	assert_equal "$(awk 'NR > 1 { print $2 }' <<<"$output" | paste -sd' ')" \
		"$ADDRESS $ADDRESS $ADDRESS"
}

@test "wire: traceroute through nat counts the gateway and the router, and shows no inside address" {
	use_remote_backend
	MODES=(nat)
	serve
	each_service traces_the_route
	assert_equal "$(drop_count ttl_expired)" 2
	assert_equal "$(kernel_count router IcmpOutTimeExcds) $(kernel_count router Icmp6OutTimeExcds)" "1 1"
}

is_refused() {
	run -1 talk ask "$@"
	assert_output "failed: Connection refused"
}

@test "wire: a backend's port unreachable reaches the client's socket" {
	lab_up --backends 1
	serve
	lab_stop backend1
	each_service is_refused --udp
}

# Which checksums of a capture tshark finds good and which bad: "icmp:good ip:bad ip:good...". It
# would judge the TCP checksum in ICMP's quote of a long packet, though most of that is missing.
verdicts() {
	dissect "$1" 'ip or ipv6' {icmp,icmpv6,ip,tcp,udp}.checksum.status icmp{,v6}.mtu |
		awk -F '[ ]' '
		BEGIN { split("icmp icmpv6 ip tcp udp", names, " ") }
		$6 || $7 { $4 = $5 = "" }
		{ for (i in names) { if ($i ~ /0/) print names[i] ":bad"; if ($i ~ /1/) print names[i] ":good" } }
	' | LC_ALL=C sort -u | paste -sd' '
}

provoke_every_kind_of_packet() {
	local hop_limit=([4]=ip-ttl [6]=ipv6-unicast-hops)

	carries_everything 100000
	answers_ping
	send_datagram "${hop_limit[FAMILY]}=1"
	ringlb backend drain "$MODE$FAMILY-tcp" backend1 >/dev/null
	ringlb backend drain "$MODE$FAMILY-udp" backend1 >/dev/null
	is_refused
	is_refused --udp
}

emits_good_checksums() {
	narrow_link back backend1 BACKEND_NET 1400
	# So that the kernel finishes, ahead of the captures, the checksums that it leaves to a NIC.
	lab_in gateway ethtool -K front tx off >/dev/null
	lab_in gateway ethtool -K back tx off >/dev/null
	serve "$@"
	capture front client eth0
	capture back switch to-gateway
	each_service provoke_every_kind_of_packet
	lab_stop front
	lab_stop back
	mergecap -w "$LAB_DIR/both.pcap" "$LAB_DIR"/{front,back}.pcap
	assert_equal "$(verdicts both)" "icmp:good icmpv6:good ip:good tcp:good udp:good"
}

@test "wire: tshark finds no bad checksum, and finds each kind once the capture is damaged" {
	lab_up --backends 1
	emits_good_checksums

	editcap -E 0.02 --seed 1 "$LAB_DIR"/{both,damaged}.pcap
	run -0 verdicts damaged
	assert_output --regexp 'icmp:bad.*icmpv6:bad.*ip:bad.*tcp:bad.*udp:bad'
}

@test "wire: tshark finds no bad checksum in tunnels of the other family" {
	lab_up --backends 1
	BACKEND_FAMILY=([4]=6 [6]=4) MODES=(ipip gue)
	emits_good_checksums
}

@test "wire: tshark finds no bad checksum on bridges" {
	lab_up --backends 1
	bridge_the_gateway
	emits_good_checksums --interface br-front --interface br-back
}
