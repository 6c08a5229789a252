# SPDX-License-Identifier: MIT
# A change is acknowledged without being written down.
# File: user/gateway/gateway.c
s/store_save(gateway->store, file, config, error)/false/
