---
services:
  - &web {name: web, address: 192.0.2.10, port: "80", protocol: TCP, balance: 1.1,
          backends: &pool [{address: 203.0.113.11, weight: '3'}]}
  - <<: [*web]
    name: "null"
    port: any
    check: icmp
    backends: *pool
