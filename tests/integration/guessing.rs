//! Wrong tokens, from many strangers at once, behind an ingress whose address everyone shares.

use futures_util::future::join_all;
use reqwest::{Method, RequestBuilder};

use crate::support::*;

const LONG: &str = "a-token-that-is-too-long-to-guess";
const ALLOWED_GUESSES: usize = 30;

/// One request for each surface that takes a token.
fn surfaces(system: &System, user: &str, source: &str) -> [RequestBuilder; 4] {
    [
        system.request(Method::GET, user, "/v1/me"),
        system.request(Method::POST, "", "/sign-in").body(format!("token={user}")),
        system.request(Method::POST, source, "/v1/intake/crm").json(&proposal("a", 1, "text")),
        system.mcp_post(source, "/mcp", &mcp_request("tools/list", json!({}))),
    ]
}

async fn statuses(from: &str, requests: impl IntoIterator<Item = RequestBuilder>) -> Vec<u16> {
    let answers = requests.into_iter().map(|request| Answer::to(request.header("x-forwarded-for", from)));
    join_all(answers).await.iter().map(|answer| answer.status).collect()
}

#[tokio::test]
async fn few_guesses_are_checked_and_rightful_users_go_on() {
    let config = format!("[users.long]\ntoken = '{LONG}'\nrole = 'viewer'");
    let system = System::start(&config).await;
    let (rightful, admitted) = (|| surfaces(&system, REVIEWER, CRM), [200, 303, 200, 200]);
    assert_eq!(statuses("192.0.2.1", rightful()).await, admitted);
    let outdated = (0..ALLOWED_GUESSES).flat_map(|_| surfaces(&system, "outdated", "outdated"));
    assert_eq!(statuses("192.0.2.2", outdated).await, [401; 4 * ALLOWED_GUESSES]);

    let started = std::time::Instant::now();
    let guess = async |round: usize| {
        let requests = (0..4).map(|place| {
            let token = format!("guess-{round}-{place}");
            surfaces(&system, &token, &token).into_iter().nth(place).unwrap()
        });
        statuses(&format!("198.51.100.{round}"), requests).await
    };
    let answers = join_all((0..50).map(guess)).await.concat();
    let checked = answers.iter().filter(|status| **status == 401).count();
    let earned = started.elapsed().as_secs() as usize / 10 + 1;
    assert!((ALLOWED_GUESSES - 1..=ALLOWED_GUESSES + earned).contains(&checked), "{checked}");
    assert_eq!(answers.iter().filter(|status| **status == 503).count(), answers.len() - checked);

    system.reload(&config).await;
    // One more guess is allowed now and then, and may fall to the right ones here.
    until("a right guess looks like a wrong one", async || {
        system.get(&uuid::Uuid::new_v4().simple().to_string()[..8], "/v1/me").await;
        let stranger = uuid::Uuid::new_v4().to_string();
        statuses(&stranger, rightful()).await == [503; 4]
    })
    .await;
    assert_eq!(statuses("192.0.2.1", rightful()).await, admitted);
    assert_eq!(statuses("203.0.113.1", surfaces(&system, LONG, "").into_iter().take(2)).await, [200, 303]);

    let links = (0..40).map(|code| system.request(Method::GET, "", &format!("/sign-in?code={code}")));
    assert_eq!(statuses("203.0.113.2", links).await, [401; 40]);
    let metrics = system.get("", "/metrics").await.text;
    for (credential, result) in [("token", "delayed"), ("token", "unchecked"), ("link", "delayed")] {
        let series = format!(r#"auth_failures_total{{credential="{credential}",result="{result}"}}"#);
        assert_contains(&metrics, &series);
    }
    let oversized = system.request(Method::POST, "", "/sign-in").body("x".repeat(20_000));
    assert_eq!(Answer::to(oversized).await.status, 413);
}
