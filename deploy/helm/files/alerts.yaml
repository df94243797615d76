# Prometheus alert rules, for a scrape job named draftgate. Every projector exports the same
# gauges, hence `max`.
groups:
  - name: draftgate
    rules:
      - alert: DraftgateDown
        expr: up{job="draftgate"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          action: "Read its log, and check that the network lets Prometheus reach its metrics port."

      - alert: DraftgateNotReady
        expr: draftgate_ready{job="draftgate"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use NATS or Postgres."
          action: "Run `draftgate doctor` with that process's settings."

      - alert: DraftgateConfigRefused
        expr: draftgate_config_refused{job="draftgate"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the changed config, and runs on the old one."
          action: "Read the reason in `draftgate status` or its log, and correct the file or the secret before it restarts."

      - alert: DraftgateNoProjector
        expr: absent(draftgate_consumer_lag{job="draftgate"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No projector reports, so no drafts are made and most other alerts are blind."
          action: "Start the projector, or read its log."

      - alert: DraftgateDatabaseBehind
        expr: max by (namespace) (draftgate_database_behind{job="draftgate"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Postgres lacks events that are in the stream."
          action: "Run `draftgate rebuild --from-stream`."

      - alert: DraftgateSendsHeld
        expr: max by (namespace) (draftgate_held_sends{job="draftgate"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} approved drafts are held after a loss of data."
          action: "Check whether each has already gone out, then use `draftgate release`."

      - alert: DraftgateIntakeBacklog
        expr: max by (namespace) (draftgate_consumer_lag{job="draftgate", stream="intake"}) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages wait for the projector."
          action: "If `draftgate status` shows the backlog growing, read the projector's log or add replicas."

      - alert: DraftgateCommandsWaiting
        expr: >-
          max by (namespace) (draftgate_consumer_lag{job="draftgate", stream="commands"}) > 0
          unless sum by (namespace) (rate(draftgate_commands_total{job="draftgate"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Decisions are waiting, and none is being worked."
          action: "Check that an approver runs, and read its log."

      - alert: DraftgateOutboxStuck
        expr: max by (namespace, outbox) (draftgate_outbox_age_seconds{job="draftgate"}) > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.outbox }} outbox is not reaching NATS."
          action: "Run `draftgate doctor`, and look for a full stream or disk."

      - alert: DraftgateMessagesStuck
        expr: max by (namespace) (draftgate_stuck_messages{job="draftgate"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} messages or commands wait for a damaged row to be repaired."
          action: "Read the reason in `draftgate status`, and run `draftgate rebuild`."

      - alert: DraftgateCopiesWaiting
        expr: max by (namespace) (draftgate_oldest_queued_copy_age_seconds{job="draftgate"}) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Files or cards are not reaching NATS, so a restore would lack them."
          action: "Run `draftgate doctor`, and look for a COPIES stream that is missing or full."

      - alert: DraftgateDraftsWaiting
        expr: max by (namespace) (draftgate_oldest_pending_draft_age_seconds{job="draftgate"}) > 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A draft has waited more than a day for a reviewer."
          action: "Ask the reviewers to open the inbox before it expires."

      - alert: DraftgateSendsUnclaimed
        expr: max by (namespace) (draftgate_oldest_unclaimed_send_age_seconds{job="draftgate"}) > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "An approved draft has waited more than an hour for its source to claim it."
          action: "Check that the workflow named in `claimed_by` is running, and that the kind is not paused."

      - alert: DraftgateSendsFailed
        expr: max by (namespace) (draftgate_drafts{job="draftgate", status="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} approved drafts were not delivered."
          action: "Read the reason with `draftgate show`, mend it, then `draftgate retry`."

      - alert: DraftgateDeliveriesFailing
        expr: >-
          sum by (namespace, kind) (rate(draftgate_deliveries_total{job="draftgate", result!="delivered"}[15m]))
          / sum by (namespace, kind) (rate(draftgate_deliveries_total{job="draftgate"}[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most attempts to deliver {{ $labels.kind }} fail."
          action: "Check the destination; `draftgate show` lists each attempt on a draft."

      - alert: DraftgateDraftsUnwritten
        expr: max by (namespace) (draftgate_unwritten_drafts{job="draftgate"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The writer of {{ $value }} pending drafts has failed."
          action: "Read the reason with `draftgate status`, mend it, then `draftgate redraft`."

      - alert: DraftgateWebhooksRefused
        expr: time() - max by (namespace, source) (draftgate_webhook_last_refused_timestamp_seconds{job="draftgate"}) < 900
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Requests for {{ $labels.source }} keep coming with a wrong token or signature."
          action: "Read the reason with `draftgate status`, and compare the sender's secret with the source's."

      - alert: DraftgateTokensGuessed
        expr: sum by (namespace) (rate(draftgate_auth_failures_total{job="draftgate", result!="refused"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Wrong tokens, signatures or links keep coming, so their answers are slowed."
          action: "Find the sender in the ingress's log, and replace each token that `draftgate doctor` calls short."

      - alert: DraftgateSourceRateLimited
        expr: sum by (namespace, source) (rate(draftgate_rate_limited_total{job="draftgate"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} keeps handing in more than its rate limit."
          action: "Look for a loop in the producer, or raise the source's `rate_limit`."

      - alert: DraftgateInvalidMessages
        # `increase` alone misses a counter's first value.
        expr: >-
          sum by (namespace, source) (
            increase(draftgate_outcomes_total{job="draftgate", outcome="invalid"}[15m]) > 0
            or (draftgate_outcomes_total{job="draftgate", outcome="invalid"} unless draftgate_outcomes_total{job="draftgate", outcome="invalid"} offset 15m)
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} sends messages that cannot be read."
          action: "See `draftgate outcomes --outcome invalid`, mend the producer or the rules, then `draftgate replay`."

      - alert: DraftgateGatewayFailing
        expr: max by (namespace, gateway) (draftgate_gateway_failing{job="draftgate"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The server behind the gateway {{ $labels.gateway }} does not answer."
          action: "Read its last error with `draftgate status`."

      - alert: DraftgatePollFailing
        expr: max by (namespace, source) (draftgate_poll_failing{job="draftgate"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The poll of {{ $labels.source }} fails."
          action: "Read its last error with `draftgate polls`."

      - alert: DraftgatePollStale
        expr: time() - max by (namespace, source) (draftgate_poll_last_good_run_timestamp_seconds{job="draftgate"}) > 26 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The poll of {{ $labels.source }} has had no good run for over a day."
          action: "See `draftgate polls`, and check that intake runs; raise this limit for a rarer schedule."

      - alert: DraftgateSnapshotBlocked
        expr: max by (namespace, source) (draftgate_snapshot_blocked{job="draftgate"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The last snapshot of {{ $labels.source }} withdrew nothing, so drafts may be out of date."
          action: "See why with `draftgate snapshots`, then mend the export or confirm it with `--force`."

      - alert: DraftgatePaused
        expr: max by (namespace) (draftgate_pauses{job="draftgate"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Approvals and deliveries have been paused for an hour."
          action: "Once the cause is dealt with, run `draftgate resume`."

      - alert: DraftgateHttpErrors
        expr: >-
          sum by (namespace) (rate(draftgate_http_request_duration_seconds_count{job="draftgate", route=~"/v1/.*", status=~"5.."}[5m]))
          / sum by (namespace) (rate(draftgate_http_request_duration_seconds_count{job="draftgate", route=~"/v1/.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of API requests fail."
          action: "Read the logs of intake and review, and run `draftgate doctor`."
