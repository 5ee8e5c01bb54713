//! `ignition-server`: gives a booting machine the payload that its token stands for.
//!
//! Two controllers fill one table, from which requests are answered. [`tokens`] decides which
//! tokens are live, and never waits for [`payloads`], which can take minutes.
//!
//! # Requests
//!
//! ```sh
//! curl --cacert ca.crt -H "Authorization: Bearer $(printf %s "$TOKEN" | base64)" https://HOST:PORT/ignition
//! ```
//!
//! Only the token selects the payload. Any method will do, and the path may go on without a slash, as in `/ignition-2`.
//!
//! | Case | Status | Event |
//! |---|---|---|
//! | `/healthz` | 200 | |
//! | Another path | 404 | |
//! | No `Bearer ` | 401 | `GetPayloadFailed`: `Bad header` |
//! | Not base64 | 401 | `GetPayloadFailed`: `Token invalid` |
//! | The token is not live, or has no payload | 511, at which Ignition tries again | `GetPayloadFailed`: `Token not found in cache` |
//! | OpenShift's programs made something that is no Ignition config | 500 | |
//! | Otherwise | 200 | `GetPayload` |
//!
//! Events are attached to the token Secret, and their `count` is the number of requests. A replica writes each at most every 10 s.
//! A refused request belongs to the Secret that its headers `NodePool` and `TargetConfigVersionHash` name; if there is none, it is
//! only counted in the log. After the first 200 the Secret gets the annotation `hypershift.openshift.io/ignition-reached`.

mod digest;
mod events;
mod flags;
mod http;
mod kubernetes;
mod metrics;
mod openshift;
mod payloads;
mod report;
pub mod run_local;
mod sources;
mod table;
mod tokens;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Controllers};
use hostplane_runtime::flags::variable;
use hostplane_runtime::server::{Readiness, Routes};
use hostplane_runtime::{kube_client, signals};
use prometheus::Registry;

use crate::events::Events;
pub use crate::flags::Flags;
use crate::metrics::Metrics;
use crate::payloads::Payloads;
use crate::sources::Sources;
use crate::table::Table;
use crate::tokens::Tokens;

const USER_AGENT: &str = "ignition-server-manager";
const FIRST_LIST_DEADLINE: Duration = Duration::from_secs(20);

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let namespace =
        variable("MY_NAMESPACE", str::parse::<String>)?.context("MY_NAMESPACE is required")?;
    ensure!(
        is_dns_name(&namespace),
        "MY_NAMESPACE: {namespace:?} is not a namespace"
    );
    hostplane_net::tcp::raise_file_limit();
    hostplane_runtime::block_on(serve(flags, namespace))
}

async fn serve(flags: Flags, namespace: String) -> anyhow::Result<()> {
    let mut terminated = std::pin::pin!(signals::termination()?);
    let listener = http::Listener::bind(&flags).await?;
    let sources = Sources::new(&flags.openshift);
    let registry = Registry::new();
    let metrics = Metrics::register(&registry)?;
    let client = kube_client::ambient(USER_AGENT).await?;
    let cluster = Arc::new(Cluster::new(
        client,
        hostplane_engine::Metrics::register(&registry)?,
    ));
    let is_serving = Arc::new(AtomicBool::new(false));
    let readiness = Readiness {
        holds: Box::new({
            let is_serving = is_serving.clone();
            move || is_serving.load(Ordering::Relaxed)
        }),
        otherwise: (
            ::http::StatusCode::SERVICE_UNAVAILABLE,
            "the token Secrets are not listed yet",
        ),
    };
    Routes::All(readiness, registry)
        .serve_at(&flags.metrics_addr)
        .await?;

    let (table, events) = (
        Arc::new(Table::new(metrics.cached.clone())),
        Arc::new(Events::default()),
    );
    let mut controllers = Controllers::new(cluster.clone());
    let tokens = controllers.add(Tokens {
        table: table.clone(),
        rotations: metrics.rotations.clone(),
    });
    controllers.add(Payloads::new(table.clone(), sources, metrics.clone()));
    let answers = http::Answers {
        namespace: namespace.clone(),
        table,
        tokens,
        events: events.clone(),
        served: metrics.served,
    };

    // Until the first list, `/healthz` does not answer, so that no Service sends a machine here.
    let serving = async {
        tokio::select! {
            listed = listed(&cluster) => listed?,
            () = &mut terminated => return Ok(()),
        }
        is_serving.store(true, Ordering::Relaxed);
        listener.serve(answers, terminated).await;
        Ok(())
    };
    tokio::select! {
        outcome = controllers.run(Some(namespace.clone())) => outcome,
        outcome = serving => outcome,
        never = events.publish(cluster.namespace(&namespace)) => match never {},
    }
}

async fn listed(cluster: &Cluster) -> anyhow::Result<()> {
    let listed = tokio::time::timeout(FIRST_LIST_DEADLINE, cluster.listed())
        .await
        .ok();
    listed.with_context(|| {
        format!("cannot list Secrets and ConfigMaps within {FIRST_LIST_DEADLINE:?}")
    })
}
