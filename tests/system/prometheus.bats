#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# /metrics, as curl, promtool and a real Prometheus see it from inside the gateway's namespace.

load helpers

EXAMPLES=$LAB_SOURCE/docs/examples
METRICS=127.0.0.1:9464
PROMETHEUS=127.0.0.1:9090

start() {
	lab_up --backends 2
	echo "metrics: $METRICS" >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
}

# get ENDPOINT/PATH [OPTION...]
get() {
	lab_in gateway curl --noproxy '*' --silent --show-error --fail --max-time 30 "${@:2}" "http://$1"
}

scrape() {
	get "${1:-$METRICS}/metrics"
}

query() {
	get $PROMETHEUS/api/v1/query --data-urlencode "query=$1" | jq -c .data.result
}

has_result() {
	[[ $(query "$1") == '[{'* ]]
}

# These three print "BACKEND VALUE" for one counter.
by_prometheus() {
	query "ringlb_backend_$1_total" | jq -r '.[] | "\(.metric.backend) \(.value[1])"' | sort
}

by_status() {
	ringlb status --json | jq -r ".services[].backends[] | \"\(.name) \(.$1)\"" | sort
}

by_bpftool() {
	local id name

	dump_map backends | jq -r '.[] | "\(.key) \(.value.backend)"' | while read -r id name; do
		bpftool -j map lookup pinned "$PIN_DIR/backend_stats" key "$id" 0 0 0 |
			jq -r "\"$name \([.formatted.values[].value.$1] | add)\""
	done | sort
}

all_agree() {
	local counter

	for counter in packets bytes reply_packets reply_bytes new_flows; do
		[[ $(by_prometheus $counter) == "$(by_status $counter)" ]] || return
		[[ $(by_bpftool $counter) == "$(by_status $counter)" ]] || return
	done
}

@test "prometheus: it reads the numbers of status and bpftool, and the dashboard's queries find them" {
	start
	add_service dns 4 nat/udp 1
	ringlb backend add dns "${BACKEND_NET[4]}12" --name 'b:[2]/@+'
	add_service empty 4 nat
	cat >"$LAB_DIR/prometheus.yml" <<-END
		rule_files: [$EXAMPLES/prometheus-rules.yml]
		scrape_configs: [{job_name: ringlb, scrape_interval: 1s, static_configs: [{targets: ["$METRICS"]}]}]
	END
	lab_spawn prometheus gateway prometheus --config.file "$LAB_DIR/prometheus.yml" \
		--storage.tsdb.path "$LAB_DIR/tsdb" --web.listen-address $PROMETHEUS
	scrape >"$LAB_DIR/scrape"
	run -0 promtool check metrics <"$LAB_DIR/scrape"
	assert_output ''

	wait_until has_result 'up == 1'
	ask "${SERVICE[4]}" --udp --count 60 --source-port 20000
	flood "${SERVICE[4]}" --count 7
	wait_until has_result 'ringlb_dropped_packets_total{reason="no_active_backend"} == 7'
	wait_until has_result 'sum(ringlb_backend_new_flows_total) == 60 and sum(ringlb_backend_open_flows) == 60'
	wait_until all_agree
	assert_equal "$(drop_count no_active_backend) $(by_status packets | wc -l)" "7 2"

	# shellcheck disable=SC2016 # Grafana's variables
	while read -r expression; do
		has_result "$expression" || fail "no data for $expression"
	done < <(jq -r '.panels[].targets[].expr' "$EXAMPLES/grafana-dashboard.json" |
		sed 's/\$__rate_interval/5m/g; s/\$instance\|\$service/.*/g')
	names=$(grep -oP '(?<![:\w])ringlb_\w+' "$EXAMPLES/prometheus-rules.yml")
	for name in $names; do
		grep -q "^${name}[ {]" "$LAB_DIR/scrape" || fail "the rules use $name, which is not exported"
	done
	names=$(awk '$2 == "TYPE" { print $3 }' "$LAB_DIR/scrape")
	for name in $names; do
		grep -q "\`$name\`" "$LAB_SOURCE/docs/metrics.md" || fail "docs/metrics.md lacks $name"
	done
}

@test "prometheus: the example rules pass their tests" {
	promtool test rules "$EXAMPLES/prometheus-rules.test.yml"
}

@test "prometheus: a SYN counts as one new flow, with a record or without" {
	start
	add_service kept 4 ipip 1 -- --check none
	add_service unkept 6 ipip 1 -- --check none --stateless
	for family in 4 6; do
		flood "${SERVICE[family]}" --kind syn --count 300
		flood "${SERVICE[family]}" --kind ack --count 200 --seed 2
	done
	wait_until backend_is kept backend1 packets 500
	wait_until backend_is unkept backend1 packets 500
	assert_equal "$(scrape | awk '/^ringlb_backend_new_flows_total/ { print $2 }' | xargs)" "300 300"
}

# Sends datagrams, and keeps the counters that a scrape then shows.
note_counters() {
	ask "${SERVICE[4]}" --udp --count "$1" >/dev/null
	scrape | grep '^ringlb_.*_total' >"$LAB_DIR/latest"
	assert_equal "$(cut -d' ' -f1 "$LAB_DIR/latest" | sort | uniq -d)" ''
	cat "$LAB_DIR/latest" >>"$LAB_DIR/history"
}

is_forgotten() {
	[[ $(dump_map backends | jq length) == 1 ]]
}

@test "prometheus: no counter runs backwards through a restart, a reused id and a name that moves" {
	lab_up --backends 2
	cat >"$LAB_DIR/ringlb.yaml" <<-END
		metrics: $METRICS
		timeouts: {tcp: 1s, udp: 1s, handshake: 1s, closing: 1s, closed-memory: 1s, idle-memory: 1s}
	END
	lab_start_daemon
	add_service dns 4 nat/udp 1 2
	id=$(backend_status dns backend1 id)
	note_counters 200
	lab_stop_daemon KILL
	lab_start_daemon
	note_counters 1
	assert_equal "$(cut -d' ' -f1 "$LAB_DIR/history" | sort | uniq -u)" ''

	total=$(ringlb status --json | jq '.services[0].packets')
	ringlb backend remove dns backend1 --force
	wait_until is_forgotten
	assert_json "$(ringlb status --json)" ".services[0].packets == $total"
	add_backend dns 4 1
	assert_equal "$(backend_status dns backend1 id)" "$id"
	note_counters 20
	ringlb backend set dns backend2 --port $((ECHO_PORT + 1))
	note_counters 20
	# shellcheck disable=SC2016
	run -0 awk '$1 in last && $2 < last[$1] { print } { last[$1] = $2 }' "$LAB_DIR/history"
	assert_output ''
}

reload_with() {
	printf '%s\n' "$@" >"$LAB_DIR/ringlb.yaml"
	ringlb reload
}

@test "prometheus: the port follows a reload, and one that cannot be bound changes nothing" {
	start
	lab_spawn squatter gateway traffic serve squatter 9500
	wait_until test -s "$LAB_DIR/squatter.log"
	run -1 reload_with 'metrics: 127.0.0.1:9500' 'flows: 2k'
	assert_output 'ringlb: metrics: cannot listen on 127.0.0.1:9500: Address already in use; give another port'
	run -1 ringlb reload --dry-run
	run -1 reload_with 'metrics: 192.0.2.99:9464'
	assert_output --partial 'give an address of this host'
	run -0 scrape
	assert_line 'ringlb_flow_table_capacity 1048576'

	reload_with 'metrics: 0.0.0.0:9464'
	scrape "${CLIENT_NET[4]}1:9464" >/dev/null
	reload_with 'metrics: "[::1]:9465"'
	scrape '[::1]:9465' >/dev/null
	ringlb config | grep -Fx 'metrics: "[::1]:9465"'
	run -7 scrape
	reload_with 'flows: 1m'
	run -7 scrape '[::1]:9465'

	lab_stop_daemon
	echo 'metrics: 127.0.0.1:9500' >"$LAB_DIR/ringlb.yaml"
	run -1 lab_start_daemon
	assert_output --partial 'cannot listen on 127.0.0.1:9500'
}

has_connections() {
	(($(lab_in gateway ss -Htn state established sport = :9464 | wc -l) == $1))
}

@test "prometheus: requests are limited in size, number and time" {
	start
	run -22 get $METRICS/
	assert_output --partial 404
	run ! get $METRICS/metrics --header "Padding: $(printf '%9000s' x | tr ' ' x)"
	run ! get $METRICS/metrics --request GET --data body
	run ! get $METRICS/metrics --request POST

	# Each sends a header a second, which an idle timeout would never end.
	# shellcheck disable=SC2016
	lab_spawn dawdlers gateway bash -c 'trap "" PIPE
		for _ in {1..40}; do exec {fd}<>/dev/tcp/127.0.0.1/9464; echo "GET /metrics HTTP/1.1" >&$fd; all+=($fd); done
		echo connected
		for _ in {1..120}; do for fd in "${all[@]}"; do echo "A: b" >&$fd; done 2>/dev/null; sleep 1; done'
	wait_until grep -q connected "$LAB_DIR/dawdlers.log"
	wait_until has_connections 16
	scrape >/dev/null
	wait_until has_connections 0
	run ! lab_has_ended dawdlers
}
