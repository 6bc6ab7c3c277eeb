# Prometheus alert rules for lakegate. docs/reference/metrics.md explains the metrics.
# LakegateDown looks for scrape jobs that have "lakegate" in their name: change it if yours don't.
groups:
  - name: lakegate
    rules:
      - alert: LakegateDown
        expr: up{job=~".*lakegate.*"} == 0 or absent(up{job=~".*lakegate.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A lakegate process doesn't answer"
          description: "Prometheus can't scrape {{ or $labels.instance \"any job with lakegate in its name\" }}, so its other alerts can't fire."
          runbook: docs/guides/runbook.md#lakegate-is-down
      - alert: LakegateNotReady
        expr: lakegate_ready == 0 or lakegate_report_failed == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.part }} isn't working"
          description: "It is waiting for a server, or can't read its status. /readyz and the log of {{ $labels.instance }} say which."
          runbook: docs/guides/runbook.md#lakegate-is-down
      - alert: LakegateConfigRefused
        expr: lakegate_config_refused == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has refused a new config, and runs on the old one"
          description: "Its log has the cause. If the config is bad, the process won't come back from a restart."
          runbook: docs/guides/runbook.md#a-refused-config
      - alert: LakegateTableStopped
        expr: lakegate_table_state{state="stopped"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} has stopped, and needs an operator"
          description: "lakegate lag prints the cause and the remedy."
          runbook: docs/guides/runbook.md#a-stopped-table
      - alert: LakegateTableLate
        expr: lakegate_table_late == 1 unless ignoring (state) lakegate_table_state{state="stopped"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is late"
          description: "lakegate lag {{ $labels.table }} splits its delay into source, queue and work."
          runbook: docs/guides/runbook.md#a-late-table
      - alert: LakegateTableRetrying
        expr: lakegate_table_state{state="retrying"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} keeps failing"
          description: "lakegate lag prints the error. The table resumes by itself once the cause is fixed."
          runbook: docs/guides/runbook.md#a-late-table
      - alert: LakegateTableUnconfirmed
        expr: lakegate_table_unconfirmed{cause!~"dropped|renamed"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} may differ from its source ({{ $labels.cause }})"
          description: "It is still served and exported. lakegate lag {{ $labels.table }} prints what happened, and the remedy."
          runbook: docs/guides/runbook.md#an-unconfirmed-table
      - alert: LakegateSourceTableGone
        expr: lakegate_table_unconfirmed{cause=~"dropped|renamed"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} was {{ $labels.cause }} at the source"
          description: "Its last rows are still served and exported as if they were current. lakegate retire {{ $labels.table }} ends it."
          runbook: docs/guides/runbook.md#a-dropped-or-renamed-table
      - alert: LakegateTableNotProven
        expr: lakegate_table_unproven_seconds > 2 * lakegate_table_check_interval_seconds + 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has not been proven for much longer than its schedule"
          description: "Its checks fail, or the source's cap and windows leave too little time for them. See lakegate lag {{ $labels.table }}."
          runbook: docs/guides/runbook.md#a-failing-or-overdue-check
      - alert: LakegateCheckFailing
        expr: count without (table) (lakegate_table_check_failing == 1) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Checks against the source keep failing"
          description: "Tables go on following Kafka, but {{ $value }} can't be proven or repaired. lakegate lag prints the cause."
          runbook: docs/guides/runbook.md#a-failing-or-overdue-check
      # Does not fire for a load that makes progress, for one with a backlog (LakegateTableLate covers it), or for a gold model.
      - alert: LakegateTableLoadStalled
        expr: >-
          lakegate_table_loading == 1
          unless sum without (layer) (increase(lakegate_table_rows_total[15m])) > 0
          unless sum without (layer) (lakegate_table_backlog_seconds) > 0
          unless ignoring (lane, engine) lakegate_table_info{lane="gold"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is loading, but gets no rows"
          description: "Its snapshot has not ended, so it is not exported, shared or built into gold. Look at the connector."
          runbook: docs/guides/runbook.md#a-loading-table
      - alert: LakegateGroupHeldBack
        expr: lakegate_group_held_seconds > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} holds back the group {{ $labels.group }}"
          description: "The group's tables agree with each other, but are getting old. lakegate lag prints what it waits for."
          runbook: docs/guides/runbook.md#a-group-or-table-that-is-held-back
      - alert: LakegateTransactionUnfinished
        expr: lakegate_table_transaction_wait_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} waits for the rest of a source transaction"
          description: "It commits nothing until that has reached Kafka. Look at the connector."
          runbook: docs/guides/runbook.md#a-group-or-table-that-is-held-back
      - alert: LakegateCutIncomplete
        expr: lakegate_group_cut_complete == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cuts of the group {{ $labels.group }} are not complete"
          description: "Gold, shares and exports stay at its last complete cut, unless it allows incomplete ones. lakegate lag prints why."
          runbook: docs/guides/runbook.md#an-incomplete-cut
      - alert: LakegateGroupMemberUnknown
        expr: lakegate_group_unmatched_entries > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The group {{ $labels.group }} names a table that lakegate doesn't have"
          description: "If that is a typo, the real table isn't kept in step with the group. lakegate lag prints the name."
          runbook: docs/guides/runbook.md#a-group-or-table-that-is-held-back
      - alert: LakegateQuarantineGrowing
        expr: sum without (layer) (increase(lakegate_table_quarantined_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has new records in its quarantine"
          description: "Their changes are missing from the table. See lakegate quarantine list {{ $labels.table }}."
          runbook: docs/guides/runbook.md#quarantined-records
      - alert: LakegateConnectorSilent
        expr: lakegate_connector_silent == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The connector {{ $labels.connector }} is silent"
          description: "It sends neither changes nor heartbeats. Look at its status in Kafka Connect."
          runbook: docs/guides/runbook.md#a-silent-connector
      - alert: LakegateClockSkew
        expr: count without (table) (lakegate_table_clock_skew_seconds) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.clock }} clock is wrong"
          description: "Delays can't be trusted until NTP or the time zone is corrected."
          runbook: docs/guides/runbook.md#clock-skew
      - alert: LakegateExportFailing
        expr: lakegate_export_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The export of {{ $labels.table }} fails"
          description: "The copy in {{ $labels.destination }} is consistent, but stale. lakegate lag prints the cause."
          runbook: docs/guides/runbook.md#a-failing-export
      - alert: LakegateExportLate
        expr: lakegate_export_overdue_seconds > lakegate_export_interval_seconds + 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The export of {{ $labels.table }} is overdue"
          description: "Its run is long, or waits behind another table's, or the link to {{ $labels.destination }} is slow."
          runbook: docs/guides/runbook.md#a-failing-export
      - alert: LakegateShareFailing
        expr: lakegate_share_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} can't advance in the share {{ $labels.share }}"
          description: "Recipients get stale rows, and eventually none. The log of {{ $labels.instance }} has the cause."
          runbook: docs/guides/runbook.md#a-failing-export
      - alert: LakegateShareLate
        expr: time() - lakegate_share_checked_timestamp_seconds > lakegate_share_interval_seconds + 1800 unless lakegate_share_failing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is overdue in the share {{ $labels.share }}"
          description: "{{ $labels.instance }} is slow to rewrite its files, or waits for the lake. Compact the table, or export it instead."
          runbook: docs/guides/runbook.md#a-failing-export
      - alert: LakegateTrinoDown
        expr: lakegate_gateway_cluster_up == 0 and lakegate_gateway_cluster_draining == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The gateway can't reach the Trino cluster {{ $labels.cluster }}"
          description: "It gets no queries. The log of {{ $labels.instance }} has the cause."
          runbook: docs/guides/runbook.md#trino-is-down
      - alert: LakegateSpoolFull
        expr: lakegate_gateway_spool_bytes / lakegate_gateway_spool_max_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway's spool is nearly full"
          description: "Queries at {{ $labels.instance }} fail once it is full."
          runbook: docs/guides/runbook.md#a-full-or-failing-gateway
      - alert: LakegateQueriesQueued
        expr: lakegate_gateway_queued_queries > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Queries keep waiting at the gateway"
          description: "The status page shows which queries hold the slots of {{ $labels.instance }}."
          runbook: docs/guides/runbook.md#a-full-or-failing-gateway
      - alert: LakegateGatewayErrors
        expr: sum without (route, status) (rate(lakegate_gateway_requests_total{status="500"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The gateway keeps failing requests"
          description: "The log of {{ $labels.instance }} has each cause."
          runbook: docs/guides/runbook.md#a-full-or-failing-gateway
      - alert: LakegateCertificateExpiring
        expr: lakegate_gateway_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway's certificate expires within 14 days"
          description: "Replace its two files at {{ $labels.instance }}. No restart is needed."
          runbook: docs/guides/runbook.md#rotating-a-secret
