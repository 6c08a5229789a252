# SPDX-License-Identifier: MIT
# The doctor's checks of links that take kernel modules which a build machine may lack.

load ../system/helpers
load ../system/doctor

@test "doctor: VLAN tags that XDP cannot see" {
	lab_up --backends 0
	lab_in gateway ip link add front.7 link front up type vlan id 7
	lab_start_daemon --interface front.7
	assert_named driver-mode warning 'front.7 is in tc.*VLAN tags'
	assert_mended veth-peers warning 'eth0, the peer of front, .*VLAN tags'
	wait_until has_level driver-mode ok
}

@test "doctor: the peer of a bond's member" {
	lab_up --backends 0
	lab_ip gateway <<-EOF
		link add bond0 up type bond mode active-backup
		link set front down
		link set front master bond0
	EOF
	lab_start_daemon --interface bond0
	lab_in client ethtool -K eth0 tx on
	assert_named driver-mode warning 'bond0 is in tc'
	assert_mended veth-peers warning 'the peer of front'
}
