# SPDX-License-Identifier: MIT
# A packet without a record goes to its slot's present owner.
# File: bpf/choose.h
s/fallback = slot_fallback(slot);/fallback = slot.owner;/
