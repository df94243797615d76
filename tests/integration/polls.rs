use std::time::Duration;

use crate::support::*;

fn config(name: &str, url: &str, settings: &str) -> String {
    format!("[sources.{name}.poll]\nurl = '{url}'\nheaders = {{ X-Key = 'secret' }}\n{settings}\n")
}

async fn poll_once(system: &System, source: &str, field: &str) -> Value {
    eventually(&format!("{source} has a {field}"), async || {
        let polls = system.get(ADMIN, "/v1/polls").await.ok();
        let poll = polls["items"].as_array().unwrap().iter().find(|poll| poll["source"] == source).unwrap();
        Some(poll[field].clone()).filter(|value| !value.is_null())
    })
    .await
}

#[tokio::test]
async fn replicas_take_turns_and_an_unchanged_item_costs_nothing() {
    let api = StandIn::start(|call, earlier| match call.path.as_str() {
        "/items" => Reply::json(json!([proposal("a", 1, "x")]))
            .with_header("link", "</items?p=0>; rel=\"prev\", </items?p=2>; rel=\"next\""),
        _ => {
            Reply::json(json!([if earlier < 4 { proposal("b", 1, "old") } else { proposal("b", 2, "new") }]))
        }
    })
    .await;
    let mut system = System::start(&config("api", &format!("{}/items", api.url), "interval = '300ms'")).await;
    system.serve(&["intake"]).await;
    let calls = api.at_least(12).await;
    let paths: Vec<&str> = calls.iter().map(|call| call.path.as_str()).collect();
    assert_eq!(paths[..12], ["/items", "/items?p=2"].repeat(6));
    assert_eq!(calls[1].header("x-key"), "secret");

    system.settle().await;
    assert_eq!(each(&system.drafts("").await, "body"), ["new", "x"]);
    assert_eq!(system.messages("INTAKE").await.len(), 3);
    assert_contains(system.run(ADMIN, &["polls"]).await.ok(), "2 items on 2 pages");
}

#[tokio::test]
async fn by_arrival_a_poll_hands_in_only_changes_and_a_cron_runs_it() {
    let api = StandIn::start(|_, earlier| {
        Reply::json(json!([{"entity": "a", "kind": "reply", "body": if earlier == 2 { "B" } else { "A" }}]))
    })
    .await;
    let system = System::start(&format!(
        "[sources.api]\nversions = 'arrival'\n{}",
        config("api", &api.url, "cron = '* * * * * *'")
    ))
    .await;
    api.at_least(6).await;
    system.settle().await;
    assert_eq!(system.messages("INTAKE").await.len(), 3);
    assert_eq!(each(&system.drafts("").await, "body"), ["A"]);
}

#[tokio::test]
async fn retry_after_is_obeyed() {
    let brief = StandIn::start(|_, earlier| {
        if earlier == 0 { Reply::status(429).with_header("retry-after", 1) } else { Reply::json(json!([])) }
    })
    .await;
    let long = StandIn::start(|_, _| Reply::status(503).with_header("retry-after", 3600)).await;
    let system = System::start(
        &(config("brief", &brief.url, "interval = '50ms'") + &config("long", &long.url, "interval = '50ms'")),
    )
    .await;
    let calls = brief.at_least(5).await;
    assert!(calls[1].at - calls[0].at >= Duration::from_secs(1));
    assert_contains(&poll_once(&system, "long", "last_error").await["message"], "503");
    assert_eq!(long.calls().len(), 1);
}

#[tokio::test]
async fn a_poll_is_bounded_and_its_credentials_stay_with_their_origin() {
    let elsewhere = StandIn::start(|_, _| Reply::json(json!([]))).await;
    let other = elsewhere.url.clone();
    let api = StandIn::start(move |call, earlier| match call.path.as_str() {
        "/link" => Reply::json(json!([proposal("a", 1, "x")]))
            .with_header("link", format!("<{other}/steal>; rel=next")),
        "/redirect" => Reply::status(302).with_header("location", &other),
        "/large" => Reply::json(json!(["x".repeat(2000)])),
        _ => Reply::json(json!([{}])).with_header("link", format!("</endless?p={earlier}>; rel=next")),
    })
    .await;
    let cases = [
        ("link", "only to the configured origin"),
        ("redirect", "302"),
        ("large", "limit of 1000 bytes"),
        ("endless", "max_pages = 3"),
    ];
    let sources = cases.map(|(name, _)| {
        config(name, &format!("{}/{name}", api.url), "interval = '1h'\nmax_pages = 3\nmax_bytes = 1000")
    });
    let system = System::start(&sources.concat()).await;
    for (name, expected) in cases {
        assert_contains(&poll_once(&system, name, "last_error").await["message"], expected);
    }
    system.settle().await;
    assert_eq!((api.calls().len(), elsewhere.calls().len(), system.count("drafts").await), (6, 0, 1));
}

#[tokio::test]
async fn a_run_ends_where_an_api_that_always_links_on_has_no_more() {
    let api = StandIn::start(|call, _| {
        let (name, page) = call.path[1..].split_once("?cursor=").unwrap();
        let page: usize = page.parse().unwrap();
        let link = |page: usize, relation: &str, results: bool| match name {
            "sentry" => {
                format!(r#"</{name}?cursor={page}>; rel="{relation}"; results="{results}"; cursor="{page}""#)
            }
            _ => format!("</{name}?cursor={page}>; rel={relation}"),
        };
        let links = [link(page - 1, "previous", page > 1), link(page + 1, "next", page < 2)];
        let items = match (name, page) {
            ("sentry", 1 | 2) | ("feed", 1 | 3) | ("filtered", 1..=3) => {
                json!([proposal("a", page as u32, "x")])
            }
            _ => json!([]),
        };
        Reply::json(items).with_header("link", links.join(", "))
    })
    .await;
    let filter = "items = \"payload | selectattr('version', 'eq', 3)\"";
    let cases = [("sentry", "", [2, 2]), ("feed", "", [5, 2]), ("filtered", filter, [5, 1])];
    let sources = cases.map(|(name, items, _)| {
        config(name, &format!("{}/{name}?cursor=1", api.url), &format!("interval = '1h'\n{items}"))
    });
    let system = System::start(&sources.concat()).await;
    for (name, _, expected) in cases {
        let run = poll_once(&system, name, "last_good_run").await;
        assert_eq!([&run["pages"], &run["items"]], expected, "{name}");
    }
}
