#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The examples in README.md and docs/, read from those very files.

load helpers
load lan

# blocks LANGUAGE_PATTERN: writes each fenced block to a file named PAGE:LINE, and lists the files.
blocks() {
	awk -v fence="^\`\`\`($1)\$" -v folder="$BATS_TEST_TMPDIR" '
		/^```/ {
			inside = !inside
			file = ""
			if (inside && $0 ~ fence) {
				file = FILENAME
				sub(".*/", "", file)
				print file = folder "/" file ":" FNR
			}
			next
		}
		file { print >file }' "$LAB_SOURCE"/{README,docs/*}.md
}

# A fragment gets what its page takes for granted: interfaces, and a service around an indented one.
whole_config() {
	grep -q '^interfaces:' "$1" || echo 'interfaces: [eth0]'
	if [[ $(<"$1") == ' '* ]]; then
		echo 'services:'
		printf '  %s\n' '- name: web' '  address: 192.0.2.10' '  port: 80' \
			'  backends: [{name: a, address: 203.0.113.11}]'
	fi
	cat "$1"
}

# The arguments of each ringlb command in a block, up to a comment, a pipe or a redirection.
commands_in() {
	grep -oP '(^|^\$ |\| )(sudo )?(build/)?ringlb \K[^ |>&#][^|>&#]*' "$1"
}

# As GitHub derives them from the headings.
anchors_of() {
	awk '/^```/ { inside = !inside } !inside && sub(/^#+ /, "")' "$1" |
		tr '[:upper:] ' '[:lower:]-' | tr -cd '[:alnum:]_\n-'
}

@test "docs: every YAML example is valid" {
	local block checked=0

	cp "$LAB_SOURCE/docs/examples/prometheus-rules.yml" "$BATS_TEST_TMPDIR"
	for block in $(blocks yaml); do
		if grep -q '^scrape_configs:' "$block"; then
			promtool check config "$block"
		else
			whole_config "$block" >"$block.yaml"
			ringlb check "$block.yaml"
			checked=$((checked + 1))
		fi
	done
	assert [ $checked -ge 5 ]
}

@test "docs: every example names a real command and its real flags" {
	local block arguments checked=0

	for block in $(blocks 'sh|console|'); do
		while read -ra arguments; do
			# With --help the line is parsed, and nothing is done.
			ringlb "${arguments[@]}" --help >/dev/null ||
				fail "${block##*/}: ringlb ${arguments[*]}"
			checked=$((checked + 1))
		done < <(commands_in "$block")
	done
	assert [ $checked -ge 30 ]
}

@test "docs: every relative link leads to a file and a heading, and the README to every page" {
	local page link target

	for page in "$LAB_SOURCE"/{README,CHANGELOG,docs/*}.md; do
		while read -r link; do
			target=${page%/*}/${link%%#*}
			[[ $link != '#'* ]] || target=$page
			[[ -e $target ]] || fail "${page##*/}: $link leads to no file"
			[[ $link != *#* ]] || grep -qxFe "${link#*#}" <(anchors_of "$target") ||
				fail "${page##*/}: $link leads to no heading"
		done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
		[[ $page == */README.md ]] || grep -qF "](${page#"$LAB_SOURCE"/})" "$LAB_SOURCE/README.md" ||
			fail "the README does not link to ${page##*/}"
	done
}

@test "docs: the README's session balances a flat LAN, and its drain waits for a connection" {
	local arguments drained=''

	lan_up 1
	lab_spawn web backend1 traffic serve backend1 8080
	wait_until grep -q ready "$LAB_DIR/web.log"
	while read -ra arguments; do
		case ${arguments[*]} in
		run\ *) lab_start_daemon "${arguments[@]:1}" ;;
		backend\ drain\ *)
			ECHO_PORT=80 assert_reaches backend1 "${LAN_SPARE[4]}"
			ECHO_PORT=80 ask_from far "${LAN_SPARE[4]}"
			ECHO_PORT=80 hold held "${LAN_SPARE[4]}" --count 1
			lab_spawn drain gateway "$RINGLB" "${arguments[@]}"
			wait_until backend_is web a state draining
			probe held
			refute lab_has_ended drain
			release held
			wait_until lab_has_ended drain
			drained=$(backend_status web a state)
			;;
		*) ringlb "${arguments[@]}" ;;
		esac
	done < <(commands_in "$LAB_SOURCE/README.md")
	assert_equal "$drained" drained
}
