#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What each kind of probe sees.

load helpers
load health

# A silence takes this long to count.
BRISK=(--check-interval 50ms --check-timeout 200ms --check-fall 2)

# expect HEALTH REASON OPTION...: backend1 of `web`, once the service has these settings.
expect() {
	ringlb service set web "${@:3}" >/dev/null
	wait_until reason_has web 1 "$2"
	await_health web "$1" 1
}

start_web_server() {
	local directory=$LAB_DIR/site

	mkdir "$directory"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=www.example.com \
		-addext subjectAltName=DNS:www.example.com -keyout "$directory/key.pem" \
		-out "$directory/certificate.pem" 2>/dev/null
	head -c 200000 /dev/zero >"$directory/large"
	cat >"$directory/nginx.conf" <<-EOF
		daemon off;
		master_process off;
		pid nginx.pid;
		events {}
		http {
		    access_log off;
		    $(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
		    server {
		        listen [::]:80 ipv6only=off;
		        listen [::]:443 ssl ipv6only=off;
		        ssl_certificate certificate.pem;
		        ssl_certificate_key key.pem;
		        location / { return 200 "host=\$host sni=\$ssl_server_name"; }
		        location /busy { return 503; }
		        location /large { root .; }
		    }
		}
	EOF
	lab_spawn nginx backend1 nginx -e stderr -p "$directory" -c nginx.conf
	wait_until test -s "$directory/nginx.pid"
}

@test "an http probe judges the status and the body, and heeds no proxy" {
	lab_up --backends 1
	start_web_server
	http_proxy=http://${BACKEND_NET[4]}11:9 lab_start_daemon
	add_service web 6 nat 1 -- --check http --check-port 80 "${QUICK[@]}"
	assert_equal "$(backend_status web backend1 health_reason)" 'http port 80: status 200'
	expect down 'status 503' --check-path /busy
	expect up 'status 503' --check-status 500-503
	expect up 'status 200' --check-path /large --check-status ''
	expect down "lacks 'host=www.example.com'" --check-path / --check-body host=www.example.com
	expect up 'status 200' --check-host www.example.com
	expect down 'Connection refused' --check-port 81
}

@test "an https probe sends the name and verifies the certificate" {
	lab_up --backends 1
	start_web_server
	lab_start_daemon
	add_service web 4 nat 1 -- --check https --check-port 443 --check-host www.example.com \
		--check-body sni=www.example.com "${QUICK[@]}"
	expect down 'self-signed certificate' --check-rise 1
	expect up 'status 200' --check-ca-file "$LAB_DIR/site/certificate.pem"
	expect up 'not probed' --check-ca-file "$LAB_DIR/site/missing.pem"
	expect down "'other.example.com'" --check-host other.example.com --check-body '' \
		--check-ca-file "$LAB_DIR/site/certificate.pem"
	expect up 'status 200' --check-verify false
}

@test "a udp probe sends and expects, and an icmp probe pings" {
	lab_up --backends 1
	lab_spawn echo backend1 socat UDP6-RECVFROM:5300,fork PIPE
	lab_start_daemon
	add_service web 4 nat/udp 1 -- --check-rise 1 "${BRISK[@]}"
	expect up answered --check udp --check-port 5300 --check-send 'a\x00\x41\n' --check-expect '\x00A'
	expect down "lacks 'B'" --check-expect B
	expect down 'Connection refused' --check-port 5301
	expect up 'icmp: answered' --check icmp --check-port '' --check-send '' --check-expect ''
	add_service six 6 nat 1 -- --check icmp "${BRISK[@]}"
	await_health six up 1
	lab_in backend1 sysctl -qw net.ipv4.icmp_echo_ignore_all=1
	expect down 'icmp: no answer within 200 ms' --check icmp
	ringlb service set web --check none
	assert_equal "$(backend_status web backend1 health)" unchecked
}

@test "a backend in several services with one check is probed once" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1 2 -- "${QUICK[@]}"
	for port in 81 82 83; do
		ringlb service add "web$port" "${SERVICE[4]}:$port" --check-port "$ECHO_PORT" "${QUICK[@]}"
		add_backend "web$port" 4 1
	done
	shared=$(kernel_count backend1 TcpPassiveOpens) single=$(kernel_count backend2 TcpPassiveOpens)
	await_connections backend2 10
	shared=$(($(kernel_count backend1 TcpPassiveOpens) - shared))
	single=$(($(kernel_count backend2 TcpPassiveOpens) - single))
	((shared < 2 * single))
	refuse_probes 1
	await_health web down 1
	await_health web83 down 1
}

@test "a dsr backend that loses the service address goes down, also under rp_filter on a gateway that holds it" {
	lab_up --backends 2
	lab_in gateway sysctl -qw net.ipv4.conf.all.rp_filter=1
	lab_start_daemon
	add_service web 4 dsr 1 2 -- --announce address "${BRISK[@]}"
	add_service six 6 dsr 1 2 -- --announce address "${BRISK[@]}"
	for name in web six; do wait_until reason_has $name 1 "at the service's"; done

	# Were it to route the probe back to the gateway, the other backend would answer for it.
	lab_in backend1 sysctl -qw net.ipv4.ip_forward=1
	lab_in backend1 ip address delete "${SERVICE[4]}/32" dev lo
	lab_in backend1 ip address delete "${SERVICE[6]}/128" dev lo
	await_health web down 1
	await_health six down 1
	reason_has web 1 "service address ${SERVICE[4]} by dsr: it lacks that address"
	await_health web up 2
	assert_reaches backend2 "${SERVICE[4]}"
	expect up connected --check-real-path false
}

paths_answer() {
	[[ $(ringlb status --json | grep -c "and at the service's") == "$1" ]]
}

has_no_handshakes() {
	[[ -z $(lab_in "$1" ss -Htn state syn-recv) ]]
}

@test "probes cross every tunnel in both families, and leave no count, flow or handshake behind" {
	lab_up --backends 1
	# So that a reset from the gateway's kernel would have a way out.
	lab_in gateway ip route add "${SERVICE_NET[4]}0/24" via "${CLIENT_NET[4]}10"
	echo services: >"$LAB_DIR/ringlb.yaml"
	number=10
	for mode in ipip gue; do for outer in 4 6; do
		for inner in 4 6; do for protocol in tcp udp; do
			echo "- {name: $mode-$outer-$inner-$protocol, address: '${SERVICE_NET[inner]}$number',
			    port: $ECHO_PORT, protocol: $protocol, mode: $mode, check: {type: tcp, timeout: 2s},
			    backends: ['${BACKEND_NET[outer]}11']}" | tr -d '\t'
		done; done
		number=$((number + 1))
	done; done >>"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	wait_until paths_answer 16

	wait_until has_no_handshakes backend1
	assert_json "$(ringlb status --json)" '[.services[] | .packets, .reply_packets] | add == 0'
	assert_equal "$(event_count flows_recorded) $(drop_count)" '0 0'
}

@test "two backends that are one host both pass the real path" {
	lab_up --backends 1
	lab_start_daemon
	ringlb service add web "${SERVICE[4]}:$ECHO_PORT" --mode ipip --check-interval 1h --check none
	add_backend web 4 1
	ringlb backend add web "${BACKEND_NET[6]}11" --name backend2
	ringlb service set web --check tcp --check-timeout 2s
	await_health web up 1 2
}

@test "a backend without the decapsulator, or whose server skips the service address, is down" {
	lab_up --backends 1
	lab_start_daemon
	add_service web 4 gue 1 -- "${BRISK[@]}"
	expect up "at the service's" --check-rise 1
	expect down 'or the decapsulator, or its rp_filter' --gue-port 6081
	expect down "refuses connections to the service address ${SERVICE[4]}:81" --gue-port '' \
		--port 81 --check-port "$ECHO_PORT"
}

@test "a server that listens on the service address alone passes the default check" {
	lab_up --backends 1
	lab_spawn server backend1 socat "TCP4-LISTEN:81,bind=${SERVICE[4]},fork" PIPE
	lab_start_daemon
	ringlb service add web "${SERVICE[4]}:81" --mode dsr --check-rise 1 "${QUICK[@]}"
	ringlb backend add web "${BACKEND_NET[4]}11" --name backend1
	expect up 'at the service address alone' --mode dsr
	expect down 'tcp port 81: Connection refused' --check-port 81
	expect up 'at the service address alone' --check-port '' --mode gue
	lab_stop server
	expect down 'tcp port 81: Connection refused' --mode gue
}

@test "a real path that this host cannot probe takes no backend down" {
	lab_up --backends 1
	lab_in gateway ip address delete "${BACKEND_NET[6]}1/64" dev back
	lab_start_daemon
	add_service web 6 ipip -- "${BRISK[@]}"
	add_backend web 4 1
	wait_until reason_has web 1 'not probed: this host has no IPv6 address'
	await_health web up 1
}

@test "a daemon that stands still for longer than the timeout does not fail a probe" {
	lab_up --backends 1
	lab_start_daemon
	# shellcheck disable=SC2016 # the quoted program is Perl
	lab_spawn server backend1 perl -MIO::Socket::INET -E '$| = 1;
		$server = IO::Socket::INET->new(LocalPort => 80, Listen => 1); say "listening";
		$probe = $server->accept; <$probe>;
		kill STOP => @ARGV; select undef, undef, undef, 2.1; kill CONT => @ARGV;
		select undef, undef, undef, 0.1;
		print $probe "HTTP/1.1 204 OK\r\n\r\n"; sleep 60' "$(<"$LAB_DIR/daemon.pid")"
	wait_until grep -q listening "$LAB_DIR/server.log"
	add_service web 4 nat 1 -- --check http --check-port 80 --check-timeout 2s --check-interval 1h
	wait_until reason_has web 1 'http port 80'
	assert_equal "$(backend_status web backend1 health_reason)" 'http port 80: status 204'
}

@test "the probes that fell due while the daemon stood still do not all start at once" {
	lab_up --backends 1
	echo "services: [{name: web, address: ${SERVICE[4]}, port: 80,
		backends: [$(seq -s , -f "{address: ${BACKEND_NET[4]}11, port: %g}" 8001 8200)]}]" >"$LAB_DIR/ringlb.yaml"
	lab_start_daemon
	wait_until count_exceeds backend1 TcpOutRsts 199
	lab_signal daemon STOP
	lab_in backend1 nft -f - <<-EOF
		table inet burst {
		    chain input {
		        type filter hook input priority 0;
		        tcp flags syn limit rate over 500/second burst 100 packets counter
		    }
		}
	EOF
	sleep 1
	refused=$(kernel_count backend1 TcpOutRsts)
	lab_signal daemon CONT
	wait_until count_exceeds backend1 TcpOutRsts $((refused + 199))
	run -0 lab_in backend1 nft list table inet burst
	assert_output --partial 'counter packets 0 '
}
