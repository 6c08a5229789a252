# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Hosts in network namespaces, for tools/lab, tools/demo and the system tests. No link leads out.
#
#   two-armed   client eth0 -- front gateway back -- switch -- eth0 backend1, backend2...
#   one-armed   the client, the gateway's `front` and the backends all on the switch
#
#   services    192.0.2.10 to .13      2001:db8::10 to ::13      on each backend's loopback too
#   client      198.51.100.10 to .17   2001:db8:1::10 to ::17    the gateway is .1 and ::1
#   backendN    203.0.113.(10+N)       2001:db8:2::(10+N)        the gateway is .1 and ::1
#   remote      198.19.0.(10+N)        2001:db8:3::(10+N)        backends behind `router`
#   forged      198.18.0.0/16          2001:db8:f::/48           routed to the client, to die there
#
# Backends are ready for every mode, and run `traffic serve` on ports 7000 to 7003. Their
# direct-return replies bypass a one-armed gateway, and are routed through a two-armed one.
#
#   lab_select NAME            which lab the other functions mean; sets LAB_DIR and RINGLB_SOCKET
#   lab_up [--one-armed] [--backends N]     (3 by default)
#   lab_down
#   lab_in HOST COMMAND...
#   lab_spawn JOB HOST COMMAND...           in the background, output in $LAB_DIR/JOB.log
#   lab_signal JOB SIGNAL, lab_stop JOB [SIGNAL]
#   lab_start_daemon [ARGUMENT...], lab_stop_daemon [SIGNAL]
#   lab_nginx HOST                          answers on port 80 with the host's name
#   lab_backend N [router]                  one more backend, on the switch or behind the router
#   lab_router                              a hop: eth0 on the switch (.2, ::2), br0 beyond it
#   lab_host NAME, lab_link HOST IF HOST IF, lab_plug HOST IF [BRIDGE_HOST], lab_ip HOST <<<LINES
#   wait_until COMMAND...                   fails after $PATIENCE seconds

LAB_SOURCE=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD=$(cd "$LAB_SOURCE" && realpath -m "${BUILD:-build}")
PATH=$BUILD:$PATH:/usr/sbin:/sbin
: "${RINGLB:=$BUILD/ringlb}" "${PATIENCE:=60}"

# By family, so that "${BACKEND_NET[6]}11" is the IPv6 address of backend1.
SERVICE_NET=([4]=192.0.2. [6]=2001:db8::)
CLIENT_NET=([4]=198.51.100. [6]=2001:db8:1::)
BACKEND_NET=([4]=203.0.113. [6]=2001:db8:2::)
REMOTE_NET=([4]=198.19.0. [6]=2001:db8:3::)
FORGED_PREFIX=([4]=198.18.0.0/16 [6]=2001:db8:f::/48)
PREFIX_LENGTH=([4]=24 [6]=64)
ECHO_PORT=7000

# A long wait asks less often, and leaves the CPUs to the labs beside it.
wait_until() {
	local deadline=$((SECONDS + PATIENCE)) tries=0

	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "gave up after $PATIENCE s of waiting for: $*" >&2
			return 1
		fi
		if ((++tries < 10)); then sleep 0.02; else sleep 0.1; fi
	done
}

lab_select() {
	export LAB_NAME=$1
	export LAB_DIR=/run/ringlb-$LAB_NAME
	export PIN_DIR=$LAB_DIR/bpf/ringlb STATE_DIR=$LAB_DIR/state
	export RINGLB_SOCKET=$LAB_DIR/control.sock
}

# Not `ip netns exec`, whose mount namespace would keep other labs' pins alive.
lab_in() {
	nsenter --net="/run/netns/ringlb-$LAB_NAME-$1" "${@:2}"
}

lab_ip() {
	lab_in "$1" ip -batch -
}

# Descriptor 3 is the one that bats waits on.
lab_spawn() {
	: >"$LAB_DIR/$1.log"
	nsenter --net="/run/netns/ringlb-$LAB_NAME-$2" setsid "${@:3}" \
		</dev/null >>"$LAB_DIR/$1.log" 2>&1 3>&- &
	echo $! >"$LAB_DIR/$1.pid"
	disown $! 2>/dev/null || true # it may have ended already
}

lab_signal() {
	kill -s "$2" "$(<"$LAB_DIR/$1.pid")"
}

lab_has_ended() {
	local state=Z

	read -r _ _ state _ 2>/dev/null <"/proc/$(<"$LAB_DIR/$1.pid")/stat" || true
	[[ $state == Z ]]
}

lab_stop() {
	lab_has_ended "$1" || lab_signal "$1" "${2:-TERM}"
	wait_until lab_has_ended "$1"
}

lab_host() {
	echo "ringlb-$LAB_NAME-$1" >>"$LAB_DIR/namespaces"
	ip netns add "ringlb-$LAB_NAME-$1"
	lab_in "$1" sysctl -qw net.ipv6.conf.{all,default}.accept_dad=0 \
		net.ipv4.conf.{all,default,lo}.{rp_filter=0,send_redirects=0} \
		net.ipv4.conf.all.{arp_ignore=1,arp_announce=2} net.ipv4.ip_forward=0 "${@:2}"
}

lab_forwarding_host() {
	lab_host "$1" net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
}

# Both ends come up. Their indexes differ, or the kernel takes up to a second to see the carrier.
lab_link() {
	local index=$(($(<"$LAB_DIR/last-index") + 100))

	echo $index >"$LAB_DIR/last-index"
	lab_in "$1" ip link add "$2" index $index up type veth \
		peer name "$4" index $((index + 50)) netns "ringlb-$LAB_NAME-$3"
	lab_in "$3" ip link set "$4" up ${5:+master "$5"}
	# A veth takes frames from XDP only with GRO on, and must send it finished checksums.
	if [[ $1 == gateway ]]; then
		lab_in "$3" ethtool -K "$4" gro on tx off >/dev/null
	elif [[ $3 == gateway ]]; then
		lab_in "$1" ethtool -K "$2" gro on tx off >/dev/null
	fi
}

# The bridge's port is named after the host.
lab_plug() {
	lab_link "$1" "$2" "${3:-switch}" "to-$1" br0
}

# addresses NET_ARRAY DEVICE HOST_NUMBER...: lines for lab_ip, in both families.
lab_addresses() {
	local -n net=$1
	local number

	for number in "${@:3}"; do
		echo "address add ${net[4]}$number/24 dev $2"
		echo "address add ${net[6]}$number/64 dev $2 nodad"
	done
}

lab_has_kernel_tunnels() {
	[[ -r /proc/sys/kernel/modprobe ]] &&
		"$(</proc/sys/kernel/modprobe)" -qa ipip sit ip6_tunnel fou fou6
} 2>/dev/null

lab_decapsulate() {
	if [[ -e $LAB_DIR/kernel-tunnels ]]; then
		lab_ip "$1" <<-EOF
			link set tunl0 up
			link set sit0 up
			link add tunnel6 up type ip6tnl external
			fou add port 6080 gue
			fou add port 6080 gue -6
		EOF
		lab_in "$1" sysctl -qw net.ipv4.conf.{tunl0,sit0}.rp_filter=0
	else
		# Left to itself, tc would use any bpffs, and so perhaps that of a lab which is ending.
		lab_in "$1" env TC_BPF_MNT="$LAB_DIR/bpf" tc -batch - <<-EOF
			qdisc add dev eth0 clsact
			filter add dev eth0 ingress bpf da obj "$BUILD/tools/decapsulator/decapsulator.bpf.o" sec tc
		EOF
	fi
}

lab_backend() {
	local host=backend$1 nets=BACKEND_NET family number

	[[ ${2:-} == router ]] && nets=REMOTE_NET
	local -n own_net=$nets
	lab_host "$host"
	lab_plug "$host" eth0 "${2:-switch}"
	lab_spawn "$host" "$host" traffic serve "$host" $ECHO_PORT --count 4
	{
		echo "link set lo up"
		lab_addresses $nets eth0 $((10 + $1))
		for family in 4 6; do
			echo "route add default via ${own_net[family]}1"
			for number in 10 11 12 13; do
				echo "address add ${SERVICE_NET[family]}$number dev lo"
			done
		done
	} | lab_ip "$host"
	if [[ -e $LAB_DIR/one-armed && $nets == BACKEND_NET ]]; then
		for family in 4 6; do
			lab_in "$host" ip -$family -batch - <<-EOF
				route add ${CLIENT_NET[family]}0/${PREFIX_LENGTH[family]} dev eth0 table 1
				rule add from ${SERVICE_NET[family]}0/${PREFIX_LENGTH[family]} table 1
			EOF
		done
	fi
	lab_decapsulate "$host"
	wait_until grep -q ready "$LAB_DIR/$host.log"
}

lab_router() {
	local family

	lab_forwarding_host router
	lab_plug router eth0
	lab_ip router <<-EOF
		link set lo up
		link add br0 address 02:00:00:00:03:01 up type bridge mcast_snooping 0
		$(lab_addresses BACKEND_NET eth0 2)
		$(lab_addresses REMOTE_NET br0 1)
		route add default via ${BACKEND_NET[4]}1
		route add default via ${BACKEND_NET[6]}1
	EOF
	for family in 4 6; do
		echo "route add ${REMOTE_NET[family]}0/${PREFIX_LENGTH[family]} via ${BACKEND_NET[family]}2"
	done | lab_ip gateway
}

lab_nginx() {
	mkdir -p "$LAB_DIR/$1"
	cat >"$LAB_DIR/$1/nginx.conf" <<-EOF
		daemon off;
		master_process off;
		pid nginx.pid;
		error_log stderr;
		events {}
		http {
		    access_log off;
		    $(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
		    server {
		        listen 80;
		        listen [::]:80;
		        return 200 "$1\n";
		    }
		}
	EOF
	lab_spawn "nginx-$1" "$1" nginx -e stderr -p "$LAB_DIR/$1" -c nginx.conf
	wait_until test -s "$LAB_DIR/$1/nginx.pid"
}

# The gateway's interfaces, for `ringlb run`.
lab_interfaces() {
	if [[ -e $LAB_DIR/flat ]]; then
		echo eth0
	else
		echo front
		[[ -e $LAB_DIR/one-armed ]] || echo back
	fi
}

lab_switch() {
	lab_host switch net.ipv6.conf.default.disable_ipv6=1
	lab_in switch ip link add br0 up type bridge mcast_snooping 0
}

# The flooder knows the client and the gateway by their MAC addresses.
lab_wire_gateway() {
	local back=back family

	lab_forwarding_host gateway
	lab_host client
	lab_switch
	if [[ -e $LAB_DIR/one-armed ]]; then
		back=front
		lab_plug gateway front
		lab_plug client eth0
	else
		lab_link gateway front client eth0
		lab_plug gateway back
	fi
	{
		echo "link set lo up"
		echo "link set front address 02:00:00:00:01:01"
		lab_addresses CLIENT_NET front 1
		lab_addresses BACKEND_NET $back 1
		for family in 4 6; do
			echo "route add ${FORGED_PREFIX[family]} via ${CLIENT_NET[family]}10"
		done
	} | lab_ip gateway
	{
		echo "link set lo up"
		echo "link set eth0 address 02:00:00:00:01:10"
		lab_addresses CLIENT_NET eth0 {10..17}
		for family in 4 6; do
			echo "route add default via ${CLIENT_NET[family]}1 src ${CLIENT_NET[family]}10"
			echo "route add blackhole ${FORGED_PREFIX[family]}"
		done
	} | lab_ip client
}

lab_prepare() {
	mkdir "$LAB_DIR" "$LAB_DIR/bpf"
	mount -t bpf bpf "$LAB_DIR/bpf"
	echo 0 >"$LAB_DIR/last-index"
}

lab_up() {
	local backends=3 one_armed='' number

	while (($#)); do
		case $1 in
		--one-armed) one_armed=1 ;;
		--backends) backends=${2:-} && shift ;;
		*) echo "unknown option '$1'" >&2 && return 2 ;;
		esac
		shift
	done
	if [[ ! $backends =~ ^([0-9]|[1-8][0-9])$ ]]; then
		echo "--backends: '$backends' is not a number from 0 to 89" >&2
		return 2
	fi

	lab_prepare
	[[ -z $one_armed ]] || : >"$LAB_DIR/one-armed"
	! lab_has_kernel_tunnels || : >"$LAB_DIR/kernel-tunnels"
	lab_wire_gateway
	for ((number = 1; number <= backends; number++)); do
		lab_backend $number
	done
}

lab_down() {
	local pids

	if [[ -e $LAB_DIR/namespaces ]]; then
		mapfile -t pids < <(sed 's/^/netns pids /' "$LAB_DIR/namespaces" | ip -force -batch -)
		kill -KILL "${pids[@]}" 2>/dev/null || true
		sed 's/^/netns delete /' "$LAB_DIR/namespaces" | ip -force -batch - || true
	fi
	umount --lazy "$LAB_DIR/bpf" 2>/dev/null || true
	rm -rf --one-file-system "${LAB_DIR:?}"
}

lab_daemon_has_settled() {
	"$RINGLB" config &>/dev/null || lab_has_ended daemon
}

# Without arguments: $LAB_DIR/ringlb.yaml if it is there, and all the gateway's interfaces.
# shellcheck disable=SC2120
lab_start_daemon() {
	local arguments=("$@") interface

	if ((!$#)); then
		[[ ! -e $LAB_DIR/ringlb.yaml ]] || arguments=(--config "$LAB_DIR/ringlb.yaml")
		for interface in $(lab_interfaces); do
			arguments+=(--interface "$interface")
		done
	fi
	lab_spawn daemon gateway "$RINGLB" run --state-dir "$STATE_DIR" --pin-dir "$PIN_DIR" \
		"${arguments[@]}"
	wait_until lab_daemon_has_settled
	if lab_has_ended daemon; then
		cat "$LAB_DIR/daemon.log" >&2
		return 1
	fi
}

# shellcheck disable=SC2120
lab_stop_daemon() {
	lab_stop daemon "$@"
}
