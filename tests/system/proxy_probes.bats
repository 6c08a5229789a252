#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Probes of a `proxy-protocol` service, against servers that require the header.

load helpers
load health

# Each server has the header on 80, the header and TLS on 443, and neither on 81.
setup() {
	common_setup
	lab_up --backends 1
	SITE=$LAB_DIR/site
	mkdir "$SITE"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=site \
		-keyout "$SITE/site.pem.key" -out "$SITE/site.pem" 2>/dev/null
	lab_start_daemon
}

start_nginx() {
	cat >"$SITE/nginx.conf" <<-EOF
		daemon off;
		master_process off;
		pid server.pid;
		error_log stderr notice;
		events {}
		http {
		    access_log off;
		    $(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
		    server {
		        listen [::]:80 ipv6only=off proxy_protocol;
		        listen [::]:443 ipv6only=off proxy_protocol ssl;
		        listen [::]:81 ipv6only=off;
		        ssl_certificate site.pem;
		        ssl_certificate_key site.pem.key;
		        return 200 "fine\n";
		    }
		}
	EOF
	lab_spawn server backend1 nginx -e stderr -p "$SITE" -c nginx.conf
	wait_until test -s "$SITE/server.pid"
}

# It logs only the connections that go wrong.
start_haproxy() {
	cat >"$SITE/haproxy.cfg" <<-EOF
		global
		    log stderr format raw local0
		frontend site
		    mode http
		    log global
		    option httplog
		    option dontlog-normal
		    option http-ignore-probes
		    timeout client 5s
		    bind :::80 v4v6 accept-proxy
		    bind :::443 v4v6 accept-proxy ssl crt $SITE/site.pem
		    bind :::81 v4v6
		    http-request return status 200 content-type text/plain string fine
	EOF
	lab_spawn server backend1 haproxy -db -f "$SITE/haproxy.cfg"
	wait_until is_listening
}

is_listening() {
	[[ $(lab_in backend1 ss -Hltn sport = :81) ]]
}

# add_probed NAME FAMILY SERVICE_PORT BACKEND_PORT OPTION...
add_probed() {
	ringlb service add "$1" "$(endpoint "${SERVICE[$2]}" "$3")" --proxy-protocol "${QUICK[@]}" \
		"${@:5}" >/dev/null
	ringlb backend add "$1" "$(endpoint "${BACKEND_NET[$2]}11" "$4")" --name backend1 >/dev/null
	wait_until backend_is "$1" backend1 health up
}

complaints() {
	grep -v '\[notice\]' "$LAB_DIR/server.log" || true
}

has_complained() {
	[[ $(complaints) ]]
}

assert_probes_pass_quietly() {
	local family

	for family in 4 6; do
		add_probed "tcp$family" $family 1 80
		add_probed "http$family" $family 2 80 --check http --check-port 80 --check-body fine
		add_probed "https$family" $family 3 443 --check https --check-verify false --check-body fine
		add_probed "other$family" $family 4 80 --check http --check-port 81 --check-body fine
	done
	await_connections backend1 100
	assert_json "$(ringlb status --json)" 'all(.services[].backends[]; .health == "up")'
	assert_equal "$(complaints)" ''

	# The same check without the header is another probe, which the server refuses.
	ringlb service add bare "${SERVICE[4]}:80" --check http --check-body fine "${QUICK[@]}"
	add_backend bare 4 1
	await_health bare down 1
	wait_until has_complained
	backend_is http4 backend1 health up
}

@test "proxy probes: nginx accepts them, and logs no error" {
	start_nginx
	assert_probes_pass_quietly
}

@test "proxy probes: HAProxy accepts them, and logs no error" {
	start_haproxy
	assert_probes_pass_quietly
}

@test "proxy probes: a tcp probe sends the LOCAL header" {
	lab_spawn server backend1 socat -u TCP-LISTEN:80 -
	add_probed web 4 80 80 --check-rise 1 --check-fall 100
	wait_until lab_has_ended server
	assert_equal "$(head -c 16 "$LAB_DIR/server.log" | od -An -tx1 | tr -d ' ')" \
		0d0a0d0a000d0a515549540a20000000
}
