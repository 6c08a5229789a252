ringlb(8)
; SPDX-License-Identifier: MIT

# NAME

ringlb - sticky Layer-4 load balancer in XDP

# SYNOPSIS

*ringlb* [_COMMAND_] [_OPTION_]...

# DESCRIPTION

ringlb spreads the TCP and UDP flows of a _service_ over its _backends_ by
consistent hashing. A flow keeps its backend when the pool changes.

*ringlb run* is the daemon. It attaches the data path to the interfaces, and
takes the other commands on a socket. Forwarding goes on when the daemon stops,
restarts or is upgraded, until *ringlb detach*.

The config file, *ringlb.yaml*(5), is the base. Changes made by command lie on
top of it, and outlast a reload, a restart and a reboot. A command returns once
the data path has its change.

The host's firewall does not see a service's traffic. Restrict its clients with
*--allow* and *--deny*.

Without a command, ringlb shows the status. _BACKEND_ is a name, an _ADDRESS_ or
an _ADDRESS:PORT_.

# OPTIONS

These work with every command.

; options
# COMMANDS

; commands
# SIGNALS

*SIGHUP*
	The daemon reloads its config file.

*SIGTERM*, *SIGINT*
	The daemon stops, and forwarding goes on.

# EXIT STATUS

0 when done, 1 after a failure, 2 for bad usage.

# ENVIRONMENT

*RINGLB_SOCKET*
	The control socket, unless *--socket* is given.

*NO_COLOR*
	Turns colour off.

# FILES

_/etc/ringlb/ringlb.yaml_
	The config file.

_/run/ringlb/control.sock_
	The control socket, for root and the config's *group*.

_/var/lib/ringlb_
	The changes made by command, and the last good DNS answers.

_/sys/fs/bpf/ringlb_
	The pinned maps and links, which keep forwarding alive.

# SEE ALSO

*ringlb.yaml*(5), *bpftool*(8), *ipvsadm*(8)
