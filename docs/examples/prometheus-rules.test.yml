# SPDX-License-Identifier: MIT
# promtool test rules prometheus-rules.test.yml
rule_files: [prometheus-rules.yml]
tests:
  - name: a service's rates do not jump when a backend leaves, or comes back under its old name
    interval: 1m
    input_series:
      - {series: 'ringlb_backend_packets_total{service="web",backend="a",since="1"}', values: 0+600x30}
      - {series: 'ringlb_backend_packets_total{service="web",backend="b",since="1"}', values: 9000000+0x9 stale}
      - {series: 'ringlb_backend_packets_total{service="web",backend="b",since="2"}', values: _x10 0+0x20}
      - {series: 'ringlb_backend_bytes_total{service="web",backend="a"}', values: 0+60000x30}
      - {series: 'ringlb_backend_new_flows_total{service="web",backend="a"}', values: 0+60x30}
    promql_expr_test:
      - expr: service:ringlb_packets:rate5m
        eval_time: 12m
        exp_samples: [{labels: 'service:ringlb_packets:rate5m{service="web"}', value: 10}]
      - expr: round(service:ringlb_bits:rate5m)
        eval_time: 12m
        exp_samples: [{labels: '{service="web"}', value: 8000}]
      - expr: service:ringlb_new_flows:rate5m
        eval_time: 12m
        exp_samples: [{labels: 'service:ringlb_new_flows:rate5m{service="web"}', value: 1}]

  - name: each alert fires for its cause, and not for the harmless case beside it
    interval: 1m
    input_series:
      - {series: 'up{job="ringlb",instance="dead"}', values: 0+0x200}
      - {series: 'up{job="ringlb",instance="lb"}', values: 1+0x200}
      - {series: 'ringlb_daemon_faults{instance="lb"}', values: 1+0x200}
      - {series: 'ringlb_daemon_faults{instance="well"}', values: 0+0x200}
      - {series: 'ringlb_interface_info{interface="eth0",xdp="native"}', values: 1+0x200}
      - {series: 'ringlb_interface_info{interface="eth1",xdp="none"}', values: 1+0x200}
      - {series: 'ringlb_service_usable_backends{service="empty"}', values: 0+0x200}
      - {series: 'ringlb_service_usable_backends{service="sick"}', values: 1+0x200}
      - {series: 'ringlb_service_usable_backends{service="web"}', values: 1+0x200}
      - {series: 'ringlb_backend_info{service="sick",backend="a",state="active",health="down"}', values: 1+0x200}
      - {series: 'ringlb_backend_info{service="web",backend="a",state="active",health="up"}', values: 1+0x200}
      - {series: 'ringlb_backend_info{service="web",backend="b",state="active",health="down"}', values: 1+0x200}
      - {series: 'ringlb_backend_info{service="web",backend="c",state="draining",health="down"}', values: 1+0x200}
      - {series: 'ringlb_flow_table_capacity{instance="lb"}', values: 1000+0x200}
      - {series: 'ringlb_flow_table_open{instance="lb"}', values: 950+0x200}
      - {series: 'ringlb_flow_table_unconfirmed{instance="lb"}', values: 50+0x200}
      - {series: 'ringlb_flow_table_capacity{instance="flooded"}', values: 1000+0x200}
      - {series: 'ringlb_flow_table_open{instance="flooded"}', values: 1000+0x200}
      - {series: 'ringlb_flow_table_unconfirmed{instance="flooded"}', values: 900+0x200}
      - {series: 'ringlb_dropped_packets_total{reason="no_next_hop"}', values: 0+5x200}
      - {series: 'ringlb_dropped_packets_total{reason="forwarding_off"}', values: 7+0x200}
      - {series: 'ringlb_dropped_packets_total{reason="denied"}', values: 0+5x200}
    alert_rule_test:
      - {alertname: RinglbDaemonDown, eval_time: 1m}
      - alertname: RinglbDaemonDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: ringlb, instance: dead}
            exp_annotations: {summary: "dead does not answer; without the daemon, no backend is checked"}
      - alertname: RinglbDaemonFault
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: lb}
            exp_annotations: {summary: lb keeps failing at a task; see ringlb status}
      - alertname: RinglbInterfaceDetached
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, interface: eth1, xdp: none}
            exp_annotations: {summary: ringlb is not attached to eth1}
      - alertname: RinglbServiceDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, service: empty}
            exp_annotations: {summary: empty has no healthy backend to send new flows to}
          - exp_labels: {severity: critical, service: sick}
            exp_annotations: {summary: sick has no healthy backend to send new flows to}
      - alertname: RinglbBackendDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, service: sick, backend: a}
            exp_annotations: {summary: a of sick fails its check}
          - exp_labels: {severity: warning, service: web, backend: b}
            exp_annotations: {summary: b of web fails its check}
      - {alertname: RinglbDrainStuck, eval_time: 2h}
      - alertname: RinglbDrainStuck
        eval_time: 3h5m
        exp_alerts:
          - exp_labels: {severity: info, service: web, backend: c}
            exp_annotations: {summary: c of web still has flows; see ringlb flows}
      - alertname: RinglbFlowTableFilling
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: lb}
            exp_annotations: {summary: The flow table is 90% full; raise flows and reload}
      - alertname: RinglbDropping
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, reason: no_next_hop}
            exp_annotations: {summary: Packets are dropped as no_next_hop; see ringlb doctor}
