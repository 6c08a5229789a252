interfaces: [eth0, eth1]
flows: 64k
group: ringlb
hash-key-file: key
timeouts: {tcp: 1h, udp: 90, handshake: 5s, closing: 10s, closed-memory: 2m, idle-memory: 2h4m}
fleet: {etcd: ["https://[2001:db8::5]:2379/", 192.0.2.5:2379], name: east, ca-file: /ca, cert-file: /c, key-file: /k}
services:
  - name: web
    address: 192.0.2.10
    port: 80
    snat: all
    snat-addresses: [203.0.113.2, 203.0.113.3]
    proxy-protocol: true
    affinity: client
    affinity-timeout: 5m
    check: {type: https, port: 443, interval: 500ms, path: /healthz, host: example.com, status: 200-299}
    on-down: cut
    slow-start: 30s
    allow: [198.51.100.0/24]
    deny: 198.51.100.7
    backends:
      - {name: a, address: 203.0.113.11, port: 8080, weight: 2, zone: rack1}
      - address: 203.0.113.12
        drain: true
        deadline: 2030-01-31T12:00:00Z
      - 203.0.113.12:81
  - name: dns
    address: 2001:db8::53
    port: 8000-8099
    protocol: udp
    mode: gue
    gue-port: 6081
    stateless: yes
    timeouts: {udp: 10s, tcp: 1h}
    vnodes: 128
    balance: off
    announce: address
    force: true
    backends: ["[2001:db8:1::1]", 203.0.113.11]
