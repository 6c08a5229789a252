# See ringlb.yaml(5). ringlb attaches to nothing until `interfaces` names something.
# Then: systemctl enable --now ringlb

#interfaces: [eth0, eth1]
#services:
#  - name: web
#    address: 192.0.2.10
#    port: 80
#    backends:
#      - {name: a, address: 203.0.113.11, port: 8080}
#      - {name: b, address: 203.0.113.12, port: 8080}
