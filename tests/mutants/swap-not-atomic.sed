# SPDX-License-Identifier: MIT
# The old table is taken out before the new one is put in.
# File: user/datapath/tables.c
s/__u32 swapped = swap->count;/& bpf_map_delete_elem(bpf_map__fd(datapath->programs->maps.tables), swap->ids);/
