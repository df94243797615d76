//! Real headless Chromium, through chromedriver.

use std::{
    net::TcpStream,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use nix::{
    sys::signal::{SIGKILL, killpg},
    unistd::{Pid, Uid},
};
use serde_json::{Value, json};

use super::{System, eventually, free_port, until};

pub const ENTER: &str = "\u{e007}";
pub const CONTROL_ENTER: &str = "\u{e009}\u{e007}";

struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        // The browser is in the driver's group.
        _ = killpg(Pid::from_raw(self.0.id() as i32), SIGKILL);
        _ = self.0.wait();
    }
}

pub struct Browser {
    client: Client,
    url: String,
    _driver: Driver,
}

impl Browser {
    pub async fn signed_in(system: &System, token: &str, path: &str) -> Self {
        let port = free_port();
        let mut command = Command::new("chromedriver");
        command
            .arg(format!("--port={port}"))
            .env("TMPDIR", system.directory.path())
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let driver = Driver(command.spawn().expect("chromedriver is missing; `make test` installs it"));
        until("chromedriver listens", async || TcpStream::connect(("127.0.0.1", port)).is_ok()).await;

        let mut flags = vec![
            "--headless",
            "--window-size=1280,900",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        flags.extend(Uid::effective().is_root().then_some("--no-sandbox"));
        let capabilities = json!({"goog:chromeOptions": {"args": flags}}).as_object().unwrap().clone();
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(capabilities)
            .connect(&format!("http://127.0.0.1:{port}"))
            .await
            .unwrap();
        let browser = Self { client, url: system.processes[0].url.clone(), _driver: driver };
        browser.visit(path).await;
        browser
            .client
            .find(Locator::Css("[name=token]"))
            .await
            .unwrap()
            .send_keys(&format!("{token}{ENTER}"))
            .await
            .unwrap();
        browser.sees("header", "Sign out").await;
        browser
    }

    pub async fn visit(&self, path: &str) {
        self.client.goto(&format!("{}{path}", self.url)).await.unwrap();
    }

    /// Types into whatever has the focus.
    pub async fn press(&self, keys: &str) {
        self.client.active_element().await.unwrap().send_keys(keys).await.unwrap();
    }

    pub async fn click(&self, selector: &str) {
        until(&format!("{selector} is clicked"), async || {
            match self.client.find(Locator::Css(selector)).await {
                Ok(element) => element.click().await.is_ok(),
                Err(_) => false,
            }
        })
        .await;
    }

    /// Null while the page is loading.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return document.readyState === 'complete' ? {expression} : null");
        self.client.execute(&script, Vec::new()).await.unwrap_or_default()
    }

    /// Waits until an element shows the text, and gives all that it shows.
    pub async fn sees(&self, selector: &str, text: &str) -> String {
        let shown = format!("document.querySelector({})?.innerText", json!(selector));
        eventually(&format!("{selector} shows {text:?}"), async || {
            self.evaluate(&shown).await.as_str().filter(|shown| shown.contains(text)).map(str::to_owned)
        })
        .await
    }

    /// Waits until the open draft shows the text and takes a decision.
    pub async fn reads(&self, text: &str) {
        self.sees("article[data-ready] .message", text).await;
    }
}
