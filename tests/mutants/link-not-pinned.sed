# SPDX-License-Identifier: MIT
# The XDP link lives only as long as the daemon's descriptor.
# File: user/datapath/attach.c
s/bpf_obj_pin(made.link_fd, .*text))/false)/
