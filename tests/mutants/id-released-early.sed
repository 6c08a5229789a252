# SPDX-License-Identifier: MIT
# A removed backend's id is freed while records still name it.
# File: user/datapath/tidy.c
s/named\[pool->members\[i\]\] || /!named || /
