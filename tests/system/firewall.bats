#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# The host's own filters never see a service's traffic, so a service has prefixes of its own.

load wire

# is_admitted|is_denied CLIENT_NUMBER [OPTION...]
is_admitted() {
	run -0 ask "${SERVICE[FAMILY]}" --source "${CLIENT_NET[FAMILY]}$1" "${@:2}"
}

is_denied() {
	local before

	before=$(drop_count denied)
	run -1 ask "${SERVICE[FAMILY]}" --source "${CLIENT_NET[FAMILY]}$1" --timeout 100 "${@:2}"
	assert_output "failed: Connection timed out"
	(($(drop_count denied) > before))
}

# prefix CLIENT_NUMBER HOST_BITS
prefix() {
	echo "${CLIENT_NET[FAMILY]}$1/$(((FAMILY == 4 ? 32 : 128) - $2))"
}

@test "firewall: the longest prefix decides, and an allow list denies the rest" {
	lab_up --backends 1
	lab_start_daemon
	for FAMILY in 4 6; do
		add_service tcp$FAMILY $FAMILY nat 1 -- --allow "$(prefix 10 1)" --deny "$(prefix 11 0)"
		is_admitted 10
		is_denied 11
		is_denied 12

		add_service udp$FAMILY $FAMILY dsr/udp 1 -- --deny "$(prefix 10 1)" --allow "$(prefix 11 0)"
		is_denied 10 --udp
		is_admitted 11 --udp
	done
}

@test "firewall: a deny list stops new flows of its clients alone, and spares the open ones" {
	lab_up --backends 1
	lab_start_daemon
	for FAMILY in 4 6; do
		add_service web$FAMILY $FAMILY ipip 1
		hold held "${SERVICE[FAMILY]}" --count 10
		ringlb service set web$FAMILY --deny "$(prefix 10 0)"
		is_denied 10
		is_admitted 11
		release held

		ringlb service set web$FAMILY --deny ''
		is_admitted 10
	done
}

# A usual gateway: nothing comes in but neighbour discovery, and the inside goes out masqueraded.
raise_firewall() {
	lab_in gateway nft -f - <<-EOF
		table inet firewall {
			chain input {
				type filter hook input priority filter; policy drop
				icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept
			}
			chain forward {
				type filter hook forward priority filter; policy drop
				ct state invalid drop
				ct state established,related accept
				iifname back accept
			}
			chain postrouting {
				type nat hook postrouting priority srcnat
				oifname front masquerade
			}
		}
	EOF
}

@test "firewall: services work beside a default-drop, masquerading ruleset, which works too" {
	lab_up --backends 1
	narrow_link back backend1 BACKEND_NET 1400
	raise_firewall
	lab_spawn outside client traffic serve outside "$ECHO_PORT"
	serve
	each_service carries_everything

	wait_until grep -q ready "$LAB_DIR/outside.log"
	for family in 4 6; do
		run -1 ask "${BACKEND_NET[family]}11" --timeout 200
		run -0 lab_in backend1 traffic ask "${CLIENT_NET[family]}10" "$ECHO_PORT"
		assert_output --partial " $(endpoint "${CLIENT_NET[family]}1" '')"
	done
}

@test "firewall: what is sent through the kernel passes a default-drop ruleset as well" {
	lab_up --backends 1
	bridge_the_gateway
	# br_netfilter would reassemble IPv6 fragments ahead of ringlb, into a packet too big to send.
	lab_in gateway sysctl -eqw net.bridge.bridge-nf-call-ip6tables=0
	raise_firewall
	serve --interface br-front --interface br-back
	each_service carries_everything
}

# To the kernel these replies are forged: they come from outside, and from its own address.
@test "firewall: direct replies pass a gateway that has the service address and strict rp_filter" {
	lab_up --backends 1
	MODES=(dsr ipip gue)
	lab_addresses SERVICE_NET front 11 12 13 | lab_ip gateway
	lab_in gateway sysctl -qw net.ipv4.conf.all.rp_filter=1
	serve
	each_service carries_everything
}
