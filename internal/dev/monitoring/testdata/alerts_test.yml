# Each alert has a series that must fire it, and a near miss that must not. `promtool test rules alerts_test.yml` runs them.
rule_files: [../../../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: processes
    interval: 1m
    input_series:
      - {series: 'up{job="lakegate", instance="dead"}', values: 1 0+0x20}
      - {series: 'up{job="lakegate", instance="restarted"}', values: 1+0x8 0 0 1+0x10}
      - {series: 'up{job="kafka", instance="other"}', values: 0+0x20}
      - {series: 'lakegate_ready{part="bridge"}', values: 0+0x20}
      - {series: 'lakegate_ready{part="gateway"}', values: 1+0x20}
      - {series: 'lakegate_ready{part="exporter"}', values: 1+0x20}
      - {series: 'lakegate_report_failed{part="exporter"}', values: 1+0x20}
      - {series: 'lakegate_config_refused{instance="refused"}', values: 1+0x20}
      - {series: 'lakegate_config_refused{instance="corrected"}', values: 1+0x5 0+0x15}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateDown", job="lakegate", instance="dead"}'}
          - {value: 1, labels: '{alertname="LakegateConfigRefused", instance="refused"}'}
          - {value: 1, labels: '{alertname="LakegateNotReady", part="bridge"}'}
          - {value: 1, labels: '{alertname="LakegateNotReady", part="exporter"}'}

  - name: nothing is scraped
    interval: 1m
    alert_rule_test:
      - alertname: LakegateDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A lakegate process doesn't answer
              description: Prometheus can't scrape any job with lakegate in its name, so its other alerts can't fire.
              runbook: docs/guides/runbook.md#lakegate-is-down

  - name: groups
    interval: 1m
    input_series:
      - {series: 'up{job="lakegate"}', values: 1+0x70}
      - {series: 'lakegate_group_held_seconds{group="orders", table="stalled"}', values: 0+60x70}
      - {series: 'lakegate_group_held_seconds{group="orders", table="hiccup"}', values: 0+0x62 20 80 140 0+0x5}
      - {series: 'lakegate_table_transaction_wait_seconds{table="stalled"}', values: 0+60x70}
      - {series: 'lakegate_table_transaction_wait_seconds{table="busy"}', values: 5+0x70}
      - {series: 'lakegate_group_cut_complete{group="orders"}', values: 0+0x70}
      - {series: 'lakegate_group_cut_complete{group="repaired"}', values: 1+0x60 0+0x10}
      - {series: 'lakegate_group_unmatched_entries{group="orders"}', values: 1+0x70}
      - {series: 'lakegate_group_unmatched_entries{group="new"}', values: 0+0x30 1+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateGroupHeldBack", group="orders", table="stalled"}'}
          - {value: 1, labels: '{alertname="LakegateTransactionUnfinished", table="stalled"}'}
          - {value: 1, labels: '{alertname="LakegateCutIncomplete", group="orders"}'}
          - {value: 1, labels: '{alertname="LakegateGroupMemberUnknown", group="orders"}'}

  - name: tables
    interval: 1m
    input_series:
      - &up {series: 'up{job="lakegate"}', values: 1+0x70}
      - {series: 'lakegate_table_late{table="late"}', values: 1+0x20}
      - {series: 'lakegate_table_state{table="late", state="stopped"}', values: 0+0x20}
      - {series: 'lakegate_table_late{table="hiccup"}', values: 0+0x12 1 1 1 0+0x5}
      - {series: 'lakegate_table_late{table="stopped"}', values: 1+0x20}
      - {series: 'lakegate_table_state{table="stopped", state="stopped"}', values: 1+0x20}
      - {series: 'lakegate_table_state{table="failing", state="retrying"}', values: 1+0x20}
      - {series: 'lakegate_table_state{table="hiccup", state="retrying"}', values: 0+0x12 1 1 1 0+0x5}
      - {series: 'lakegate_table_quarantined_total{table="dirty", layer="bronze"}', values: 0+0x10 1+0x10}
      - {series: 'lakegate_table_quarantined_total{table="dirty", layer="track-a"}', values: 0+0x10 1+0x10}
      - {series: 'lakegate_table_quarantined_total{table="dirty_long_ago", layer="bronze"}', values: 5+0x20}
      - {series: 'lakegate_connector_silent{connector="ifs"}', values: 1+0x20}
      - {series: 'lakegate_connector_silent{connector="crm"}', values: 0+0x20}
      - {series: 'lakegate_table_clock_skew_seconds{table="a", clock="source"}', values: 30+0x20}
      - {series: 'lakegate_table_clock_skew_seconds{table="b", clock="source"}', values: -3600+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateTableLate", table="late"}'}
          - {value: 1, labels: '{alertname="LakegateTableStopped", table="stopped", state="stopped"}'}
          - {value: 1, labels: '{alertname="LakegateTableRetrying", table="failing", state="retrying"}'}
          - {value: 1, labels: '{alertname="LakegateQuarantineGrowing", table="dirty"}'}
          - {value: 1, labels: '{alertname="LakegateConnectorSilent", connector="ifs"}'}
          - {value: 1, labels: '{alertname="LakegateClockSkew", clock="source"}'}

  - name: trust
    interval: 1m
    input_series:
      - *up
      - {series: 'lakegate_table_unconfirmed{table="doubtful", cause="snapshot"}', values: 1+0x40}
      - {series: 'lakegate_table_unconfirmed{table="doubtful", cause="gap"}', values: 0+0x40}
      - {series: 'lakegate_table_unconfirmed{table="settled", cause="gap"}', values: 1+0x35 0+0x4}
      - {series: 'lakegate_table_loading{table="stalled"}', values: 1+0x40}
      - {series: 'lakegate_table_rows_total{table="stalled", layer="bronze"}', values: 0+100x5 500+0x34}
      - {series: 'lakegate_table_info{table="stalled", lane="fleet", engine="native"}', values: 1+0x40}
      - {series: 'lakegate_table_loading{table="large"}', values: 1+0x40}
      - {series: 'lakegate_table_rows_total{table="large", layer="bronze"}', values: 0+100x40}
      - {series: 'lakegate_table_rows_total{table="large", layer="silver"}', values: 0+0x40}
      - {series: 'lakegate_table_loading{table="seldom"}', values: 1+0x40}
      - {series: 'lakegate_table_backlog_seconds{table="seldom", layer="bronze"}', values: 0+60x40}
      - {series: 'lakegate_table_loading{table="quiet"}', values: 0+0x40}
      - {series: 'lakegate_table_rows_total{table="quiet", layer="bronze"}', values: 500+0x40}
      - {series: 'lakegate_table_loading{table="gold.waiting"}', values: 1+0x40}
      - {series: 'lakegate_table_info{table="gold.waiting", lane="gold"}', values: 1+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateTableUnconfirmed", table="doubtful", cause="snapshot"}'}
          - {value: 1, labels: '{alertname="LakegateTableLoadStalled", table="stalled"}'}

  - name: the source
    interval: 1m
    input_series:
      - {series: 'up{job="lakegate", instance="a"}', values: 1+0x70}
      - {series: 'lakegate_table_unconfirmed{table="gone", cause="dropped"}', values: 1+0x70}
      - {series: 'lakegate_table_unconfirmed{table="gone", cause="renamed"}', values: 0+0x70}
      - {series: 'lakegate_table_unproven_seconds{table="overdue"}', values: 260000+60x70}
      - {series: 'lakegate_table_check_interval_seconds{table="overdue"}', values: 86400+0x70}
      - {series: 'lakegate_table_unproven_seconds{table="slow"}', values: 200000+60x70}
      - {series: 'lakegate_table_check_interval_seconds{table="slow"}', values: 86400+0x70}
      - {series: 'lakegate_table_check_failing{table="one", instance="refused"}', values: 1+0x70}
      - {series: 'lakegate_table_check_failing{table="two", instance="refused"}', values: 1+0x70}
      - {series: 'lakegate_table_check_failing{table="three", instance="hiccup"}', values: 0+0x40 1+0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateSourceTableGone", table="gone", cause="dropped"}'}
          - {value: 1, labels: '{alertname="LakegateTableNotProven", table="overdue"}'}
          - {value: 1, labels: '{alertname="LakegateCheckFailing", instance="refused"}'}

  - name: exports
    interval: 1m
    input_series:
      - *up
      - {series: 'lakegate_export_failing{table="failing"}', values: 1+0x60}
      - {series: 'lakegate_export_failing{table="hiccup"}', values: 0+0x55 1+0x5}
      - {series: 'lakegate_export_overdue_seconds{table="stuck"}', values: 0+60x60}
      - {series: 'lakegate_export_interval_seconds{table="stuck"}', values: 900+0x60}
      - {series: 'lakegate_export_overdue_seconds{table="daily"}', values: 0+60x60}
      - {series: 'lakegate_export_interval_seconds{table="daily"}', values: 86400+0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateExportFailing", table="failing"}'}
          - {value: 1, labels: '{alertname="LakegateExportLate", table="stuck"}'}

  - name: shares
    interval: 1m
    input_series:
      - *up
      - {series: 'lakegate_share_checked_timestamp_seconds{table="failing"}', values: 0+0x70}
      - {series: 'lakegate_share_interval_seconds{table="failing"}', values: 60+0x70}
      - {series: 'lakegate_share_failing{table="failing"}', values: 1+0x70}
      - {series: 'lakegate_share_checked_timestamp_seconds{table="hiccup"}', values: 0+60x70}
      - {series: 'lakegate_share_interval_seconds{table="hiccup"}', values: 60+0x70}
      - {series: 'lakegate_share_failing{table="hiccup"}', values: 0+0x65 1+0x5}
      - {series: 'lakegate_share_checked_timestamp_seconds{table="stuck"}', values: 0+0x70}
      - {series: 'lakegate_share_interval_seconds{table="stuck"}', values: 60+0x70}
      - {series: 'lakegate_share_failing{table="stuck"}', values: 0+0x70}
      - {series: 'lakegate_share_checked_timestamp_seconds{table="seldom"}', values: 0+0x70}
      - {series: 'lakegate_share_interval_seconds{table="seldom"}', values: 14400+0x70}
      - {series: 'lakegate_share_failing{table="seldom"}', values: 0+0x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateShareFailing", table="failing"}'}
          - {value: 1, labels: '{alertname="LakegateShareLate", table="stuck"}'}

  - name: gateway
    interval: 1m
    input_series:
      - *up
      - {series: 'lakegate_gateway_cluster_up{cluster="dead"}', values: 0+0x30}
      - {series: 'lakegate_gateway_cluster_draining{cluster="dead"}', values: 0+0x30}
      - {series: 'lakegate_gateway_cluster_up{cluster="drained"}', values: 0+0x30}
      - {series: 'lakegate_gateway_cluster_draining{cluster="drained"}', values: 1+0x30}
      - {series: 'lakegate_gateway_spool_bytes{instance="ill"}', values: 95+0x30}
      - {series: 'lakegate_gateway_spool_max_bytes{instance="ill"}', values: 100+0x30}
      - {series: 'lakegate_gateway_spool_bytes{instance="well"}', values: 85+0x30}
      - {series: 'lakegate_gateway_spool_max_bytes{instance="well"}', values: 100+0x30}
      - {series: 'lakegate_gateway_queued_queries{instance="ill"}', values: 3+0x30}
      - {series: 'lakegate_gateway_queued_queries{instance="well"}', values: 3+0x20 0 3+0x9}
      - {series: 'lakegate_gateway_requests_total{instance="ill", route="/v1/statement", status="500"}', values: 0+2x30}
      - {series: 'lakegate_gateway_requests_total{instance="well", route="/v1/statement", status="500"}', values: 0+0x24 1+0x6}
      - {series: 'lakegate_gateway_requests_total{instance="well", route="/v1/statement", status="200"}', values: 0+50x30}
      - {series: 'lakegate_gateway_certificate_expiry_timestamp_seconds{instance="ill"}', values: 1000000+0x30}
      - {series: 'lakegate_gateway_certificate_expiry_timestamp_seconds{instance="well"}', values: 1300000+0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="LakegateTrinoDown", cluster="dead"}'}
          - {value: 1, labels: '{alertname="LakegateSpoolFull", instance="ill"}'}
          - {value: 1, labels: '{alertname="LakegateQueriesQueued", instance="ill"}'}
          - {value: 1, labels: '{alertname="LakegateGatewayErrors", instance="ill"}'}
          - {value: 1, labels: '{alertname="LakegateCertificateExpiring", instance="ill"}'}
