# Each alert has an entry in docs/runbook.md. Test with: promtool test rules alerts_test.yml
groups:
  - name: remit
    rules:
      - alert: RemitDown
        expr: up{job="remit"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          runbook: docs/runbook.md#remitdown

      - alert: RemitDatabaseDown
        expr: remit_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database."
          runbook: docs/runbook.md#remitdatabasedown

      - alert: RemitCannotDecide
        expr: sum by (instance) (rate(remit_undecided_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps answering calls with 503."
          runbook: docs/runbook.md#remitcannotdecide

      - alert: RemitShedding
        expr: sum by (instance, limit) (rate(remit_shed_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps turning work away at its limit on {{ $labels.limit }}."
          runbook: docs/runbook.md#remitshedding

      - alert: RemitGateSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(remit_gate_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One call in a hundred waits over 250 ms for its decision at {{ $labels.instance }}."
          runbook: docs/runbook.md#remitgateslow

      - alert: RemitDatabasePoolWaits
        expr: histogram_quantile(0.95, sum by (instance, pool, le) (rate(remit_database_wait_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.pool }} pool of {{ $labels.instance }} is short of connections."
          runbook: docs/runbook.md#remitdatabasepoolwaits

      - alert: RemitUpstreamFailing
        expr: |
          sum by (upstream) (rate(remit_upstream_errors_total{cause!="mcp_error"}[5m]))
          / sum by (upstream) (rate(remit_decisions_total{verdict="allow"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the calls to {{ $labels.upstream }} fail."
          runbook: docs/runbook.md#remitupstreamfailing

      - alert: RemitApprovalWaiting
        expr: max(remit_approvals_oldest_seconds) > 1800
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A request has waited over half an hour for a human."
          runbook: docs/runbook.md#remitapprovalwaiting

      - alert: RemitAgentQuarantined
        expr: max(remit_agents_quarantined) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} agents are in quarantine."
          runbook: docs/runbook.md#remitagentquarantined

      - alert: RemitSignalActive
        expr: max by (organization, agent, kind) (remit_signals_active) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} of {{ $labels.organization }} shows the signal {{ $labels.kind }}."
          runbook: docs/runbook.md#remitsignalactive

      - alert: RemitAgentAuthenticationFailing
        expr: sum(rate(remit_unauthenticated_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over one request a second comes with no genuine credential."
          runbook: docs/runbook.md#remitagentauthenticationfailing

      - alert: RemitAdminAuthenticationFailing
        expr: sum(increase(remit_admin_unauthenticated_total[15m])) > 30
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Over 30 tokens, sign-ins or proofs of presence failed in 15 minutes."
          runbook: docs/runbook.md#remitadminauthenticationfailing

      - alert: RemitCatalogueStale
        expr: remit_catalogue_stale == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new file and serves the old catalogue."
          runbook: docs/runbook.md#remitcataloguestale

      - alert: RemitCataloguesDiffer
        expr: count by (organization) (count by (organization, version) (remit_catalogue_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Gateways serve different catalogues to {{ $labels.organization }}."
          runbook: docs/runbook.md#remitcataloguesdiffer

      - alert: RemitOutboxBehind
        expr: max(remit_outbox_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A notification has waited over five minutes to be sent."
          runbook: docs/runbook.md#remitoutboxbehind

      - alert: RemitSealsBehind
        expr: max(remit_seal_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The trail has records that are over a minute old and not sealed."
          runbook: docs/runbook.md#remitsealsbehind

      - alert: RemitSealChainBroken
        expr: |
          increase(remit_seal_faults_total[1h]) > 0
          or (remit_seal_faults_total > 0 unless remit_seal_faults_total offset 1h) # found before the first scrape
        labels: {severity: critical}
        annotations:
          summary: "The database's seals are not as {{ $labels.instance }} left them."
          runbook: docs/runbook.md#remitsealchainbroken

      - alert: RemitSignalsBehind
        expr: max(remit_signals_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Signals are over a minute behind the trail."
          runbook: docs/runbook.md#remitsignalsbehind

      - alert: RemitJobFailing
        expr: |
          time() - remit_job_last_success_timestamp_seconds > remit_job_interval_seconds + 120
          unless on (instance) remit_database_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The job {{ $labels.name }} keeps failing at {{ $labels.instance }}."
          runbook: docs/runbook.md#remitjobfailing
