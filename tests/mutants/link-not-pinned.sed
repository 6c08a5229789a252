# SPDX-License-Identifier: MIT
# The XDP link lives only as long as the daemon's descriptor.
# File: user/datapath/attachment.c
s/bpf_obj_pin(fd, link_pin(.*text))/false)/
