#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The PROXY protocol, as nginx and HAProxy read it.

load helpers

# On 80 nginx answers with the header's addresses. HAProxy passes 81 on to the echo server, and 82 to
# one that speaks first.
start_readers() {
	cat >"$LAB_DIR/nginx.conf" <<-EOF
		daemon off;
		master_process off;
		pid master.pid;
		events {}
		http {
		    access_log off;
		    $(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
		    server {
		        listen 80 proxy_protocol fastopen=16;
		        listen [::]:80 proxy_protocol fastopen=16;
		        return 200 "\$proxy_protocol_addr \$proxy_protocol_port \$proxy_protocol_server_addr \$remote_addr";
		    }
		}
	EOF
	cat >"$LAB_DIR/haproxy.cfg" <<-EOF
		global
		    log stdout format raw local0
		defaults
		    log global
		    log-format "from %ci to %fi"
		    timeout connect 20s
		    timeout client 20s
		    timeout server 20s
		listen echo
		    bind :::81 v4v6 accept-proxy
		    server echo 127.0.0.1:$ECHO_PORT
		listen greeter
		    bind :::82 v4v6 accept-proxy
		    server greeter 127.0.0.1:7100
	EOF
	lab_in backend1 sysctl -qw net.ipv4.tcp_fastopen=3
	lab_spawn nginx backend1 nginx -e stderr -p "$LAB_DIR" -c nginx.conf
	lab_spawn haproxy backend1 haproxy -f "$LAB_DIR/haproxy.cfg"
	lab_spawn greeter backend1 socat TCP4-LISTEN:7100,fork 'SYSTEM:echo hello'
	wait_until listens_on 5
}

listens_on() {
	(($(lab_in backend1 ss -Hltn '( sport <= 82 or sport = 7100 )' | wc -l) == $1))
}

start() {
	local family

	lab_up --backends 1
	start_readers
	lab_start_daemon
	for family in 4 6; do
		ringlb service add "web$family" "$(endpoint "${SERVICE[family]}" 80-82)" --check none --proxy-protocol "$@"
		add_backend "web$family" $family 1
	done
}

# assert_nginx_sees FAMILY SOURCE [CURL_OPTION...]
assert_nginx_sees() {
	PORT=$((${PORT:-20000} + 1))
	assert_equal "$(lab_in client curl -sS -m 20 --local-port $PORT "${@:3}" "$(endpoint "${SERVICE[$1]}" 80)")" \
		"${CLIENT_NET[$1]}10 $PORT ${SERVICE[$1]} $2"
}

assert_greets() {
	assert_equal "$(lab_in client socat -T 20 -u "TCP:$(endpoint "${SERVICE[$1]}" 82)" -)" hello
}

# assert_works FAMILY SOURCE
assert_works() {
	assert_nginx_sees "$1" "$2"
	assert_greets "$1"
	assert lab_in client traffic upload "${SERVICE[$1]}" 81 --bytes 3000000
	assert lab_in client traffic download "${SERVICE[$1]}" 81 --bytes 3000000
	assert lab_in client traffic ask "${SERVICE[$1]}" 81 --count 200
	wait_until grep -qx "from ${CLIENT_NET[$1]}10 to ${SERVICE[$1]}" "$LAB_DIR/haproxy.log"
}

@test "proxy: nginx and HAProxy learn the client's address, with source NAT and without" {
	local family

	start --snat all
	for family in 4 6; do
		assert_works $family "${BACKEND_NET[family]}1"
		ringlb service set "web$family" --snat none
		assert_works $family "${CLIENT_NET[family]}10"
	done
	assert_equal "$(drop_count)" 0
	assert_equal "$(<"$LAB_DIR/nginx.log")" ''
	assert_equal "$(kernel_count client TcpExtTCPSynRetrans)" 0
}

@test "proxy: a lost header is sent again, whoever speaks first" {
	start --snat all
	# Every second packet that starts with the signature, behind a TCP header with timestamps.
	lab_in backend1 nft -f - <<-EOF
		table inet lossy {
			chain input {
				type filter hook input priority 0;
				iif eth0 meta l4proto tcp @th,256,32 0x0d0a0d0a numgen inc mod 2 0 counter drop
			}
		}
	EOF
	assert_nginx_sees 4 "${BACKEND_NET[4]}1"
	assert_greets 6
	refute grep -q 'packets 0' <(lab_in backend1 nft list ruleset)
}

@test "proxy: the header comes first with Fast Open, SYN cookies, and a full or merged first segment" {
	local family cookies

	start --snat all
	head -c 30000 /dev/zero | tr '\0' x >"$LAB_DIR/body"
	# The client sends data with its SYN, and again with the handshake's last ACK.
	lab_in client sysctl -qw net.ipv4.tcp_fastopen=5
	lab_in gateway ethtool -K front gro on
	for cookies in 1 2; do
		lab_in backend1 sysctl -qw net.ipv4.tcp_syncookies=$cookies
		for family in 4 6; do
			assert_nginx_sees $family "${BACKEND_NET[family]}1" --tcp-fastopen
			assert_nginx_sees $family "${BACKEND_NET[family]}1" --tcp-fastopen -H Expect: -d "@$LAB_DIR/body"
			assert_nginx_sees $family "${BACKEND_NET[family]}1" -H Expect: -d "@$LAB_DIR/body"
		done
	done
	refute [ "$(kernel_count client TcpExtTCPFastOpenActiveFail)" = 0 ]
	# The gateway's own segments come merged, and with their checksums unfinished.
	lab_in gateway ip address add "${SERVICE[4]}" dev lo
	run lab_in gateway curl -sS -m 20 -H Expect: -d "@$LAB_DIR/body" "${SERVICE[4]}"
	assert_output --regexp "^${SERVICE[4]} [0-9]+ ${SERVICE[4]} ${BACKEND_NET[4]}1\$"
	assert_equal "$(<"$LAB_DIR/nginx.log")" ''
}

@test "proxy: a closed port refuses the client at once" {
	start
	lab_stop nginx
	run -7 lab_in client curl -sS -m 20 "${SERVICE[4]}"
}
