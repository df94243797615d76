//! The inbox as it is deployed: two replicas behind an HTTPS proxy, and a mail server.

use std::{
    fs,
    net::TcpStream,
    process::{Child, Command},
};

use crate::support::*;

/// nginx, which hands requests to the system's processes in turn.
struct HttpsProxy(Child);

impl HttpsProxy {
    async fn start(system: &System, port: u16) -> Self {
        let mut openssl = Command::new("openssl");
        let arguments =
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout proxy.key -out proxy.pem";
        openssl.args(arguments.split(' ')).current_dir(&system.directory);
        Output::of(openssl, "").await.ok();
        let replicas = system.processes.iter().map(|process| process.url.replace("http://", "server ") + ";");
        let folders =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path .;"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
             http {{
                 {} log_format replica $upstream_addr; access_log replicas.log replica;
                 upstream replicas {{ {} }}
                 server {{
                     listen 127.0.0.1:{port} ssl; ssl_certificate proxy.pem; ssl_certificate_key proxy.key;
                     location / {{ proxy_pass http://replicas; }}
                 }}
             }}",
            folders.concat(),
            replicas.collect::<String>()
        );
        let nginx = Command::new("nginx")
            .env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin")
            .args(["-e", "stderr", "-p"])
            .args([system.directory.path(), "-c".as_ref(), &system.write("nginx.conf", config)])
            .spawn();
        let proxy = Self(nginx.expect("nginx is missing; `make test` installs it"));
        until("nginx listens", async || TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
        proxy
    }
}

impl Drop for HttpsProxy {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[tokio::test]
async fn an_edit_outlives_its_session_across_two_replicas_and_reaches_the_mail_server() {
    let (mail_server, port) = (SmtpServer::start("starttls").await, free_port());
    let url = format!("https://127.0.0.1:{port}");
    let config = format!("public_url = '{url}'\n{}", mail_server.destination("reply", "secret", true));
    let mut system = System::start(&config).await;
    system.serve(&["review"]).await;
    let _proxy = HttpsProxy::start(&system, port).await;
    let id =
        system.create(with(proposal("a", 1, "Danke"), json!({"to": "a@example.org", "subject": "Hi"}))).await;

    let browser = Browser::through(&system, &url).await.sign_in(REVIEWER, "/").await;
    assert_eq!(browser.client.get_named_cookie("draftgate_session").await.unwrap().secure(), Some(true));
    browser.reads("Danke").await;
    browser.press("eGrüße. ").await;
    system.sql("DELETE FROM sessions").await;
    browser.sees("#trouble", "You are signed out").await;

    let first_tab = browser.client.window().await.unwrap();
    let second_tab = browser.client.new_window(true).await.unwrap().handle;
    browser.client.switch_to_window(second_tab).await.unwrap();
    let browser = browser.sign_in(REVIEWER, "/").await;
    browser.client.switch_to_window(first_tab).await.unwrap();
    browser.holds("document.querySelector('#trouble').hidden").await;
    browser.click("#editor-actions [value=approve]").await;
    system.draft_in_status(&id, "sent").await;
    let [received] = &mail_server.received()[..] else { panic!("{}", mail_server.output()) };
    assert_eq!(text(&received["body"]).trim_end(), "Grüße. Danke");

    let log = fs::read_to_string(system.directory.path().join("replicas.log")).unwrap();
    for process in &system.processes {
        assert_contains(&log, process.url.trim_start_matches("http://"));
    }
    system.sql("DELETE FROM sessions").await;
    browser.click("#sign-out").await;
    browser.sees("main", "Your token").await;
}
