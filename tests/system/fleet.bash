# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Several balancers in one lab. The lab's `gateway` runs no ringlb here: it is the router, and
# backends' direct replies go through it and past the balancers.
#
#   client -- gateway -- switch -+- eth0 backendN    203.0.113.(10+N)    2001:db8:2::(10+N)
#                                +- eth0 balancerN   203.0.113.(200+N)   2001:db8:2::(200+N)
#
#   lab_up --backends 3
#   fleet_file <<<'services: ...'    the config file of the balancers that are made from now on
#   ecmp_up 1 2 3                    BIRD on the router, and these balancers with BIRD
#   ecmp_await "${SERVICE[4]}" 1 2 3 until the router spreads the address over just these
#   ecmp_join 4                      one more; to replace one, balancer_kill 1 and ecmp_join 4
#
#   balancer_up N                    a host with ringlb, and nothing that attracts traffic
#   balancer_start N, balancer_stop N [SIGNAL]      its daemon; the file is $LAB_DIR/balancerN.yaml
#   balancer_kill N                  as if its power failed
#   on N COMMAND...                  ringlb, backend_status, drop_count... act on that balancer
#   on_each 'N...' COMMAND...

EXAMPLES=$LAB_SOURCE/docs/examples
ETCD=${BACKEND_NET[4]}5

fleet_file() {
	cat >"$LAB_DIR/fleet.yaml"
}

on() {
	RINGLB_SOCKET=$LAB_DIR/balancer$1.sock PIN_DIR=$LAB_DIR/bpf/balancer$1 \
		STATE_DIR=$LAB_DIR/balancer$1 "${@:2}"
}

on_each() {
	local balancer

	for balancer in $1; do
		on "$balancer" "${@:2}" || return
	done
}

balancer_has_settled() {
	on "$1" ringlb config &>/dev/null || lab_has_ended "balancer$1"
}

balancer_start() {
	local host=balancer$1

	# shellcheck disable=SC2016
	on "$1" lab_spawn "$host" "$host" unshare --uts sh -c 'hostname "$0" && exec "$@"' "$host" \
		"$RINGLB" run --interface eth0 \
		--config "$LAB_DIR/$host.yaml" --state-dir "$LAB_DIR/$host" --pin-dir "$LAB_DIR/bpf/$host"
	wait_until balancer_has_settled "$1"
	! lab_has_ended "$host" || fail "$(<"$LAB_DIR/$host.log")"
}

balancer_stop() {
	lab_stop "balancer$1" "${@:2}"
}

# Another host on the switch: fleet_host NAME HOST_NUMBER
fleet_host() {
	lab_host "$1"
	lab_plug "$1" eth0
	lab_ip "$1" <<-EOF
		link set lo up
		$(lab_addresses BACKEND_NET eth0 "$2")
		route add default via ${BACKEND_NET[4]}1
		route add default via ${BACKEND_NET[6]}1
	EOF
}

balancer_up() {
	fleet_host "balancer$1" $((200 + $1))
	lab_in switch ethtool -K "to-balancer$1" gro on tx off >/dev/null
	cp "$LAB_DIR/fleet.yaml" "$LAB_DIR/balancer$1.yaml"
	balancer_start "$1"
}

# Off the switch first, so that nothing on it can say goodbye.
balancer_kill() {
	local pids

	lab_in switch ip link set "to-balancer$1" nomaster
	mapfile -t pids < <(ip netns pids "ringlb-$LAB_NAME-balancer$1")
	kill -KILL "${pids[@]}"
}

# start_bird HOST EXAMPLE
start_bird() {
	lab_spawn "bird-$1" "$1" bird -f -c "$EXAMPLES/$2" -s "$LAB_DIR/bird-$1.sock"
}

ecmp_join() {
	balancer_up "$1"
	start_bird "balancer$1" bird-balancer.conf
}

ecmp_up() {
	local balancer

	lab_in gateway sysctl -qw net.ipv{4,6}.fib_multipath_hash_{policy=3,fields=0x37}
	start_bird gateway bird-router.conf
	for balancer; do
		ecmp_join "$balancer"
	done
}

# The numbers of the balancers to which the router sends an address.
ecmp_paths() {
	local family=4

	[[ $1 != *:* ]] || family=6
	lab_in gateway ip -$family route show "$1" | grep -oP 'via \S+[.:]2\K\d\d' |
		sed 's/^0//' | sort -n | paste -sd' '
}

ecmp_has_paths() {
	[[ $(ecmp_paths "$1") == "${*:2}" ]]
}

# Until BFD is up, a balancer's death would be noticed only by BGP's hold timer.
ecmp_is_watching() {
	(($(birdc -s "$LAB_DIR/bird-gateway.sock" show bfd sessions | grep -cw Up) >= $1))
}

ecmp_await() {
	wait_until ecmp_has_paths "$@" && wait_until ecmp_is_watching $(($# - 1))
}

# start_etcd [SCHEME [OPTION...]], after fleet_host etcd 5
start_etcd() {
	local url=${1:-http}://$ETCD:2379

	lab_spawn etcd etcd etcd --data-dir "$LAB_DIR/etcd" --heartbeat-interval 10 \
		--election-timeout 100 --listen-client-urls "$url" --advertise-client-urls "$url" "${@:2}"
}

fleet_teardown() {
	[[ -n ${BATS_TEST_COMPLETED:-} ]] || tail -n 15 "$LAB_DIR"/{balancer,bird,keepalived}*.log 2>/dev/null || true
	common_teardown
}
