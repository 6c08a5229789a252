#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# The daemon's choice between XDP and tc. Bridges and other programs are in links.bats.

load wire
load doctor

# Starts the daemon, and connections that keep talking.
hold_flows() {
	lab_start_daemon
	add_service web4 4 nat 1 -- --check none
	add_service web6 6 gue 1 -- --check none
	hold held4 "${SERVICE[4]}" --count 20 --interval 20
	hold held6 "${SERVICE[6]}" --count 20 --interval 20
}

release_flows() {
	release held4
	release held6
}

# Without a command, which would have the daemon look at the network.
has_xdp() {
	[[ $(lab_in gateway ip link show dev "$1") == *' xdp '* ]]
}

lacks_xdp() {
	! has_xdp "$1"
}

@test "hook: veths with their default offloads are served in tc, until a detach" {
	lab_up --backends 1
	lab_in client ethtool -K eth0 gro off
	lab_in switch ethtool -K to-gateway gro off
	restore_offloads
	echo 'metrics: 127.0.0.1:9464' >"$LAB_DIR/ringlb.yaml"
	hold_flows
	assert_attached front tc
	assert_json "$(upload "${SERVICE[4]}" --bytes "$BULK")" .intact
	assert_json "$(ringlb status --json)" '.problems == [] and
		all(.interfaces[]; .xdp == "off" and .cause == "veth_peer" and (.reason | test("gro on")))'
	run -0 lab_in gateway curl -s --noproxy '*' 127.0.0.1:9464/metrics
	assert_line 'ringlb_interface_info{interface="back",xdp="off"} 1'
	assert_line 'ringlb_interface_hook_info{interface="back",hook="tc",cause="veth_peer"} 1'
	run -0 doctor

	lab_stop_daemon KILL
	assert_reaches backend1 "${SERVICE[6]}"
	run -1 lab_in backend1 "$RINGLB" run --interface eth0 --state-dir "$STATE_DIR" --pin-dir "$PIN_DIR"
	assert_output --partial 'forward in another network namespace'
	run -1 lab_in gateway "$RINGLB" run --interface front --state-dir "$LAB_DIR/other" \
		--pin-dir "$LAB_DIR/bpf/other"
	assert_output --partial 'a ringlb with other pins'
	lab_start_daemon
	release_flows

	# An interface that the next daemon is not given is let go.
	lab_stop_daemon
	lab_start_daemon --interface front
	refute_regex "$(lab_in gateway tc qdisc show dev back)" clsact
	lab_stop_daemon
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert [ ! -e "$PIN_DIR" ]
	refute_regex "$(lab_in gateway tc qdisc show)" clsact
}

@test "hook: it follows the peers' offloads and the setting, and no connection breaks" {
	lab_up --backends 1
	echo 'hook: auto' >"$LAB_DIR/ringlb.yaml"
	hold_flows
	lab_in client ethtool -K eth0 tx on
	wait_until lacks_xdp front
	assert_attached back xdp
	assert_json "$(probe held4)" '.broken == 0'
	lab_in switch ethtool -K to-gateway gro off
	lab_in client ethtool -K eth0 tx off
	wait_until lacks_xdp back
	wait_until has_xdp front
	assert_json "$(probe held6)" '.broken == 0'
	lab_in switch ethtool -K to-gateway gro on
	wait_until has_xdp back

	for hook in tc xdp tc; do
		echo "hook: $hook" >"$LAB_DIR/ringlb.yaml"
		ringlb reload
		assert_attached front $hook
		assert_reaches backend1 "${SERVICE[4]}"
	done
	has_level driver-mode ok
	lab_stop_daemon
	lab_start_daemon --config "$LAB_DIR/ringlb.yaml" --interface front --interface back --hook auto
	assert_attached front xdp
	release_flows
	assert_equal "$(drop_count)" 0
}

@test "hook: a peer that the daemon may not look at means tc" {
	lab_up --backends 1
	lab_spawn daemon gateway setpriv --bounding-set -sys_admin,-net_broadcast "$RINGLB" run \
		--interface front --interface back --state-dir "$STATE_DIR" --pin-dir "$PIN_DIR"
	wait_until lab_daemon_has_settled
	assert_attached front tc
	assert_named driver-mode warning 'cannot see the offloads of the peer of front'
	add_service web 4 nat 1
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "hook: a driver that refuses is asked again when its queues change" {
	lab_up --backends 0
	lab_in gateway ip link add spare up type veth peer name far
	lab_in gateway ethtool -K far gro on tx off
	lab_in gateway ethtool -L far tx 2
	lab_in gateway ethtool -L spare rx 1
	run -1 lab_start_daemon --interface spare --hook xdp
	assert_output --regexp 'spare cannot have: .*rx queues'
	refute_regex "$(lab_in gateway tc qdisc show)" clsact
	lab_start_daemon --interface spare
	assert_named driver-mode warning 'spare is in tc.*rx queues'
	lab_in gateway ethtool -L spare rx 2
	wait_until has_xdp spare
}

@test "hook: an interface in tc that is made anew is attached again" {
	lab_up --backends 0
	lab_in gateway ip link add br0 index 7 up type bridge
	lab_start_daemon --interface br0
	lab_stop_daemon
	lab_in gateway ip link delete br0
	lab_in gateway ip link add br0 index 7 up type bridge
	lab_start_daemon --interface br0
	assert_attached br0 tc
	lab_in gateway ip link delete br0
	assert_json "$(ringlb status --json)" '.interfaces[0] | .hook == "none" and .xdp == "none"'
	lab_in gateway ip link add br0 up type bridge
	assert_attached br0 tc
	assert_equal "$(find "$PIN_DIR" -name 'tc_*' | wc -l)" 1
}

# start_with_driver NAME [ARGUMENT...]: the daemon is told that every link has this driver.
start_with_driver() {
	cc -shared -fPIC -D_GNU_SOURCE "$LAB_SOURCE/tests/system/pretend_driver.c" \
		-o "$BATS_TEST_TMPDIR/driver.so"
	PRETEND_DRIVER=$1 PRETEND_LRO=$LAB_DIR/lro LD_PRELOAD=$BATS_TEST_TMPDIR/driver.so \
		lab_start_daemon "${@:2}"
}

redirects() {
	lab_in gateway ethtool -S front | awk '/xdp_redirect/ { sum += $2 } END { print sum }'
}

# A veth receives on the sender's CPU.
ask_from_cpu() {
	lab_in client taskset -c "$1" traffic ask "${SERVICE[4]}" "$ECHO_PORT" --udp --count 10
}

@test "hook: a CPU that has no queue for redirects leaves its packets to tc" {
	lab_up --backends 1
	start_with_driver i40e
	add_service web 4 nat/udp 1 -- --check none
	assert_named driver-mode warning 'back has no queue for XDP redirects from CPU 1'
	ask_from_cpu 1
	assert_equal "$(redirects)" 0
	ask_from_cpu 0
	assert_equal "$(redirects)" 10
	printf '%s\n' front back | lab_in gateway xargs -I{} ethtool -L {} tx "$(nproc --all)"
	wait_until has_level driver-mode ok
	ask_from_cpu 1
	assert_equal "$(redirects)" 20
}

# Linux 6.3 and later know it of the veth itself.
@test "hook: tc sends on a link that takes no redirects" {
	lab_up --backends 1
	lab_in switch ethtool -K to-gateway gro off
	start_with_driver mlx4_en --interface front --interface back --hook xdp
	add_service web 4 nat 1
	assert_attached back xdp
	assert_named driver-mode warning 'back takes no XDP redirects'
	assert_reaches backend1 "${SERVICE[4]}"
	assert_equal "$(redirects)" 0
}

@test "hook: LRO is turned off at first, and means tc and a failure if it comes back" {
	lab_up --backends 0
	lab_in gateway ip tuntap add nic mode tap
	lab_in gateway ip link set nic up
	: >"$LAB_DIR/lro"
	start_with_driver hv_netvsc --interface nic
	assert [ ! -e "$LAB_DIR/lro" ]
	assert_attached nic xdp
	: >"$LAB_DIR/lro"
	wait_until lacks_xdp nic
	assert_named driver-mode warning 'ethtool -K nic lro off'
	assert_named offloads failure LRO
	rm "$LAB_DIR/lro"
	wait_until has_xdp nic
}

has_lost() {
	[[ $(ringlb status --json | jq '.interfaces[0].lost') == "$1" ]]
}

@test "hook: frames that the driver loses are counted, and are a problem" {
	lab_up --one-armed --backends 1
	echo '{hook: xdp, metrics: "127.0.0.1:9464"}' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 nat/udp 1 -- --check none
	ask "${SERVICE[4]}" --udp
	has_level driver-losses ok
	lab_in switch ethtool -K to-gateway gro off
	run -1 ask "${SERVICE[4]}" --udp --timeout 100
	wait_until has_lost "$(lab_in gateway ethtool -S front | awk '/xdp_tx_errors/ { print $2 }')"
	assert_json "$(ringlb status --json)" 'any(.problems[]; .check == "driver-losses")'
	run -0 lab_in gateway curl -s --noproxy '*' 127.0.0.1:9464/metrics
	assert_line --regexp '^ringlb_interface_lost_packets_total\{interface="front"\} [1-9]'
}

has_dropped() {
	(($(drop_count "$1")))
}

@test "hook: tc alone takes no frame from the wire for a punt" {
	local mark

	lab_up --backends 1
	lab_start_daemon --interface front --interface back --hook tc
	mark=$(bpftool -j map dump pinned "$PIN_DIR/identity" | jq -j '.[0].value[4:8][] | "\\" + .[1:]')
	printf '%b\1\0\2\0\0\0\1\20\10\0%060d' "$mark" 0 >"$LAB_DIR/frame"
	lab_in client socat -u - INTERFACE:eth0 <"$LAB_DIR/frame"
	wait_until has_dropped forged_handover
}
