//! Metrics, logs, traces, `status` and `doctor`.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span};
use prost::Message;

use crate::support::*;

#[tokio::test]
async fn metrics_and_status_count_what_happened_and_the_alerts_name_only_real_metrics() {
    let outside = StandIn::start(|call, _| match call.path.as_str() {
        "/chat/completions" => Reply::json(json!({
            "choices": [{"message": {"content": "x"}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 7, "completion_tokens": 3},
        })),
        "/items" => Reply::json(json!([])),
        _ => Reply::status(400),
    })
    .await;
    let system = System::start(&format!(
        "[defaults.destination]\nwebhook = '{0}'\n[kinds.ai]\nwriter = {{ model = 'm', prompt = 'x' }}
         [models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = '{0}'\n[sources.feed.poll]\nurl = '{0}/items'\ninterval = '1h'\nsnapshot = true
         [gateways.files]\nurl = '{0}/mcp'\nsources = ['crm']
         [sources.busy]\ntoken = 'busy'\nrate_limit = {{ limit = 1, per = '1h' }}",
        outside.url
    ))
    .await;
    let failed = system.release(of_kind("made-up-kind", "a")).await;
    system.draft_in_status(&failed, "failed").await;
    system.approve(&failed, 1).await.problem(409, "not_pending");
    let written = system.create(json!({"entity": "a", "kind": "ai", "version": 1})).await;
    system.draft_once(&written, "it is written", |draft| draft["revision"] == 2).await;
    system.outcomes(&system.publish("made-up-source", "x").await).await;
    system.get("", "/made-up-route").await;
    system.post("made-up-token", "/v1/intake/crm", &json!({})).await.problem(401, "unauthorized");
    for status in [200, 429] {
        assert_eq!(system.post("busy", "/v1/intake/busy/rows", &json!([])).await.status, status);
    }
    system.run(ADMIN, &["pause", "ai"]).await.ok();
    system.settle().await;

    let metrics =
        eventually("the poll has run, and the refusal and the gateway's fault are noted", async || {
            Some(system.get("", "/metrics").await.text).filter(|text| {
                ["feed", "crm"]
                    .iter()
                    .all(|source| text.contains(&format!("timestamp_seconds{{source=\"{source}\"}}")))
                    && text.contains("snapshot_blocked{source=\"feed\"} 0")
                    && text.contains("gateway_failing{gateway=\"files\"} 1")
            })
        })
        .await;
    for line in [
        r#"outcomes_total{source="crm",outcome="created"} 2"#,
        r#"outcomes_total{source="unknown",outcome="invalid"} 1"#,
        r#"commands_total{verb="approve",result="applied"} 1"#,
        r#"commands_total{verb="approve",result="not_pending"} 1"#,
        r#"deliveries_total{kind="defaults",result="refused"} 1"#,
        r#"model_tokens_total{model="m",direction="input"} 7"#,
        r#"http_request_duration_seconds_count{route="/v1/drafts/{id}/approve",status="409"} 1"#,
        r#"consumer_lag{stream="intake"} 0"#,
        r#"drafts{status="failed"} 1"#,
        "projection_delay_seconds_count 4",
    ] {
        assert_contains(&metrics, &format!("draftgate_{line}"));
    }
    assert!(!metrics.contains("made-up"), "{metrics}");
    for file in [
        include_str!("../../deploy/helm/files/alerts.yaml"),
        include_str!("../../deploy/grafana-dashboard.json"),
    ] {
        let names: Vec<&str> = file
            .split(|letter: char| !letter.is_ascii_lowercase() && letter != '_')
            .filter(|word| word.starts_with("draftgate_"))
            .collect();
        assert!(names.len() > 5);
        names.iter().for_each(|name| assert_contains(&metrics, &format!("\n{name}")));
    }

    let status = system.run(ADMIN, &["status"]).await.ok();
    for part in [
        "0 messages, 0 commands",
        "1 draft, the oldest",
        "1 failed send",
        "1 invalid item",
        "ai, by operator",
        "feed: last good run",
    ] {
        assert_contains(&status, part);
    }
    system.get(REVIEWER, "/v1/status").await.problem(403, "forbidden");
}

#[tokio::test]
async fn one_trace_follows_a_webhook_to_its_delivery_and_logs_are_json() {
    let spans: Arc<Mutex<Vec<Span>>> = Arc::default();
    let (collected, listener) = (spans.clone(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let collector = format!("http://{}", listener.local_addr().unwrap());
    let collect = async move |body: bytes::Bytes| {
        assert!(!String::from_utf8_lossy(&body).contains("private"));
        let scopes = ExportTraceServiceRequest::decode(body)
            .unwrap()
            .resource_spans
            .into_iter()
            .flat_map(|resource| resource.scope_spans);
        collected.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", axum::routing::post(collect)))
            .into_future(),
    );
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let mut system =
        System::prepare(&format!("[kinds.reply.destination]\nwebhook = '{}'", receiver.url)).await;
    let metrics_address = format!("127.0.0.1:{}", free_port());
    let mut command =
        system.command(&["serve", "--log-format", "json", "--metrics-listen", &metrics_address]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector).env("OTEL_BSP_SCHEDULE_DELAY", "50");
    system.processes.push(Process::start(command, system.directory.path()).await);

    let (trace, caller) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let request = system
        .request(reqwest::Method::POST, CRM, "/v1/intake/crm")
        .header("traceparent", format!("00-{trace}-{caller}-01"));
    let accepted = Answer::to(request.json(&proposal("a", 1, "private"))).await.ok();
    system.approve(text(&system.outcomes(text(&accepted["receipt"])).await[0]["draft"]), 1).await.ok();
    let span = async |name: &str| {
        let found =
            eventually(name, async || spans.lock().unwrap().iter().find(|span| span.name == name).cloned())
                .await;
        assert_eq!(hex::encode(&found.trace_id), trace);
        (hex::encode(found.span_id), hex::encode(found.parent_span_id))
    };
    assert_eq!(span("intake").await.1, caller);
    for (parent, child) in
        [("intake", "project"), ("project", "approve"), ("approve", "send"), ("approve", "deliver")]
    {
        assert_eq!(span(parent).await.0, span(child).await.1, "{child}");
    }
    assert_eq!(
        receiver.calls()[0].header("traceparent"),
        format!("00-{trace}-{}-01", span("deliver").await.0)
    );
    assert_contains(
        system.messages("SENDS").await[0].headers.get("traceparent").unwrap(),
        &span("send").await.0,
    );

    for line in system.processes[0].log().lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        assert!(["timestamp", "level", "message"].iter().all(|field| line[field].is_string()), "{line}");
    }
    system.get("", "/metrics").await.problem(404, "not_found");
    assert_contains(
        Answer::to(system.http.get(format!("http://{metrics_address}/metrics"))).await.text,
        "draftgate_ready",
    );
}

#[tokio::test]
async fn doctor_names_each_finding_with_its_fix_and_stores_nothing() {
    let mut system = System::prepare("[users.other]\nrole = 'viewer'\ntoken = 'env:NO_SUCH_TOKEN'").await;
    let findings = system.run("", &["doctor"]).await.failed();
    for part in [
        "the database is not migrated",
        "DRAFTGATE_INTAKE does not exist",
        "fsync off",
        "no credentials",
        "Fix: ",
    ] {
        assert_contains(&findings, part);
    }
    system.run("", &["migrate"]).await.ok();
    let findings = system.run("", &["doctor"]).await.ok();
    for part in
        ["review cannot start here", "NO_SUCH_TOKEN", "may publish to each stream", "Found 0 problems"]
    {
        assert_contains(&findings, part);
    }
    for stream in ["INTAKE", "COMMANDS", "EVENTS", "SENDS", "STATE", "COPIES"] {
        assert_eq!(system.messages(stream).await.len(), 0);
    }

    system.nats_server.stop();
    let rights = r#"authorization { users: [{user: u, password: p, permissions: {publish: {deny: "draftgate.sends.>"}}}] }"#;
    let port = free_port();
    system.nats_server = servers::Server::nats(system.directory.path(), port, rights).unwrap();
    let url = format!("nats://u:p@127.0.0.1:{port}");
    assert_contains(
        system.run("", &["doctor", "--nats-url", &url]).await.failed(),
        "cannot publish to draftgate.sends",
    );
    assert_contains(system.run("", &["completions", "bash"]).await.ok(), "--from-stream");
}

#[tokio::test]
async fn retried_sends_failing_models_and_refused_webhooks_show_on_every_surface() {
    let outside = StandIn::start(|call, _| match call.path.as_str() {
        "/chat/completions" => {
            Reply::status(401).with_body(json!({"error": {"message": "Wrong <b>key</b>"}}))
        }
        _ => Reply::status(503).with_header("retry-after", 3600),
    })
    .await;
    let mut system = System::prepare(&format!(
        "[kinds.reply.destination]\nwebhook = '{0}'\n[kinds.ai]\nwriter = {{ model = 'm', prompt = 'x' }}
         [models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = '{0}'\n[sources.hub]\nprovider = 'github'\nsecret = 's'
         [users.narrow]\ntoken = 'narrow-token'\nrole = 'admin'\nkinds = ['ai']",
        outside.url
    ))
    .await;
    system.serve(&[]).await;
    assert_contains(system.run(ADMIN, &["status"]).await.ok(), "Failures  none");
    let intake = system.serve(&["intake"]).await.url.clone();
    for source in ["crm", "hub", "made-up"].repeat(20) {
        let request =
            system.http.post(format!("{intake}/v1/intake/{source}")).bearer_auth("guessed").body("{}");
        assert!(request.send().await.unwrap().status().is_client_error());
    }
    let retried = [system.release(proposal("a", 1, "x")).await, system.release(proposal("b", 1, "x")).await];
    let unwritten = system.create(json!({"entity": "a", "kind": "ai", "version": 1})).await;
    let status = eventually("the status shows all three", async || {
        Some(system.get(ADMIN, "/v1/status").await.ok()).filter(|status| {
            status["retried_sends"]["total"] == 2
                && status["unwritten_drafts"]["total"] == 1
                && each(&status["refused_webhooks"], "source") == ["crm", "hub"]
        })
    })
    .await;
    assert_eq!(status["unwritten_drafts"]["kinds"][0]["draft"], unwritten);
    assert_eq!(
        system.stream("STATE").await.cached_info().state.last_sequence,
        3,
        "one write for each source, and one for the pauses"
    );

    for command in ["status", "doctor"] {
        let shown = system.run(ADMIN, &[command]).await.ok();
        for part in [
            "2 sends of reply being retried",
            "503",
            "1 draft of ai not written",
            "401 Unauthorized: Wrong <b>key</b>",
            "a webhook for crm was refused",
            "a webhook for hub was refused",
        ] {
            assert_contains(&shown, part);
        }
        assert!(!shown.contains("Failures  none"), "{shown}");
    }
    let metrics = system.get("", "/metrics").await.text;
    for line in
        ["retried_sends 2", "unwritten_drafts 1", r#"webhook_last_refused_timestamp_seconds{source="hub"}"#]
    {
        assert_contains(metrics.replace("{} ", " "), &format!("draftgate_{line}"));
    }
    let browser = Browser::signed_in(&system, ADMIN, "/admin").await;
    browser.sees("#retried-sends", "reply, the latest of 2").await;
    browser.sees("#unwritten-drafts", "Wrong <b>key</b>").await;
    browser.sees("#refused-webhooks", "hub").await;
    let narrow = Browser::signed_in(&system, "narrow-token", "/admin").await;
    narrow.sees("#unwritten-drafts", "401").await;
    assert_eq!(narrow.count("#retried-sends .entry, #refused-webhooks .entry").await, 0);

    for id in &retried {
        system.decide("cancel", id, json!({})).await.ok();
    }
    system.decide("edit", &unwritten, json!({"revision": 1, "body": "by hand"})).await.ok();
    browser.sees("#retried-sends", "No send waits").await;
    browser.sees("#unwritten-drafts", "No writer has failed").await;
}
