//! The variables that `run` and `operator` share, and what the management cluster offers.

use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_engine::{Cluster, Kind, Namespace, kinds};
use hostplane_pki::Lifetime;
use hostplane_runtime::flags::{Variables, parse_duration};

use super::{Monitoring, Settings};

/// A pass comes once a minute, and a kubelet takes as long again to deliver the new files.
const SHORTEST_VALIDITY: Duration = Duration::from_mins(10);
const LONGEST_VALIDITY: Duration = Duration::from_hours(10 * 365 * 24);
const INHERITED: [&str; 5] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "OPENSHIFT_IMG_OVERRIDES",
    "RHOBS_MONITORING",
];

impl Settings {
    /// Needs [`Self::discover`] and `own_image` before use.
    pub fn read(variables: &Variables) -> anyhow::Result<Self> {
        let text = |name| variables.get(name, str::parse::<String>);
        let is_rhobs = text("RHOBS_MONITORING")?.is_some_and(|value| value == "1");
        let mut inherited_variables = Vec::new();
        for name in INHERITED {
            inherited_variables.extend(text(name)?.map(|value| (name, value)));
        }
        Ok(Self {
            monitoring: Some(Monitoring {
                kind: if is_rhobs {
                    kinds::RHOBS_SERVICE_MONITOR
                } else {
                    kinds::SERVICE_MONITOR
                },
                set: variables
                    .get("METRICS_SET", str::parse)?
                    .unwrap_or_default(),
            }),
            leaf_lifetime: Lifetime {
                validity: variables
                    .get("CERTIFICATE_VALIDITY", validity)?
                    .unwrap_or(Lifetime::default().validity),
                renew_at_fraction: variables.get("CERTIFICATE_RENEWAL_PERCENTAGE", fraction)?,
            },
            run_as_user: Some(
                variables
                    .get("DEFAULT_SECURITY_CONTEXT_UID", user)?
                    .unwrap_or(Self::DEFAULT_USER),
            ),
            inherited_variables,
            ..Self::new(String::new())
        })
    }

    /// Fits the settings to the APIs that the management cluster has.
    pub async fn discover(&mut self, cluster: &Cluster) -> anyhow::Result<()> {
        let serves = async |kind: &Kind| {
            cluster.serves(kind).await.with_context(|| {
                format!("cannot find out whether {} is served", kind.api_version())
            })
        };
        self.has_routes = serves(kinds::ROUTE).await?;
        if let Some(Monitoring { kind, .. }) = self.monitoring
            && !serves(kind).await?
        {
            self.monitoring = None;
        }
        if serves(kinds::SECURITY_CONSTRAINTS).await? {
            self.run_as_user = None;
        }
        Ok(())
    }

    /// Leaves out what the operator's rights in `place` do not cover, and says so once.
    pub async fn discover_rights(&mut self, place: Namespace<'_>) -> anyhow::Result<()> {
        let may_list = async |kind: &Kind| {
            place
                .may_list(kind)
                .await
                .with_context(|| format!("cannot find out whether {} may be listed", kind.plural))
        };
        self.may_autoscale = may_list(kinds::AUTOSCALER).await?;
        if !self.may_autoscale {
            tracing::info!("skipping VerticalPodAutoscalers, which the operator's role forbids");
        }
        self.may_use_gateways = may_list(kinds::TLS_ROUTE).await?;
        if !self.may_use_gateways {
            tracing::info!("skipping TLSRoutes, which the operator's role forbids");
        }
        self.may_restore = may_list(kinds::RESTORE).await?;
        self.zones = may_list(kinds::NODE).await?.then(Default::default);
        if self.zones.is_none() {
            tracing::info!(
                "skipping the search for zones, since the operator's role forbids listing Nodes; three are assumed"
            );
        }
        Ok(())
    }
}

fn validity(text: &str) -> anyhow::Result<Duration> {
    let validity = parse_duration(text)?;
    ensure!(
        (SHORTEST_VALIDITY..=LONGEST_VALIDITY).contains(&validity),
        "expected between 10m and 87600h"
    );
    Ok(validity)
}

/// At 1, every pass would issue every certificate again.
fn fraction(text: &str) -> anyhow::Result<f64> {
    let fraction = text.parse()?;
    ensure!(
        0.0 < fraction && fraction < 1.0,
        "expected a fraction between 0 and 1, such as 0.3"
    );
    Ok(fraction)
}

fn user(text: &str) -> anyhow::Result<i64> {
    let user: i32 = text.parse()?;
    ensure!(user > 0, "the pods cannot run as root");
    Ok(user.into())
}
