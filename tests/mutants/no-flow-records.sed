# SPDX-License-Identifier: MIT
# A flow is given its backend, and nothing is written down.
# File: bpf/choose.h
s/= request_open(work, backend, fallback);/= (int)backend;/
