#compdef ringlb
# SPDX-License-Identifier: MIT
# Completion for zsh. ringlb itself says what may come next.

local -a offers
offers=(${(f)"$($words[1] --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
case $offers[1] in
'<file>') _files ;;
'<directory>') _files -/ ;;
*)
	offers=(${${offers//:/\\:}/$'\t'/:})
	_describe ringlb offers
	;;
esac
