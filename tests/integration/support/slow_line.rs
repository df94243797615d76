//! A TCP proxy that delays what a client sends, as a distant network would.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::{TcpListener, TcpStream},
    sync::watch,
};

pub struct SlowLine {
    pub url: String,
    delay: watch::Sender<Duration>,
}

impl SlowLine {
    pub async fn to(server_url: &str, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = server_url.trim_start_matches("http://").to_owned();
        let (delay, current_delay) = watch::channel(delay);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, server.clone(), current_delay.clone()));
            }
        });
        Self { url, delay }
    }

    pub fn set_delay(&self, delay: Duration) {
        self.delay.send_replace(delay);
    }
}

async fn carry(mut client: TcpStream, server: String, delay: watch::Receiver<Duration>) -> Option<()> {
    let mut server = TcpStream::connect(server).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let requests = async {
        let mut buffer = vec![0; 1 << 20];
        loop {
            let length = from_client.read(&mut buffer).await.ok().filter(|length| *length > 0)?;
            let delay = *delay.borrow();
            tokio::time::sleep(delay).await;
            to_server.write_all(&buffer[..length]).await.ok()?;
        }
    };
    tokio::select! {
        ended = requests => ended,
        _ = copy(&mut from_server, &mut to_client) => None,
    }
}
