//! What senders really bring: their ways to give a token, to encode a body and to check a URL.

use reqwest::{Method, RequestBuilder};

use crate::support::*;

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
