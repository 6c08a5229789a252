#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Backends from DNS. dnsmasq listens on the gateway's loopback, and knows the zone .test alone.

load helpers

setup() {
	common_setup
	lab_up
	echo 'resolvers: [127.0.0.1:5300]' >"$LAB_DIR/ringlb.yaml"
}

# serve_dns OPTION...: replaces dnsmasq with one that has these records.
serve_dns() {
	[[ ! -e $LAB_DIR/dns.pid ]] || lab_stop dns
	lab_spawn dns gateway dnsmasq --keep-in-foreground --log-facility=- --pid-file= --user=root \
		--conf-file=/dev/null --no-resolv --no-hosts \
		--listen-address 127.0.0.1 --bind-interfaces --port "${DNS_PORT:-5300}" --local=/test/ \
		--local-ttl "${TTL:-1}" --log-queries --addn-hosts "$LAB_DIR/hosts" "$@"
	wait_until grep -q "read $LAB_DIR/hosts" "$LAB_DIR/dns.log"
}

# hosts N...: app.test has these backends, and backendN.test has one, in both families.
hosts() {
	local number

	for number; do
		printf "%s app.test backend$number.test\n" {"${BACKEND_NET[4]}","${BACKEND_NET[6]}"}$((10 + number))
	done >"$LAB_DIR/hosts"
	[[ ! -e $LAB_DIR/dns.pid ]] || lab_signal dns HUP
}

# members SERVICE [FIELD]: of those that take new flows.
members() {
	ringlb status "$1" --json |
		jq -r "[.services[0].backends[] | select(.state == \"active\").${2:-name}] | join(\" \")"
}

has_members() {
	[[ $(members "$1") == "$2" ]]
}

has_problem() {
	ringlb status | grep -q -- "$1"
}

# was_asked TIMES NAME: at least.
was_asked() {
	(($(grep -c "query.* $2 " "$LAB_DIR/dns.log") >= $1))
}

start_web() {
	hosts "$@"
	serve_dns
	lab_start_daemon
	add_service web 4 nat -- --check none
	ringlb backend add web app.test --name app
}

@test "dns: a name gives the addresses of the families that the mode can use" {
	start_web 1 2
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	add_service web6 6 dsr -- --check none
	assert_json "$(ringlb backend add web6 APP.test. --dry-run --json)" \
		'[.notes[] | select(test("does not resolve"))] | length == 1 and (.[0] | test("web6"))'
	ringlb backend add web6 APP.test.
	assert_equal "$(members web6)" '2001:db8:2::11 2001:db8:2::12'
	assert_reaches 'backend1 backend2' "${SERVICE[6]}"
	ringlb service set web6 --mode gue
	wait_until has_members web6 '203.0.113.11 203.0.113.12 2001:db8:2::11 2001:db8:2::12'
	ringlb service set web --name renamed
	assert_equal "$(members renamed)" '203.0.113.11 203.0.113.12'

	run -0 ringlb status
	assert_line '  dns app (app.test): 203.0.113.11 203.0.113.12'
	run -0 ringlb config
	assert_output --partial '{name: app, address: app.test,'
	refute_output --partial 203.0.113
}

@test "dns: the pool follows the answer, and a vanished address keeps its connections" {
	start_web 1 2
	hold held "${SERVICE[4]}" --count 40
	hosts 2 3
	wait_until has_members web '203.0.113.12 203.0.113.13'
	backend_is web 203.0.113.11 state draining
	wait_until eval '! backend_is web 203.0.113.13 share 0'
	assert_reaches 'backend2 backend3' "${SERVICE[4]}"
	release held
	grep -F 'backend web/203.0.113.11: removed [dns]' "$LAB_DIR/daemon.log"
}

@test "dns: an answer is kept for its TTL, and a reload asks again" {
	TTL=600 start_web 1
	hosts 2
	ringlb service add clock "${SERVICE[4]}:7001" --check none
	ringlb backend add clock absent.test
	wait_until was_asked 2 absent.test
	assert_equal "$(members web)" 203.0.113.11
	ringlb reload
	wait_until has_members web 203.0.113.12
}

@test "dns: SRV records bring ports and weights" {
	hosts 1 2 3
	serve_dns --srv-host=_echo._tcp.test,{backend1.test\,7001\,5\,60000,backend2.test\,7000\,5\,15000} \
		--srv-host=_echo._tcp.test,{gone.test\,7000\,1\,1,backend3.test\,7002\,5\,0}
	lab_start_daemon
	add_service web 4 nat -- --check none
	ringlb backend add web _echo._tcp.test
	assert_equal "$(members web)" '203.0.113.11:7001 203.0.113.12 203.0.113.13:7002'
	assert_equal "$(members web weight)" '1000 250 1'
	run -0 ask "${SERVICE[4]}" --count 100
	assert_output --partial 'backend1 203.0.113.11:7001 '
	assert_output --partial 'backend2 203.0.113.12:7000 '

	serve_dns --srv-host=_echo._tcp.test,{backend1.test\,7001\,5\,66,backend2.test\,7000\,5\,33}
	wait_until has_members web '203.0.113.11:7001 203.0.113.12'
	assert_equal "$(members web weight)" '2 1'
}

@test "dns: members are probed, and those of a later SRV priority are backups" {
	hosts 1 2
	serve_dns --srv-host=_echo._tcp.test,{backend1.test\,7000\,10\,1,backend2.test\,7000\,20\,1}
	lab_start_daemon
	add_service web 4 nat -- --check-interval 200ms
	ringlb backend add web _echo._tcp.test
	wait_until backend_is web 203.0.113.11 health up
	wait_until backend_is web 203.0.113.12 health up
	assert_reaches backend1 "${SERVICE[4]}"
	lab_stop backend1
	wait_until backend_is web 203.0.113.11 share 0
	assert_reaches backend2 "${SERVICE[4]}"
}

@test "dns: a failed or empty answer keeps the last good pool, across a restart too" {
	start_web 1 2
	hosts
	wait_until has_problem 'web/app keeps its last good pool: cannot resolve app.test: Domain name not found'
	echo '2001:db8:2::13 app.test' >"$LAB_DIR/hosts"
	lab_signal dns HUP
	wait_until has_problem 'app.test leads to no A record'
	lab_stop dns
	lab_stop_daemon KILL
	lab_start_daemon
	assert_equal "$(members web)" '203.0.113.11 203.0.113.12'
	wait_until has_problem 'web/app keeps its last good pool: cannot resolve app.test'
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	assert_equal "$(grep -c 'dns web/app.test: .*keeping the last good pool' "$LAB_DIR/daemon.log")" 1

	rm "$LAB_DIR/dns.pid"
	hosts 3
	serve_dns
	wait_until has_members web 203.0.113.13
	run ! has_problem 'last good pool'
}

@test "dns: an answer that breaks a rule is refused, and holds up no other" {
	start_web 1
	add_backend web 4 3
	ringlb service add other "${SERVICE[4]}:7001" --check none
	ringlb backend add other app.test
	hosts 2 3
	wait_until has_problem "refused: .*already has this address and port"
	wait_until has_members other '203.0.113.12 203.0.113.13'
	for case in "203.0.113.1:this host's own address" '127.0.0.2:a loopback address'; do
		echo "${case%:*} app.test" >"$LAB_DIR/hosts"
		lab_signal dns HUP
		wait_until has_problem "web/app .*refused: .*${case#*:}"
	done
	assert_equal "$(members web)" '203.0.113.11 backend3'
	run -1 add_backend web 4 1
	assert_output --partial 'already has this address and port'
}

@test "dns: an answer too long for a datagram arrives whole, and one past the limit is refused" {
	start_web 1
	printf '%s app.test\n' 203.0.113.{11..250} >"$LAB_DIR/hosts"
	lab_signal dns HUP
	wait_until has_members web "$(echo 203.0.113.{11..250})"
	serve_dns --srv-host=_many._tcp.test,app.test,{8001..8018}
	ringlb backend add web _many._tcp.test
	wait_until has_problem 'refused: .*limit of 4096 backends'
}

@test "dns: a drain of one member or of the name outlasts refreshes and restarts" {
	start_web 1 2
	hold held "${SERVICE[4]}" --count 40
	run -0 ringlb backend drain web 203.0.113.11
	assert_line --partial 'web/203.0.113.11: draining'
	hosts 2 3
	wait_until backend_is web 203.0.113.11 removed true
	lab_stop_daemon
	hosts 1 2
	lab_start_daemon
	wait_until backend_is web 203.0.113.11 removed false
	assert_reaches backend2 "${SERVICE[4]}"
	release held
	ringlb config >"$LAB_DIR/printed.yaml"
	ringlb check "$LAB_DIR/printed.yaml"
	run -1 ringlb backend remove web 203.0.113.12
	assert_output --partial 'comes from DNS; name app instead'
	run -1 ringlb pin add web 198.51.100.10 app
	assert_output --partial 'app is a DNS name; pin to the address of one of its backends'
	ringlb backend resume web 203.0.113.11
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"

	hold cut "${SERVICE[4]}" --count 40
	run -0 ringlb backend drain web app.test --wait --deadline 1s
	assert_line 'web/203.0.113.12: drained, 0 flows left'
	hosts 1 2 3
	wait_until backend_is web 203.0.113.13 state drained
	run -1 ringlb backend resume web 203.0.113.13
	ringlb backend resume web app
	assert_equal "$(members web)" '203.0.113.11 203.0.113.12 203.0.113.13'
	ringlb backend remove web app
	assert_equal "$(members web)" ''
}

@test "dns: a silent resolver delays nothing" {
	hosts 1
	serve_dns
	lab_signal dns STOP
	lab_start_daemon
	add_service web 4 nat 2 -- --check none
	run -0 ringlb backend add web app.test
	assert_output --partial 'backend web/app.test has no addresses yet'
	assert_reaches backend2 "${SERVICE[4]}"
	lab_signal dns CONT
	wait_until has_members web 'backend2 203.0.113.11'
}

@test "dns: the resolvers are those of /etc/resolv.conf by default, and check asks none" {
	hosts 1
	DNS_PORT=53 serve_dns
	echo 'nameserver 127.0.0.1' >"$LAB_DIR/resolv.conf"
	echo "services: [{name: web, address: ${SERVICE[4]}, port: 7000, check: none, backends: [app.test]}]" \
		>"$LAB_DIR/ringlb.yaml"
	cat >"$LAB_DIR/ringlb" <<-EOF
		mount --bind "$LAB_DIR/resolv.conf" /etc/resolv.conf
		exec "$RINGLB" "\$@"
	EOF
	run -0 lab_in gateway unshare --mount sh -e "$LAB_DIR/ringlb" check "$LAB_DIR/ringlb.yaml"
	run ! was_asked 1 app.test
	lab_spawn daemon gateway unshare --mount sh -e "$LAB_DIR/ringlb" run --config "$LAB_DIR/ringlb.yaml" \
		--interface front --interface back --state-dir "$STATE_DIR" --pin-dir "$PIN_DIR"
	wait_until has_members web 203.0.113.11
}

@test "dns: a mistyped address is no name" {
	lab_start_daemon
	add_service web 4 nat -- --check none
	for word in 203.0.113.300 203.0.113 203.0.113.l1 203.0.113.11. 2001:db8::g app; do
		run -1 ringlb backend add web $word
		assert_output --partial 'is not an IPv4 or IPv6 address'
	done
	for word in app..test 'a b.test' "$(printf 'a%.0s' {1..64}).test"; do
		run -1 ringlb backend add web "$word"
		assert_output --partial 'is not a DNS name'
	done
	run -1 ringlb backend add web _echo._tcp.test:7001
	assert_output --partial 'brings its own ports'
}
