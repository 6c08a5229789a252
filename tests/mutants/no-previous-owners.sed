# SPDX-License-Identifier: MIT
# A packet without a record goes to its slot's present owner.
# File: bpf/match/ring.h
s/return slot.previous ? slot.previous : slot.owner;/return slot.owner;/
