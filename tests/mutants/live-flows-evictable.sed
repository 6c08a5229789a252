# SPDX-License-Identifier: MIT
# Any record gives way to a new one, whatever its eviction priority.
# File: user/datapath/globals.c
s/(uint64_t)priority << /(uint64_t)!!priority << /
