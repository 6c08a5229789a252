# SPDX-License-Identifier: MIT
# A packet is refused without naming the reason.
# File: bpf/send/refuse.h
s/count_drop(decision_reason(decision));/;/
