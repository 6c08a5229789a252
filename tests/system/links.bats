#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# Links that XDP cannot drive natively, cannot send to, or must share. VLANs, bonds and WireGuard
# are in tests/vm.

load wire

serve_on_bridges() {
	serve --interface br-front --interface br-back
	assert_attached br-front tc
	assert_attached br-back tc
}

# More than a link's MTU in one, on average.
assert_packets_were_merged() {
	assert_json "$(ringlb status --json)" 'any(.services[].backends[]; .bytes > 1500 * .packets)'
}

@test "links: without native XDP, tc is used, and the reason is given" {
	lab_up --backends 1
	bridge_the_gateway
	serve_on_bridges
	run -0 ringlb status
	assert_output --regexp 'br-front.* tc: .*native'
	assert_regex "$(<"$LAB_DIR/daemon.log")" 'br-front.* tc: .*native'
}

# bats test_tags=vm
@test "links: a bridge carries what GRO has merged" {
	lab_up --backends 1
	bridge_the_gateway
	for link in front back; do
		# With `tx off` the sums are finished here, where the receivers will check them.
		lab_in gateway ethtool -K $link gro on tx off >/dev/null
	done
	serve_on_bridges
	each_service carries_everything
	assert_packets_were_merged
}

@test "links: a bridge carries unsegmented, unsummed packets, with offloads at their defaults" {
	lab_up --backends 1
	bridge_the_gateway
	restore_offloads
	serve_on_bridges
	each_service carries_everything
	assert_packets_were_merged
}

# bats test_tags=vm
@test "links: a bridge refuses unsummed packets with answers whose checksums are right" {
	lab_up --backends 1
	MODES=(nat)
	bridge_the_gateway
	restore_offloads
	lab_in gateway ethtool -K front tx off >/dev/null
	serve_on_bridges
	each_service add_empty_services
	each_service is_refused
	assert_equal "$(drop_count)" "$(event_count answers_sent)"
}

@test "links: a bridge carries merged packets in tunnels of the other family" {
	lab_up --backends 1
	MODES=(ipip gue) BACKEND_FAMILY=([4]=6 [6]=4)
	bridge_the_gateway
	restore_offloads
	lab_in gateway ethtool -K back tx off >/dev/null
	serve_on_bridges
	each_service carries_everything
}

@test "links: a bridge leaves no wrong UDP checksum on merged packets in gue over IPv6" {
	lab_up --backends 1
	MODES=(gue) FAMILIES=(6)
	bridge_the_gateway
	restore_offloads
	lab_in gateway ethtool -K back tx off >/dev/null
	lab_in switch ethtool -K to-gateway gro off >/dev/null
	serve_on_bridges
	capture out backend1 eth0
	each_service talk upload --bytes 200000
	assert_packets_were_merged
	wait_until has_captured out 140 'udp port 6080'
	# Of tshark's verdicts, 0 is a wrong checksum.
	run -0 dissect out gue udp.checksum.status
	assert_output
	refute_line 0
}

@test "links: a bridge cuts merged packets without DF to fit a narrow link" {
	lab_up --backends 1
	FAMILIES=(4)
	bridge_the_gateway
	narrow_link back backend1 BACKEND_NET 1280
	lab_in gateway ethtool -K front gro on >/dev/null
	lab_in gateway ethtool -K back tx off >/dev/null
	lab_in client sysctl -qw net.ipv4.ip_no_pmtu_disc=1
	serve_on_bridges
	each_service carries_everything
	assert_packets_were_merged
	assert_equal "$(drop_count)" 0
}

@test "links: tc on a macvlan sends back out of the link that it came in by" {
	lab_up --one-armed --backends 1
	lab_in gateway ip link add virtual link front up type macvlan
	move_addresses gateway CLIENT_NET front virtual 1
	lab_addresses BACKEND_NET virtual 1 | lab_ip gateway
	serve --interface virtual
	assert_attached virtual tc
	each_service carries_everything
}

@test "links: a native link and a bridge forward to each other" {
	lab_up --backends 1
	bridge_link back BACKEND_NET
	serve --interface front --interface br-back
	assert_attached front xdp
	each_service carries_everything
}

@test "links: the way out is a vxlan that is not attached" {
	lab_up --backends 1
	MODES=(dsr)
	POOL=REMOTE_NET
	for end in gateway:back:1:11 backend1:eth0:11:1; do
		IFS=: read -r host link own other <<<"$end"
		lab_ip "$host" <<-EOF
			link add overlay up type vxlan id 1 dstport 4789 remote ${BACKEND_NET[4]}$other dev $link
			$(lab_addresses REMOTE_NET overlay "$own")
		EOF
	done
	serve
	each_service carries_everything
	assert_some event_count sent_through_kernel
}

has_link() {
	lab_in "$1" ip link show dev "$2" up 2>/dev/null | grep -q LOWER_UP
}

# connect_tuns HOST OWN_ADDRESS OTHER_ADDRESS: joins a tun0 on the gateway to one on HOST.
connect_tuns() {
	local tun=TUN,tun-name=tun0,iff-no-pi,iff-up

	lab_spawn near-tun gateway socat "$tun" "UDP-DATAGRAM:$3:5000,bind=$2:5000"
	lab_spawn far-tun "$1" socat "$tun" "UDP-DATAGRAM:$2:5000,bind=$3:5000"
	wait_until has_link gateway tun0
	wait_until has_link "$1" tun0
	lab_in gateway ip link set tun0 mtu 1400
}

@test "links: the way to the backends is a tun device" {
	use_remote_backend
	MODES=(ipip gue)
	connect_tuns router "${BACKEND_NET[4]}1" "${BACKEND_NET[4]}2"
	route_to_remote tun0
	serve
	each_service carries_everything "$MEGABYTE"
	assert_some event_count sent_through_kernel
}

@test "links: the way back to the clients is a tun device" {
	lab_up --backends 1
	connect_tuns client "${CLIENT_NET[4]}1" "${CLIENT_NET[4]}17"
	lab_in client sysctl -qw net.ipv4.conf.tun0.rp_filter=0
	printf 'route add %s dev tun0\n' "${CLIENT_NET[4]}8/29" "${CLIENT_NET[6]}10/126" | lab_ip gateway
	serve
	each_service carries_everything "$MEGABYTE"
	assert_some event_count sent_through_kernel
}

# attach_stranger xdpdrv|xdpgeneric DEVICE
attach_stranger() {
	"${CLANG:-clang}" -O2 -target bpf -x c -c - -o "$LAB_DIR/stranger.o" <<-EOF
		__attribute__((section("xdp"))) int stranger(void *context) { return 2; }
	EOF
	bpftool prog load "$LAB_DIR/stranger.o" "$LAB_DIR/bpf/stranger"
	lab_in gateway bpftool net attach "$1" pinned "$LAB_DIR/bpf/stranger" dev "$2"
}

runs_behind_stranger() {
	lab_up --backends 1
	MODES=(nat gue) FAMILIES=(4)
	attach_stranger "$1" back
	before=$(lab_in gateway ip link show && lab_in gateway tc filter show dev front ingress)

	run -1 lab_start_daemon --interface front --interface back --hook xdp
	assert_output --regexp 'back.*stranger|stranger.*back'
	assert_equal "$(lab_in gateway ip link show && lab_in gateway tc filter show dev front ingress)" \
		"$before"

	serve
	assert_json "$(ringlb status --json)" \
		'.interfaces[1] | .hook == "tc" and .cause == "other_program" and (.reason | test("stranger"))'
	each_service carries_everything "$MEGABYTE"
	lab_stop_daemon
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert_equal "$(lab_in gateway ip link show && lab_in gateway tc filter show dev front ingress)" \
		"$before"
}

@test "links: ringlb runs behind another native XDP program, and leaves it there" {
	runs_behind_stranger xdpdrv
}

@test "links: ringlb runs behind another generic XDP program, and leaves it there" {
	runs_behind_stranger xdpgeneric
}

@test "links: a backend on the balancer's own host is refused with the reason" {
	lab_up --backends 0
	lab_start_daemon
	add_service web 4 nat
	run -1 ringlb backend add web "${BACKEND_NET[4]}1"
	assert_output --partial "this host"
	assert_json "$(ringlb status --json)" '.services[0].backends == []'
}
