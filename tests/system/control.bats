#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The control socket and the daemon's process: who gets in, and what cannot stall or displace it.

# shellcheck disable=SC2016 # the quoted programs are Perl
load helpers

setup() {
	common_setup
	lab_up --backends 1
	echo 'group: daemon' >"$LAB_DIR/ringlb.yaml"
	install -m 755 "$RINGLB" "$LAB_DIR/ringlb"
	lab_start_daemon
	MEMBER=(setpriv --reuid 65534 --regid 65534 --groups daemon)
	STRANGER=(setpriv --reuid 65534 --regid 65534 --groups sys)
	PERL=(perl -MIO::Socket::UNIX -E '$| = 1; $SIG{PIPE} = "IGNORE";
		sub client { IO::Socket::UNIX->new($ENV{RINGLB_SOCKET}) or die $! }' -E)
}

# Sends standard input as it is, and prints the reply.
send() {
	"${PERL[@]}" '$c = client; local $/; print $c <STDIN>; shutdown $c, 1; print <$c>'
}

has_descriptors() {
	test "$(daemon_descriptors)" "$@"
}

second_daemon() {
	lab_in gateway timeout 60 "$RINGLB" run --interface front --config "$LAB_DIR/ringlb.yaml" \
		--socket "$LAB_DIR/other.sock" --state-dir "$LAB_DIR/other" \
		--pin-dir "$LAB_DIR/bpf/other" "$@"
}

@test "control: root and the group get in, and the group follows a reload" {
	assert_equal "$(stat -c '%a %U %G' "$RINGLB_SOCKET")" "660 root daemon"
	"${MEMBER[@]}" "$LAB_DIR/ringlb" service add web 192.0.2.10:80
	grep -Fx "service web: added [uid 65534]" "$LAB_DIR/daemon.log"
	setpriv --reuid 65534 --regid daemon --clear-groups "$LAB_DIR/ringlb" status
	run "${MEMBER[@]}" "$LAB_DIR/ringlb" doctor
	assert_line --partial "checked only for root"
	run -1 "${STRANGER[@]}" "$LAB_DIR/ringlb" status
	assert_output --regexp 'control.sock: permission denied: .*use sudo$'

	echo 'group: no-such-group' >"$LAB_DIR/ringlb.yaml"
	run -1 ringlb reload
	assert_output --partial "no group 'no-such-group'"
	echo 'group: sys' >"$LAB_DIR/ringlb.yaml"
	ringlb reload
	"${STRANGER[@]}" "$LAB_DIR/ringlb" status
	run -1 "${MEMBER[@]}" "$LAB_DIR/ringlb" status
}

@test "control: credentials decide, even when the file's mode lets everyone in" {
	chmod 666 "$RINGLB_SOCKET"
	run -1 "${STRANGER[@]}" "$LAB_DIR/ringlb" service add web 192.0.2.10:80
	assert_output --regexp '^ringlb: permission denied'
	echo group: >"$LAB_DIR/ringlb.yaml"
	ringlb reload
	run -1 "${MEMBER[@]}" "$LAB_DIR/ringlb" status
	run -1 setpriv --reuid 65534 --regid 0 --clear-groups "$LAB_DIR/ringlb" status
	assert_json "$(ringlb status --json)" '.services == []'
}

@test "control: garbage gets one line of refusal" {
	for line in '' 'status' '[]' '{}' $'\xff\xfe' '{"command":"halt"}' '{"command":"status","x":1}' \
		'{"command":"service add"}' '{"command":"backend drain","backends":[1]}' \
		'{"command":"service set","service":"a","settings":{"mode":[]}}' \
		'{"command":"progress","backends":["70000"]}' "$(printf '[%.0s' {1..5000})"; do
		assert_json "$(send <<<"$line")" 'keys == ["error"]'
	done
	assert_json "$(head -c 4M /dev/zero | send)" '.error == "a request is at most 512 KiB"'
	assert_equal "$(printf '{"command":"service add","service":"cut","endpoint":"192.0.2.10:80"}' | send)" ""
	assert_json "$(send <<<'{"command":"status"}')" '.services == []'
}

@test "control: silent, slow and deaf clients stall nobody, and are let go" {
	# A config whose text is more than a socket holds.
	awk 'BEGIN { print "services:\n- name: web\n  address: 192.0.2.10\n  port: 80\n  deny:"
		for (i = 0; i < 30000; i++) printf "  - 198.18.%d.%d\n", i / 256, i % 256 }' >>"$LAB_DIR/ringlb.yaml"
	ringlb reload
	idle=$(daemon_descriptors)
	"${PERL[@]}" 'print { client() } qq({"command":"config"}\n) for 1 .. 5'
	crowd='@silent = map { client } 1 .. 300;
		@deaf = map { client } 1 .. 5; print $_ qq({"command":"config"}\n) for @deaf;
		$slow = client; say "ready"; for (1 .. 120) { print $slow " "; sleep 1 }'
	lab_spawn members gateway "${MEMBER[@]}" "${PERL[@]}" "$crowd"
	lab_spawn roots gateway "${PERL[@]}" "$crowd"
	wait_until grep -q ready "$LAB_DIR/members.log"
	wait_until grep -q ready "$LAB_DIR/roots.log"

	ringlb backend add web 203.0.113.11
	"${MEMBER[@]}" "$LAB_DIR/ringlb" status
	assert has_descriptors -gt $((idle + 200))
	assert has_descriptors -le $((idle + 260))
	wait_until has_descriptors -le $((idle + 2))
}

@test "control: the daemon outlives running out of descriptors" {
	prlimit --pid "$(<"$LAB_DIR/daemon.pid")" --nofile=$(($(daemon_descriptors) + 20)):
	lab_spawn crowd gateway "${PERL[@]}" '@silent = map { client } 1 .. 100; sleep 120'
	wait_until grep -q "cannot accept a command" "$LAB_DIR/daemon.log"
	lab_stop crowd
	wait_until ringlb status
}

@test "control: commands that arrive together all apply" {
	ringlb service add web 192.0.2.10:80
	seq 1 40 | xargs -P 40 -I{} "$RINGLB" backend add web 203.0.113.11:{} --name b{} >/dev/null
	assert_json "$(ringlb status --json)" '[.services[0].backends[] | select(.share > 0)] | length == 40'
}

@test "control: after set-up the daemon holds four capabilities" {
	# CAP_CHOWN (0), CAP_NET_ADMIN (12), CAP_PERFMON (38) and CAP_BPF (39)
	run -0 cat "/proc/$(<"$LAB_DIR/daemon.pid")/status"
	assert_line $'CapEff:\t000000c000001001'
	assert_line $'CapPrm:\t000000c000001001'
	assert_line $'CapBnd:\t0000000000000000'
	assert_line $'NoNewPrivs:\t1'
}

@test "control: a second daemon is refused, whatever it shares with the first" {
	add_service web 4 nat 1
	hold held "${SERVICE[4]}" --count 10
	before=$(cat "$STATE_DIR"/*)
	for shared in "--socket=$RINGLB_SOCKET" "--state-dir=$STATE_DIR" "--pin-dir=$PIN_DIR"; do
		run -1 second_daemon "$shared"
		assert_output --regexp "^ringlb: .*${shared#*=}"
		assert_equal ${#lines[@]} 1
	done
	run -1 second_daemon
	assert_output --partial front
	run -1 second_daemon --socket "$LAB_DIR/ringlb.yaml"
	assert_output --partial "is not a socket"

	assert_equal "$(cat "$STATE_DIR"/*)" "$before"
	backend_is web backend1 flows 10
	release held
}

@test "control: SIGTERM and SIGINT end the daemon with 0, and forwarding goes on" {
	add_service web 4 nat 1
	lab_stop_daemon
	for signal in TERM INT; do
		nsenter --net="/run/netns/ringlb-$LAB_NAME-gateway" "$RINGLB" run --interface front \
			--interface back --config "$LAB_DIR/ringlb.yaml" --state-dir "$STATE_DIR" \
			--pin-dir "$PIN_DIR" 3>&- &
		wait_until ringlb status
		kill -s $signal $!
		wait $!
		assert [ ! -e "$RINGLB_SOCKET" ]
		assert_reaches backend1 "${SERVICE[4]}"
	done
}

configure_many_services() {
	local port

	echo "$@"
	echo services:
	for port in {8001..8100}; do
		echo "- {name: s$port, address: ${SERVICE[4]}, port: $port, check: none,"
		echo "   backends: [${BACKEND_NET[4]}11]}"
	done
} >"$LAB_DIR/ringlb.yaml"

has_waiting_clients() {
	[[ $(lab_in gateway ss -xlH src "$RINGLB_SOCKET" | awk '{ print $3 }') == "$1" ]]
}

# Lets a stopped daemon go on, with `config` and `status` waiting for it.
ask_and_resume() {
	lab_spawn config gateway "$RINGLB" config
	lab_spawn status gateway "$RINGLB" status --json
	wait_until has_waiting_clients 2
	lab_signal daemon CONT
	wait_until lab_has_ended status
	wait_until lab_has_ended config
	assert_equal "$(jq '.services | length' "$LAB_DIR/status.log")" 100
	assert_equal "$(grep -c 'name: s8' "$LAB_DIR/config.log")" 100
	assert_equal "$(ringlb status --json | jq .busy)" null
}

# The same with a scrape, which must find some services with a table and some without.
scrape_and_resume() {
	lab_spawn scrape gateway curl --noproxy '*' --silent --verbose http://127.0.0.1:9464/metrics
	wait_until grep -q '^> GET' "$LAB_DIR/scrape.log"
	lab_signal daemon CONT
	wait_until lab_has_ended scrape
	grep -q '^ringlb_service_usable_backends{service="s8.* 1$' "$LAB_DIR/scrape.log"
	grep -q '^ringlb_service_usable_backends{service="s8.* 0$' "$LAB_DIR/scrape.log"
}

has_stopped() {
	grep -qs 'stopped by SIGSTOP' "$LAB_DIR/trace"
}

# start_and_stop_at SYSTEM_CALL [NTH]
start_and_stop_at() {
	lab_spawn daemon gateway strace -D -o "$LAB_DIR/trace" -e "trace=$1" -e "inject=$1:signal=STOP:when=${2:-1}" \
		"$RINGLB" run --config "$LAB_DIR/ringlb.yaml" --interface front --interface back \
		--state-dir "$STATE_DIR" --pin-dir "$PIN_DIR"
	wait_until has_stopped
}

@test "control: status answers during a long reload, and other commands see only its end" {
	configure_many_services
	lab_signal daemon STOP
	lab_signal daemon HUP
	ask_and_resume
	assert_equal "$(jq -r .busy "$LAB_DIR/status.log")" "applying a change"
}

@test "control: a scrape is answered during a long reload" {
	echo 'metrics: 127.0.0.1:9464' >"$LAB_DIR/ringlb.yaml"
	ringlb reload
	# This resolves the backend, so that each service can use it as soon as it has its table.
	add_service web 4 nat 1
	configure_many_services 'metrics: 127.0.0.1:9464'
	access='/^(access|faccessat)$'
	# strace stops the daemon as it turns to the file.
	lab_spawn strace gateway strace -o "$LAB_DIR/trace" -e "trace=$access" \
		-e "inject=$access:signal=STOP:when=1" -p "$(<"$LAB_DIR/daemon.pid")"
	wait_until grep -q attached "$LAB_DIR/strace.log"
	lab_signal daemon HUP
	wait_until has_stopped
	scrape_and_resume
}

@test "control: a command that comes just before the socket still gets its answer" {
	strace -o "$LAB_DIR/trace" -e trace=connect -e inject=connect:error=ENOENT:when=1..3 "$RINGLB" config
	assert_equal "$(grep -c INJECTED "$LAB_DIR/trace")" 3
}

@test "control: the group's command waits for a daemon that has yet to load its programs" {
	lab_stop_daemon
	start_and_stop_at bpf
	lab_spawn config gateway "${MEMBER[@]}" "$LAB_DIR/ringlb" config
	wait_until has_waiting_clients 1
	lab_signal daemon CONT
	wait_until grep -qx 'group: daemon' "$LAB_DIR/config.log"
}

@test "control: a scrape is answered during a long start" {
	lab_stop_daemon
	configure_many_services 'metrics: 127.0.0.1:9464'
	# Its second `listen` is for the scrapes.
	start_and_stop_at listen 2
	scrape_and_resume
}

@test "control: status answers during a long start" {
	lab_stop_daemon
	configure_many_services
	start_and_stop_at listen
	ask_and_resume
	assert_equal "$(jq -r .busy "$LAB_DIR/status.log")" starting
}
