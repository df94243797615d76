//! Posts over bare sockets, because the load shares its cores with what it measures.

use std::{cell::Cell, net::SocketAddr};

use anyhow::{Context, ensure};
use futures_util::future::try_join_all;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::rig::SOURCE_TOKEN;

const CONNECTIONS: usize = 64;

pub async fn post_all(
    address: SocketAddr,
    path: &str,
    count: u64,
    body_of: impl Fn(u64) -> String,
) -> anyhow::Result<()> {
    let next = Cell::new(0);
    let work = async || {
        let mut connection = BufReader::new(TcpStream::connect(address).await?);
        while next.get() < count {
            let body = body_of(next.replace(next.get() + 1));
            let head = format!("POST {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {SOURCE_TOKEN}");
            connection
                .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
                .await?;
            read_answer(&mut connection).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..CONNECTIONS).map(|_| work())).await.map(drop)
}

async fn read_answer(connection: &mut BufReader<TcpStream>) -> anyhow::Result<()> {
    let mut head = String::new();
    while connection.read_line(&mut head).await? > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.context("the answer has no length")?];
    connection.read_exact(&mut body).await?;
    ensure!(head.starts_with("HTTP/1.1 200"), "refused: {}", String::from_utf8_lossy(&body));
    Ok(())
}
