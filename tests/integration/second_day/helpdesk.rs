use std::{collections::HashMap, time::Duration};

use super::{approve_all, echoing_model};
use crate::{examples, support::*};

#[tokio::test]
async fn every_reply_is_written_and_approved_with_all_messages_in_view() {
    let (model, smtp) = (echoing_model(Duration::ZERO).await, SmtpServer::start("starttls").await);
    let config = examples::config("helpdesk").replace("http://127.0.0.1:8081", &model.url);
    let config = Vec::from_iter(config.lines().filter(|line| !line.starts_with("destination"))).join("\n");
    let destination = smtp.destination("reply", "secret", true);
    let system =
        System::start(&format!("[sources.helpdesk]\ntoken = 'desk-token'\n{config}\n{destination}")).await;

    let mut shown = Vec::new();
    for day in ["monday", "tuesday", "wednesday"] {
        let file = examples::path(&format!("helpdesk/{day}.jsonl"));
        system.run("desk-token", &["submit", "--source", "helpdesk", &file]).await.ok();
        shown.extend(approve_all(&system).await);
    }

    let mails = smtp.received();
    let expected: [(&str, &[&str]); 5] = [
        ("kim", &["The frame arrived bent.", "Please refund 500 EUR.", "Thanks in advance."]),
        ("lee", &["Where is my order?"]),
        ("kim", &["Any update?"]),
        ("kim", &["Any update?"]),
        ("lee", &["I have moved to Bonn.", "It has still not come."]),
    ];
    assert_eq!(mails.len(), expected.len());
    let mut last_sent = HashMap::new();
    for ((mail, shown), (customer, messages)) in mails.iter().zip(&shown).zip(expected) {
        assert_eq!(mail["recipients"], json!([format!("{customer}@example.com")]));
        let body = text(&mail["body"]).replace("\r\n", "\n").trim().to_owned();
        let earlier = last_sent.insert(customer, body.clone());
        assert_eq!(shown.contains("\nLast sent\n"), earlier.is_some(), "{shown}");
        let mut prompt = Vec::from_iter(earlier.map(|reply| format!("Our last reply: {reply}")));
        for message in messages {
            prompt.push(format!("Customer: {message}"));
            assert_contains(shown, &format!("  │ text: {message}"));
        }
        assert_eq!(body, prompt.join("\n"));
    }

    let before = system.drafts("").await;
    system
        .sql("UPDATE drafts SET history = NULL, came_later = NULL, last_sent = NULL, occasion = NULL")
        .await;
    system.run("", &["verify"]).await.failed();
    system.run("", &["rebuild"]).await.ok();
    assert_eq!(system.drafts("").await, before);

    let traces = async || {
        let rows = "(SELECT drafts::text FROM drafts UNION ALL SELECT published(events) FROM events UNION ALL
            SELECT result FROM command_results UNION ALL SELECT state FROM keys) stored (text) WHERE text ~ 'Bonn|Where is'";
        let events = system.messages("EVENTS").await;
        let published =
            events.iter().filter(|event| String::from_utf8_lossy(&event.payload).contains("Bonn"));
        [system.count(rows).await > 0, published.count() > 0]
    };
    assert_eq!(traces().await, [true, true]);
    system.run("", &["erase", "2", "--yes"]).await.ok();
    assert_eq!(traces().await, [false, false]);
    system.run("", &["verify"]).await.ok();
}
