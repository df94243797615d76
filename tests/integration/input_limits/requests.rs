//! Uploads and MCP messages, many at once.

use futures_util::future::join_all;
use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

/// Announces a terabyte, sends none of it, and gives the answer's status.
async fn announce(system: &System, path: &str) -> String {
    let address = system.processes[0].url.trim_start_matches("http://");
    let (mut client, mut start) = (TcpStream::connect(address).await.unwrap(), [0; 12]);
    let headers = format!("host: test\r\nauthorization: Bearer {CRM}\r\ncontent-length: {}", 1u64 << 40);
    client.write_all(format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).await.unwrap();
    client.read_exact(&mut start).await.unwrap();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn files() {
    require_cap();
    let system = System::start("").await;
    let file = bytes::Bytes::from(vec![7; 25 << 20]);
    let upload = |_| Answer::to(system.request(Method::POST, CRM, "/v1/files").body(file.clone()));
    for answer in join_all((0..8).map(upload)).await {
        assert_eq!(answer.ok()["size"], file.len());
    }
    for path in ["/v1/files", "/mcp", "/v1/intake/crm/rows", "/sign-in"] {
        assert_eq!(announce(&system, path).await, "413", "{path}");
    }
    let peak = system.processes[0].peak_memory_mib();
    assert!(peak < Some(150), "{peak:?} MiB for 200 MiB of files");
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn mcp_messages() {
    require_cap();
    let system = System::start("").await;
    let objects = |count: usize| format!("[{}0]", r#"{"":0},"#.repeat(count));
    let call = |params: Value, filling: &str| {
        let message = mcp_request("tools/call", with(json!({"name": "propose"}), params));
        let body = message.to_string().replace("\"HERE\"", filling);
        Answer::to(system.mcp_post(CRM, "/mcp", &message).body(body))
    };
    let in_context =
        || json!({"arguments": with(proposal("e", 1, "text"), json!({"context": {"a": "HERE"}}))});
    let in_meta = || json!({"arguments": proposal("e", 1, "text"), "_meta": {"a": "HERE"}});

    assert_contains(call(in_context(), &objects(4900)).await.text, "created");
    assert_eq!(call(in_meta(), &objects(230)).await.status, 200);
    assert_contains(call(in_meta(), &objects(4900)).await.problem(413, "too_large"), "500 JSON values");
    let nested = "[".repeat(4000) + &"]".repeat(4000);
    assert_contains(call(in_context(), &nested).await.text, "64 levels");
    let (long, dense) = (json!("x".repeat(1_000_000)).to_string(), objects(149_000));
    for answer in join_all((0..24).map(|_| call(in_context(), &long))).await {
        assert_contains(answer.text, "262144");
    }
    for answer in join_all((0..24).map(|_| call(in_context(), &dense))).await {
        assert_contains(answer.problem(413, "too_large"), "10000 JSON values");
    }
    let peak = system.processes[0].peak_memory_mib();
    assert!(peak < Some(300), "{peak:?} MiB for 24 MiB of messages");
}
