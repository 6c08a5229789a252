# SPDX-License-Identifier: MIT
# XDP drops a packet without naming the reason.
# File: bpf/xdp_road.h
s/^\tcount_drop(reason);/\t;/
