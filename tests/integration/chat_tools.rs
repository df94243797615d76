//! Announcements, against stand-ins that take what Discord and a Teams workflow say that they take.

use crate::support::*;

#[tokio::test]
async fn discord_and_teams_get_a_message_that_they_show() {
    let discord = StandIn::start(|call, _| match call.json()["content"].as_str() {
        Some(content) if (1..=2000).contains(&content.len()) => Reply::status(204),
        _ => Reply::status(400).with_body(json!({"code": 50006})),
    })
    .await;
    // A workflow answers before it runs, whatever it is given.
    let teams = StandIn::start(|_, _| Reply::status(202)).await;
    let kinds = [("discord", &discord.url), ("teams", &teams.url)]
        .map(|(tool, url)| format!("[kinds.{tool}]\nnotify = {{ webhook = '{url}', format = '{tool}' }}\n"));
    let system =
        System::start(&format!("public_url = 'https://drafts.example.com'\n{}", kinds.concat())).await;
    let link = async |kind: &str| {
        format!("https://drafts.example.com/?draft={}", system.create(of_kind(kind, "@everyone")).await)
    };
    let (discord_link, teams_link) = (link("discord").await, link("teams").await);
    until("both are recorded as posted", async || system.count("cards").await == 2).await;

    let message = discord.at_least(1).await[0].json();
    assert_eq!(message["content"], format!("A draft of kind discord waits for review: {discord_link}"));
    assert_eq!(message["allowed_mentions"], json!({"parse": []}));

    let message = teams.at_least(1).await[0].json();
    let (attachment, card) = (&message["attachments"][0], &message["attachments"][0]["content"]);
    assert_eq!(
        [&message["type"], &attachment["contentType"], &card["type"], &card["body"][0]["type"]],
        ["message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard", "TextBlock"]
    );
    assert_contains(&card["body"][0]["text"], "A draft of kind teams waits");
    assert_eq!(
        [&card["actions"][0]["type"], &card["actions"][0]["url"]],
        ["Action.OpenUrl", teams_link.as_str()]
    );
}
