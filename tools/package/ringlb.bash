# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for bash. ringlb itself says what may come next.

_ringlb() {
	# shellcheck disable=SC2034 # _init_completion sets all four
	local cur prev words cword offers offer

	_init_completion -n := || return
	mapfile -t offers < <("$1" --complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
	case ${offers[0]:-} in
	'<file>') _filedir ;;
	'<directory>') _filedir -d ;;
	*)
		for offer in "${offers[@]%%$'\t'*}"; do
			[[ $offer != "$cur"* ]] || COMPREPLY+=("$offer")
		done
		__ltrim_colon_completions "$cur"
		;;
	esac
}

complete -F _ringlb ringlb
