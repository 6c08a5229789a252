#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `make install` from a clone, and what it installs. tests/package has the package and the unit.

load helpers

# The origin holds the tree as it is now, committed or not.
setup_file() {
	local origin=$BATS_FILE_TMPDIR/origin.git clone=$BATS_FILE_TMPDIR/clone

	export STAGE="$BATS_FILE_TMPDIR/a stage"
	export SHARE=$STAGE/opt/ringlb/share
	git init --quiet --bare "$origin"
	git --git-dir "$origin" --work-tree "$LAB_SOURCE" add --all "$LAB_SOURCE"
	git --git-dir "$origin" --work-tree "$LAB_SOURCE" -c user.name=test \
		-c user.email=test@example.invalid commit --quiet --message tree
	git clone --quiet "file://$origin" "$clone"
	env -u BUILD -u MAKEFLAGS make -s -C "$clone" -j2 CFLAGS=-O0 install PREFIX=/opt/ringlb DESTDIR="$STAGE"
	rm -rf "$clone"
}

setup() {
	common_setup
	PATH=$STAGE/opt/ringlb/bin:$PATH
	export RINGLB=$STAGE/opt/ringlb/bin/ringlb
	cd "$BATS_TEST_TMPDIR" || return
}

# bash_offers LINE: what bash would offer at the end of the line.
bash_offers() {
	bash -c 'source /usr/share/bash-completion/bash_completion
		source "$SHARE/bash-completion/completions/ringlb"
		COMP_LINE=$0 COMP_POINT=${#0}
		read -ra COMP_WORDS <<<"$0"
		[[ $0 != *" " ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_ringlb ringlb 2>/dev/null
		echo "${COMPREPLY[*]}"' "$1"
}

# zsh_completes LINE: the line after a tab, typed into an interactive zsh.
# shellcheck disable=SC2016
zsh_completes() {
	cat >.zshrc <<-'EOF'
		fpath=("$SHARE/zsh/site-functions" $fpath)
		autoload compinit && compinit -uD
		finish() { print -r -- "$BUFFER" >line; exit }
		zle -N finish && bindkey '^X' finish
		PS1=ready
	EOF
	ZDOTDIR=$PWD timeout "$PATIENCE" zsh -fc 'zmodload zsh/zpty
		zpty shell zsh -di
		zpty -r shell ignored "*ready*"
		zpty -wn shell "$0"$'\''\t\C-x'\''
		while zpty -r shell ignored; do :; done' "$1"
	cat line
}

@test "install: the program balances traffic with its source gone" {
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1 2
	assert_reaches 'backend1 backend2' "${SERVICE[4]}"
	grep -x 'ExecStart=/opt/ringlb/bin/ringlb run' "$STAGE/opt/ringlb/lib/systemd/system/ringlb.service"
}

@test "install: the example config attaches to nothing, and is valid once uncommented" {
	lab_up --backends 0
	run -1 lab_start_daemon --config "$SHARE/doc/ringlb/examples/ringlb.yaml"
	assert_output --partial 'no interface to work on'
	sed -E 's/^#([a-z]|  )/\1/' "$SHARE/doc/ringlb/examples/ringlb.yaml" >example.yaml
	run -0 ringlb check example.yaml
	assert_output 'ok: 1 service, 2 backends'
}

@test "install: uninstall leaves no file" {
	cp -a "$STAGE" stage
	make -s -C "$LAB_SOURCE" uninstall PREFIX=/opt/ringlb DESTDIR="$PWD/stage"
	assert_equal "$(find stage -type f)" ''
}

@test "manual: the pages name every command, flag and setting" {
	sed 's/\\f.//g; s/\\&//g; s/\\-/-/g' "$SHARE/man/man8/ringlb.8" >commands
	sed 's/\\f.//g; s/\\&//g; s/\\-/-/g' "$SHARE/man/man5/ringlb.yaml.5" >settings
	mapfile -t names < <(ringlb --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+( [a-z]+)?) .*/\1/p')
	((${#names[@]} > 10))
	for name in "${names[@]}"; do
		grep -q "^.SS ringlb $name" commands || fail "ringlb(8) lacks '$name'"
		# shellcheck disable=SC2086
		for flag in $(ringlb $name --help | grep -oP '^  \K--\S+'); do
			grep -qE -- "^$flag( |$)" commands || fail "ringlb(8) lacks $flag"
		done
	done
	# shellcheck disable=SC2016
	mapfile -t keys < <(grep -oP '^\| `\K[a-z-]+(?=` \|)' "$LAB_SOURCE/docs/configuration.md")
	((${#keys[@]} > 30))
	for key in "${keys[@]}"; do
		grep -qw -- "$key" settings || fail "ringlb.yaml(5) lacks '$key'"
	done
}

@test "completion: commands, flags, choices, files and live names" {
	assert_equal "$(bash_offers 'ringlb backend drain ')" ''
	lab_up --backends 2
	lab_start_daemon
	add_service web 4 nat 1
	add_backend web 4 2 --zone rack2
	add_service other 6 nat
	ringlb backend add other "${BACKEND_NET[6]}11"
	touch new.yaml
	while IFS='|' read -r line offers; do
		assert_equal "$(bash_offers "ringlb $line")" "$offers"
	done <<-'EOF'
		backe|backend
		backend re|resume remove
		backend drain |web other
		--json backend drain --wait web backend1 |backend1 backend2
		backend drain --all |backend1 backend2 2001:db8:2::11
		backend drain --zone |rack2
		backend drain web --dea|--deadline
		backend drain --socket /nonexistent |
		service remove o|other
		service add |
		service set web --mode |nat dsr ipip gue
		status web |
		run --interface lo|lo
		check ne|new.yaml
	EOF
	assert_equal "$(zsh_completes 'ringlb backend dr')" 'ringlb backend drain '
	assert_equal "$(zsh_completes 'ringlb backend drain other ')" 'ringlb backend drain other 2001:db8:2::11 '
	assert_equal "$(zsh_completes 'ringlb check ne')" 'ringlb check new.yaml '
}
