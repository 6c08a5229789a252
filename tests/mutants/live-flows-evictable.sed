# SPDX-License-Identifier: MIT
# Any record gives way to a new one, whatever it is worth.
# File: bpf/flow_table.h
s/cost = (worth << /cost = (!!worth << /
