# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Reads the doctor's findings, and runs its commands. Load it after helpers.

doctor() {
	lab_in gateway "$RINGLB" doctor "$@"
}

# The findings of one check.
findings() {
	{ doctor --json || true; } | jq -c --arg check "$1" '[.findings[] | select(.check == $check)]'
}

has_level() {
	findings "$1" | jq -e --arg level "$2" 'map(.level) | unique == [$level]' >/dev/null
}

# assert_named CHECK LEVEL PATTERN: sets `remedies` to its commands.
assert_named() {
	local found

	wait_until has_level "$1" "$2" || fail "$(doctor)"
	found=$(findings "$1")
	# shellcheck disable=SC2016 # the variable is for jq
	assert_json "$found" --arg pattern "$3" 'any(.what | test($pattern))'
	remedies=$(jq -r '.[].remedy' <<<"$found")
}

mend() {
	assert [ -n "$remedies" ]
	lab_in gateway bash -ec "$remedies"
}

assert_mended() {
	assert_named "$@"
	mend
	wait_until has_level "$1" ok || fail "$(doctor)"
}
