//! What stands between a draft and its delivery shows before anyone approves.

use crate::support::*;

#[tokio::test]
async fn the_panel_says_why_a_draft_cannot_be_delivered_and_cancels_an_earlier_send() {
    let receiver = StandIn::start(|_, _| Reply::status(503).with_header("retry-after", 3600)).await;
    let destination = format!("webhook = '{}'\npath = '/{{{{ context.ticket }}}}'", receiver.url);
    let system = System::start(&format!("[kinds.reply.destination]\n{destination}")).await;
    let old =
        system.release(with(proposal("a", 1, "We <b>refund</b>"), json!({"context": {"ticket": 7}}))).await;
    let new = system.create(proposal("a", 2, "We replace it")).await;

    let browser = Browser::signed_in(&system, REVIEWER, &format!("/?draft={new}")).await;
    browser.sees("#warnings", "`context.ticket` is missing").await;
    browser.sees("#warnings", "We <b>refund</b>").await;
    browser.click("#warnings button").await;
    browser.confirm().await;
    system.draft_in_status(&old, "cancelled").await;
    browser.holds("!document.querySelector('#warnings button')").await;
    assert_eq!(system.draft(&new).await["status"], "pending");
}
