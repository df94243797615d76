# For each alert: series that make it fire at the given minute, and series that must not.
# Values are in promtool's notation, one a minute.
DraftgateDown:
  fires_at: 5
  trouble: {'up{instance="a"}': 0x99, 'up{instance="b"}': 1x99}
  calm: {'up{instance="a"}': 0 0 1x99}
DraftgateNotReady:
  fires_at: 5
  trouble: {'draftgate_ready{instance="a"}': 0x99}
  calm: {'draftgate_ready{instance="a"}': 0 0 1x99}
DraftgateConfigRefused:
  fires_at: 5
  trouble: {'draftgate_config_refused{}': 1x99}
  calm: {'draftgate_config_refused{}': 1x2 0x99}
DraftgateNoProjector:
  fires_at: 7
  trouble: {'draftgate_consumer_lag{stream="intake"}': 0 0 stale}
  calm: {'draftgate_consumer_lag{stream="intake"}': 0x99}
DraftgateDatabaseBehind:
  fires_at: 1
  trouble: {'draftgate_database_behind{instance="a"}': 1x99, 'draftgate_database_behind{instance="b"}': 1x99}
  calm: {'draftgate_database_behind{instance="a"}': 0x99}
DraftgateSendsHeld:
  fires_at: 1
  trouble: {'draftgate_held_sends{instance="a"}': 3x99, 'draftgate_held_sends{instance="b"}': 3x99}
  calm: {'draftgate_held_sends{instance="a"}': 0x99}
DraftgateIntakeBacklog:
  fires_at: 15
  trouble: {'draftgate_consumer_lag{stream="intake"}': 2000+10x99}
  calm:
    'draftgate_consumer_lag{stream="intake", instance="a"}': 600x99
    'draftgate_consumer_lag{stream="intake", instance="b"}': 600x99
DraftgateCommandsWaiting:
  fires_at: 5
  trouble: {'draftgate_consumer_lag{stream="commands"}': 1x99, 'draftgate_commands_total{verb="approve"}': 9x99}
  calm: {'draftgate_consumer_lag{stream="commands"}': 1x99, 'draftgate_commands_total{verb="approve"}': 9+5x99}
DraftgateOutboxStuck:
  fires_at: 8
  trouble: {'draftgate_outbox_age_seconds{outbox="events"}': 0+60x99}
  calm: {'draftgate_outbox_age_seconds{outbox="events"}': 2x99}
DraftgateMessagesStuck:
  fires_at: 5
  trouble: {'draftgate_stuck_messages{}': 1x99}
  calm: {'draftgate_stuck_messages{}': 1x2 0x99}
DraftgateCopiesWaiting:
  fires_at: 15
  trouble: {'draftgate_oldest_queued_copy_age_seconds{}': 1000+60x99}
  calm: {'draftgate_oldest_queued_copy_age_seconds{}': 5x99}
DraftgateDraftsWaiting:
  fires_at: 15
  trouble: {'draftgate_oldest_pending_draft_age_seconds{}': 90000+60x99}
  calm: {'draftgate_oldest_pending_draft_age_seconds{}': 40000+60x99}
DraftgateSendsUnclaimed:
  fires_at: 15
  trouble: {'draftgate_oldest_unclaimed_send_age_seconds{}': 4000+60x99}
  calm: {'draftgate_oldest_unclaimed_send_age_seconds{}': 0+60x99}
DraftgateSendsFailed:
  fires_at: 5
  trouble: {'draftgate_drafts{status="failed"}': 1x99}
  calm: {'draftgate_drafts{status="failed"}': 0x99, 'draftgate_drafts{status="pending"}': 9x99}
DraftgateDeliveriesFailing:
  fires_at: 16
  trouble: {'draftgate_deliveries_total{kind="reply", result="deferred"}': 0+2x99}
  calm:
    'draftgate_deliveries_total{kind="reply", result="deferred"}': 0+1x99
    'draftgate_deliveries_total{kind="reply", result="delivered"}': 0+9x99
DraftgateDraftsUnwritten:
  fires_at: 15
  trouble: {'draftgate_unwritten_drafts{}': 2x99}
  calm: {'draftgate_unwritten_drafts{}': 1x4 0x99}
DraftgateWebhooksRefused:
  fires_at: 30
  trouble: {'draftgate_webhook_last_refused_timestamp_seconds{source="crm"}': 0+60x99}
  calm: {'draftgate_webhook_last_refused_timestamp_seconds{source="crm"}': 0x99}
DraftgateTokensGuessed:
  fires_at: 16
  trouble: {'draftgate_auth_failures_total{credential="token", result="unchecked"}': 0+9x99}
  calm: {'draftgate_auth_failures_total{credential="token", result="refused"}': 0+9x99}
DraftgateSourceRateLimited:
  fires_at: 31
  trouble: {'draftgate_rate_limited_total{source="crm", via="webhook"}': 0+9x99}
  calm: {'draftgate_rate_limited_total{source="crm", via="rows"}': 0+9x9 81x99}
DraftgateInvalidMessages:
  fires_at: 3
  trouble: {'draftgate_outcomes_total{source="crm", outcome="invalid"}': _ _ _ 1x99}
  calm:
    'draftgate_outcomes_total{source="crm", outcome="invalid"}': 0x99
    'draftgate_outcomes_total{source="crm", outcome="created"}': 0+1x99
DraftgateGatewayFailing:
  fires_at: 10
  trouble: {'draftgate_gateway_failing{gateway="files"}': 1x99}
  calm: {'draftgate_gateway_failing{gateway="files"}': 1x5 0x99}
DraftgatePollFailing:
  fires_at: 30
  trouble: {'draftgate_poll_failing{source="crm"}': 1x99}
  calm: {'draftgate_poll_failing{source="crm"}': 1x10 0x99}
DraftgatePollStale:
  fires_at: 1576
  trouble: {'draftgate_poll_last_good_run_timestamp_seconds{source="crm"}': 0x1600}
  calm: {'draftgate_poll_last_good_run_timestamp_seconds{source="crm"}': 0x1439 86400x200}
DraftgateSnapshotBlocked:
  fires_at: 60
  trouble: {'draftgate_snapshot_blocked{source="crm"}': 1x99}
  calm: {'draftgate_snapshot_blocked{source="crm"}': 1x30 0x99}
DraftgatePaused:
  fires_at: 60
  trouble: {'draftgate_pauses{}': 1x99}
  calm: {'draftgate_pauses{}': 1x30 0x99}
DraftgateHttpErrors:
  fires_at: 11
  trouble:
    'draftgate_http_request_duration_seconds_count{route="/v1/drafts", status="503"}': 0+1x99
    'draftgate_http_request_duration_seconds_count{route="/v1/drafts", status="200"}': 0+9x99
    'draftgate_http_request_duration_seconds_count{route="/healthz", status="200"}': 0+99x99
  calm:
    'draftgate_http_request_duration_seconds_count{route="/v1/drafts", status="409"}': 0+9x99
    'draftgate_http_request_duration_seconds_count{route="/readyz", status="503"}': 0+9x99
