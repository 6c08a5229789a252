# SPDX-License-Identifier: MIT
# A flow is given its backend, and nothing is written down.
# File: bpf/select/request.h
s/plan->action = ACTION_CREATE;/plan->action = ACTION_NONE;/
