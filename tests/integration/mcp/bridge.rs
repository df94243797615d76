use super::*;

/// Runs `draftgate mcp` with nothing but a URL and a token, and gives its answers by id.
async fn bridge(system: &System, url: &str, token: &str, input: &str) -> Vec<Value> {
    let mut command = draftgate(system.directory.path());
    command.arg("mcp").envs([("DRAFTGATE_URL", url), ("DRAFTGATE_TOKEN", token)]);
    let output = Output::of(command, input).await.ok();
    let mut messages: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    messages.sort_by_key(|message| message["id"].as_i64());
    messages
}

fn lines(requests: impl IntoIterator<Item = Value>) -> String {
    (1..).zip(requests).map(|(id, request)| format!("{}\n", with(request, json!({"id": id})))).collect()
}

#[tokio::test]
async fn numbers_keep_their_digits_from_standard_input_to_the_decision() {
    const ARGUMENTS: &str = r#"{"account":123456789012345678901234567890,"amount":0.10000000000000000001}"#;
    let system = System::start(CONFIG).await;
    let url = &system.processes[0].url;
    let request =
        tool_call("propose", json!({"kind": "pay", "entity": "o-1", "arguments": "HERE", "wait": "50ms"}));
    let messages = bridge(&system, url, AGENT, &lines([request]).replace("\"HERE\"", ARGUMENTS)).await;
    assert_eq!(messages[0]["method"], "notifications/progress");
    let id = text(&messages.last().unwrap()["result"]["structuredContent"]["id"]);
    system.decide("approve", id, json!({"revision": 1, "shown": ["arguments", "context"]})).await.ok();

    let messages =
        bridge(&system, url, AGENT, &lines([tool_call("get_decision", json!({"draft": id}))])).await;
    let result = &messages[0]["result"];
    assert_contains(text(&result["content"][0]["text"]), ARGUMENTS);
    assert_eq!(result.get("structuredContent"), None, "it would have rounded them");
}

#[tokio::test]
async fn every_request_is_answered_whatever_goes_wrong_unless_it_is_cancelled() {
    let system = System::start(CONFIG).await;
    let url = &system.processes[0].url;
    let list = || mcp_request("tools/list", json!({}));
    let down = format!("http://127.0.0.1:{}", free_port());
    for (url, token, cause) in
        [(&down, AGENT, "cannot reach Draftgate at http://127"), (url, "guess", "token is not valid")]
    {
        let messages = bridge(&system, url, token, &lines([list()])).await;
        assert_eq!(messages[0]["id"], 1);
        assert_contains(&messages[0]["error"]["message"], cause);
    }

    let unreadable = lines([mcp_request("tools/list", json!({"cursor": "HERE"}))]);
    let messages = bridge(&system, url, AGENT, &unreadable.replace("\"HERE\"", "1e999")).await;
    assert_eq!([&messages[0]["id"], &messages[0]["error"]["code"]], [1, -32700]);
    assert_contains(&messages[0]["error"]["message"], "number out of range");

    let held =
        tool_call("get_decision", json!({"draft": proposed(&system, reply("t-1", "A")).await, "wait": "1h"}));
    let large = tool_call("propose", reply("t-2", &"x".repeat(1024 * 1024)));
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let input = format!("\n[1]\n{}{cancel}\n", lines([held, large, tool_call("größe\n", json!({})), list()]));
    let mut messages = bridge(&system, url, AGENT, &input).await;
    messages.retain(|message| message.get("method").is_none());
    assert_eq!(json!(each(&json!(messages), "id")), json!([null, 2, 3, 4]));
    for (message, cause) in
        messages.iter().zip(["not a JSON-RPC", "over the limit", "no tool is named", "propose"])
    {
        assert_contains(message, cause);
    }
}
