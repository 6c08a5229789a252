# SPDX-License-Identifier: MIT
# Moving in from IPVS, with the kernel's own table and the real ipvsadm.

load ../system/helpers

@test "import: what IPVS served, ringlb serves, and the rest is named by line" {
	lab_up --backends 2
	modprobe -a ip_vs sctp
	lab_in gateway ipvsadm-restore <<-EOF
		-A -t 192.0.2.10:7000 -s wrr
		-a -t 192.0.2.10:7000 -r 203.0.113.11:7001 -m -w 3
		-a -t 192.0.2.10:7000 -r 203.0.113.12:7000 -m -w 0
		-A -t 192.0.2.11:0 -s sh -p 300 -M 255.255.255.0
		-a -t 192.0.2.11:0 -r 203.0.113.12:0 -g
		-A -u [2001:db8::10]:7000 -s mh -b mh-port
		-a -u [2001:db8::10]:7000 -r [2001:db8:2::11]:7000 -i
		-a -u [2001:db8::10]:7000 -r 203.0.113.12:7000 -i
		-A -t [2001:db8::11]:7000 -s mh -b mh-port
		-a -t [2001:db8::11]:7000 -r [2001:db8:2::12]:7000 -i --tun-type gue --tun-port 6080
		-a -t [2001:db8::11]:7000 -r [2001:db8:2::11]:7000 -i --tun-type gre
		-A --sctp-service 192.0.2.12:7000
		-A -f 7
	EOF
	lab_in gateway ipvsadm-save -n >"$LAB_DIR/rules"
	lab_in gateway ipvsadm --clear
	ringlb import --interface front --interface back <"$LAB_DIR/rules" >"$LAB_DIR/ringlb.yaml" \
		2>"$LAB_DIR/remarks"

	run -0 cat "$LAB_DIR/remarks"
	assert_equal ${#lines[@]} 5
	for case in 'wrr:scheduler wrr' '255.0:-M 255' 'gre:left out' 'sctp:left out' '-f 7:left out'; do
		line=$(grep -n -- "${case%:*}" "$LAB_DIR/rules")
		assert_line --partial "stdin:${line%%:*}: ${case#*:}"
	done

	lab_start_daemon --config "$LAB_DIR/ringlb.yaml"
	assert_json "$(ringlb status --json)" '[.services[] | [.mode, .affinity, .backends[].weight]] | sort ==
		[["dsr", "client", 1], ["gue", "flow", 1], ["ipip", "flow", 1, 1], ["nat", "flow", 3, 0]]'
	wait_until backend_is tcp-192.0.2.10-7000 203.0.113.11 share 1
	wait_until backend_is tcp-2001:db8::11-7000 2001:db8:2::12 share 1
	run -0 ask 192.0.2.10
	assert_output --partial 'backend1 203.0.113.11:7001 '
	assert_reaches backend2 192.0.2.11
	assert_reaches 'backend1 backend2' 2001:db8::10 --udp
	assert_reaches backend2 2001:db8::11
}
