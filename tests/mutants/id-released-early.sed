# SPDX-License-Identifier: MIT
# A removed backend's id is freed while records still name it.
# File: user/datapath/garbage.c
s/named\[pool->ids\[i\]\] || /!named || /
