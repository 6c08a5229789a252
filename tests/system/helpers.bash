# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What every system test needs. Each test gets a lab name of its own, and its lab is removed after
# it. tools/topology.bash draws the network and lists the lab_* functions; `traffic --help` tells
# the clients' options.
#
#   load helpers
#
#   @test "a drained backend keeps its connections" {
#           lab_up --backends 2
#           lab_start_daemon
#           add_service web 4 nat 1 2
#           hold held "${SERVICE[4]}" --count 100
#           ringlb backend drain web backend1
#           release held
#   }
#
# A file that defines its own setup or teardown calls common_setup and common_teardown in them.

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert
# shellcheck source=tools/topology.bash
source "${BASH_SOURCE[0]%/*}/../../tools/topology.bash"
# shellcheck source=tools/actions.bash
source "$LAB_SOURCE/tools/actions.bash"

common_setup() {
	((EUID == 0)) || fail "the system tests need root"
	lab_select "test$$"
}

common_teardown() {
	if [[ -z ${BATS_TEST_COMPLETED:-} && -e $LAB_DIR/daemon.log ]]; then
		tail -n 20 "$LAB_DIR/daemon.log"
		timeout 10 "$RINGLB" status || true
	fi
	lab_down
}

setup() {
	common_setup
}

teardown() {
	common_teardown
}

# assert_json JSON [JQ_OPTION...] FILTER
assert_json() {
	jq -e "${@:2}" <<<"${1:?there is no JSON}" >/dev/null || fail "not true: ${*:2}"$'\n'"of: $1"
}

# assert_reaches 'backend1 backend2' ADDRESS [OPTION...]: new flows reach all these and no others.
assert_reaches() {
	local answers

	answers=$(ask "$2" --count 100 "${@:3}") || fail "$(sort <<<"$answers" | uniq -c | tail -n 5)"
	assert_equal "$(cut -d' ' -f1 <<<"$answers" | sort -uV | paste -sd' ')" "$1"
}

# kernel_count HOST COUNTER, as nstat names it.
kernel_count() {
	lab_in "$1" nstat --ignore --noupdate --zeros "$2" | awk 'NR == 2 { print $2 }'
}

daemon_descriptors() {
	find "/proc/$(<"$LAB_DIR/daemon.pid")/fd" -mindepth 1 | wc -l
}
