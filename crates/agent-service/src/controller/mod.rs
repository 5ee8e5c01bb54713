//! The controller: finalizer, validation, objects, conditions.

mod deletion;
mod observe;
mod report;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use hostplane_api::agent_service::NAME;
use hostplane_engine::events::{self, Severity};
use hostplane_engine::object::Fields;
use hostplane_engine::{
    Cluster, Controllers, Kind, Namespace, Pass, Reconciler, Subject, Waker, Watch, conditions,
    kinds,
};
use hostplane_runtime::describe;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::config::{Config, fixed_annotations};
use crate::context::Context;
use crate::names::{API_SERVER, INGRESS_AUTHORITY, INGRESS_AUTHORITY_NAMESPACE};
use crate::problem::{Problem, Reason};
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

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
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

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let kind = changed.kind();
        let object = changed.json();
        vec![Subject::new(
            "",
            if kind == KIND { object.name() } else { NAME },
        )]
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let (root, home) = (cluster.root(), cluster.namespace(&self.settings.namespace));
        let Some(object) = root.get(&KIND.named(&subject.name)) else {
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
                vec![Reason("InvalidName").because(message)],
            )
            .await;
            return Ok(None);
        }
        if object.is_being_deleted() {
            return deletion::finish(home, &object).await.map(|()| None);
        }
        let mut object = deletion::FINALIZER.add(root, KIND, object).await?;
        if object["status"]["immutableAnnotations"].is_null() {
            let status = json!({ "immutableAnnotations": fixed_annotations(&object) });
            object = root.patch_status(KIND, &object, status).await?;
        }

        let completed = self.converge(home, &object).await;
        let healthy = report::health(home, &object, self.settings.is_openshift).await;
        let is_well = completed.is_ok() && healthy.is_ok();
        let failed_write = completed
            .as_ref()
            .err()
            .filter(|stop| stop.is_failure)
            .map(|stop| stop.problem.message.clone());
        report::write(
            root,
            &object,
            completed.map_err(|stop| stop.problem),
            healthy,
        )
        .await?;
        if let Some(message) = failed_write {
            bail!(message);
        }
        Ok(Some(if is_well { WHILE_WELL } else { WHILE_UNWELL }))
    }
}

/// Why a pass did not complete.
struct Stop {
    problem: Problem,
    /// A request failed, which deserves a log line and a quick retry. Otherwise the pass waits for someone.
    is_failure: bool,
}

impl Stop {
    fn failed(problem: Problem) -> Self {
        Self {
            problem,
            is_failure: true,
        }
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self {
            problem,
            is_failure: false,
        }
    }
}

impl AgentService {
    async fn converge(&self, home: Namespace<'_>, object: &Value) -> Result<(), Stop> {
        let of_image_service = |error: anyhow::Error| {
            Stop::failed(Reason::IMAGES_STATEFUL_SET.because(describe(&*error)))
        };
        deletion::release_deleted_image_service(home)
            .await
            .map_err(of_image_service)?;

        let config = Config::new(object)?;
        let observed = observe::observe(home, &config, &self.settings)
            .await
            .map_err(Stop::failed)?;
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
            namespace: home,
            owner: Some(hostplane_engine::Live::<()>::new(KIND, object.clone()).as_controller()),
            established_keys: &plan.established_keys,
            report_drift: false,
            now: conditions::now(),
        };
        let outcomes = pass.run(&plan.components).await;
        if let Some(outdated) =
            plan::needs_replacing(&context).filter(|_| context.config.has_image_service())
        {
            deletion::replace_image_service(home, outdated)
                .await
                .map_err(of_image_service)?;
        }

        let stops = plan.components.iter().filter_map(|component| {
            let (name, reason) = (component.name, plan.reasons.get(&component.name)?);
            let outcome = outcomes.get(name)?;
            match outcome.awaited() {
                Some(awaited) => Some(reason.because(format!("{name} waits for {awaited}")).into()),
                None => Some(Stop::failed(
                    reason.because(format!("{name}: {}", outcome.failures().first()?)),
                )),
            }
        });
        stops
            .min_by_key(|stop: &Stop| !stop.is_failure)
            .map_or(Ok(()), Err)
    }

    async fn warn(&self, cluster: &Cluster, about: &Value, mut warnings: Vec<Problem>) {
        {
            let mut warned = self.warned.lock();
            let holds =
                |message: &String| warnings.iter().any(|warning| warning.message == *message);
            warned.retain(|(name, message)| name != about.name() || holds(message));
            warnings
                .retain(|warning| warned.insert((about.name().into(), warning.message.clone())));
        }
        for Problem { reason, message } in warnings {
            events::publish(
                cluster.namespace("default"),
                about,
                Severity::Warning,
                reason.0,
                &message,
            )
            .await;
        }
    }
}
