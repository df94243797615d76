use std::{process::Command, time::Duration};

use crate::support::*;

fn config(api: &str, url: &str, delay: &str) -> String {
    format!(
        "[kinds.{api}]\nwriter = {{ model = '{api}', prompt = 'Answer: {{{{ context.text }}}}', system = 'Be brief.', delay = '{delay}' }}
         [models.{api}]\napi = '{api}'\nbase_url = '{url}/v1'\nmodel = 'small'\n"
    )
}

fn question(kind: &str, entity: &str, version: u32, question: &str) -> Value {
    json!({"entity": entity, "kind": kind, "version": version, "context": {"text": question}})
}

fn prompt_of(request: &Value) -> &str {
    text(&request["messages"].as_array().unwrap().last().unwrap()["content"])
}

fn openai(message: Value, finish_reason: &str) -> Reply {
    Reply::json(
        json!({"choices": [{"message": message, "finish_reason": finish_reason}], "usage": {"prompt_tokens": 11, "completion_tokens": 5}}),
    )
}

fn echo(request: &Value) -> Reply {
    openai(json!({"content": format!("Re {}", prompt_of(request))}), "stop")
}

async fn written(system: &System, id: &str) -> Value {
    system.draft_once(id, "the draft has a body", |draft| draft["body"].is_string()).await
}

async fn until_idle(system: &System) {
    system.settle().await;
    until("no task is left", async || system.count("tasks").await == 0).await;
    system.settle().await;
}

#[tokio::test]
async fn only_news_costs_a_call_and_a_burst_costs_one() {
    let model = StandIn::start(|call, _| echo(&call.json())).await;
    let system = System::start(&config("openai", &model.url, "3s")).await;
    for version in 1..=5 {
        system.propose(question("openai", "a", version, &format!("q{version}"))).await;
    }
    let id = text(&system.drafts("").await[0]["id"]).to_owned();
    assert_eq!(written(&system, &id).await["body"], "Re Answer: q5");
    for (version, asked) in [(5, "q5"), (3, "late"), (5, "tie"), (6, "q5")] {
        system.publish("crm", question("openai", "a", version, asked).to_string()).await;
    }
    system.propose(of_kind("openai", "has a body")).await;
    until_idle(&system).await;

    let [call] = &model.calls()[..] else { panic!("{:?}", model.calls()) };
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Answer: q5"}]);
    assert_eq!((call.path.as_str(), call.header("authorization")), ("/v1/chat/completions", ""));
    assert_eq!(call.json(), json!({"model": "small", "messages": messages}));
    let usage = system.get(ADMIN, "/v1/guards").await.ok()["model_usage"][0].take();
    assert_eq!([&usage["calls"], &usage["input_tokens"], &usage["output_tokens"]], [1, 11, 5]);
    assert_contains(system.run(REVIEWER, &["show", &id]).await.ok(), "by model:openai, for 11 + 5 tokens");
}

#[tokio::test]
async fn text_for_an_old_revision_is_dropped_and_a_redraft_asks_again() {
    let model = StandIn::start(|call, earlier| {
        echo(&call.json()).after(Duration::from_secs(if earlier == 0 { 3 } else { 0 }))
    })
    .await;
    let system = System::start(&config("openai", &model.url, "1ms")).await;
    let id = system.create(question("openai", "a", 1, "old")).await;
    model.at_least(1).await;
    system.propose(question("openai", "a", 2, "new")).await;
    assert_eq!(written(&system, &id).await["body"], "Re Answer: new");

    system
        .run(REVIEWER, &["redraft", &id, "--revision", "3", "--instruction", "shorter, in German"])
        .await
        .ok();
    let body = written(&system, &id).await["body"].take();
    assert_contains(&body, "An earlier draft was:\\n\\nRe Answer: new");
    assert_contains(&body, "shorter, in German");
    assert_eq!(system.story(&id).await, ["created", "revised", "written", "redrafted", "written"]);
    system
        .decide("redraft", &system.create(proposal("b", 1, "x")).await, json!({"revision": 1}))
        .await
        .problem(409, "no_writer");
}

#[tokio::test]
async fn a_redraft_after_one_that_failed_still_builds_on_the_edited_text() {
    let model =
        StandIn::start(|call, earlier| if earlier == 0 { Reply::status(400) } else { echo(&call.json()) })
            .await;
    let system = System::start(&config("openai", &model.url, "1ms")).await;
    let id = system.create(with(question("openai", "a", 1, "q"), json!({"body": "proposed"}))).await;
    system.decide("edit", &id, json!({"revision": 1, "body": "my words"})).await.ok();
    system.decide("redraft", &id, json!({"revision": 2})).await.ok();
    system.draft_once(&id, "the model has failed", |draft| draft["reason"].is_string()).await;
    system.decide("redraft", &id, json!({"revision": 3, "instruction": "shorter"})).await.ok();
    assert_contains(&written(&system, &id).await["body"], "An earlier draft was:\\n\\nmy words");
}

#[tokio::test]
async fn output_that_is_empty_cut_short_or_refused_never_becomes_a_body() {
    let model = StandIn::start(|call, _| match prompt_of(&call.json()).trim_start_matches("Answer: ") {
        "empty" => openai(json!({"content": null}), "stop"),
        "refused" => openai(json!({"content": "", "refusal": "no"}), "stop"),
        "NUL" => openai(json!({"content": "a\0"}), "stop"),
        "429" => Reply::status(429).with_body(json!({"error": {"code": "insufficient_quota"}})),
        reason if call.path == "/v1/messages" => {
            Reply::json(json!({"content": [{"type": "text", "text": "Dear"}], "stop_reason": reason}))
        }
        reason => openai(json!({"content": "Dear"}), reason),
    })
    .await;
    let system =
        System::start(&(config("openai", &model.url, "1ms") + &config("anthropic", &model.url, "1ms"))).await;
    let cases = ["empty", "refused", "NUL", "429", "length", "content_filter"].map(|case| ("openai", case));
    let cases = [&cases[..], &[("anthropic", "max_tokens"), ("anthropic", "refusal")]].concat();
    for (kind, case) in &cases {
        let id = system.create(question(kind, case, 1, case)).await;
        assert_contains(
            &system.draft_once(&id, "it says why", |draft| draft["reason"].is_string()).await["reason"],
            case,
        );
        system.approve(&id, 1).await.problem(409, "not_written");
        assert_eq!(
            system.decide("approve", &id, json!({"revision": 1, "body": "by hand"})).await.ok()["reason"],
            Value::Null
        );
    }
    until_idle(&system).await;
    assert_eq!(model.calls().len(), cases.len());
}

#[tokio::test]
async fn the_body_is_the_whole_answer_and_none_of_the_reasoning() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]});
    let chunks = json!([thinking, {"type": "text", "text": "Grüß "}, {"type": "text", "text": "dich"}]);
    let cases = [
        (json!("<think>\nİ would say no.\n</think>\n\nGrüß dich"), "stop", Ok(())),
        (json!("They seem angry.\n</think>\nGrüß dich"), "stop", Ok(())),
        (json!("<think>I end with </think> soon</think>Grüß dich"), "stop", Ok(())),
        (json!("[THINK]hm[/THINK]Grüß <thinking>hm</thinking>dich"), "stop", Ok(())),
        (chunks, "stop", Ok(())),
        (json!("Grüß dich"), "eos", Ok(())),
        (json!("Grüß dich"), "eos_token", Ok(())),
        (json!("<think>They seem angry."), "stop", Err("reasoning has no end")),
        (json!("<think>They seem angry.</think>"), "stop", Err("empty")),
        (json!("Grüß"), "model_length", Err("cut short")),
    ];
    let answers = cases.clone();
    let model =
        StandIn::start(move |_, earlier| openai(json!({"content": answers[earlier].0}), answers[earlier].1))
            .await;
    let system = System::start(&config("openai", &model.url, "1ms")).await;
    for (index, (content, _, expected)) in cases.iter().enumerate() {
        let id = system.create(question("openai", &index.to_string(), 1, "q")).await;
        let is_answered = |draft: &Value| draft["body"].is_string() || draft["reason"].is_string();
        let draft = system.draft_once(&id, "the model has answered", is_answered).await;
        match expected {
            Ok(()) => assert_eq!(draft["body"], "Grüß dich", "{content}"),
            Err(reason) => assert_contains(&draft["reason"], reason),
        }
    }
}

#[tokio::test]
async fn an_error_keeps_its_message_and_its_meaning_inside_a_200_too() {
    let model = StandIn::start(|call, earlier| match earlier {
        0 => Reply::json(json!({"error": {"code": 429, "message": "Slow down"}})),
        1 => {
            let error = json!({"code": 502, "message": "The provider hung up"});
            Reply::json(json!({"choices": [{"message": {"content": "De"}, "finish_reason": "error", "error": error}]}))
        }
        2 => echo(&call.json()),
        3 => Reply::json(json!({"error": {"code": 402, "message": "Top up first"}})),
        4 => Reply::status(422).with_body(json!({"object": "error", "message": {"detail": [{"type": "extra_forbidden"}]}})),
        _ => Reply::status(401).with_body(json!({"error": "No such key as sk-12"})),
    })
    .await;
    let system = System::start(&config("openai", &model.url, "1ms")).await;
    let id = system.create(question("openai", "a", 1, "q")).await;
    system
        .draft_once(&id, "it says why", |draft| draft["reason"].is_string() || draft["body"].is_string())
        .await;
    assert_contains(system.history(&id).await, "429 Too Many Requests: Slow down");
    assert_eq!(written(&system, &id).await["body"], "Re Answer: q");
    for expected in ["402 Payment Required: Top up first", "extra_forbidden", "No such key"] {
        let id = system.create(question("openai", expected, 1, "q")).await;
        let draft = system.draft_once(&id, "it says why", |draft| draft["reason"].is_string()).await;
        assert_contains(&draft["reason"], expected);
    }
    until_idle(&system).await;
    assert_eq!(model.calls().len(), 6);
    let log = system.processes[0].log();
    assert_contains(&log, "the model's API answered 401 Unauthorized");
    assert!(!log.contains("sk-12"), "{log}");
}

#[tokio::test]
async fn the_limit_has_the_name_that_the_server_takes() {
    let refusal = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    let model = StandIn::start(move |call, _| match call.json() {
        request if request["model"] == "reasoning" && request.get("max_tokens").is_some() => Reply::status(
            400,
        )
        .with_body(
            json!({"error": {"message": refusal, "param": "max_tokens", "code": "unsupported_parameter"}}),
        ),
        request => echo(&request),
    })
    .await;
    let settings = config("openai", &model.url, "1ms") + "max_tokens = 50\n";
    let mut system = System::start(&settings).await;
    let limits_for = async |system: &System, entity: &str| {
        let earlier = model.calls().len();
        written(system, &system.create(question("openai", entity, 1, "q")).await).await;
        let limits = |call: &Call| json!([call.json()["max_tokens"], call.json()["max_completion_tokens"]]);
        model.calls()[earlier..].iter().map(limits).collect::<Value>()
    };
    assert_eq!(limits_for(&system, "a").await, json!([[50, null]]));
    system.restart(&settings.replace("'small'", "'reasoning'")).await;
    assert_eq!(limits_for(&system, "b").await, json!([[50, null], [null, 50]]));
    assert_eq!(limits_for(&system, "c").await, json!([[null, 50]]));
}

#[tokio::test]
async fn a_request_has_the_query_headers_and_extra_fields_of_its_model() {
    let model = StandIn::start(|call, _| echo(&call.json())).await;
    let path = "/openai/deployments/small/chat/completions?api-version=2024-10-21";
    let settings = |path: &str, extra: &str| {
        config("openai", &model.url, "1ms").replace("/v1", path)
            + &format!("headers = {{ api-key = 'key' }}\nextra_body = {{ {extra} }}\n")
    };
    let mut system = System::prepare("").await;
    for (index, base) in [path, &path.replace("chat/completions", "")].into_iter().enumerate() {
        system.restart(&settings(base, "temperature = 0.2, reasoning = { effort = 'low' }")).await;
        written(&system, &system.create(question("openai", base, 1, "q")).await).await;
        let call = &model.calls()[index];
        assert_eq!((call.path.as_str(), call.header("api-key")), (path, "key"));
        assert_eq!(
            [&call.json()["temperature"], &call.json()["reasoning"]],
            [&json!(0.2), &json!({"effort": "low"})]
        );
    }
    system.configure(&settings(path, "stream = true"));
    assert_contains(system.run("", &["serve"]).await.failed(), "extra_body cannot set `stream`");
}

#[tokio::test]
async fn anthropic_is_tried_again_after_an_overload_and_a_timeout() {
    let blocks = json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]);
    let model = StandIn::start(move |_, earlier| match earlier {
        0 => Reply::status(529).with_header("retry-after", 2),
        1 => Reply::never(),
        _ => Reply::json(json!({"content": blocks, "stop_reason": "end_turn", "usage": {"input_tokens": 3, "output_tokens": 2}})),
    })
    .await;
    let system = System::start(
        &(config("anthropic", &model.url, "1ms") + "api_key = 'key'\ntimeout = '2s'\nmax_tokens = 50"),
    )
    .await;
    assert_eq!(
        written(&system, &system.create(question("anthropic", "a", 1, "q")).await).await["body"],
        "Hello"
    );
    let calls = model.calls();
    assert!(calls[1].at - calls[0].at >= Duration::from_secs(2));
    assert_eq!([calls[2].header("x-api-key"), calls[2].header("anthropic-version")], ["key", "2023-06-01"]);
    let expected = json!({"model": "small", "system": "Be brief.", "max_tokens": 50, "messages": [{"role": "user", "content": "Answer: q"}]});
    assert_eq!(calls[2].json(), expected);
}

#[tokio::test]
async fn model_calls_keep_to_their_budget_across_replicas() {
    let model = StandIn::start(|call, _| echo(&call.json())).await;
    let budget = "[defaults.budget]\nmodel_calls = { limit = 3, per = '1h' }\n";
    let mut system = System::start(&(config("openai", &model.url, "1ms") + budget)).await;
    system.serve(&["drafter"]).await;
    system.propose((0..10).map(|index| question("openai", &index.to_string(), 1, "q")).collect()).await;
    until("each draft is written or waits", async || {
        system.count("drafts WHERE body IS NOT NULL OR reason LIKE '%is used up%'").await == 10
    })
    .await;
    assert_eq!(model.calls().len(), 3);
    assert_contains(system.run(ADMIN, &["guards"]).await.ok(), "model calls for openai           3 of 3");
}

#[tokio::test]
#[ignore = "needs llama.cpp and a model, which `make test-model` fetches"]
async fn a_real_model_writes_a_draft() {
    let port = free_port().to_string();
    let url = format!("http://127.0.0.1:{port}");
    let system = System::start(
        &(config("openai", &url, "1ms") + &config("anthropic", &url, "1ms") + "max_tokens = 2"),
    )
    .await;
    let mut llama = Command::new("llama-server");
    llama.args([
        "--model",
        &std::env::var("MODEL_FILE").unwrap(),
        "--port",
        &port,
        "--temp",
        "0",
        "--ctx-size",
        "1024",
    ]);
    let _llama = Process::start(llama, system.directory.path()).await;

    let id = system.create(question("openai", "a", 1, "What is the capital of France?")).await;
    let draft = written(&system, &id).await;
    println!("The model wrote: {}", draft["body"]);
    assert_contains(&draft["body"], "Paris");
    assert!(system.get(ADMIN, "/v1/guards").await.ok()["model_usage"][0]["output_tokens"].as_u64() > Some(0));
    system.approve(&id, 2).await.ok();
    let cut = system.create(question("anthropic", "a", 1, "Tell a long story.")).await;
    system
        .draft_once(&cut, "it is cut short", |draft| draft["reason"].to_string().contains("cut short"))
        .await;
}
