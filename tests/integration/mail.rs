use crate::support::*;

fn mail(kind: &str, to: &str) -> Value {
    with(of_kind(kind, to), json!({"to": to, "subject": "Grüße", "body": "Schön,\n.\nBcc: x@example.com\n"}))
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
        let id = system.release(mail(kind, "Büro <busy@example.org>, b@example.org")).await;
        system.draft_in_status(&id, "sent").await;
        assert_eq!(system.story(&id).await, ["created", "approved", "attempted", "sent"]);
        let [received] = &server.received()[..] else { panic!("{}", server.output()) };
        assert_eq!(received["recipients"], json!(["busy@example.org", "b@example.org"]));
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
