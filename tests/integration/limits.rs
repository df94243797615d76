//! What a process does when it is given more than it can hold.

use futures_util::future::join_all;
use reqwest::Method;
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::support::*;

#[tokio::test]
async fn with_the_broker_stalled_intake_refuses_in_bounded_memory() {
    let mut system = System::prepare("[[sources.raw.rules]]\nkind = 'k'\nentity = 'e'\nversion = '1'\nbody = 'b'\n[sources.raw]\ntoken = 'raw'").await;
    let proxy = Proxy::to(system.nats_url.rsplit(':').next().unwrap().parse().unwrap()).await;
    let command = system.command(&["serve", "intake", "--nats-url", &format!("127.0.0.1:{}", proxy.port)]);
    system.processes.push(Process::start(command, system.directory.path()).await);
    proxy.set_stalled(true);
    let body = bytes::Bytes::from(vec![b' '; 4 << 20]);
    let mut details = String::new();
    for _ in 0..3 {
        let posts =
            (0..40).map(|_| system.request(Method::POST, "raw", "/v1/intake/raw").body(body.clone()).send());
        // A refusal can overtake the body, which the client then sees as a reset.
        for response in join_all(posts).await.into_iter().flatten() {
            assert_eq!(response.status(), 503);
            details += &response.text().await.unwrap_or_default();
        }
    }
    assert_contains(details, "limit of 50331648 bytes of bodies in flight");
    let peak = system.processes[0].peak_memory_mib();
    assert!(peak < Some(200), "{peak:?} MiB for 480 MiB offered");
    proxy.set_stalled(false);
    until("intake accepts again", async || {
        system.post("raw", "/v1/intake/raw", &json!({})).await.status == 200
    })
    .await;
}

#[tokio::test]
async fn too_many_requests_or_header_bytes_are_refused_by_name() {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most.min(10_000), most).unwrap();
    let system = System::start("").await;
    let oversized = Answer::to(
        system.request(Method::GET, REVIEWER, "/v1/drafts").header("x-padding", "x".repeat(70_000)),
    )
    .await;
    assert_contains(oversized.problem(431, "too_large"), "limit of 65536 bytes");

    let mut slow_clients = Vec::new();
    let mut add_slow_client = async || {
        let mut client =
            TcpStream::connect(system.processes[0].url.trim_start_matches("http://")).await.unwrap();
        let request = format!(
            "POST /v1/intake/crm HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {CRM}\r\ncontent-length: 9\r\n\r\n{{"
        );
        client.write_all(request.as_bytes()).await.unwrap();
        slow_clients.push(client);
    };
    for _ in 1..2000 {
        add_slow_client().await;
    }
    let refused = eventually("every place is taken", async || {
        // Each time, since the look before may have held the last place.
        add_slow_client().await;
        Some(system.get(REVIEWER, "/v1/drafts").await).filter(|answer| answer.status == 503)
    })
    .await;
    assert_contains(refused.problem(503, "overloaded"), "limit of 2000 requests in flight");
    system.get("", "/healthz").await.ok();
    drop(slow_clients);
    until("there is room again", async || system.get(REVIEWER, "/v1/drafts").await.status == 200).await;
}
