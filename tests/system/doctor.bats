#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each test breaks something, sees `doctor` name it, runs the command it prints, and sees it pass.

load helpers
load doctor

start() {
	lab_up --backends 1
	lab_start_daemon
	add_service web "$@" 1
}

@test "a correctly built gateway has no failure" {
	start 4 nat
	add_service web6 6 dsr 1
	assert_reaches backend1 "${SERVICE[4]}"
	assert_reaches backend1 "${SERVICE[6]}"
	run -0 doctor --json
	assert_json "$output" 'all(.findings[]; .level == "ok")'
	assert_json "$output" '["kernel", "driver-mode", "veth-peers", "firewall"] - [.findings[].check] == []'
	assert_json "$(ringlb status --json)" '.problems == []'
}

@test "too many routes to do without forwarding are a failure, which status and the log show unasked" {
	start 4 nat
	add_service web6 6 nat 1
	lab_in gateway sysctl -qw net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0
	has_level forwarding ok
	lab_in gateway ip rule add dport 9 table 7
	assert_named forwarding warning 'IPv4 .* ignore'
	printf 'route add blackhole 198.19.%s\n' {0..63}.{0..255} | lab_ip gateway
	assert_named forwarding failure 'up to 16384 routes'
	run ! ask "${SERVICE[4]}" --timeout 200
	assert [ "$(drop_count forwarding_off)" -gt 0 ]
	assert_reaches backend1 "${SERVICE[6]}"
	printf 'rule add table %s\n' {1..16} | lab_in gateway ip -6 -batch -
	run -1 doctor
	assert_output --partial 'sysctl -w'
	run ringlb status
	assert_output --partial 'IPv4 forwarding is off on back'
	lab_stop_daemon
	lab_start_daemon
	wait_until grep -q 'IPv6 forwarding is off on back' "$LAB_DIR/daemon.log"
	assert_mended forwarding failure 'forwarding is off'
	assert_reaches backend1 "${SERVICE[4]}"
	assert_reaches backend1 "${SERVICE[6]}"
}

@test "a kernel without BTF is not called too old" {
	lab_up --backends 0
	without_btf() { lab_in gateway unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && "$@"' sh "$@"; }
	run -1 without_btf "$RINGLB" doctor --interface front
	assert_output --partial CONFIG_DEBUG_INFO_BTF
	# Without CAP_PERFMON the verifier refuses the programs, as it would there.
	run -1 without_btf setpriv --bounding-set -perfmon,-sys_admin "$RINGLB" run --interface front \
		--state-dir "$STATE_DIR" --pin-dir "$PIN_DIR"
	assert_output --partial CONFIG_DEBUG_INFO_BTF
}

@test "an interface that is down" {
	start 4 nat
	lab_in gateway ip link set front down
	assert_mended interfaces failure 'front is down'
}

@test "veth peers that lose frames or leave checksums unfinished, where XDP is insisted on" {
	lab_up --backends 1
	echo 'hook: xdp' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 nat 1
	lab_in client ethtool -K eth0 tx on
	assert_json "$(ringlb status --json)" '[.problems[].check] == ["veth-peers"]'
	lab_stop_daemon
	lab_start_daemon
	grep -q 'the peer of front' "$LAB_DIR/daemon.log"
	assert_mended veth-peers failure 'eth0, the peer of front, .*checksums'
	lab_in switch ethtool -K to-gateway gro off
	assert_mended veth-peers failure 'to-gateway, the peer of back, .*GRO is off'
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "a veth peer that cannot be visited is only a warning" {
	start 4 nat
	run -0 lab_in gateway setpriv --bounding-set -sys_admin "$RINGLB" doctor
	assert_output --partial 'checked only for root'
	# With an empty /run/netns, and no process in it, the client's namespace cannot be found.
	run -0 lab_in gateway unshare --mount sh -c "mount -t tmpfs none /run/netns && '$RINGLB' doctor"
	assert_output --partial 'the peer of front cannot be checked'
}

@test "an interface in tc is named with the driver's reason" {
	lab_up --backends 0
	lab_ip gateway <<-EOF
		link add br0 up type bridge
		link set back master br0
	EOF
	lab_in gateway ethtool -K back gro on
	lab_start_daemon --interface br0
	assert_named driver-mode warning 'br0 is in tc.*native'
	has_level offloads ok
}

@test "a fault of many backends is listed for a few" {
	local number

	start 4 dsr
	ringlb service set web --check none
	for number in {2..20}; do
		echo "neighbour add ${BACKEND_NET[4]}$((10 + number)) dev back lladdr 02:00:00:00:00:99"
	done | lab_ip gateway
	for number in {2..20}; do
		add_backend web 4 "$number"
	done
	lab_in gateway ip link set back down
	assert_named next-hops failure '^and 8 more'
}

@test "a tunnel without headroom" {
	start 6 gue
	assert_mended mtu warning 'back has MTU 1500 and web needs 1552'
}

@test "a link that stands on another is mended from below" {
	lab_up --backends 1
	lab_ip gateway <<-EOF
		address flush dev back
		link add upper link back up type macvlan
		$(lab_addresses BACKEND_NET upper 1)
	EOF
	lab_start_daemon
	add_service web 4 gue 1
	assert_mended mtu warning 'upper has MTU 1500'
	lab_stop_daemon
	lab_start_daemon --interface front --interface upper
	printf 'link set %s down\n' upper back | lab_ip gateway
	assert_mended interfaces failure 'upper is down'
}

@test "a backend with no route" {
	start 4 dsr
	lab_in gateway ip route add unreachable "${BACKEND_NET[4]}11"
	assert_named next-hops failure 'backend1 of web has no route'
}

@test "a dsr backend that a route puts behind a router" {
	start 4 dsr
	lab_router
	lab_in gateway ip route add "${BACKEND_NET[4]}11" via "${BACKEND_NET[4]}2"
	assert_named dsr-segment failure "backend1 of web .* router ${BACKEND_NET[4]}2"
	mend
	assert_equal "$(findings dsr-segment)" '[]'
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "a nat backend that a route puts behind an interface that is not attached" {
	start 4 nat
	lab_link gateway spare switch spare
	lab_in gateway ip route add "${BACKEND_NET[4]}11" dev spare
	assert_named nat-replies failure '--interface spare'
}

@test "a service address that nobody answers for" {
	local family

	lab_up --backends 1
	lab_start_daemon
	for family in 4 6; do
		ringlb service add web$family "$(endpoint "${CLIENT_NET[family]}100" "$ECHO_PORT")"
		add_backend web$family $family 1
		assert_mended service-address warning 'does not answer for it'
		assert_reaches backend1 "${CLIENT_NET[family]}100"
	done
}

@test "announcing is not refused for a port that this host uses on its own addresses" {
	lab_up --backends 1
	lab_spawn own gateway traffic serve gateway "$ECHO_PORT"
	wait_until grep -q ready "$LAB_DIR/own.log"
	lab_start_daemon
	ringlb service add web "${CLIENT_NET[4]}100:$ECHO_PORT"
	ringlb service add rest "${CLIENT_NET[4]}100:any/udp"
	add_backend web 4 1
	assert_named service-address warning 'does not answer for it'
	remedies=$(head -n 1 <<<"$remedies")
	mend
	assert_reaches backend1 "${CLIENT_NET[4]}100"
}

@test "a remedy runs the program that printed it, against the same daemon" {
	local socket=$RINGLB_SOCKET

	lab_up --backends 0
	lab_start_daemon
	ringlb service add web "${CLIENT_NET[4]}100:$ECHO_PORT"
	# Were --socket left out, the remedy would find no daemon here.
	as_typed() { PATH=$LAB_DIR RINGLB_SOCKET=$LAB_DIR/none "$@"; }
	remedies=$(as_typed "$RINGLB" doctor --socket "$socket" | sed -n 's/.*to mend it: //p')
	as_typed "$BASH" -ec "$remedies"
	has_level service-address ok
}

@test "a service address that needs a route is a warning until a packet comes" {
	start 4 nat
	assert_named service-address warning "ip route add ${SERVICE[4]} via"
	assert_reaches backend1 "${SERVICE[4]}"
	has_level service-address ok
}

@test "nat clients on the backends' own subnet" {
	lab_up --backends 1
	lab_start_daemon
	ringlb service add web "${BACKEND_NET[4]}100:$ECHO_PORT"
	add_backend web 4 1
	assert_mended nat-clients warning 'the subnet of its address'
}

@test "a tc filter that runs before ringlb's" {
	start 4 nat
	lab_in gateway tc filter add dev front ingress priority 1 protocol all handle 7 \
		bpf bytecode '1,6 0 0 4294967295'
	assert_mended tc-filters warning "before ringlb's on front"
}

@test "ringlb's tc filter, when another kind has taken its place" {
	start 4 nat
	kill -STOP "$(<"$LAB_DIR/daemon.pid")"
	lab_in gateway tc filter delete dev front ingress priority 1
	lab_in gateway tc filter add dev front ingress priority 1 protocol all u32 match u32 0 0
	kill -CONT "$(<"$LAB_DIR/daemon.pid")"
	assert_named tc-filters failure 'gone from front'
	run -1 ringlb reload
	assert_output --partial 'has another kind at priority 1'
	mend
	wait_until has_level tc-filters ok
}

@test "an egress chain that drops by default judges probes, and handed-over packets only from below" {
	lab_up --backends 1
	lab_in gateway nft -f - <<-EOF
		table netdev edge {
			chain out { type filter hook egress device back priority 0; policy drop; }
		}
	EOF
	lab_in gateway ip neighbour flush dev back
	lab_start_daemon --interface front
	add_service web 4 dsr 1
	assert_mended firewall failure 'chain out of table netdev edge drops ARP'
	add_service web6 6 dsr 1
	assert_mended firewall warning 'may drop neighbour discovery'
	wait_until backend_is web backend1 problem null
	wait_until backend_is web6 backend1 problem null
	assert_reaches backend1 "${SERVICE[4]}"
	assert_reaches backend1 "${SERVICE[6]}"

	lab_ip gateway <<-EOF
		address flush dev back
		link add br0 up type bridge
		link set back master br0
		$(lab_addresses BACKEND_NET br0 1)
	EOF
	assert_named firewall warning 'on back, below br0'
	wait_until backend_is web backend1 problem null
	run ! ask "${SERVICE[4]}" --timeout 500
	lab_in gateway nft add rule netdev edge out ip daddr "${SERVICE[4]}" accept comment ringlb
	has_level firewall ok
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "a forward chain that drops by default matters only on an interface that is not attached" {
	start 4 dsr
	lab_in gateway nft -f - <<-EOF
		table inet filter {
			chain forward {
				type filter hook forward priority 0; policy accept;
				ct state established accept
				counter reject
			}
		}
	EOF
	has_level firewall ok
	assert_reaches backend1 "${SERVICE[4]}"
	lab_stop_daemon
	lab_start_daemon --interface front
	run ! ask "${SERVICE[4]}" --timeout 500
	assert_mended firewall warning 'reply through back, which is not attached'
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "a name that means something to the shell is quoted in the command" {
	lab_up --backends 0
	lab_in gateway ip link add spare up type veth peer "it's;\$x"
	lab_in gateway ip link set "it's;\$x" up
	lab_start_daemon --interface spare
	assert_mended veth-peers warning 'the peer of spare'
	wait_until has_level driver-mode ok
}

@test "without a daemon, the config file is examined" {
	lab_up --backends 1
	cat >"$LAB_DIR/ringlb.yaml" <<-EOF
		interfaces: [front, back, gone]
		services:
		  - {name: web, address: ${SERVICE[4]}, port: 80, backends: [{address: ${BACKEND_NET[4]}11}]}
		  - {name: lost, address: ${CLIENT_NET[4]}100, port: 80}
	EOF
	run -1 doctor --config "$LAB_DIR/ringlb.yaml"
	assert_output --partial 'there is no interface gone'
	assert_output --partial 'every backend can be reached'
	# No daemon would take a command.
	assert_output --partial 'announce: address'
	refute_output --partial 'service set'
}
