#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Connections and an upload through pool changes and crashes. `make soak` raises the sizes.

load helpers
load scenarios

: "${SOAK_CONNECTIONS:=500}" "${SOAK_CHANGES:=60}" "${SOAK_KILLS:=6}"

# In the form of POOL. Only an active backend may own slots, so this reads the data path too.
actual_pool() {
	ringlb status --json | jq -r --argjson size "$POOL_SIZE" '
		(.services[0].backends | map(select(.removed | not)) | INDEX(.name)) as $pool
		| [range($size) | $pool["backend\(. + 1)"] |
			if . == null then "-"
			elif (.state == "active") != (.share > 0) then "unpublished"
			else "\(.weight)\(if .state == "active" then "" else "d" end)" end] | join(" ")'
}

change_pool() {
	local started=${EPOCHREALTIME/[.,]/}

	choose_change 4
	ringlb backend "${CHANGE[@]}" >/dev/null
	change_microseconds=$((${EPOCHREALTIME/[.,]/} - started))
}

# The kill comes at a random moment of the change, or just after it. A change that was not
# acknowledged may be there or not, but whole.
change_pool_and_kill() {
	local old=${POOL[*]} delay=$((change_microseconds * (RANDOM % 125) / 100)) actual

	choose_change 4
	ringlb backend "${CHANGE[@]}" &>/dev/null &
	local command=$!
	sleep "${delay}e-6"
	lab_stop_daemon KILL
	if wait $command; then
		old=${POOL[*]}
	else
		interrupted=$((interrupted + 1))
	fi
	lab_start_daemon
	actual=$(actual_pool)
	[[ $actual == "$old" ]] || assert_equal "$actual" "${POOL[*]}"
	read -ra POOL <<<"unused $actual"
	unset 'POOL[0]'
}

# Either may be read in the middle of a chore, which needs more of both for a moment.
has_no_more_memory_than() {
	(($(daemon_memory) <= $1))
}

has_no_more_descriptors_than() {
	(($(daemon_descriptors) <= $1))
}

# The first half of the changes has all the kills; the second shows whether one daemon grows.
soak() {
	local half=$((SOAK_CHANGES / 2)) change memory descriptors interrupted=0 kills=0

	start_pool 4 "$1"
	ringlb service set web "${@:2}"
	hold held "${SERVICE[4]}" --count "$SOAK_CONNECTIONS" --interval 500
	lab_spawn upload client traffic upload "${SERVICE[4]}" "$ECHO_PORT" --bytes $((1 << 40)) --interval 10

	for ((change = 1; change <= SOAK_CHANGES; change++)); do
		if ((change <= half && change * SOAK_KILLS / half > kills)); then
			change_pool_and_kill
			kills=$((kills + 1))
		else
			change_pool
		fi
		if ((change == half + half / 4)); then
			assert_equal "$(actual_pool)" "${POOL[*]}"
			memory=$(daemon_memory) descriptors=$(daemon_descriptors)
		fi
	done

	assert_equal "$(actual_pool)" "${POOL[*]}"
	wait_until has_no_more_descriptors_than "$descriptors"
	echo "# $SOAK_CHANGES changes; $kills kills, $interrupted of them before the acknowledgement;" \
		"daemon from $memory to $(daemon_memory) kB, from $descriptors to $(daemon_descriptors) descriptors" >&3
	wait_until has_no_more_memory_than $((memory + 1024))
	refute lab_has_ended upload
	lab_stop upload
	assert_json "$(report upload)" '.intact and .bytes > 0'
	release held
	assert_equal "$(drop_count)" 0
	echo "# held $(report held); upload $(report upload)" >&3
}

@test "soak: nat" {
	lab_up --backends "$POOL_SIZE"
	soak nat --snat hairpin
}

@test "soak: snat" {
	lab_up --backends "$POOL_SIZE"
	soak nat --snat all
}

@test "soak: dsr" {
	lab_up --backends "$POOL_SIZE" --one-armed
	soak dsr --snat none
}

# The maps and the libraries leave the daemon about this much of the gateway's 160 MiB.
@test "with 4,096 backends the daemon keeps under 13 MiB of its own, after changes too" {
	lab_up --backends 1
	lab_in gateway ip route add 198.19.16.0/20 via "${BACKEND_NET[4]}11"
	echo "services: [{name: web, address: ${SERVICE[4]}, port: 80, check: none, backends: [" \
		198.19.{16..31}.{0..255}, ']}]' >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	ringlb backend set web 198.19.16.1 --weight 2
	ringlb backend drain web 198.19.16.2
	ringlb reload
	assert_json "$(ringlb status --json)" '.services[0].backends | length == 4096'
	wait_until has_no_more_memory_than $((13 << 10))
}
