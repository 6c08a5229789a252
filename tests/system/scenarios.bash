# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Ordeals for open connections. Each builds a lab and leaves the job `held` running, for the test
# to judge: the real program must harm none of its flows, and a mutant must harm some.

POOL_SIZE=6

# start_with_service FAMILY MODE [SETTING [GLOBAL_SETTING]]: `web` has three backends from the start,
# so that no slot has a previous owner yet.
start_with_service() {
	cat >"$LAB_DIR/ringlb.yaml" <<-EOF
		${4:-}
		services:
		  - name: web
		    address: "${SERVICE[$1]}"
		    port: $ECHO_PORT
		    mode: $2
		    ${3:-}
		    backends:
		      - {name: backend1, address: "${BACKEND_NET[$1]}11"}
		      - {name: backend2, address: "${BACKEND_NET[$1]}12"}
		      - {name: backend3, address: "${BACKEND_NET[$1]}13"}
	EOF
	lab_start_daemon
}

# POOL[N] is backendN as it should be: its weight, with "d" after it if it drains, or "-".
start_pool() {
	RANDOM=${SEED:-1}
	start_with_service "$@"
	POOL=([1]=1 1 1 - - -)
}

# Chooses a change that leaves a backend active: sets CHANGE to its arguments, and edits POOL.
choose_change() {
	local family=$1 number=$((RANDOM % POOL_SIZE + 1)) weight=$((RANDOM % 5 + 1))
	local name=backend$number others=("${POOL[@]}") roll=$((RANDOM % 3))

	unset "others[number - 1]"
	if [[ ${POOL[number]} == - ]]; then
		CHANGE=(add web "${BACKEND_NET[family]}1$number" --name "$name" --weight "$weight")
		POOL[number]=$weight
	elif [[ ${POOL[number]} == *d ]] && ((roll)); then
		CHANGE=(remove web "$name")
		POOL[number]=-
	elif [[ ${POOL[number]} == *d ]]; then
		CHANGE=(resume web "$name")
		POOL[number]=${POOL[number]%d}
	elif ((roll)) && [[ "${others[*]} " == *[0-9]\ * ]]; then
		CHANGE=(drain web "$name")
		POOL[number]+=d
	else
		POOL[number]=$((POOL[number] % 5 + 1))
		CHANGE=(set web "$name" --weight "${POOL[number]}")
	fi
}

# pool_churn FAMILY MODE: 1,000 connections that talk after each of 50 random changes. Halfway the
# job `later` opens 200 more, in slots whose previous owners would mislead them.
pool_churn() {
	local change

	lab_up --backends $POOL_SIZE --one-armed
	start_pool "$@"
	hold held "${SERVICE[$1]}" --count 1000 --quiet
	for ((change = 1; change <= 50; change++)); do
		choose_change "$1"
		ringlb backend "${CHANGE[@]}" >/dev/null
		probe held >/dev/null
		((change != 25)) || hold later "${SERVICE[$1]}" --count 200 --quiet || true
	done
}

# flood_during_add FAMILY MODE KIND: quiet flows fill half of a small table. Ten times its capacity
# in forged packets arrives before a backend that takes nearly every slot joins, and as many after.
flood_during_add() {
	local capacity=${FLOODED_CAPACITY:-2048} family=$1 options=(--count 1024 --quiet)

	[[ $2 != */udp ]] || options+=(--udp)
	lab_up
	echo "flows: $capacity" >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web "$family" "$2" 1 2
	hold held "${SERVICE[family]}" "${options[@]}"
	probe held >/dev/null

	flood "${SERVICE[family]}" --kind "$3" --count $((10 * capacity))
	start_flood "${SERVICE[family]}" --kind "$3" --seed 1
	add_backend web "$family" 3 --weight 1000
	lab_stop flood
	flood "${SERVICE[family]}" --kind "$3" --count $((10 * capacity)) --seed 32
}

# stateless_change FAMILY: connections that have no records when nearly every slot moves.
stateless_change() {
	lab_up --backends 4 --one-armed
	start_with_service "$1" dsr 'stateless: true'
	hold held "${SERVICE[$1]}" --count 300 --quiet
	probe held >/dev/null
	assert_equal "$(event_count flows_recorded)" 0
	add_backend web "$1" 4 --weight 1000
}

# daemon_killed [HOLD_OPTION...]: connections that must talk while no daemon runs.
daemon_killed() {
	lab_up
	start_with_service 4 nat
	hold held "${SERVICE[4]}" --count 100 --quiet "$@"
	lab_stop_daemon KILL
}

# xdp_left_alone [HOLD_OPTION...]: the same without the tc filters, which could carry them too.
xdp_left_alone() {
	daemon_killed "$@"
	printf 'qdisc delete dev %s clsact\n' front back | lab_in gateway tc -batch -
}

# Each reload replaces the whole pool, and makes another service anew, whose backend must get nothing.
write_pools() {
	cat >"$LAB_DIR/ringlb.yaml" <<-EOF
		services:
		  - name: swapped
		    address: ${SERVICE[4]}
		    port: 9
		    protocol: udp
		    mode: dsr
		    stateless: true
		    check: none
		    backends: [{address: ${BACKEND_NET[4]}1$1}, {address: ${BACKEND_NET[4]}1$2}]
		  - name: bystander
		    address: ${SERVICE_NET[4]}11
		    port: $((1000 + $3))
		    backends: [{address: ${BACKEND_NET[4]}15}]
	EOF
}

# swap_under_load SWAPS: the jobs cpuN send all the while.
swap_under_load() {
	local first second cpu swap

	lab_up --backends 5
	write_pools 1 2 0
	lab_start_daemon
	# Each sender runs the data path on its own CPU.
	read -r first second _ < <(taskset -cp $$ | sed 's/.*: //; s/[-,]/ /g')
	for cpu in "$first" "${second:?this test needs two CPUs}"; do
		lab_spawn "cpu$cpu" client taskset -c "$cpu" traffic flood "${SERVICE[4]}" 9 --kind udp \
			--count 1000000000 --seconds 300
	done
	for ((swap = 1; swap <= $1; swap++)); do
		write_pools $((swap % 2 * 2 + 1)) $((swap % 2 * 2 + 2)) $swap
		ringlb reload >/dev/null
	done
	lab_stop "cpu$first"
	lab_stop "cpu$second"
}

# backend1 is removed with its connections open and backend3 with none. Once backend3's id is free,
# two newcomers take the lowest free ids.
ids_reused() {
	lab_up --backends 5
	echo 'timeouts: {handshake: 1s}' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	add_service web 4 nat 1 2
	hold held "${SERVICE[4]}" --count 100 --quiet --timeout 3000
	ringlb backend remove web backend1 >/dev/null
	sleep 3 # past the handshake timeout, so that no slot remembers it
	add_backend web 4 3
	ringlb backend remove web backend3 >/dev/null
	wait_until is_forgotten backend3
	add_backend web 4 4
	add_backend web 4 5
}

is_forgotten() {
	! dump_map backends | grep -q "\"$1\""
}

# 3,000 packets: a third to a backend, a third denied, and a third to a service without a backend.
flood_of_all_kinds() {
	lab_up --backends 1
	lab_start_daemon
	add_service web 4 dsr/udp 1
	add_service empty 4 dsr
	add_service denying 6 dsr 1 -- --deny "${FORGED_PREFIX[6]}"
	flood "${SERVICE[4]}" --kind udp --count 1000
	flood "${SERVICE[4]}" --kind syn --count 1000
	flood "${SERVICE[6]}" --kind syn --count 1000
	wait_until backend_is web backend1 packets 1000
}

is_all_accounted_for() {
	[[ $(drop_count no_active_backend) == 1000 && $(drop_count denied) == 1000 && $(drop_count) == 2000 ]]
}

# Until `lab_stop flood`.
start_flood() {
	lab_spawn flood client traffic flood "$1" "$ECHO_PORT" --count 1000000000 --seconds 120 "${@:2}"
}

# The daemon's own memory in kilobytes, without the maps that it shares with the kernel.
daemon_memory() {
	awk '$1 == "RssAnon:" { print $2 }' "/proc/$(<"$LAB_DIR/daemon.pid")/status"
}
