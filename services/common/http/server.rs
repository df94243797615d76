use std::{net::SocketAddr, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::ConnectInfo,
    http::{Request, StatusCode},
};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::net::TcpListener;

use super::Problem;
use crate::common::{backoff::Backoff, service::Shutdown};

/// Also how long an idle connection stays open, so it is above the 60 s of common load balancers.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const HEADER_BYTES: usize = 64 * 1024;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Serves until shutdown, then finishes the requests in hand. Unlike `axum::serve`, it bounds how
/// long and how large a request's headers may be.
pub async fn serve(listener: TcpListener, routes: Router, shutdown: Shutdown) {
    let routes = routes
        .fallback(async || Problem::not_found("no such route in the services that this process runs"))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                "this route takes another method",
            )
        });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(HEADER_BYTES);
    let connections = GracefulShutdown::new();
    let mut backoff = Backoff::new("accept a connection");
    while let Some(accepted) = shutdown.unless_begun(listener.accept()).await {
        let (socket, peer): (_, SocketAddr) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                shutdown.sleep(backoff.failed(error)).await;
                continue;
            }
        };
        backoff.succeeded();
        _ = socket.set_nodelay(true);
        let routes = TowerToHyperService::new(routes.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            routes.call(request.map(Body::new))
        });
        tokio::spawn(connections.watch(builder.serve_connection(TokioIo::new(socket), service)));
    }
    drop(listener);
    _ = tokio::time::timeout(DRAIN_TIMEOUT, connections.shutdown()).await;
}
