//! The time of one MCP call after another: straight to a server, passed through a gateway, and gated.

use std::{net::SocketAddr, time::Instant};

use anyhow::ensure;
use axum::{
    Json, Router,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};

use crate::{
    http::{Connection, request},
    report::{Report, percentile},
    rig::Rig,
    setup::stand_in,
};

const CALLS: u64 = 300;
const PROTOCOL: &str = "2026-07-28";
const TOOLS_ANSWER: &str = "the tool ran";

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    let (server, _serving) = stand_in(Router::new().route("/mcp/tools", post(answer))).await?;
    let config = format!(
        "[sources.agent]\ntoken = 'bench-agent-token'
         [gateways.tools]\nurl = 'http://{server}/mcp/tools'\nsources = ['agent']\nallow = ['read']
         [[auto_approve]]\nsource = 'agent'\nkind = 'tools'\nwhen = 'subject == \"write\"'
         budget = {{ limit = {CALLS}, per = '1h' }}"
    );
    let rig = Rig::start().await?.with_config(&config).await?;
    let direct = time_calls(server, "read").await?;
    let passed = time_calls(rig.address, "read").await?;
    let gated = time_calls(rig.address, "write").await?;
    for (part, share) in [("median", 0.5), ("p99", 0.99)] {
        let added = percentile(&passed, share) - percentile(&direct, share);
        report.add(format!("passing an MCP call through adds: {part}"), added, "ms");
        report.add(format!("a gated MCP call that a rule approves: {part}"), percentile(&gated, share), "ms");
    }
    Ok(())
}

/// In milliseconds. No two calls are alike, so none is answered with another's result.
async fn time_calls(address: SocketAddr, tool: &str) -> anyhow::Result<Vec<f64>> {
    let headers = format!(
        "Authorization: Bearer bench-agent-token\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {PROTOCOL}\r\n\
         Mcp-Method: tools/call\r\nMcp-Name: {tool}"
    );
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": PROTOCOL,
        "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let (mut connection, mut times) = (Connection::open(address).await?, Vec::new());
    for number in 0..CALLS {
        let params =
            json!({"name": tool, "arguments": {"path": format!("notes/{number}.txt")}, "_meta": meta});
        let call = json!({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params});
        let (call, started) = (request("POST /mcp/tools", &headers, &call.to_string()), Instant::now());
        let answer = connection.body(&call).await?;
        times.push(started.elapsed().as_secs_f64() * 1000.0);
        ensure!(answer.contains(TOOLS_ANSWER), "the call was answered with {answer}");
    }
    Ok(times)
}

/// A server whose two tools do nothing.
async fn answer(Json(message): Json<Value>) -> Response {
    let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    let (field, value) = match message["method"].as_str().unwrap_or_default() {
        _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" => {
            let server = json!({"name": "bench", "version": "1"});
            (
                "result",
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server}),
            )
        }
        "tools/list" => ("result", json!({"tools": [tool("read"), tool("write")]})),
        "tools/call" => ("result", json!({"content": [{"type": "text", "text": TOOLS_ANSWER}]})),
        _ => ("error", json!({"code": -32601, "message": "no such method"})),
    };
    Json(json!({"jsonrpc": "2.0", "id": message["id"], field: value})).into_response()
}
