//! A TCP proxy between our processes and a server, which can break their connections.

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, Default)]
struct Line {
    server_port: u16,
    is_stalled: bool,
    cuts: u32,
    silencings: u32,
}

pub struct Proxy {
    pub port: u16,
    line: watch::Sender<Line>,
}

impl Proxy {
    pub async fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, (line, changes)) =
            (listener.local_addr().unwrap().port(), watch::channel(Line { server_port, ..Line::default() }));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, changes.clone()));
            }
        });
        Self { port, line }
    }

    /// New connections go to this port, and open ones stay where they are, as when a name gets a new address.
    pub fn point_at(&self, server_port: u16) {
        self.line.send_modify(|line| line.server_port = server_port);
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        self.line.send_modify(|line| line.cuts += 1);
    }

    /// Holds all bytes back, and loses none.
    pub fn set_stalled(&self, is_stalled: bool) {
        self.line.send_modify(|line| line.is_stalled = is_stalled);
    }

    /// The open connections carry nothing ever again, and neither end is told.
    pub fn leave_half_open(&self) {
        self.line.send_modify(|line| line.silencings += 1);
    }
}

async fn carry(mut client: TcpStream, mut changes: watch::Receiver<Line>) -> Option<()> {
    let at_start = *changes.borrow_and_update();
    let mut server = TcpStream::connect(("127.0.0.1", at_start.server_port)).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    let mut copying = std::pin::pin!(copy_bidirectional(&mut client, &mut server));
    loop {
        let line = *changes.borrow_and_update();
        if line.cuts > at_start.cuts && line.silencings == at_start.silencings {
            return None;
        }
        tokio::select! {
            _ = &mut copying, if !line.is_stalled && line.silencings == at_start.silencings => return None,
            changed = changes.changed() => changed.ok()?,
        }
    }
}
