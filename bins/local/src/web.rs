//! A small web server, for the mirror and the demo.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::sync::Semaphore;

/// Each may hold a whole kubelet in memory.
const MAX_CONNECTIONS: usize = 16;
const CONNECTION_LIFETIME: Duration = Duration::from_mins(2);

/// Answers each path with its `content`, or with 404, until the process is told to stop.
pub fn serve(address: &str, content: fn(&str) -> Option<Vec<u8>>) -> anyhow::Result<()> {
    let answer = move |request: Request<_>| async move {
        let body = content(request.uri().path());
        let status = if body.is_some() {
            StatusCode::OK
        } else {
            StatusCode::NOT_FOUND
        };
        tracing::info!(
            path = request.uri().path(),
            status = status.as_u16(),
            "answered"
        );
        let mut response = Response::new(Full::<Bytes>::from(body.unwrap_or_default()));
        *response.status_mut() = status;
        Ok::<_, Infallible>(response)
    };
    hostplane_runtime::block_on(hostplane_runtime::signals::until_terminated(async {
        let listener = hostplane_runtime::server::listen(address).await?;
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let slot = Arc::clone(&slots).acquire_owned().await?;
            let (stream, _) = listener.accept().await?;
            let connection = hostplane_runtime::http::server::protocol()
                .serve_connection(TokioIo::new(stream), service_fn(answer));
            tokio::spawn(async move {
                // A client that stalls or talks nonsense harms only itself.
                let _ = tokio::time::timeout(CONNECTION_LIFETIME, connection).await;
                drop(slot);
            });
        }
    }))
}
