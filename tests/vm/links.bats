#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2030,SC2031,SC2034,SC2153 # wire.bash reads and sets these
# Links that take kernel modules which a build machine may lack.

load ../system/wire

# tag HOST DEVICE ID NET_ARRAY HOST_NUMBER...: moves the addresses to DEVICE.ID.
tag() {
	lab_in "$1" ip link add link "$2" name "$2.$3" up type vlan id "$3"
	move_addresses "$1" "$4" "$2" "$2.$3" "${@:5}"
}

# A veth would pass the tag beside the frame, where XDP cannot see it. A wire has it in the frame.
send_tags_in_frames() {
	lab_in "$1" ethtool -K "$2" txvlan off >/dev/null
}

tag_clients() {
	send_tags_in_frames client eth0
	tag gateway front 10 CLIENT_NET 1
	tag client eth0 10 CLIENT_NET {10..13}
}

tag_backends() {
	send_tags_in_frames switch to-gateway
	tag gateway "$1" 20 BACKEND_NET 1
	tag backend1 eth0 20 BACKEND_NET 11
}

@test "vlan: a request loses its tag and a reply gets one, with the lower link named" {
	lab_up --backends 1
	tag_clients
	serve
	assert_attached front xdp
	each_service carries_everything
}

@test "vlan: two VLANs of one link are named, and a third is left to the kernel" {
	lab_up --one-armed --backends 1
	lab_in backend1 ip -4 rule delete table 1
	lab_in backend1 ip -6 rule delete table 1
	tag_clients
	tag_backends front
	serve --interface front.10 --interface front.20
	assert_attached front xdp
	each_service carries_everything
	# A few packets wait for a neighbour or need fragmenting. XDP itself sends the bulk.
	(($(event_count sent_through_kernel) < 100))

	lab_in gateway ip link add link front name front.30 up type vlan id 30
	move_addresses gateway CLIENT_NET front.10 front.30 1
	lab_in client ip link add link eth0 name eth0.30 up type vlan id 30
	move_addresses client CLIENT_NET eth0.10 eth0.30 10
	run -1 ask "${SERVICE[4]}"
	assert_output "failed: Network is unreachable"
}

@test "vlan: 802.1ad frames get tags of their own type" {
	MODES=(nat dsr) FAMILIES=(4)
	lab_up --backends 1
	lab_in gateway ip link add link back name outer up type vlan proto 802.1ad id 20
	lab_in backend1 ip link add link eth0 name outer up type vlan proto 802.1ad id 20
	lab_in switch ethtool -K to-gateway tx-vlan-stag-hw-insert off
	move_addresses gateway BACKEND_NET back outer 1
	move_addresses backend1 BACKEND_NET eth0 outer 11
	serve --interface front --interface back --interface outer
	assert_attached outer tc
	each_service transfer_both_ways 100000
}

# bond HOST NAME MEMBER...
bond() {
	local member

	{
		echo "link add $2 up type bond mode balance-xor xmit_hash_policy layer3+4 miimon 50"
		for member in "${@:3}"; do
			echo "link set $member down"
			echo "link set $member master $2"
		done
	} | lab_ip "$1"
}

# shellcheck disable=SC2016
received_bytes() {
	lab_in gateway awk -v name="$1:" '$1 == name { print $2 }' /proc/self/net/dev
}

has_received() {
	(($(received_bytes "$1") > $2))
}

start_upload() {
	lab_spawn "upload-$MODE$FAMILY" client traffic upload "$ADDRESS" "$ECHO_PORT" \
		--source "$SOURCE" --bytes $((1000 * MEGABYTE)) --interval 1000
}

finish_upload() {
	lab_stop "upload-$MODE$FAMILY"
	assert_json "$(report "upload-$MODE$FAMILY")" '.intact and .bytes > 0'
}

every_upload_runs() {
	(($(lab_in backend1 ss -Htn state established | wc -l) == ${#MODES[@]} * ${#FAMILIES[@]}))
}

@test "bond: transfers go on while it loses one member, gets it back and loses the other" {
	lab_up --backends 1
	lab_link gateway front2 client eth1
	bond gateway bond0 front front2
	bond client bond0 eth0 eth1
	move_addresses gateway CLIENT_NET front bond0 1
	move_addresses client CLIENT_NET eth0 bond0 {10..13}
	serve --interface bond0 --interface back
	assert_attached bond0 xdp
	each_service start_upload
	wait_until every_upload_runs

	lab_in client ip link set eth0 down
	wait_until has_received front2 $(($(received_bytes front2) + MEGABYTE / 2))
	printf 'link set %s\n' 'eth0 up' 'eth1 down' | lab_ip client
	wait_until has_received front $(($(received_bytes front) + MEGABYTE / 2))
	each_service finish_upload
}

# wireguard HOST PEER PEER_ADDRESS
wireguard() {
	lab_in "$1" ip link add wg0 up type wireguard
	lab_in "$1" wg set wg0 listen-port 51820 private-key "$LAB_DIR/$1.key" \
		peer "$(wg pubkey <"$LAB_DIR/$2.key")" endpoint "$3:51820" allowed-ips 0.0.0.0/0,::/0
}

@test "wireguard: it is the way to the backends" {
	use_remote_backend
	MODES=(ipip gue)
	(umask 077 && wg genkey >"$LAB_DIR/gateway.key" && wg genkey >"$LAB_DIR/router.key")
	wireguard gateway router "${BACKEND_NET[4]}2"
	wireguard router gateway "${BACKEND_NET[4]}1"
	route_to_remote wg0
	serve
	each_service carries_everything
	assert_some event_count sent_through_kernel
}
