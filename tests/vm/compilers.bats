#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2034,SC2153 # wire.bash reads and sets these
# Each compiler's code meets the verifier anew. rules.mk runs these on this kernel and the guest's.

load ../system/wire

loads_and_forwards() {
	RINGLB=$BUILD/$1/ringlb
	lab_up --backends 1
	serve
	each_service carries_everything 100000
}

@test "compilers: the programs from clang 14 load and forward on Linux $(uname -r)" {
	loads_and_forwards clang-14
}

@test "compilers: the programs from clang 19 load and forward on Linux $(uname -r)" {
	loads_and_forwards clang-19
}
