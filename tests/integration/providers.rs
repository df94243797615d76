//! Signed webhooks. The signatures here are made from each provider's description, apart from the
//! product's own code.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use chrono::{SecondsFormat, TimeDelta, Utc};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;

use crate::support::*;

type Headers = Vec<(&'static str, String)>;

pub fn sha256(key: &str, signed: &str) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes())
        .unwrap()
        .chain_update(signed)
        .finalize()
        .into_bytes()
        .to_vec()
}

/// The headers with which a provider sends the event `changed`, signed `age` seconds ago.
pub fn signed(provider: &str, key: &str, body: &str, age: i64, delivery: &str) -> Headers {
    let time = Utc::now() - TimeDelta::seconds(age);
    let (seconds, millis, rfc3339) =
        (time.timestamp(), time.timestamp_millis(), time.to_rfc3339_opts(SecondsFormat::Secs, true));
    let (hex, base64) = (
        |signed: String| hex::encode(sha256(key, &signed)),
        |signed: String| BASE64.encode(sha256(key, &signed)),
    );
    let standard = format!("v1a,b3RoZXI= v1,{}", base64(format!("{delivery}.{seconds}.{body}")));
    match provider {
        "github" => vec![
            ("X-Hub-Signature-256", format!("sha256={}", hex(body.into()))),
            ("X-GitHub-Delivery", delivery.into()),
            ("X-GitHub-Event", "changed".into()),
        ],
        "stripe" => vec![(
            "Stripe-Signature",
            format!("t={seconds},v1=00,v1={},v0=00", hex(format!("{seconds}.{body}"))),
        )],
        "shopify" => vec![
            ("X-Shopify-Hmac-Sha256", base64(body.into())),
            ("X-Shopify-Webhook-Id", delivery.into()),
            ("X-Shopify-Topic", "changed".into()),
        ],
        "zendesk" => vec![
            ("X-Zendesk-Webhook-Signature", base64(format!("{rfc3339}{body}"))),
            ("X-Zendesk-Webhook-Signature-Timestamp", rfc3339),
        ],
        "hubspot" => vec![
            (
                "X-HubSpot-Signature-v3",
                base64(format!("POSThttps://drafts.example.com/v1/intake/hubspot{body}{millis}")),
            ),
            ("X-HubSpot-Request-Timestamp", millis.to_string()),
        ],
        "standard-webhooks" => vec![
            ("webhook-signature", standard),
            ("webhook-id", delivery.into()),
            ("webhook-timestamp", seconds.to_string()),
        ],
        "svix" => vec![
            ("svix-signature", standard),
            ("svix-id", delivery.into()),
            ("svix-timestamp", seconds.to_string()),
        ],
        "hmac" => {
            let mac = Hmac::<sha1::Sha1>::new_from_slice(key.as_bytes())
                .unwrap()
                .chain_update(format!("{seconds}:{body}"));
            vec![
                ("X-Signature", format!("sha1={}", hex::encode(mac.finalize().into_bytes()))),
                ("X-Time", seconds.to_string()),
            ]
        }
        _ => vec![("Authorization", format!("Bearer {key}"))],
    }
}

pub async fn post(system: &System, source: &str, headers: Headers, body: impl Into<reqwest::Body>) -> Answer {
    let request = system.request(Method::POST, "", &format!("/v1/intake/{source}")).body(body);
    Answer::to(headers.into_iter().fold(request, |request, (name, value)| request.header(name, value))).await
}

pub async fn outcomes_of(system: &System, answer: Answer) -> Value {
    system.outcomes(text(&answer.ok()["receipt"])).await
}

const PROVIDERS: [&str; 9] =
    ["github", "stripe", "shopify", "zendesk", "hubspot", "standard-webhooks", "svix", "hmac", "cloudevents"];

fn config() -> String {
    let source = |name: &str| {
        let credentials = match name {
            "cloudevents" => "provider = 'cloudevents'\ntoken = 'key'".to_owned(),
            "standard-webhooks" | "svix" => format!("provider = 'standard-webhooks'\nsecret = ['b2xk', 'whsec_{}']", BASE64.encode("key")),
            "hmac" => "provider = 'hmac'\nsecret = 'key'\nhmac = { header = 'X-Signature', prefix = 'sha1=', algorithm = 'sha1', \
                       signed = '{timestamp}:{body}', timestamp_header = 'X-Time', event_field = 'type', id_field = 'id' }".to_owned(),
            _ => format!("provider = '{name}'\nsecret = ['old', 'key']"),
        };
        format!(
            "[sources.{name}]\n{credentials}\n[[sources.{name}.rules]]\nwhen = \"'changed' in event\"\nkind = 'reply'
             entity = '{{{{ payload.data.id }}}}'\nversion = '{{{{ payload.data.at }}}}'\nbody = '{{{{ payload.data.text }}}}'\n"
        )
    };
    format!("public_url = 'https://drafts.example.com'\n{}", PROVIDERS.map(source).concat())
}

fn body(provider: &str, event_id: &str, text: &str, attempt: u32) -> String {
    let event = json!({
        "id": event_id, "source": "/shop", "type": "zen:changed", "subscriptionType": "changed", "attemptNumber": attempt,
        "data": {"id": 820982911946154508u64, "at": 1772355600, "text": text},
    });
    if provider == "hubspot" { json!([event]).to_string() } else { event.to_string() }
}

#[tokio::test]
async fn every_provider_checks_its_signature_and_knows_a_retry_with_other_bytes() {
    let system = System::start(&config()).await;
    for provider in PROVIDERS {
        let send = async |key, age, event_id, body: String| {
            post(&system, provider, signed(provider, key, &body, age, event_id), body).await
        };
        let first = body(provider, "e1", "first", 0);
        send("wrong", 0, "e1", first.clone()).await.problem(401, "unauthorized");
        post(&system, provider, Vec::new(), first.clone()).await.problem(401, "unauthorized");
        if provider != "cloudevents" {
            post(&system, provider, signed(provider, "key", &first, 0, "e1"), format!("{first} "))
                .await
                .problem(401, "unauthorized");
        }
        for age in
            [400, -400].into_iter().filter(|_| !["github", "shopify", "cloudevents"].contains(&provider))
        {
            assert_contains(
                &send("key", age, "e1", first.clone()).await.problem(401, "unauthorized")["detail"],
                "timestamp",
            );
        }

        let mut seen = Vec::new();
        for (event_id, text, attempt) in [("e1", "first", 0), ("e1", "first", 1), ("e2", "same second", 0)] {
            let answer = send("key", 100, event_id, body(provider, event_id, text, attempt)).await;
            seen.push(outcomes_of(&system, answer).await[0]["outcome"].take());
        }
        let on_tie =
            if ["github", "stripe", "shopify", "zendesk"].contains(&provider) { "revised" } else { "tied" };
        assert_eq!(seen, ["created", "duplicate", on_tie], "{provider}");
        assert_eq!(
            each(&system.drafts(&format!("source={provider}")).await, "entity"),
            ["820982911946154508"]
        );

        let unusable = outcomes_of(&system, send("key", 0, "e3", "not json".into()).await).await;
        assert_eq!(unusable[0]["outcome"], "invalid", "{provider}");
    }
}

#[tokio::test]
async fn github_may_ping_and_send_a_form() {
    let system = System::start(&config()).await;
    let mut ping = signed("github", "old", "{}", 0, "d1");
    ping[2].1 = "ping".into();
    assert_eq!(
        outcomes_of(&system, post(&system, "github", ping, "{}").await).await[0]["outcome"],
        "ignored"
    );

    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("payload", &body("github", "e", "a & b + ü", 0))
        .finish();
    outcomes_of(
        &system,
        post(&system, "github", signed("github", "key", &form, 0, "d2"), form.clone()).await,
    )
    .await;
    assert_eq!(each(&system.drafts("").await, "body"), ["a & b + ü"]);
}

#[tokio::test]
async fn cloudevents_come_structured_binary_or_in_a_batch() {
    let system = System::start(&config()).await;
    let data = |id: u32| json!({"id": id, "at": 1, "text": "x"});
    let send = async |mut headers: Headers, body: String| {
        headers.push(("Authorization", "Bearer key".into()));
        outcomes_of(&system, post(&system, "cloudevents", headers, body).await).await
    };
    let binary = |id: &str, event_type: &str| -> Headers {
        [
            ("ce-specversion", "1.0"),
            ("ce-id", id),
            ("ce-source", "/a%20b"),
            ("ce-type", event_type),
            ("Content-Type", "application/json"),
        ]
        .map(|(name, value)| (name, value.to_owned()))
        .into()
    };
    assert_eq!(send(binary("1", "other"), data(1).to_string()).await[0]["outcome"], "ignored");
    assert_eq!(send(binary("2", "changed"), data(1).to_string()).await[0]["outcome"], "created");
    let batch = json!([
        {"id": "2", "source": "/a b", "type": "changed", "data": data(1)},
        {"source": "/a b", "type": "changed"},
        {"id": "3", "source": "/a b", "type": "changed", "data_base64": BASE64.encode(data(3).to_string())},
    ]);
    assert_eq!(
        each(&send(Vec::new(), batch.to_string()).await, "outcome"),
        ["duplicate", "invalid", "created"]
    );
    assert_eq!(send(Vec::new(), "[]".into()).await[0]["outcome"], "ignored");

    let asking = system
        .request(Method::OPTIONS, "", "/v1/intake/cloudevents")
        .header("WebHook-Request-Origin", "events.example.com");
    assert_eq!(Answer::to(asking).await.headers["webhook-allowed-origin"], "events.example.com");
    assert_eq!(Answer::to(system.request(Method::HEAD, "", "/v1/intake/hmac")).await.status, 200);
}
