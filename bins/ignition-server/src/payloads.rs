//! Keeps a payload in the table for each token Secret.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use hostplane_engine::{Blocked, Cluster, Live, Namespace, Reconciler, Subject, Watch, kinds};
use hostplane_runtime::describe;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::digest::Digest;
use crate::metrics::Metrics;
use crate::report::Reporter;
use crate::sources::{CANNOT_GENERATE, Essentials, Order, Sources};
use crate::table::{Payload, Table};
use crate::tokens::{TokenSecret, is_token, time_until};

pub struct Payloads {
    table: Arc<Table>,
    sources: Sources,
    metrics: Metrics,
    /// By the name of the Secret. A pass takes its own out, and leaves a blank one in its place.
    states: Mutex<BTreeMap<String, State>>,
}

#[derive(Default)]
struct State {
    built: Option<Built>,
    reporter: Reporter,
}

/// The last good payload.
struct Built {
    order: Digest,
    essentials: Essentials,
    body: Bytes,
    until: Timestamp,
}

impl Reconciler for Payloads {
    const NAME: &'static str = "payload";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::SECRET), Watch::all(kinds::CONFIG_MAP)]
    }

    fn affected(&self, _: &Cluster, object: &Live) -> Vec<Subject> {
        if object.kind() == kinds::SECRET && is_token(object) {
            return vec![object.subject()];
        }
        self.states
            .lock()
            .keys()
            .map(|name| Subject::new(object.namespace(), name))
            .collect()
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let (namespace, name) = (cluster.namespace(&subject.namespace), subject.name.as_str());
        let secret =
            TokenSecret::get(namespace, name).filter(|secret| Timestamp::now() < secret.expires());
        let Some(secret) = secret else {
            self.states.lock().remove(name);
            self.table.set_payload(name, None);
            return Ok(None);
        };
        let mut state = std::mem::take(self.states.lock().entry(name.into()).or_default());
        let outcome = self.refresh(namespace, &secret, &mut state.built).await;
        let told = outcome
            .as_ref()
            .map(|(body, _)| &body[..])
            .map_err(|error| Blocked::failed(describe(&**error)));
        let reported = state.reporter.report(namespace, &secret, told).await;
        self.states.lock().insert(name.into(), state);
        reported?;
        Ok(Some(time_until(outcome?.1)))
    }
}

impl Payloads {
    pub fn new(table: Arc<Table>, sources: Sources, metrics: Metrics) -> Self {
        Self {
            table,
            sources,
            metrics,
            states: Mutex::default(),
        }
    }

    /// Returns the current payload, and when it expires.
    async fn refresh(
        &self,
        namespace: Namespace<'_>,
        secret: &TokenSecret,
        built: &mut Option<Built>,
    ) -> anyhow::Result<(Bytes, Timestamp)> {
        let (name, essentials) = (secret.object.name(), Essentials::of(namespace, secret));
        if built
            .take_if(|built| {
                essentials.contradict(&built.essentials) || built.until <= Timestamp::now()
            })
            .is_some()
        {
            self.table.set_payload(name, None);
        }
        let order = Order::gather(namespace, secret).context(CANNOT_GENERATE)?;
        let (digest, until) = (order.digest, order.until);
        if let Some(built) = built.as_ref().filter(|built| built.order == digest) {
            return Ok((built.body.clone(), until));
        }

        self.metrics.misses.inc();
        let started = Instant::now();
        let body = Some(self.sources.build(namespace, secret, order).await?)
            .filter(|body| is_ignition(&body.ignition));
        self.table.set_payload(
            name,
            Some(Payload {
                uid: secret.identity(),
                body: body.clone(),
                until,
            }),
        );
        let body = body
            .context("the outcome is no Ignition config")
            .context(CANNOT_GENERATE)?
            .ignition;
        self.metrics
            .seconds
            .observe(started.elapsed().as_secs_f64());
        tracing::info!(bytes = body.len(), "built a payload");
        *built = Some(Built {
            order: digest,
            essentials,
            body: body.clone(),
            until,
        });
        Ok((body, until))
    }
}

fn is_ignition(body: &Bytes) -> bool {
    #[derive(serde::Deserialize)]
    struct Config {
        ignition: Ignition,
    }
    #[derive(serde::Deserialize)]
    struct Ignition {
        version: Option<String>,
    }
    serde_json::from_slice(body).is_ok_and(|Config { ignition }| ignition.version.is_some())
}
