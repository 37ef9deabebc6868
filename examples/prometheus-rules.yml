# For a scrape job named "rackcast". Scraping and evaluation add their intervals to a warning that may be only a minute
# ahead, so page from MQTT first, and keep these as the second path.
groups:
  - name: rackcast
    interval: 5s
    rules:
      - alert: RackcastAgentSilent
        expr: up{job="rackcast"} == 0 or absent(up{job="rackcast"})
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The agent is silent, so nothing is watching the room.

      - alert: RackcastLimitAtRisk
        expr: rackcast_alert_active{alert="sla", severity="page"} == 1
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.site }} is over its limit, is forecast to cross it, or cannot be measured."

      - alert: RackcastCannotWarn
        expr: rackcast_healthy == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.site }} could not send a warning now; /healthz says why."

      - alert: RackcastEquipment
        expr: rackcast_alert_active{alert!="sla", severity="ticket"} == 1
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.site }} has a {{ $labels.alert }} problem."

      - alert: RackcastShortRideThrough
        expr: rackcast_if_stopped_time_to_limit_seconds{crac!="all"} < 120
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "If {{ $labels.crac }} stopped, {{ $labels.site }} would have under two minutes."
