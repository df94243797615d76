use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn with_no_credentials_configured_nothing_is_open() {
    let mut system = System::prepare("").await;
    system.write("draftgate.toml", "[sources.crm]\n[users.nobody]\nrole = 'admin'");
    system.serve(&[]).await;
    let document = system.get("", "/openapi.json").await.ok();
    let mut closed_routes = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        let id = if path.contains("{receipt}") || path.contains("{key}") {
            "0".repeat(64)
        } else {
            uuid::Uuid::nil().to_string()
        };
        let segments: Vec<&str> = path
            .split('/')
            .map(|part| match part {
                "{source}" => "crm",
                _ if part.starts_with('{') => &id,
                _ => part,
            })
            .collect();
        for (method, operation) in methods.as_object().unwrap() {
            for token in ["", "guess"] {
                let request =
                    system.request(method.to_uppercase().parse().unwrap(), token, &segments.join("/"));
                let answer = Answer::to(request).await;
                let expected = match &operation["security"] {
                    // The source has no handshake.
                    _ if operation["operationId"] == "intakeHandshake" => 405,
                    security if *security == json!([]) => 200,
                    _ => 401,
                };
                assert_eq!(answer.status, expected, "{method} {path}");
                closed_routes += u32::from(answer.status == 401);
            }
        }
    }
    assert!(closed_routes >= 20);
}

#[tokio::test]
async fn roles_and_kinds_limit_what_a_token_can_do() {
    let system = System::start(
        "[users.viewer]\ntoken = 'viewer'\nrole = 'viewer'
         [users.billing]\ntoken = 'billing'\nrole = 'reviewer'\nkinds = ['invoice']
         [sources.shop]\ntoken = 'shop'\nkinds = ['invoice']",
    )
    .await;
    let reply = system.create(proposal("a", 1, "x")).await;
    let invoice = system.create(with(proposal("a", 1, "x"), json!({"kind": "invoice"}))).await;
    let approve = async |token, id: &str| {
        system.post(token, &format!("/v1/drafts/{id}/approve"), &json!({"revision": 1})).await
    };

    system.get("viewer", &format!("/v1/drafts/{reply}/events")).await.ok();
    approve("viewer", &reply).await.problem(403, "forbidden");
    assert_eq!(each(&system.get("billing", "/v1/drafts").await.ok()["items"], "id"), [&invoice]);
    system.get("billing", &format!("/v1/drafts/{reply}")).await.problem(404, "not_found");
    approve("billing", &reply).await.problem(404, "not_found");
    assert_eq!(approve("billing", &invoice).await.ok()["decided_by"], "billing");
    assert_eq!(approve(ADMIN, &reply).await.ok()["decided_by"], "operator");
    system
        .decide("reject", &reply, json!({"revision": 1, "by": "someone else"}))
        .await
        .problem(422, "invalid");

    system.get(CRM, "/v1/drafts").await.problem(403, "forbidden");
    for token in [CRM, ADMIN] {
        system.post(token, "/v1/intake/shop", &proposal("a", 1, "x")).await.problem(401, "unauthorized");
    }
    assert_eq!(
        system.post("shop", "/v1/intake/shop", &proposal("a", 1, "x")).await.problem(422, "invalid")["field"],
        "kind"
    );
    let accepted = system.post(CRM, "/v1/intake/crm", &proposal("a", 1, "x")).await.ok();
    let receipt = format!("/v1/receipts/{}", text(&accepted["receipt"]));
    system.get(CRM, &receipt).await.ok();
    system.get("shop", &receipt).await.problem(404, "not_found");
    system.get(REVIEWER, &receipt).await.problem(403, "forbidden");
}

#[tokio::test]
async fn drafts_are_filtered_and_paged() {
    let system = System::start("").await;
    system.propose((0..5).map(|index| proposal(&format!("e{index}' OR 1=1"), 1, "x")).collect()).await;
    let (mut entities, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let mut page = system
            .get(REVIEWER, &format!("/v1/drafts?status=pending&source=crm&kind=reply&limit=2&cursor={after}"))
            .await
            .ok();
        entities
            .extend(each(&page["items"], "entity").into_iter().map(|entity| text(entity)[..2].to_owned()));
        cursor = page["next_cursor"].take();
    }
    assert_eq!(entities, ["e4", "e3", "e2", "e1", "e0"]);
    assert_eq!(each(&system.drafts("entity=e1'%20OR%201%3D1").await, "revision"), [1]);
    assert_eq!(system.drafts("status=approved").await, json!([]));
}

#[tokio::test]
async fn every_error_is_a_problem_document() {
    let system = System::start("").await;
    for (query, field) in [
        ("limit=501", "limit"),
        ("limit=x", "limit"),
        ("status=open", "status"),
        ("cursor=1", "cursor"),
        ("entity=a%00", "entity"),
    ] {
        assert_eq!(
            system.get(REVIEWER, &format!("/v1/drafts?{query}")).await.problem(422, "invalid")["field"],
            field
        );
    }
    for path in ["/v1/nothing", "/v1/drafts/17", "/v1/receipts/abc", "/v1/commands/%00", "/v1/drafts/%ff"] {
        system.get(ADMIN, path).await.problem(404, "not_found");
    }
    system.post(CRM, "/v1/intake/unknown", &json!({})).await.problem(404, "not_found");
    Answer::to(system.request(Method::DELETE, ADMIN, "/v1/drafts")).await.problem(405, "method_not_allowed");
    let unknown = uuid::Uuid::nil().to_string();
    assert_eq!(
        system.decide("approve", &unknown, json!({})).await.problem(422, "invalid")["field"],
        "revision"
    );
    system.approve(&unknown, 1).await.problem(404, "not_found");
}

#[tokio::test]
async fn a_filter_whose_value_ends_in_an_equals_sign_still_filters() {
    let system = System::start("").await;
    system.create(proposal("MDU6SXNzdWUx==", 1, "text")).await;
    system.create(proposal("other", 1, "text")).await;
    for route in ["drafts", "outcomes"] {
        let found = system.get(ADMIN, &format!("/v1/{route}?source=&entity=MDU6SXNzdWUx==")).await.ok();
        assert_eq!(each(&found["items"], "entity"), ["MDU6SXNzdWUx=="]);
    }
}
