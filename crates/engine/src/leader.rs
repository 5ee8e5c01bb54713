//! Leader election through a Lease, by client-go's rules, so that Go processes can share one.

use std::time::Duration;

use anyhow::anyhow;
use hostplane_runtime::describe;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::object::Fields;
use crate::{Namespace, ObjectId, RequestError, kinds};

/// A holder that stops gives the lease back, and nothing is done until another has seen that.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Timing {
    /// How long others wait for a silent holder.
    pub duration: Duration,
    /// How long a holder goes on without a renewal. Shorter than `duration`.
    pub renew_deadline: Duration,
    pub retry: Duration,
}

impl Timing {
    /// As HyperShift's operators have it.
    pub const HYPERSHIFT: Self = Self {
        duration: Duration::from_secs(60),
        renew_deadline: Duration::from_secs(40),
        retry: Duration::from_secs(15),
    };

    /// controller-runtime's defaults.
    pub const USUAL: Self = Self {
        duration: Duration::from_secs(15),
        renew_deadline: Duration::from_secs(10),
        retry: Duration::from_secs(2),
    };
}

/// The pod's name, or a random one. A pod runs one operator at a time, so after a crash it can take
/// its own lease back at once.
pub fn identity(pod: Option<&str>) -> anyhow::Result<String> {
    if let Some(pod) = pod {
        return Ok(pod.into());
    }
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(format!("hostplane_{:032x}", u128::from_le_bytes(bytes)))
}

pub struct Election<'a> {
    namespace: Namespace<'a>,
    lease: ObjectId,
    identity: String,
    timing: Timing,
    /// Another holder's record, and since when it has stood. Clocks are never compared.
    observed: Option<(Value, Instant)>,
    /// As our last write left it. A renewal starts from this, and so is one request.
    held: Option<Value>,
}

enum Attempt {
    Held,
    HeldBy(String),
}

impl<'a> Election<'a> {
    /// No two live processes may have the same `identity`.
    pub fn new(namespace: Namespace<'a>, lease: &str, identity: String, timing: Timing) -> Self {
        Self {
            namespace,
            lease: kinds::LEASE.named(lease),
            identity,
            timing,
            observed: None,
            held: None,
        }
    }

    /// Waits for the lease, then runs `work` while it is held. Losing it drops `work` and is an error.
    pub async fn lead(
        &mut self,
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let leading = self
            .namespace
            .metrics()
            .leading
            .with_label_values(&[&self.lease.name]);
        let acquired = self.acquire().await;
        leading.set(1);
        tracing::info!(lease = self.lease.name, identity = self.identity, "leading");
        let outcome = tokio::select! {
            outcome = work => outcome,
            lost = self.keep(acquired) => Err(lost),
        };
        leading.set(0);
        outcome
    }

    /// Hands the lease over at once, if it is ours. Call it only after the work has stopped.
    pub async fn release(&self) {
        let release = async {
            let lease = self.namespace.fetch_json(&self.lease).await?;
            if let Some(lease) =
                lease.filter(|lease| lease["spec"]["holderIdentity"] == self.identity)
            {
                self.update(
                    lease,
                    &json!({ "holderIdentity": "", "leaseDurationSeconds": 1 }),
                )
                .await?;
            }
            Ok(())
        };
        if let Err(error) = timeout(RELEASE_TIMEOUT, release)
            .await
            .unwrap_or(Err(RequestError::Timeout))
        {
            tracing::warn!(error = describe(&error), "cannot release the lease");
        }
    }

    async fn acquire(&mut self) -> Instant {
        let mut told = String::new();
        loop {
            let started = Instant::now();
            let pause = match self.attempt().await {
                Ok(Attempt::Held) => return started,
                Ok(Attempt::HeldBy(holder)) => {
                    if holder != told {
                        tracing::info!(lease = self.lease.name, holder, "waiting for the lease");
                        told = holder;
                    }
                    LOOK_EVERY
                }
                Err(error) => {
                    tracing::warn!(error = describe(&error), "cannot take the lease");
                    self.timing.retry
                }
            };
            sleep(pause).await;
        }
    }

    async fn keep(&mut self, mut renewed: Instant) -> anyhow::Error {
        let Timing {
            renew_deadline,
            retry,
            ..
        } = self.timing;
        let mut pause = retry;
        loop {
            let next = async {
                sleep(pause).await;
                (Instant::now(), self.attempt().await)
            };
            match timeout_at(renewed + renew_deadline, next).await {
                Ok((started, Ok(Attempt::Held))) => (renewed, pause) = (started, retry),
                Ok((_, Ok(Attempt::HeldBy(holder)))) => {
                    return anyhow!("{holder} took {}", self.lease);
                }
                Ok((_, Err(error))) => {
                    tracing::warn!(error = describe(&error), "cannot renew the lease");
                    pause = retry / 5;
                }
                Err(_) => return anyhow!("{} was not renewed for {renew_deadline:?}", self.lease),
            }
        }
    }

    async fn attempt(&mut self) -> Result<Attempt, RequestError> {
        let now = format!("{:.6}", Timestamp::now());
        let mut spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.timing.duration.as_secs(),
            "renewTime": now,
        });
        if let Some(lease) = self.held.take() {
            match self.hold(lease, &spec).await {
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                outcome => return outcome,
            }
        }
        let Some(lease) = self.namespace.fetch_json(&self.lease).await? else {
            spec["acquireTime"] = now.into();
            let lease = json!({ "metadata": { "name": self.lease.name }, "spec": spec });
            return self
                .namespace
                .create_json(kinds::LEASE, lease)
                .await
                .map(|_| Attempt::Held);
        };
        let record = &lease["spec"];
        let holder = record["holderIdentity"].text();
        if holder != self.identity {
            self.observed.take_if(|(earlier, _)| earlier != record);
            let (_, since) = self
                .observed
                .get_or_insert_with(|| (record.clone(), Instant::now()));
            if !holder.is_empty()
                && since.elapsed().as_secs() < record["leaseDurationSeconds"].count()
            {
                return Ok(Attempt::HeldBy(holder.into()));
            }
            spec["acquireTime"] = now.into();
            spec["leaseTransitions"] = (record["leaseTransitions"].count() + 1).into();
        }
        self.hold(lease, &spec).await
    }

    async fn hold(&mut self, lease: Value, spec: &Value) -> Result<Attempt, RequestError> {
        self.held = Some(self.update(lease, spec).await?);
        Ok(Attempt::Held)
    }

    /// Not a patch: some of HyperShift's Roles grant only what client-go uses.
    async fn update(&self, mut lease: Value, changes: &Value) -> Result<Value, RequestError> {
        for (field, value) in changes.as_object().into_iter().flatten() {
            lease["spec"][field] = value.clone();
        }
        self.namespace.replace(&self.lease, &lease).await
    }
}
