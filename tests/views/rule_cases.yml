rule_files: [../../examples/prometheus-rules.yml]
evaluation_interval: 5s
tests:
  - interval: 30s
    input_series:
      - { series: 'up{job="rackcast", instance="127.0.0.1:8470"}', values: 1 1 0 1 0 0 0 0 }
      - { series: 'rackcast_alert_active{site="hall1", alert="sla", severity="page"}', values: 0 1 }
    alert_rule_test:
      - { eval_time: 80s, alertname: RackcastAgentSilent, exp_alerts: [] }
      - eval_time: 190s
        alertname: RackcastAgentSilent
        exp_alerts:
          - exp_labels: { severity: page, job: rackcast, instance: "127.0.0.1:8470" }
            exp_annotations: { summary: "The agent is silent, so nothing is watching the room." }
      - { eval_time: 25s, alertname: RackcastLimitAtRisk, exp_alerts: [] }
      - eval_time: 30s
        alertname: RackcastLimitAtRisk
        exp_alerts:
          - exp_labels: { severity: page, site: hall1, alert: sla }
            exp_annotations: { summary: "hall1 is over its limit, is forecast to cross it, or cannot be measured." }
  - name: the target has gone from the configuration
    alert_rule_test:
      - eval_time: 2m
        alertname: RackcastAgentSilent
        exp_alerts:
          - exp_labels: { severity: page, job: rackcast }
            exp_annotations: { summary: "The agent is silent, so nothing is watching the room." }
