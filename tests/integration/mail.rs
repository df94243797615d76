use crate::support::*;

fn mail(kind: &str, to: &str) -> Value {
    with(of_kind(kind, to), json!({"to": to, "subject": "Grüße", "body": "Schön,\n.\nBcc: x@example.com\n"}))
}

/// A system whose kind `reply` goes to a mail server, with these further settings.
async fn mailing(settings: &str) -> (System, SmtpServer) {
    let server = SmtpServer::start("starttls").await;
    (System::start(&(server.destination("reply", "secret", true) + settings)).await, server)
}

/// Gives the mail as the server received it.
async fn deliver(system: &System, server: &SmtpServer, entity: usize, fields: Value) -> Value {
    let payload = with(mail("reply", "a@example.org"), json!({"entity": entity.to_string()}));
    system.draft_in_status(&system.release(with(payload, fields)).await, "sent").await;
    server.received().pop().unwrap()
}

fn envelopes(server: &SmtpServer) -> Value {
    server.received().iter().map(|mail| mail["recipients"].clone()).collect()
}

#[tokio::test]
async fn mail_goes_out_over_either_kind_of_tls_with_a_login() {
    let (upgrading, wrapped) = (SmtpServer::start("starttls").await, SmtpServer::start("tls").await);
    let system = System::start(
        &(upgrading.destination("a", "secret", true)
            + &wrapped.destination("b", "secret", true)
            + "tls = 'tls'"),
    )
    .await;
    for (kind, server) in [("a", &upgrading), ("b", &wrapped)] {
        let id = system.release(mail(kind, "Büro <busy@example.org>")).await;
        system.draft_in_status(&id, "sent").await;
        assert_eq!(system.story(&id).await, ["created", "approved", "attempted", "sent"]);
        let [received] = &server.received()[..] else { panic!("{}", server.output()) };
        assert_eq!(received["recipients"], json!(["busy@example.org"]));
        assert_eq!(
            [&received["headers"]["message-id"], &received["headers"]["subject"]],
            [&format!("<{id}@example.com>"), "Grüße"]
        );
        assert_eq!(text(&received["body"]).trim_end(), "Schön,\r\n.\r\nBcc: x@example.com");
    }
}

#[tokio::test]
async fn a_bad_address_is_refused_at_approval_and_the_servers_refusals_fail_the_send() {
    let server = SmtpServer::start("starttls").await;
    let kinds = [
        server.destination("good", "secret", true),
        server.destination("locked", "wrong", true),
        server.destination("untrusted", "secret", false),
    ];
    let system = System::start(&kinds.concat()).await;
    for payload in [
        mail("good", "not an address"),
        mail("good", "a@example.org\r\nBcc: x@example.com"),
        of_kind("good", "nobody"),
    ] {
        let id = system.create(payload).await;
        let refusal = system.approve(&id, 1).await.problem(422, "invalid");
        assert!(
            text(&refusal["detail"]).starts_with("to: ") && refusal["draft"]["status"] == "pending",
            "{refusal}"
        );
    }
    for (payload, cause) in
        [(mail("good", "unknown@example.org"), "550"), (mail("locked", "a@example.org"), "535")]
    {
        assert_contains(
            &system.draft_in_status(&system.release(payload).await, "failed").await["reason"],
            cause,
        );
    }
    let untrusted = system.release(mail("untrusted", "a@example.org")).await;
    assert_contains(
        &system.draft_once(&untrusted, "it was tried", |draft| draft["reason"].is_string()).await["reason"],
        "certificate",
    );
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn each_step_has_its_own_timer_and_a_late_last_reply_repeats_nothing() {
    let (system, server) = mailing("timeout = '3s'").await;
    let to = ["slow1@example.org", "slow2@example.org", "slow3@example.org", "slow4@example.org"];
    let id = system.release(mail("reply", &to.join(", "))).await;
    system
        .draft_once(&id, "it was tried", |draft| draft["status"] == "sent" || draft["reason"].is_string())
        .await;
    assert_eq!(system.story(&id).await, ["created", "approved", "sent"]);
    assert_eq!(envelopes(&server), json!([to]));
}

#[tokio::test]
async fn only_a_break_after_the_text_was_handed_over_leaves_doubt() {
    let (system, server) = mailing("timeout = '3s'\nat_most_once = true").await;
    for to in ["break-early@example.org", "silent@example.org"] {
        let id = system.release(mail("reply", to)).await;
        system.draft_once(&id, "it has ended", |draft| draft["status"] != "approved").await;
        assert_eq!(system.story(&id).await, ["created", "approved", "attempted", "sent"], "{to}");
    }
    let id = system.release(mail("reply", "break-late@example.org")).await;
    assert_eq!(system.draft_in_status(&id, "failed").await["may_have_arrived"], true);
    assert_eq!(server.received().len(), 3);
}

#[tokio::test]
async fn the_recipient_reads_what_the_reviewer_read() {
    let server = SmtpServer::start("starttls").await;
    let destination = server.destination("reply", "secret", true).replace("@example.com", "@büro.example");
    let system = System::start(&destination).await;
    let long = "x".repeat(1200);
    let texts = [
        ("=?utf-8?B?SGk=?=", "one\rtwo"),
        ("bell \u{7} and escape \u{1b}[0m", "escape \u{1b}[0m\r\nand more"),
        (&long, &long),
        (" two  spaces, Grüße  und 🎉 ", "end\r.\rQUIT"),
        ("An ordinary subject", "An ordinary body"),
    ];
    for (entity, (subject, body)) in texts.into_iter().enumerate() {
        let to = format!("{} <a@müller.example>", &long[..entity * 250]);
        let fields = json!({"to": to, "subject": subject, "body": body});
        let received = deliver(&system, &server, entity, fields).await;
        assert_eq!(
            [text(&received["headers"]["subject"]), text(&received["body"]).trim_end()],
            [subject, body]
        );
        assert_eq!(received["recipients"], json!(["a@xn--mller-kva.example"]));
        assert_eq!(received["headers"]["from"], "Support <help@xn--bro-hoa.example>");
        for line in text(&received["raw"]).split("\r\n") {
            assert!(line.len() <= 998 && line.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{line:?}");
        }
    }
}

#[tokio::test]
async fn to_is_read_as_people_type_it() {
    let (system, server) = mailing("").await;
    let (a, b) = ("a@example.org", "b@example.org");
    let spellings = [
        ("a@example.org; b@example.org;", json!([["", a], ["", b]])),
        (" a@example.org\u{a0}", json!([["", a]])),
        ("\u{200b}a@example.org b@example.org", json!([["", a], ["", b]])),
        ("a@example.org,,\r\nb@example.org.", json!([["", a], ["", b]])),
        ("a@example.org，b@example.org, a@EXAMPLE.org", json!([["", a], ["", b]])),
        ("mailto:a@example.org (Erika)", json!([["", a]])),
        ("'a@example.org' < a@example.org >", json!([["", a]])),
        ("\"Muster, Erika\" <a@example.org>; Zoë<b@example.org>", json!([["Muster, Erika", a], ["Zoë", b]])),
        ("„Muster; Erika“ <a@example.org>", json!([["Muster; Erika", a]])),
        ("Dr. O'Neil (Sales) <a@example.org> <b@example.org>", json!([["Dr. O'Neil (Sales)", a], ["", b]])),
        (r#""The \"A\" team" <a@example.org>"#, json!([["The \"A\" team", a]])),
        ("=?utf-8?B?SGk=?= <a@example.org>", json!([["=?utf-8?B?SGk=?=", a]])),
    ];
    for (entity, (to, expected)) in spellings.into_iter().enumerate() {
        let received = deliver(&system, &server, entity, json!({"to": to})).await;
        let addresses: Value = expected.as_array().unwrap().iter().map(|pair| pair[1].clone()).collect();
        assert_eq!([&received["to"], &received["recipients"]], [&expected, &addresses], "{to}");
    }
}

#[tokio::test]
async fn a_draft_says_why_it_cannot_be_delivered_before_anyone_approves() {
    let (system, _server) = mailing("").await;
    let many: Vec<String> = (0..101).map(|index| format!("{index}@example.org")).collect();
    let spellings = [
        ("Muster, Erika <e@example.com>", r#"write "Muster, Erika" <e@example.com>"#),
        ("erika muster@example.com", "Name <name@example.com>"),
        ("a@example.org Bob <b@example.org>", "comma"),
        ("a@example.org (b@example.org)", "comma"),
        ("Erika <e@example.com", "is not closed"),
        ("a@example.org, b@", r#""b@" is not a mail address"#),
        ("mailto:a@example.org?subject=Hi", "is not a mail address"),
        (";", "no address"),
        (&many.join(","), "the limit is 100"),
    ];
    for (entity, (to, advice)) in spellings.into_iter().enumerate() {
        let id = system.create(with(proposal(&entity.to_string(), 1, "x"), json!({"to": to}))).await;
        let warning = system.draft(&id).await["undeliverable"].clone();
        assert_contains(text(&warning), advice);
        assert_contains(system.run(REVIEWER, &["show", &id]).await.ok(), advice);
        assert_eq!(system.approve(&id, 1).await.problem(422, "invalid")["detail"], warning);
        system.decide("edit", &id, json!({"revision": 1, "to": "e@example.com"})).await.ok();
        assert_eq!(system.draft(&id).await["undeliverable"], json!(null));
    }
}

#[tokio::test]
async fn a_refused_recipient_is_named_and_keeps_the_mail_from_nobody_else() {
    let (system, server) = mailing("").await;
    let id = system.release(mail("reply", "ok@example.org, unknown@example.org, busy@example.org")).await;
    let draft = system.draft_once(&id, "it has ended", |draft| draft["status"] != "approved").await;
    assert_eq!(draft["status"], "sent");
    assert_contains(&draft["reason"], "2 of 3 recipients");
    assert_contains(&draft["reason"], "unknown@example.org (550 no such mailbox)");
    assert_eq!(envelopes(&server), json!([["ok@example.org"], ["busy@example.org"]]));
    system.run("", &["verify"]).await.ok();
}

#[tokio::test]
async fn a_retry_leaves_out_those_who_have_the_mail() {
    let (system, server) = mailing("retry_for = '1s'").await;
    let id = system.release(mail("reply", "ok@example.org, full@example.org")).await;
    let failed = system.draft_in_status(&id, "failed").await;
    assert_contains(&failed["reason"], "full@example.org (452 mailbox full)");
    assert_eq!(failed["may_have_arrived"], true);
    system.decide("retry", &id, json!({})).await.ok();
    system.draft_in_status(&id, "failed").await;
    assert_eq!(envelopes(&server), json!([["ok@example.org"]]));
}
