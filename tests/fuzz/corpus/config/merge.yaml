services:
- {name: a, address: 192.0.2.1, port: 80, backends: [203.0.113.1, 203.0.113.2:81]}
- {name: b, address: 192.0.2.1, port: 82, mode: dsr, backends: [203.0.113.1]}
services:
- {name: a, address: 192.0.2.1, port: 81, backends: [{address: 203.0.113.1, drain: on}, 203.0.113.3:83]}
- {name: c, address: 192.0.2.1, port: 83-85, check: none, backends: [203.0.113.1]}
services:
- {name: a, address: 192.0.2.1, port: 80, mode: dsr, backends: [203.0.113.1, 203.0.113.2]}
- {name: b, address: 192.0.2.1, port: 84-86, check: none, mode: dsr, backends: [203.0.113.1]}
