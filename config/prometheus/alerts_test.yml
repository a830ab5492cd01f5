# Each alert stays quiet on a near miss, and then fires alone.
rule_files:
  - alerts.yml

evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="remit",instance="a"}', values: 1 0 1 1 1 0x10}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="RemitDown"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_database_up', values: 1 0 1 1 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="RemitDatabaseDown"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_undecided_total', values: 0 1x9 2+5x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 18m, exp_samples: [{labels: '{alertname="RemitCannotDecide"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_shed_total{limit="calls"}', values: 0 1x9 2+5x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 18m, exp_samples: [{labels: '{alertname="RemitShedding"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_gate_seconds_bucket{le="0.25"}', values: 0+995x20 20800+900x20}
      - {series: 'remit_gate_seconds_bucket{le="+Inf"}', values: 0+1000x41}
      - {series: 'remit_gate_seconds_bucket{le="1"}', values: 0+1000x41}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 38m, exp_samples: [{labels: '{alertname="RemitGateSlow"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_database_wait_seconds_bucket{pool="calls",le="0.1"}', values: 0+96x20 1970+50x20}
      - {series: 'remit_database_wait_seconds_bucket{pool="calls",le="0.5"}', values: 0+100x41}
      - {series: 'remit_database_wait_seconds_bucket{pool="calls",le="+Inf"}', values: 0+100x41}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 38m, exp_samples: [{labels: '{alertname="RemitDatabasePoolWaits"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_decisions_total{upstream="crm",verdict="allow"}', values: 0+100x41}
      - {series: 'remit_upstream_errors_total{upstream="crm",cause="timed_out"}', values: 0+4x20 90+10x20}
      - {series: 'remit_upstream_errors_total{upstream="crm",cause="mcp_error"}', values: 0+50x41}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 35m, exp_samples: [{labels: '{alertname="RemitUpstreamFailing"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_approvals_oldest_seconds', values: 0+60x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - {expr: *firing, eval_time: 33m, exp_samples: [{labels: '{alertname="RemitApprovalWaiting"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_agents_quarantined', values: 0x4 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="RemitAgentQuarantined"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_signals_active{organization="default",agent="bot",kind="volume_spike"}', values: 0x4 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="RemitSignalActive"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_unauthenticated_total', values: 0+50x20 1100+100x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 38m, exp_samples: [{labels: '{alertname="RemitAgentAuthenticationFailing"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_admin_unauthenticated_total{reason="sign_in_failed"}', values: 0+1x20 30+10x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 26m, exp_samples: [{labels: '{alertname="RemitAdminAuthenticationFailing"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_catalogue_stale', values: 0x4 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="RemitCatalogueStale"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_catalogue_info{instance="a",organization="default",version="1"}', values: 1x40}
      - {series: 'remit_catalogue_info{instance="b",organization="default",version="1"}', values: 1x19 stale}
      - {series: 'remit_catalogue_info{instance="b",organization="default",version="2"}', values: _x20 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 25m, exp_samples: []}
      - {expr: *firing, eval_time: 32m, exp_samples: [{labels: '{alertname="RemitCataloguesDiffer"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_outbox_lag_seconds', values: 290x9 400+60x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="RemitOutboxBehind"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_seal_lag_seconds', values: 55x9 100+60x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="RemitSealsBehind"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_seal_faults_total{instance="a"}', values: 0x80}
      - {series: 'remit_seal_faults_total{instance="new"}', values: _x70 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 69m, exp_samples: []}
      - {expr: *firing, eval_time: 72m, exp_samples: [{labels: '{alertname="RemitSealChainBroken"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_signals_lag_seconds', values: 55x9 100+60x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="RemitSignalsBehind"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'remit_job_last_success_timestamp_seconds{name="purge"}', values: 0x30}
      - {series: 'remit_job_interval_seconds{name="purge"}', values: 3600x30}
      - {series: 'remit_job_last_success_timestamp_seconds{name="seal",organization="a"}', values: 0+60x30}
      - {series: 'remit_job_interval_seconds{name="seal",organization="a"}', values: 3x30}
      - {series: 'remit_job_last_success_timestamp_seconds{name="seal",organization="b"}', values: 0+60x10 600x19}
      - {series: 'remit_job_interval_seconds{name="seal",organization="b"}', values: 3x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 16m, exp_samples: []}
      - {expr: *firing, eval_time: 19m, exp_samples: [{labels: '{alertname="RemitJobFailing"}', value: 1}]}
