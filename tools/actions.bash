# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What an operator and a client do in a lab of tools/topology.bash. Clients go to $ECHO_PORT.
#
#   ringlb ARGUMENT...
#   endpoint ADDRESS PORT                   with brackets where they are needed
#   add_service NAME FAMILY MODE[/udp] [N...] [-- OPTION...]    at ${SERVICE[FAMILY]}, with backends
#   add_backend SERVICE FAMILY N [OPTION...]                    named backendN
#   backend_status SERVICE BACKEND FIELD    from `status --json`
#   backend_is SERVICE BACKEND FIELD VALUE  for wait_until
#   drop_count REASON, event_count NAME     from the pinned maps
#   ask|upload|download|flood ADDRESS [OPTION...]
#   hold JOB ADDRESS [OPTION...]            returns once the flows are open
#   probe JOB                               talks on every flow, and prints the report
#   report JOB                              prints the last report
#   release JOB                             talks once more, and closes
# hold and release fail if any flow broke or moved.

# shellcheck disable=SC2153 # tools/topology.bash sets the variables
SERVICE=([4]="${SERVICE_NET[4]}10" [6]="${SERVICE_NET[6]}10")

ringlb() {
	"$RINGLB" "$@"
}

endpoint() {
	if [[ $1 == *:* ]]; then echo "[$1]:$2"; else echo "$1:$2"; fi
}

add_service() {
	local name=$1 family=$2 mode=${3%/udp} protocol=${3#"${3%/udp}"} numbers=() number

	shift 3
	while (($#)) && [[ $1 != -- ]]; do
		numbers+=("$1")
		shift
	done
	ringlb service add "$name" "$(endpoint "${SERVICE[family]}" "$ECHO_PORT")$protocol" \
		--mode "$mode" "${@:2}" >/dev/null || return
	for number in "${numbers[@]}"; do
		add_backend "$name" "$family" "$number" || return
	done
}

add_backend() {
	ringlb backend add "$1" "${BACKEND_NET[$2]}$((10 + $3))" --name "backend$3" "${@:4}" >/dev/null
}

backend_status() {
	ringlb status --json | jq -r --arg service "$1" --arg backend "$2" \
		".services[] | select(.name == \$service).backends[] | select(.name == \$backend).$3"
}

backend_is() {
	[[ $(backend_status "$1" "$2" "$3") == "$4" ]]
}

dump_map() {
	bpftool -j map dump pinned "$PIN_DIR/$1" | jq -c 'map(.formatted)'
}

# Without a reason: all of them.
drop_count() {
	dump_map drop_stats | jq --arg reason "${1:-}" \
		'[.[] | select(.key | endswith($reason)).values[].value.packets] | add // 0'
}

event_count() {
	dump_map event_stats | jq -e "[.[].values[].value.$1] | add"
}

ask() {
	lab_in client traffic ask "$1" "$ECHO_PORT" "${@:2}"
}

upload() {
	lab_in client traffic upload "$1" "$ECHO_PORT" "${@:2}"
}

download() {
	lab_in client traffic download "$1" "$ECHO_PORT" "${@:2}"
}

flood() {
	lab_in client traffic flood "$1" "$ECHO_PORT" "${@:2}"
}

report() {
	tail -n 1 "$LAB_DIR/$1.log"
}

has_reported() {
	(($(wc -l <"$LAB_DIR/$1.log") > $2))
}

is_unharmed() {
	[[ $(report "$1") == *'"broken":0,'*'"moved":0,'* ]] && return
	echo "flows of '$1' were harmed: $(report "$1")" >&2
	return 1
}

hold() {
	lab_spawn "$1" client traffic hold "$2" "$ECHO_PORT" "${@:3}"
	wait_until has_reported "$1" 0 && is_unharmed "$1"
}

probe() {
	local reports

	reports=$(wc -l <"$LAB_DIR/$1.log")
	lab_signal "$1" USR1 && wait_until has_reported "$1" "$reports" && report "$1"
}

release() {
	local reports

	reports=$(wc -l <"$LAB_DIR/$1.log")
	lab_signal "$1" TERM && wait_until lab_has_ended "$1" && has_reported "$1" "$reports" &&
		is_unharmed "$1"
}
