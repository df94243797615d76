//! What senders really bring: their ways to give a token, to encode a body and to check a URL.

use std::io::Read;

use flate2::{
    Compression,
    read::{DeflateEncoder, GzEncoder, ZlibEncoder},
};
use reqwest::{Method, RequestBuilder};

use crate::{providers::sha256, support::*};

const FORM: &str = "application/x-www-form-urlencoded";
const LINES: &str = "application/x-ndjson";

/// A source `app` with one rule.
fn with_rule(settings: &str) -> String {
    format!(
        "[sources.app]\n{settings}\n[[sources.app.rules]]\nkind = 'k'\nentity = '{{{{ payload.id }}}}'
         version = '{{{{ payload.v }}}}'\nbody = '{{{{ payload.name }}}}'\n"
    )
}

fn row(id: &str) -> String {
    json!({"id": id, "v": 1, "name": "Zoë A"}).to_string()
}

fn packed(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(text: impl ToString) -> Vec<u8> {
    packed(GzEncoder::new(text.to_string().as_bytes(), Compression::fast()))
}

async fn outcomes_of(system: &System, request: RequestBuilder) -> Value {
    system.outcomes(text(&Answer::to(request).await.ok()["receipt"])).await
}

fn post(system: &System, path: &str) -> RequestBuilder {
    system.request(Method::POST, "", &format!("/v1/intake/{path}"))
}

#[tokio::test]
async fn a_token_is_taken_as_a_password_in_a_named_header_or_in_the_query() {
    let system = System::start("[sources.lab]\ntoken = 'a:b+c=='\ntoken_header = 'X-Gitlab-Token'").await;
    let ways: [fn(&System, &str) -> RequestBuilder; 6] = [
        |system, token| post(system, "lab").basic_auth("anyone", Some(token)),
        |system, token| post(system, "lab/rows").basic_auth("", Some(token)),
        |system, token| post(system, "lab").header("x-gitlab-token", token),
        |system, token| post(system, "lab").header("x-gitlab-token", token).bearer_auth("a proxy's"),
        |system, token| post(system, "lab").query(&[("p", "q"), ("access_token", token)]),
        |system, token| post(system, &format!("lab?access_token={token}")),
    ];
    for (index, way) in ways.into_iter().enumerate() {
        let body = json!([proposal(&index.to_string(), 1, "text")]);
        for wrong in ["a:b", CRM, ADMIN] {
            let refused = Answer::to(way(&system, wrong).json(&body)).await;
            assert!(
                refused
                    .headers
                    .get_all("www-authenticate")
                    .iter()
                    .any(|it| it == r#"Basic realm="draftgate""#)
            );
            refused.problem(401, "unauthorized");
        }
        Answer::to(way(&system, "a:b+c==").json(&body)).await.ok();
    }
    until("each has its draft", async || system.count("drafts").await == 6).await;
    assert!(!system.processes[0].log().contains("a:b"));

    Answer::to(post(&system, "crm").header("x-gitlab-token", CRM)).await.problem(401, "unauthorized");
    system.get("", &format!("/v1/drafts?access_token={ADMIN}")).await.problem(401, "unauthorized");
}

#[tokio::test]
async fn a_wrong_token_or_signature_is_counted_and_logged_once_without_the_token() {
    let system = System::start("[sources.hub]\nprovider = 'github'\nsecret = 's'").await;
    for _ in 0..3 {
        Answer::to(post(&system, "crm?access_token=mistyped").bearer_auth("mistyped"))
            .await
            .problem(401, "unauthorized");
    }
    Answer::to(post(&system, "hub").header("x-hub-signature-256", "sha256=00"))
        .await
        .problem(401, "unauthorized");
    let log = system.processes[0].log();
    assert_eq!(log.matches("for the source crm: the token is not valid").count(), 1, "{log}");
    assert_contains(&log, "for the source hub: the signature does not match");
    assert!(!log.contains("mistyped"), "{log}");
    let metrics = system.get("", "/metrics").await.text;
    assert_contains(&metrics, r#"draftgate_intake_refusals_total{source="crm",cause="token"} 3"#);
    assert_contains(&metrics, r#"draftgate_intake_refusals_total{source="hub",cause="signature"} 1"#);
}

#[tokio::test]
async fn a_compressed_body_json_lines_and_a_form_give_their_drafts() {
    let system = System::start(&with_rule("token = 't'")).await;
    let level = Compression::fast();
    let cases: [(&str, &str, Vec<u8>); 12] = [
        ("application/json", "gzip", gzip(row("gzip"))),
        ("application/json", "Deflate", packed(ZlibEncoder::new(row("zlib").as_bytes(), level))),
        ("application/json", "deflate", packed(DeflateEncoder::new(row("bare").as_bytes(), level))),
        (LINES, "", format!("{}\r\n\r\n{}\n", row("line 1"), row("line 2")).into()),
        (
            "application/jsonl; charset=utf-8",
            "gzip",
            [gzip(row("part 1") + "\n"), gzip(row("part 2"))].concat(),
        ),
        (FORM, "", "id=7&v=1&name=Zo%C3%AB+A".into()),
        (FORM, "", "payload=%7B%22id%22:8,%22v%22:1,%22name%22:%22Zo%C3%AB+A%22%7D".into()),
        // JSON under a wrong label.
        (FORM, "", row("a=b").into()),
        (LINES, "", "{\n\"id\": 9, \"v\": 1, \"name\": \"Zoë A\"\n}".into()),
        ("text/plain", "gzip", row("unpacked on the way").into()),
        ("application/json", "deflate", row("never packed").into()),
        ("application/json", "utf-8", row("a charset").into()),
    ];
    for (media_type, coding, body) in cases {
        let request = post(&system, "app").bearer_auth("t").header("content-type", media_type);
        let items = outcomes_of(&system, request.header("content-encoding", coding).body(body)).await;
        assert!(each(&items, "outcome").iter().all(|it| *it == "created"), "{media_type} {coding}: {items}");
    }
    assert_eq!(each(&system.drafts("").await, "body"), ["Zoë A"; 14]);

    let native = |media_type| post(&system, "crm").bearer_auth(CRM).header("content-type", media_type);
    let lines = format!("{}\n{}", proposal("a", 1, "x"), proposal("b", 1, "x"));
    assert_eq!(
        each(&outcomes_of(&system, native(LINES).body(lines.clone())).await, "outcome"),
        ["created"; 2]
    );
    let form = native(FORM).body("entity=c&kind=reply&version=1&body=x");
    assert_eq!(outcomes_of(&system, form).await[0]["outcome"], "created");
    assert_eq!(
        Answer::to(native(LINES).body(lines + "\n{")).await.problem(422, "invalid")["field"],
        "line 3"
    );
}

#[tokio::test]
async fn a_body_that_cannot_be_read_is_kept_with_the_cause_and_a_bad_line_fails_alone() {
    let system = System::start(&with_rule("token = 't'")).await;
    let send =
        |name, value, body: Vec<u8>| post(&system, "app").bearer_auth("t").header(name, value).body(body);
    for (name, value, body, cause) in [
        ("content-encoding", "br", vec![0x8b, 0xff], r#"cannot be unpacked as "br": use gzip or deflate"#),
        ("content-encoding", "gzip", gzip(row("cut"))[..20].to_vec(), r#"cannot be unpacked as "gzip""#),
        ("content-type", FORM, "id=1&v=1&name=Zo%EB".into(), r#""Zo%EB", which is not UTF-8"#),
        ("content-type", FORM, r#"{"id": "a=b""#.into(), "not valid JSON"),
        ("content-type", "text/xml", "<id>1</id>".into(), r#"it came as "text/xml""#),
    ] {
        assert_contains(text(&outcomes_of(&system, send(name, value, body)).await[0]["reason"]), cause);
    }
    let lines = format!("{}\n{{\n{}", row("a"), row("a").replace("Zoë", "Ann"));
    let items =
        outcomes_of(&system, send("content-type", LINES, lines.into()).header("idempotency-key", "k")).await;
    assert_eq!(each(&items, "outcome"), ["created", "invalid", "tied"]);
    assert_contains(&items[1]["reason"], "line 2");
}

#[tokio::test]
async fn rows_and_commands_may_be_compressed_and_each_limit_holds_after_unpacking() {
    let system = System::start("").await;
    let send = |token, path: &str, body: String| {
        let request = system.request(Method::POST, token, path).header("content-type", LINES);
        Answer::to(request.header("content-encoding", "gzip").body(gzip(body)))
    };
    let rows = format!("{}\nbroken\n{}\n", proposal("a", 1, "x"), proposal("b", 1, "x"));
    let tickets = send(CRM, "/v1/intake/crm/rows", rows).await.ok();
    let redeemed = send(CRM, "/v1/tickets?wait=30s", tickets.to_string()).await.ok();
    let items = json!(each(&redeemed["items"], "items").iter().map(|items| &items[0]).collect::<Vec<_>>());
    assert_eq!(each(&items, "outcome"), ["created", "invalid", "created"]);
    let approve = format!("/v1/drafts/{}/approve", text(&items[0]["draft"]));
    assert_eq!(send(REVIEWER, &approve, r#"{"revision": 1}"#.into()).await.ok()["status"], "approved");

    for (token, path) in [(CRM, "/v1/intake/crm"), (CRM, "/v1/intake/crm/rows"), (REVIEWER, &approve)] {
        send(token, path, " ".repeat(9 << 20) + "[]").await.problem(413, "too_large");
    }
}

#[tokio::test]
async fn a_signature_may_cover_the_compressed_bytes_or_what_is_in_them() {
    use hmac::{Hmac, KeyInit, Mac};
    let system =
        System::start(&with_rule("provider = 'hmac'\nsecret = 's'\nhmac.header = 'X-Signature'")).await;
    let send = |id, signature: &[u8]| {
        let request = post(&system, "app").header("content-encoding", "gzip");
        request.header("x-signature", hex::encode(signature)).body(gzip(row(id)))
    };
    let of_packed =
        Hmac::<sha2::Sha256>::new_from_slice(b"s").unwrap().chain_update(gzip(row("a"))).finalize();
    for request in [send("a", &of_packed.into_bytes()), send("b", &sha256("s", &row("b")))] {
        assert_eq!(outcomes_of(&system, request).await[0]["outcome"], "created");
    }
    Answer::to(send("c", &sha256("s", &row("b")))).await.problem(401, "unauthorized");
}

#[tokio::test]
async fn the_answers_of_polls_and_models_may_be_compressed_within_their_limits() {
    let api = StandIn::start(|call, _| {
        let body = match call.path.as_str() {
            "/items" => json!([{"entity": "a", "kind": "reply", "version": 1}]),
            "/large" => json!([proposal("b", 1, &"x".repeat(5000))]),
            _ => json!({"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}),
        };
        Reply::status(200).with_header("content-encoding", "gzip").with_bytes(gzip(body))
    })
    .await;
    let system = System::start(&format!(
        "[sources.api.poll]\nurl = '{0}/items'\ninterval = '1h'
         [sources.large.poll]\nurl = '{0}/large'\ninterval = '1h'\nmax_bytes = 1000
         [kinds.reply]\nwriter = {{ model = 'm', prompt = 'Greet', delay = '1ms' }}
         [models.m]\napi = 'openai'\nbase_url = '{0}/v1'\nmodel = 'small'",
        api.url
    ))
    .await;
    until("the polled draft is written", async || each(&system.drafts("").await, "body") == ["Hello"]).await;
    until("the large page is refused", async || {
        system.get(ADMIN, "/v1/polls").await.text.contains("over the limit of 1000 bytes")
    })
    .await;
}

#[tokio::test]
async fn a_poll_reads_pages_of_json_lines() {
    let api = StandIn::start(|call, _| {
        let page = Reply::status(200).with_header("content-type", LINES);
        match call.path.as_str() {
            "/1" => {
                page.with_header("link", "</2>; rel=next").with_bytes(format!("{}\n{}\n", row("a"), row("b")))
            }
            _ => page.with_bytes(row("c")),
        }
    })
    .await;
    let system =
        System::start(&with_rule(&format!("poll = {{ url = '{}/1', interval = '1h' }}", api.url))).await;
    until("each line has its draft", async || system.count("drafts").await == 3).await;
}

#[tokio::test]
async fn slack_gets_the_challenge_of_its_signed_check_back() {
    let system = System::start(&with_rule(
        r#"provider = "hmac"
           secret = "s"
           hmac = { header = "X-Slack-Signature", prefix = "v0=", signed = "v0:{timestamp}:{body}", timestamp_header = "X-Slack-Request-Timestamp" }
           handshake = { field = "challenge", when = { type = "url_verification" } }"#,
    ))
    .await;
    let send = |secret, event: &str| {
        let body = json!({"token": "old", "challenge": "c4a11", "type": event}).to_string();
        let now = chrono::Utc::now().timestamp();
        let signature = format!("v0={}", hex::encode(sha256(secret, &format!("v0:{now}:{body}"))));
        let request = post(&system, "app").header("x-slack-request-timestamp", now);
        Answer::to(request.header("x-slack-signature", signature).body(body))
    };
    let answer = send("s", "url_verification").await;
    assert_eq!((answer.status, answer.text.as_str()), (200, "c4a11"));
    send("other", "url_verification").await.problem(401, "unauthorized");
    assert!(system.messages("INTAKE").await.is_empty());
    assert!(send("s", "event_callback").await.ok()["receipt"].is_string());
}

#[tokio::test]
async fn meta_and_microsoft_graph_get_the_challenge_in_their_query_back() {
    let system = System::start(
        r#"[sources.meta]
           provider = "hmac"
           secret = "s"
           hmac = { header = "X-Hub-Signature-256", prefix = "sha256=" }
           handshake = { param = "hub.challenge", when = { "hub.mode" = "subscribe" }, token_param = "hub.verify_token", token = "two words" }
           [sources.graph]
           token = "t"
           handshake = { param = "validationToken" }
           [sources.json]
           token = "t"
           handshake = { param = "c", answer_field = "echo" }"#,
    )
    .await;
    let meta = async |mode, token| {
        let query = format!("hub.mode={mode}&hub.challenge=1158201444&hub.verify_token={token}");
        system.get("", &format!("/v1/intake/meta?{query}")).await
    };
    let answer = meta("subscribe", "two+words").await;
    assert_eq!((answer.status, answer.text.as_str()), (200, "1158201444"));
    meta("subscribe", "guess").await.problem(401, "unauthorized");
    meta("unsubscribe", "two+words").await.problem(405, "method_not_allowed");
    system.get(CRM, "/v1/intake/crm?hub.challenge=1").await.problem(405, "method_not_allowed");

    let graph = |token| {
        let path =
            format!("graph?access_token={token}&validationToken=Validation%3a+%3Cb%3E+Request-Id%3a+1");
        Answer::to(post(&system, &path).header("content-type", "text/plain; charset=utf-8"))
    };
    let answer = graph("t").await;
    assert_eq!((answer.status, answer.text.as_str()), (200, "Validation: <b> Request-Id: 1"));
    assert_eq!(answer.headers["content-type"], "text/plain; charset=utf-8");
    assert_eq!(answer.headers["x-content-type-options"], "nosniff");
    graph("guess").await.problem(401, "unauthorized");

    assert_eq!(system.get("t", "/v1/intake/json?c=1").await.ok(), json!({"echo": "1"}));
    assert!(system.messages("INTAKE").await.is_empty());
}
