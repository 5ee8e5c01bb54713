//! The side of a proxy that faces its clients: the listener, and what it counts.

use std::sync::Arc;

use hostplane_net::{Address, Stream, relay, tcp};
use hostplane_runtime::describe;
use hostplane_runtime::server::{Routes, listen};
use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry};
use tokio::net::TcpStream;

#[derive(clap::Args)]
pub struct MetricsFlag {
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    metrics_addr: String,
}

pub struct Front {
    requests: IntCounterVec,
    open: IntGauge,
    bytes: IntCounter,
}

/// Serves `address` until the future is dropped.
pub async fn serve<F>(
    address: &str,
    metrics: &MetricsFlag,
    handle: impl Fn(Arc<Front>, TcpStream) -> F,
) -> anyhow::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let front = Arc::new(Front {
        requests: IntCounterVec::new(
            Opts::new("hostplane_proxy_requests_total", "Requests"),
            &["result"],
        )?,
        open: IntGauge::new(
            "hostplane_proxy_open_connections",
            "Connections that are being relayed",
        )?,
        bytes: IntCounter::new(
            "hostplane_proxy_bytes_total",
            "Bytes relayed, in both directions",
        )?,
    });
    let registry = Registry::new();
    registry.register(Box::new(front.requests.clone()))?;
    registry.register(Box::new(front.open.clone()))?;
    registry.register(Box::new(front.bytes.clone()))?;
    Routes::Metrics(registry)
        .serve_at(&metrics.metrics_addr)
        .await?;
    let listener = listen(address).await?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    tcp::serve(listener, |client| handle(front.clone(), client)).await
}

impl Front {
    pub fn served(&self, target: &Address) {
        tracing::debug!(%target, "connected");
        self.requests.with_label_values(&["ok"]).inc();
    }

    /// Only at debug level, since every TCP health check ends here.
    pub fn bad_request(&self, error: &(dyn std::error::Error + 'static)) {
        tracing::debug!(error = describe(error), "bad request");
        self.requests.with_label_values(&["bad_request"]).inc();
    }

    pub fn unreachable(&self, target: &Address, error: &(dyn std::error::Error + 'static)) {
        tracing::warn!(error = describe(error), %target, "cannot connect");
        self.requests.with_label_values(&["unreachable"]).inc();
    }

    pub async fn relay(&self, client: &mut dyn Stream, server: &mut dyn Stream) {
        self.open.inc();
        if let Err(error) = relay(client, server, |count| self.bytes.inc_by(count)).await {
            tracing::debug!(%error, "a connection broke");
        }
        self.open.dec();
    }
}
