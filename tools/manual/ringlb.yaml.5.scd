ringlb.yaml(5)
; SPDX-License-Identifier: MIT

# NAME

ringlb.yaml - the config file of ringlb

# DESCRIPTION

*ringlb run* reads _/etc/ringlb/ringlb.yaml_, and never writes to it. *ringlb
check* validates a file, *ringlb reload* applies all of it or none, and *ringlb
config* prints the config in force.

```
interfaces: [eth0, eth1]
services:
  - name: web
    address: 192.0.2.10
    port: 80
    backends:
      - {name: a, address: 203.0.113.11, port: 8080, weight: 2}
      - 203.0.113.12:8080
      - app.example.net:8080
```

An unknown key, a repeated key, a bad value and an empty file are errors. A
_TIME_ is written as 90s, 5m or 2h4m. A list is a YAML list, or items with commas
between them. Quote an IPv6 address inside [] or {}.

Changes made by command lie on top of the file. An edit to the same thing in the
file wins, and *ringlb reload --reset* drops them all.

# THE GATEWAY

These keys stand at the top of the file.

; gateway settings
# TIMEOUTS

These stand under *timeouts*, at the top of the file or in a service. A service's
own come first, and as flags they start with *--timeouts-*.

; timeout settings
# FLEETS

These stand under *fleet*, for balancers that share the changes made by command.

; fleet settings
# SERVICES

*services* is a list of entries with these keys, and with *check*, *timeouts*,
*backends* and *pins*.

; service settings
# HEALTH CHECKS

*check* is a type, or a map with these keys. As flags they start with *--check-*.

; check settings
# BACKENDS

*backends* is a list of entries with these keys, or of the form
_ADDRESS[:PORT]_. A DNS name stands for all its A or AAAA records, and one that
starts with an underscore for its SRV records.

; backend settings
# PINS

*pins* is a list of entries with these keys. A pin chooses where some clients'
new flows go, and the narrowest one that holds a client decides.

; pin settings
# SEE ALSO

*ringlb*(8)
