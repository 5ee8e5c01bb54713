//! The controller: finalizer, validation, objects, conditions.

mod deletion;
mod observe;
mod report;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use hostplane_api::agent_service::NAME;
use hostplane_engine::conditions::Finding;
use hostplane_engine::events::{self, Severity};
use hostplane_engine::{
    Blocked, Cause, Cluster, Controllers, Kind, Live, Namespace, Pass, Reconciler, Subject, Waker,
    Watch, kinds,
};
use hostplane_runtime::describe;
use parking_lot::Mutex;

use crate::config::{Config, FirstAnnotations, fixed_annotations};
use crate::context::Context;
use crate::names::{API_SERVER, INGRESS_AUTHORITY, INGRESS_AUTHORITY_NAMESPACE};
use crate::reason::Reason;
use crate::settings::Settings;
use crate::{plan, validation};

const KIND: &Kind = kinds::AGENT_SERVICE_CONFIG;
/// Not all that a pass reads is watched: cert-manager's arrival, for one.
const WHILE_UNWELL: Duration = Duration::from_secs(10);
const WHILE_WELL: Duration = Duration::from_mins(5);

/// Ends only with an error.
pub async fn run(cluster: Arc<Cluster>, settings: Settings) -> anyhow::Result<()> {
    let (namespace, is_openshift) = (settings.namespace.clone(), settings.is_openshift);
    let mut elsewhere = Controllers::new(Arc::new(cluster.afresh()));
    let mut at_home = Controllers::new(cluster);
    elsewhere.add(IngressAuthority(at_home.add(AgentService {
        settings,
        warned: Mutex::default(),
    })));
    tokio::select! {
        ended = at_home.run(Some(namespace)) => ended,
        ended = elsewhere.run(Some(INGRESS_AUTHORITY_NAMESPACE.into())), if is_openshift => ended,
    }
}

/// Passes on news of the one ConfigMap that is read from another namespace.
struct IngressAuthority(Waker);

impl Reconciler for IngressAuthority {
    const NAME: &'static str = "ingressauthority";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONFIG_MAP).named(INGRESS_AUTHORITY)]
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        vec![Subject::new("", NAME)]
    }

    async fn reconcile(&self, _: &Cluster, subject: &Subject) -> anyhow::Result<Option<Duration>> {
        self.0.wake(subject.clone());
        Ok(None)
    }
}

struct AgentService {
    settings: Settings,
    /// The name and message of each warning that still holds, so that it makes one Event.
    warned: Mutex<BTreeSet<(String, String)>>,
}

impl Reconciler for AgentService {
    const NAME: &'static str = "agentserviceconfig";

    fn watches(&self) -> Vec<Watch> {
        let everywhere = [
            KIND,
            kinds::CLAIM,
            kinds::CONFIG_MAP,
            kinds::DEPLOYMENT,
            kinds::MUTATING_WEBHOOKS,
            kinds::NETWORK_POLICY,
            kinds::POD,
            kinds::SECRET,
            kinds::SERVICE,
            kinds::SERVICE_ACCOUNT,
            kinds::STATEFUL_SET,
            kinds::VALIDATING_WEBHOOKS,
        ];
        let single = [
            (kinds::API_SERVICE, plan::API_SERVICE),
            (kinds::CLUSTER_ROLE, plan::ROLE),
            (kinds::CLUSTER_ROLE_BINDING, plan::BINDING),
        ];
        let particular = if self.settings.is_openshift {
            [
                Watch::optional(kinds::ROUTE),
                Watch::optional(kinds::SERVICE_MONITOR),
                Watch::optional(kinds::API_SERVER).named(API_SERVER),
            ]
        } else {
            [
                Watch::all(kinds::NETWORK_INGRESS),
                Watch::optional(kinds::ISSUER),
                Watch::optional(kinds::CERTIFICATE),
            ]
        };
        let single = single.map(|(kind, name)| Watch::all(kind).named(name));
        everywhere
            .map(Watch::all)
            .into_iter()
            .chain(single)
            .chain(particular)
            .collect()
    }

    fn affected(&self, _: &Cluster, object: &Live) -> Vec<Subject> {
        vec![Subject::new(
            "",
            if object.kind() == KIND {
                object.name()
            } else {
                NAME
            },
        )]
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let (root, home) = (cluster.root(), cluster.namespace(&self.settings.namespace));
        let Some(mut object) = root.get(&KIND.named(&subject.name)) else {
            self.warned.lock().retain(|(name, _)| *name != subject.name);
            deletion::release_deleted_image_service(home).await?;
            return Ok(None);
        };
        if subject.name != NAME {
            let message =
                format!("it is ignored: a cluster has one AgentServiceConfig, named {NAME}");
            self.warn(
                cluster,
                &object,
                vec![Reason("InvalidName").invalid(message)],
            )
            .await;
            return Ok(None);
        }
        if object.is_being_deleted() {
            return deletion::finish(home, &object).await.map(|()| None);
        }
        root.add_finalizer(&mut object, deletion::FINALIZER).await?;
        if FirstAnnotations::of(&object)
            .immutable_annotations
            .is_none()
        {
            let immutable_annotations = Some(fixed_annotations(&object));
            root.update_status(
                &mut object,
                &FirstAnnotations {
                    immutable_annotations,
                },
            )
            .await?;
        }

        let outcome = self.converge(home, &object).await;
        let completed = outcome
            .clone()
            .unwrap_or_else(|blocked| blocked.finding(Reason::CONFIG.0));
        let healthy = report::health(home, &object, self.settings.is_openshift).await;
        let is_well = completed.holds() && healthy.holds();
        report::write(root, object, completed, healthy).await?;
        match outcome {
            Err(
                failure @ Blocked {
                    cause: Cause::Failed { .. },
                    ..
                },
            ) => Err(failure.into()),
            _ => Ok(Some(if is_well { WHILE_WELL } else { WHILE_UNWELL })),
        }
    }
}

impl AgentService {
    /// Unless the spec is invalid or a request fails, it tells whether every object is written.
    async fn converge(&self, home: Namespace<'_>, object: &Live) -> Result<Finding, Blocked> {
        let of_image_service =
            |error: anyhow::Error| Reason::IMAGES_STATEFUL_SET.failed(describe(&*error));
        deletion::release_deleted_image_service(home)
            .await
            .map_err(of_image_service)?;

        let config = Config::new(object)?;
        let observed = observe::observe(home, &config, &self.settings).await?;
        let context = Context {
            config,
            settings: &self.settings,
            observed,
        };
        self.warn(home.cluster, object, validation::warnings(&context))
            .await;
        validation::check(&context)?;

        let plan = plan::plan(&context)?;
        let pass = Pass {
            established_keys: &plan.established_keys,
            ..Pass::new(home, Some(object.as_controller()))
        };
        let outcomes = pass.run(&plan.components).await;
        if let Some(outdated) =
            plan::needs_replacing(&context).filter(|_| context.config.has_image_service())
        {
            deletion::replace_image_service(home, outdated)
                .await
                .map_err(of_image_service)?;
        }

        let mut first_wait = None;
        for name in plan.components.iter().map(|component| component.name) {
            let Some((reason, outcome)) = plan.reasons.get(&name).zip(outcomes.get(name)) else {
                continue;
            };
            if let Some(failure) = outcome.failures().first() {
                return Err(reason.failed(failure).about(name));
            } else if let Some(awaited) = outcome.awaited() {
                first_wait
                    .get_or_insert_with(|| reason.finding(format!("{name} waits for {awaited}")));
            }
        }
        Ok(first_wait.unwrap_or_else(|| {
            Finding::new(true, "ReconcileSucceeded", "Every object is written.")
        }))
    }

    async fn warn(&self, cluster: &Cluster, about: &Live, mut warnings: Vec<Blocked>) {
        {
            let mut warned = self.warned.lock();
            let holds =
                |message: &String| warnings.iter().any(|warning| warning.message == *message);
            warned.retain(|(name, message)| name != about.name() || holds(message));
            warnings
                .retain(|warning| warned.insert((about.name().into(), warning.message.clone())));
        }
        for Blocked {
            reason, message, ..
        } in warnings
        {
            events::publish(
                cluster.namespace("default"),
                about,
                Severity::Warning,
                reason.unwrap_or_default(),
                &message,
            )
            .await;
        }
    }
}
