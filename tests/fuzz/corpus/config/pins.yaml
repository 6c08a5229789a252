services:
  - name: web
    address: 192.0.2.10
    port: 80
    backends: [{name: a, address: 203.0.113.11}, pool.example.com]
    pins:
      - {clients: 198.51.100.0/24, backend: a}
      - {clients: 198.51.100.3-198.51.100.9, spread: 3}
      - {clients: 198.18.0.1, backend: 203.0.113.20, rebalanced: 1200}
