#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What a newcomer runs first: the demo, the lab, and the scripts behind `make test`.

load helpers

assert_lab_is_gone() {
	assert [ ! -e "/run/ringlb-$1" ]
	refute compgen -G "/run/netns/ringlb-$1-*"
}

# In a process group of its own, with SIGINT at its default, as in a terminal.
start_demo() {
	env --default-signal=INT setsid "$LAB_SOURCE/tools/demo" >"$BATS_TEST_TMPDIR/demo" 2>&1 3>&- &
	demo=$!
}

@test "tools: the demo breaks no connection, and cleans up" {
	start_demo
	wait $demo || fail "$(<"$BATS_TEST_TMPDIR/demo")"
	assert grep -qx '0 of 1000 connections broken' "$BATS_TEST_TMPDIR/demo"
	assert_lab_is_gone "demo$demo"
}

@test "tools: the demo cleans up after Ctrl-C" {
	start_demo
	wait_until grep -q 'backend add' "$BATS_TEST_TMPDIR/demo"
	daemon=$(<"/run/ringlb-demo$demo/daemon.pid")
	kill -INT -- -$demo
	wait $demo || true
	refute grep -q 'connections broken' "$BATS_TEST_TMPDIR/demo"
	assert_lab_is_gone "demo$demo"
	has_ended() { [[ ! -e /proc/$daemon/exe ]]; }
	wait_until has_ended
}

@test "tools: every command that the lab suggests works" {
	run -0 "$LAB_SOURCE/tools/lab" up
	suggestions=$(grep '^  ' <<<"$output")
	run -1 "$LAB_SOURCE/tools/lab" up
	assert_output --partial 'up already'

	run -0 bash -ec "$suggestions"
	assert_line --index 0 --regexp '^backend[12]$'
	assert_line --regexp '^web +backend1 .* draining '
	assert_lab_is_gone "$LAB_NAME"
}

@test "tools: a missing dependency is named, and --check installs nothing" {
	CLANG=no-such-clang run -1 "$LAB_SOURCE/tools/install-dependencies" --check build
	assert_line --regexp '^Missing.*: clang$'
}

@test "tools: the totals count failures, silent ones too, and skips in CI" {
	cd "$BATS_TEST_TMPDIR"
	cat >Makefile <<-'EOF'
		good: ; @printf 'ok 1 a\nok 2 b # skip why\n'
		bad: ; @printf 'ok 1 a\nnot ok 2 b\n# not ok - group\n'; false
		silent: ; @false
	EOF
	unset MAKEFLAGS
	CI='' run -0 "$LAB_SOURCE/tools/run-tests" good
	assert_equal "${lines[-1]}" '1 passed, 0 failed'
	CI=true run -1 "$LAB_SOURCE/tools/run-tests" bad silent good
	assert_equal "${lines[-1]}" '2 passed, 3 failed'
}
