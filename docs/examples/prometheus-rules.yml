# SPDX-License-Identifier: MIT
# For `rule_files` in prometheus.yml. The scrape job is taken to be called ringlb.
groups:
  - name: ringlb-rates
    rules:
      # The rate first and then the sum, so that a backend that leaves takes nothing back.
      - record: service:ringlb_packets:rate5m
        expr: sum by (service) (rate(ringlb_backend_packets_total[5m]))
      - record: service:ringlb_bits:rate5m
        expr: 8 * sum by (service) (rate(ringlb_backend_bytes_total[5m]))
      - record: service:ringlb_new_flows:rate5m
        expr: sum by (service) (rate(ringlb_backend_new_flows_total[5m]))

  - name: ringlb-alerts
    rules:
      - alert: RinglbDaemonDown
        expr: up{job="ringlb"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer; without the daemon, no backend is checked"
      - alert: RinglbDaemonFault
        expr: ringlb_daemon_faults > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing at a task; see ringlb status"
      - alert: RinglbInterfaceDetached
        expr: ringlb_interface_info{xdp="none"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "ringlb is not attached to {{ $labels.interface }}"
      - alert: RinglbServiceDown
        # When every backend is down, all of them take flows.
        expr: |
          sum by (instance, service) (ringlb_service_usable_backends) == 0
          or (
            count by (instance, service) (ringlb_backend_info{state="active", health="down"})
            unless count by (instance, service) (ringlb_backend_info{state="active", health!="down"})
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has no healthy backend to send new flows to"
      - alert: RinglbBackendDown
        expr: count by (instance, service, backend) (ringlb_backend_info{state="active", health="down"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} of {{ $labels.service }} fails its check"
      - alert: RinglbDrainStuck
        expr: count by (instance, service, backend) (ringlb_backend_info{state="draining"})
        for: 3h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.backend }} of {{ $labels.service }} still has flows; see ringlb flows"
      - alert: RinglbFlowTableFilling
        # A flood's flows give way to real ones, so they do not count.
        expr: (ringlb_flow_table_open - ringlb_flow_table_unconfirmed) / ringlb_flow_table_capacity > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The flow table is {{ $value | humanizePercentage }} full; raise flows and reload"
      - alert: RinglbDropping
        # The reasons that point at the gateway, and not at a client.
        expr: |
          rate(ringlb_dropped_packets_total{reason=~"flow_table_full|no_next_hop|no_route_to_client|forwarding_off|rewrite_failed|coalesced"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Packets are dropped as {{ $labels.reason }}; see ringlb doctor"
