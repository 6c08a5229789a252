# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Backends that `ringlb receive` sets up, in place of the lab's own preparations.

# Takes away the service addresses, the ARP settings and the decapsulator.
strip_backend() {
	local family number

	for family in 4 6; do
		for number in 10 11 12 13; do
			echo "address flush dev lo to ${SERVICE_NET[family]}$number"
		done
	done | lab_ip "$1"
	lab_in "$1" sysctl -qw net.ipv4.conf.all.{arp_ignore=0,arp_announce=0,rp_filter=1}
	if [[ -e $LAB_DIR/kernel-tunnels ]]; then
		printf '%s\n' 'link set tunl0 down' 'link set sit0 down' 'link delete tunnel6' \
			'fou del port 6080' 'fou del port 6080 -6' | lab_ip "$1"
	else
		lab_in "$1" tc qdisc del dev eth0 clsact
	fi
}

receive_on() {
	lab_in "$1" "$RINGLB" receive "${@:2}"
}

# For both service addresses, from the whole of the backends' segment.
receive_everything_on() {
	strip_backend "$1"
	receive_on "$1" "${SERVICE[@]}" --from "${BACKEND_NET[4]}0/24,${BACKEND_NET[6]}/64" >/dev/null
}

# receiver_count HOST COUNTER
receiver_count() {
	local program map

	program=$(lab_in "$1" tc filter show dev eth0 ingress | grep -oP ' id \K\d+')
	for map in $(bpftool -j prog show id "$program" | jq '.map_ids[]'); do
		[[ $(bpftool -j map show id "$map" | jq -r .name) == receiver_stats ]] || continue
		bpftool -j map dump id "$map" | jq -e "[.[].formatted.values[].value.$2] | add"
	done
}

# What `receive` remembers for --undo lies outside the lab's folder.
undo_receive_everywhere() {
	local namespace

	[[ -e $LAB_DIR/namespaces ]] || return 0
	while read -r namespace; do
		[[ $namespace != *-backend* ]] || receive_on "${namespace##*-}" --undo >/dev/null
	done <"$LAB_DIR/namespaces"
}
