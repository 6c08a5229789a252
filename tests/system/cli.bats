#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Every command as an operator types it: what it does, what it says, and what it refuses.

load helpers

start() {
	lab_up "$@"
	lab_start_daemon
}

# refuses STATUS TEXT ARGUMENT...: one line on standard error, and nothing on standard output.
refuses() {
	run "-$1" --separate-stderr ringlb "${@:3}"
	assert_output ""
	# shellcheck disable=SC2154 # `run` sets it
	[[ $stderr == "ringlb: "*"$2"* && $stderr != *$'\n'* ]] || fail "ringlb ${*:3}: $stderr"
}

# As nobody, with no capability and no interface of this machine.
powerless() {
	unshare --user --net "$RINGLB" "$@"
}

# pool_yaml SERVICES BACKENDS_EACH
pool_yaml() {
	awk -v services="$1" -v backends="$2" 'BEGIN {
		print "services:"
		for (s = 1; s <= services; s++) {
			printf "- {name: s%d, address: 192.0.2.10, port: %d, mode: ipip, backends: [\n", s, s
			for (b = 0; b < backends; b++)
				printf "  {address: 198.19.%d.%d},\n", 1 + b / 250, 1 + b % 250
			print "  ]}"
		}
	}'
}

@test "cli: every command has help with an example, and the example parses" {
	run -0 ringlb --version
	assert_output --regexp '^ringlb [0-9]+\.[0-9]+\.[0-9]+$'
	ringlb --help >/dev/full && fail "output that was lost went unnoticed"
	mapfile -t examples < <(ringlb --help | sed -n 's/^  ringlb //p')
	assert_equal ${#examples[@]} "$(ringlb --help | sed -n '/^Commands:/,/^$/p' | grep -c '^  ')"
	((${#examples[@]} >= 15))
	for example in "${examples[@]}"; do
		read -ra words <<<"${example% > *}"
		run -0 powerless "${words[@]}" --help
		assert_line "  ringlb $example"
		[[ ${words[0]} != @(service|backend|reload|status|config) ]] ||
			refuses 1 "no daemon is running at $RINGLB_SOCKET" "${words[@]}"
	done
	run -0 ringlb help service add
	assert_line --regexp '--mode nat\|dsr\|ipip\|gue .*\(default nat\)'
}

@test "cli: bad usage exits with 2 and one line" {
	refuses 2 "did you mean 'status'" stauts
	refuses 2 "add, set, drain, resume, remove" backend
	refuses 2 "add, set, remove" service delete web
	refuses 2 "too few arguments; usage: ringlb backend add SERVICE ADDRESS[:PORT]" backend add web
	refuses 2 "too many arguments" status web dns
	refuses 2 "did you mean '--weight'" backend add web 203.0.113.11 --wieght 2
	refuses 2 "--weight needs a value" backend add web 203.0.113.11 --weight --json
	refuses 2 "--weight is given twice" backend add web 203.0.113.11 --weight 1 --weight=2
	refuses 2 "does not take --wait" backend resume web a --wait
	refuses 2 "--json takes no value" status --json=yes
	refuses 2 "--deadline" backend drain web a --deadline soon
	refuses 2 "nothing to set" backend set web a
	refuses 2 "is not UTF-8" service add $'\xff\e[2J' 192.0.2.10:80
}

@test "cli: check needs no root, and names the line or the backend at fault" {
	cd "$BATS_TEST_TMPDIR"
	pool_yaml 2 3 >good.yaml
	run -0 powerless check good.yaml
	assert_output "ok: 2 services, 6 backends"
	assert_json "$(ringlb --json check good.yaml)" '.ok and .backends == 6 and .warnings == []'

	sed 's/mode:/mod:/' good.yaml >typo.yaml
	refuses 1 "typo.yaml:2: " check typo.yaml
	refuses 1 "No such file" check missing.yaml

	# Each of 100 light backends has a claim on a tenth of a slot.
	pool_yaml 1 2600 | sed '103,$s/},$/, weight: 1000},/' >light.yaml
	run -0 ringlb check light.yaml
	assert_line --regexp '^warning: backend s1/198\.19\.1\.[0-9]+ is too light to own a slot'
	refute_line --regexp 's1/198\.19\.[2-9]'
	# Backups have a ring of their own.
	sed 's/weight: 1000/&, backup: true/' light.yaml >backups.yaml
	run -0 ringlb check backups.yaml
	assert_output "ok: 1 service, 2600 backends"
}

@test "cli: a file past a limit is refused by name, in little time and memory" {
	cd "$BATS_TEST_TMPDIR"
	pool_yaml 1024 16 >full.yaml
	pool_yaml 1025 0 >services.yaml
	pool_yaml 1 4097 >pool.yaml
	pool_yaml 5 4000 >backends.yaml
	pool_yaml 1 1 | sed 's/},$/, weight: 1001},/' >weight.yaml
	echo 'flows: 100000000' >flows.yaml
	truncate -s 1T huge.yaml
	head -c 1M /dev/zero | tr '\0' '[' >deep.yaml
	printf '#!/bin/sh\nulimit -v 262144\nulimit -t 10\nexec "%s" "$@"\n' "$RINGLB" >capped
	chmod +x capped
	ringlb() { ./capped "$@"; }

	run -0 ringlb check full.yaml
	assert_output "ok: 1024 services, 16384 backends"
	refuses 1 "limit of 1024 services" check services.yaml
	refuses 1 "limit of 4096 backends" check pool.yaml
	refuses 1 "limit of 16384 backends" check backends.yaml
	refuses 1 "1000" check weight.yaml
	refuses 1 "flows" check flows.yaml
	refuses 1 "16 MiB" check huge.yaml
	refuses 1 "16 MiB" check /dev/zero
	refuses 1 "deep.yaml:1: " check deep.yaml
}

@test "cli: services and backends are added, changed and removed, and status follows" {
	start
	run -0 ringlb
	assert_line "interface front: xdp native"
	assert_line --partial "no services"

	run -0 ringlb service add web "${SERVICE[4]}:$ECHO_PORT"
	assert_line --partial "firewall does not see"
	ringlb backend add web 203.0.113.11 --name backend1
	ringlb --socket "$RINGLB_SOCKET" backend --json add --weight=3 web 203.0.113.12 --name backend2
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	status_json=$(ringlb status web --json)
	assert_json "$status_json" '.services[0] | .packets == ([.backends[].packets] | add) and
		(.backends[1] | .name == "backend2" and .address == "203.0.113.12" and .weight == 3 and
		.state == "active" and .health == "up" and .packets > 0 and .bytes > .packets and
		.share > 0.73 and .share < 0.77)'
	assert_json "$status_json" '.drops.malformed == 0 and .events.flows_recorded == 100 and
		.flow_table.capacity >= 1000000 and .problems == [] and
		[.interfaces[] | .name, .xdp] == ["front", "native", "back", "native"]'
	run -0 ringlb status
	assert_line --regexp '^  backend2 +203.0.113.12:7000 +active +up +3 +7[3-6]\.[0-9]%'
	refute_output --partial $'\e'
	run -0 script -qec "$RINGLB status" /dev/null
	assert_output --partial $'\e['
	NO_COLOR=1 run -0 script -qec "$RINGLB status" /dev/null
	refute_output --partial $'\e'

	run -0 ringlb backend set web 203.0.113.12 --weight 0
	assert_output "backend web/backend2: weight 0 (was 3)"
	grep -Fx "$output [uid 0]" "$LAB_DIR/daemon.log"
	assert_reaches backend1 "${SERVICE[4]}"

	ringlb service set web --deny 198.51.100.10 --deny 198.18.0.0/16
	run ! ask "${SERVICE[4]}" --count 1 --timeout 200
	run -0 ringlb status
	assert_line --regexp '^drops: denied [1-9]'
	ringlb service set web --deny ''
	assert_reaches backend1 "${SERVICE[4]}"

	ringlb config >"$LAB_DIR/saved.yaml"
	ringlb check "$LAB_DIR/saved.yaml"
	ringlb service remove web --force
	assert_json "$(ringlb status --json)" '[.services[] | select(.removed | not)] == []'
}

@test "cli: bad input and dry runs change nothing" {
	start --backends 1
	add_service web 4 nat 1
	before=$(ringlb config && cat "$STATE_DIR"/*)

	refuses 1 "exists already" service add web 192.0.2.11:80
	refuses 1 "already has 192.0.2.10:7000/tcp" service add other 192.0.2.10:7000
	refuses 1 "port" service add other 192.0.2.11
	refuses 1 "65535" service add other 192.0.2.11:65536
	refuses 1 "did you mean 'dsr'" service add other 192.0.2.11:80 --mode dst
	refuses 1 "cannot be stateless" service set web --stateless
	refuses 1 "limit of 63" service add "$(printf 'n%.0s' {1..64})" 192.0.2.11:80
	refuses 1 "did you mean 'web'" status wbe
	refuses 1 "did you mean 'web'" backend add wbe 203.0.113.12
	refuses 1 "already has this address" backend add web 203.0.113.11
	refuses 1 "IPv6 backend" backend add web 2001:db8:2::11
	refuses 1 "1000" backend set web backend1 --weight 1001
	refuses 1 "did you mean 'backend1'" backend drain web backend1 backend9
	refuses 1 "no service has a backend 'nobody'" backend remove --all nobody
	refuses 1 "at most 48h" backend drain web backend1 --deadline 3d
	refuses 1 "at most 4096 backends" backend drain web {0..4096}
	refuses 1 "own address" backend add web 203.0.113.1 --dry-run

	run -0 ringlb backend drain web backend1 --dry-run --wait --deadline 0s
	assert_line "dry run; this would change:"
	assert_line "backend web/backend1: drain true (was false)"
	assert_json "$(ringlb service remove web --force --dry-run --json)" \
		'.dry_run and .changes == ["service web: removed"]'
	ringlb reload --reset --dry-run
	assert_equal "$(ringlb config && cat "$STATE_DIR"/*)" "$before"
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "cli: a command past a limit is refused by name" {
	lab_up --backends 0
	pool_yaml 4 4096 >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	ringlb service add more 192.0.2.11:80
	refuses 1 "limit of 16384 backends" backend add more 203.0.113.11
	ringlb backend remove s2 198.19.1.1
	refuses 1 "limit of 4096 backends" backend add s1 203.0.113.11
	pool_yaml 1025 0 >"$LAB_DIR/ringlb.yaml"
	refuses 1 "limit of 1024 services" reload
	assert_json "$(ringlb status --json)" '.services | length == 5'
}

@test "cli: a nat backend behind an interface that is not attached is refused" {
	lab_up --backends 1
	lab_start_daemon --interface front
	add_service web 4 nat
	refuses 1 "--interface back" backend add web 203.0.113.11
	ringlb service set web --mode dsr
	add_backend web 4 1
	refuses 1 "--interface back" service set web --mode nat

	lab_stop_daemon
	lab_start_daemon
	ringlb service set web --mode nat
	run -0 ringlb backend add web 198.19.0.11 --name unrouted
	assert_line --partial "web/unrouted gets no flows until it has a next hop"
	assert_json "$(ringlb status --json)" '.services[0].backends[] | select(.name == "unrouted") |
		.share == 0 and (.problem | test("route"))'

	lab_stop_daemon
	run -1 lab_start_daemon --interface front
	assert_output --partial "--interface back"
	assert_reaches backend1 "${SERVICE[4]}"
}

@test "cli: a service may not swallow this host's own ports, unless forced" {
	start --backends 1
	lab_spawn own gateway traffic serve gateway 2222
	wait_until grep -q ready "$LAB_DIR/own.log"
	refuses 1 "tcp port 2222" service add web 198.51.100.1:2000-3000 --check none
	refuses 1 "tcp port 2222" service add web '[2001:db8:1::1]:2222'
	refuses 1 "tcp port 2222" service add web 198.51.100.2:2222 --announce address
	refuses 1 "ephemeral" service add web 198.51.100.1:40000/udp
	ringlb service add beside 198.51.100.1:80
	add_backend beside 4 1
	ringlb service add routed 198.51.100.2:any --check none
	refuses 1 "--force" service set routed --announce address
	ringlb service add forced 198.51.100.1:2222 --force
	refuses 1 "tcp port 2222" service set forced --force=false
	ringlb config | grep 'force: true'

	# What is served already is not judged again.
	lab_spawn later gateway traffic serve gateway 80
	wait_until grep -q ready "$LAB_DIR/later.log"
	lab_stop_daemon
	lab_start_daemon
	ringlb service set beside --affinity client
}

@test "cli: drain --wait shows the flows fall, through a restart, and fails on resume" {
	start --backends 2
	add_service web 4 nat 1
	hold first "${SERVICE[4]}" --count 3
	hold second "${SERVICE[4]}" --count 2
	add_backend web 4 2

	"$RINGLB" backend drain web backend1 --wait &>"$LAB_DIR/wait.log" 3>&- &
	wait_until grep -q "5 flows left" "$LAB_DIR/wait.log"
	ringlb backend resume --all 203.0.113.11
	wait $! && fail "the wait succeeded"
	grep "web/backend1 was resumed" "$LAB_DIR/wait.log"

	"$RINGLB" backend drain web backend1 --wait &>"$LAB_DIR/again.log" 3>&- &
	waiter=$!
	wait_until grep -q "5 flows left" "$LAB_DIR/again.log"
	backend_is web backend1 state draining
	assert_reaches backend2 "${SERVICE[4]}"
	lab_stop_daemon KILL
	release first
	lab_start_daemon
	wait_until grep -q "2 flows left" "$LAB_DIR/again.log"
	release second
	wait $waiter
	assert_equal "$(tail -n 1 "$LAB_DIR/again.log")" "web/backend1: drained, 0 flows left"
	backend_is web backend1 state drained
}

@test "cli: a deadline cuts what is left, never early, also after a restart" {
	start --backends 2
	add_service web 4 nat 1
	hold held "${SERVICE[4]}" --count 5 --quiet
	add_backend web 4 2

	ringlb backend drain web backend1 --deadline 1h
	ringlb backend resume web backend1
	backend_is web backend1 deadline_ms null
	started=${EPOCHREALTIME/./}
	ringlb backend drain web backend1 --deadline 2s
	lab_stop_daemon KILL
	lab_start_daemon
	ringlb backend drain web backend1 --wait
	((${EPOCHREALTIME/./} - started >= 2000000))
	grep "web/backend1: 5 open flows cut by its deadline" "$LAB_DIR/daemon.log"
	assert_json "$(probe held)" '.broken == 5'
}

@test "cli: what is removed drains first, and --force cuts it, also afterwards" {
	start --backends 2
	add_service web 4 nat 1
	add_service web6 6 nat 1
	hold four "${SERVICE[4]}" --count 4 --quiet
	hold six "${SERVICE[6]}" --count 6 --quiet
	add_backend web 4 2

	run -0 ringlb backend remove web backend1
	assert_line "web/backend1: draining, 4 flows left"
	ringlb service remove web6
	assert_json "$(ringlb status --json)" '[.services[] | .removed, (.backends[] |
		select(.removed) | .state, .flows)] == [false, "draining", 4, true, "draining", 6]'
	assert_json "$(probe four)" '.broken == 0'

	run -0 ringlb backend remove web 203.0.113.11 --force --wait
	assert_line "backend web/backend1: 4 open flows cut by --force"
	assert_json "$(probe four)" '.broken == 4'
	assert_json "$(probe six)" '.broken == 0'
	assert_json "$(ringlb service remove web6 --force --wait --json)" 'all(.backends[]; .state == "drained")'
	assert_json "$(ringlb status --json)" '[.services[].backends[].flows] | add == 0'
}

@test "cli: a drain of a stateless service says what it cannot count" {
	start --backends 2
	add_service web 4 dsr 1 2 -- --stateless
	hold held "${SERVICE[4]}" --count 20 --quiet
	run -0 ringlb backend drain web backend1
	assert_line --partial "stateless flows cannot be counted"
	backend_is web backend1 state draining
	run -0 ringlb backend drain web backend1 --wait --deadline 1s
	assert_line --partial "web/backend1: drained"
}

@test "cli: a new problem shows in the reply, the status and the doctor" {
	start --backends 1
	printf 'rule add table %s\n' {1..16} | lab_ip gateway # too many to do without forwarding
	lab_in gateway sysctl -qw net.ipv4.ip_forward=0
	output=$(ringlb service add web 192.0.2.10:7000 && ringlb backend add web 203.0.113.11)
	assert_output --regexp 'failure +forwarding'
	assert_json "$(ringlb status --json)" 'any(.problems[]; .check == "forwarding")'
	run -1 ringlb doctor
	assert_line --regexp '^failure +forwarding'
	lab_in gateway sysctl -qw net.ipv4.ip_forward=1
	assert_json "$(ringlb status --json)" '.problems == []'
	assert_json "$(ringlb doctor --json)" '.ok'

	ringlb config >"$LAB_DIR/saved.yaml"
	lab_stop_daemon
	lab_in gateway sysctl -qw net.ipv4.ip_forward=0
	run -1 lab_in gateway "$RINGLB" doctor --config "$LAB_DIR/saved.yaml"
	assert_line --regexp '^failure +forwarding'
}

@test "cli: only detach stops forwarding, and only without a daemon" {
	start --backends 1
	add_service web 4 nat 1
	for dry_run in '' --dry-run; do
		run -1 lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR" $dry_run
		assert_output --partial 'daemon is running'
		run -1 lab_in gateway "$RINGLB" detach --pin-dir "$STATE_DIR" $dry_run
		assert_output --partial 'holds no pins'
	done
	lab_stop_daemon
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR" --dry-run
	assert_reaches backend1 "${SERVICE[4]}"
	lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert [ ! -e "$PIN_DIR" ]
	run -0 lab_in gateway ip link
	refute_output --partial xdp
	run -0 lab_in gateway "$RINGLB" detach --pin-dir "$PIN_DIR"
	assert_output "nothing to change"
}
