//! Keeps the objects of [`hostplane_profile_openshift::guest`]'s plan.

mod password;
mod recovery;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use hostplane_api::control_plane::Endpoint;
use hostplane_engine::{Cluster, Kind, Reconciler, Subject, Watch, conditions};
use hostplane_profile_openshift::Environment;
use hostplane_profile_openshift::guest::{self, Facts, ROUTER_SERVICE, kinds};
use serde_json::Value;

use self::password::Hasher;
use self::recovery::Recovery;
use self::writer::Writer;
use crate::board::{Concern, Remark};
use crate::context::{Context, MANAGED_SELECTOR, Permit};
use crate::controllers::{GuestController, OwnCache, whole_guest};

/// Some objects are not watched, and a registry's answers run out.
const RECHECK: Duration = Duration::from_secs(60);
const RECHECK_WHEN_WAITING: Duration = Duration::from_secs(10);

pub struct Resources {
    context: Arc<Context>,
    writer: Writer,
    hasher: Hasher,
    recovery: Recovery,
}

impl GuestController for Resources {
    fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            writer: Writer::default(),
            hasher: Hasher::default(),
            recovery: Recovery::default(),
        }
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, _: &Value) -> Vec<Subject> {
        whole_guest(
            [
                kinds::CONTROL_PLANE,
                kinds::CONFIG_MAP,
                kinds::SECRET,
                kinds::SERVICE,
            ]
            .contains(&kind),
        )
    }

    fn own_cache(context: &Context) -> Option<OwnCache> {
        // Retries of an aggregated API that is down would hold up every later object.
        Some(OwnCache {
            cluster: context.guest.afresh_through(context.guest_client.clone()),
            only_namespace: None,
        })
    }
}

impl Reconciler for Resources {
    const NAME: &'static str = "resources";

    fn watches(&self) -> Vec<Watch> {
        let ours = kinds::BUILT_IN
            .iter()
            .map(|kind| Watch::labelled(kind, MANAGED_SELECTOR));
        ours.chain(kinds::INSTALLED.iter().copied().map(Watch::optional))
            .chain([Watch::all(kinds::NAMESPACE)])
            .collect()
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, inside: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.context.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let remarks = self
            .converge(inside, &control_plane)
            .await
            .unwrap_or_else(|error| vec![Remark::error(&error)]);
        let errors = remarks
            .iter()
            .filter(|Remark(concern, _)| *concern == Concern::Error);
        let errors: Vec<_> = errors.map(|Remark(_, text)| text.clone()).collect();
        let due = if remarks.is_empty() {
            RECHECK
        } else {
            RECHECK_WHEN_WAITING
        };
        self.context.board.post(Self::NAME, remarks);
        self.context.board.change(|posts| posts.is_surveyed = true);
        ensure!(errors.is_empty(), errors.join("; "));
        Ok(Some(due))
    }
}

impl Resources {
    async fn converge(
        &self,
        inside: &Cluster,
        control_plane: &Value,
    ) -> anyhow::Result<Vec<Remark>> {
        let (context, facts) = (&self.context, self.facts(inside, control_plane).await?);
        let (environment, home) = (Environment::read()?, context.home());
        let plan = guest::plan(
            control_plane,
            &environment,
            &home,
            inside,
            &context.openshift.registry,
            &facts,
        )
        .await?;
        for (name, finding) in plan.findings {
            context.board.set_condition(name, finding);
        }
        let mut remarks: Vec<_> = plan
            .faults
            .into_iter()
            .map(|fault| Remark(Concern::Error, fault))
            .collect();
        remarks.extend(plan.waits.into_iter().map(Remark::waiting));
        for want in &plan.wants {
            remarks.extend(self.writer.keep(context, inside, want).await);
        }
        remarks.extend(
            self.recovery
                .advance(context, inside, control_plane)
                .await
                .err()
                .as_ref()
                .map(Remark::error),
        );
        Ok(remarks)
    }

    async fn facts(&self, inside: &Cluster, control_plane: &Value) -> anyhow::Result<Facts> {
        let settings = &self.context.openshift;
        let router_service = match guest::passes_through(control_plane) {
            true => {
                inside
                    .afresh()
                    .namespace(ROUTER_SERVICE.0)
                    .fetch(&kinds::SERVICE.named(ROUTER_SERVICE.1))
                    .await?
            }
            false => None,
        };
        Ok(Facts {
            root_ca: settings.root_ca.clone(),
            cluster_signer_ca: settings.cluster_signer_ca.clone(),
            tunnel: Endpoint {
                host: settings.konnectivity.host.clone(),
                port: settings.konnectivity.port,
            },
            oauth: Endpoint {
                host: settings.oauth.host.clone(),
                port: settings.oauth.port,
            },
            release_version: settings.release_version.clone(),
            kubernetes_version: settings.kubernetes_version.clone(),
            kubeadmin_hash: self.hasher.hash(self.context.home(), inside).await?,
            router_service,
            now: conditions::now(),
        })
    }
}
