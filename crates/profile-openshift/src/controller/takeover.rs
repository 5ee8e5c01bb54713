//! What would happen to a control plane of HyperShift's if our operator took its place. It only reads.

use std::time::Duration;

use anyhow::Context as _;
use hostplane_api::views::Workload;
use hostplane_api::{FieldError, hypershift};
use hostplane_control_plane::Settings;
use hostplane_engine::{Blocked, Cause, Forecast, Live, Namespace, ObjectId, Pass, kinds};
use hostplane_release::Overrides;
use hostplane_runtime::flags::{Pairs, Variables};
use hostplane_runtime::links::CONTROL_PLANE_OPERATOR;

use super::releases::Releases;
use super::{registry, warnings, watched_kinds};
use crate::Environment;
use crate::components::olm::catalogs::indexes;
use crate::config::Config;
use crate::context::Context;
use crate::lookups::Lookups;
use crate::plan::Plan;

/// Any image but the present one leads to the same restarts.
const OWN_IMAGE: &str = "hostplane.invalid/hostplane";
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Examination {
    /// With any of these, the operator would leave the control plane or some of its components as they are.
    pub refusals: Vec<Blocked>,
    /// Settings that would have no effect.
    pub unused: Vec<FieldError>,
    /// `None` if the whole spec is refused.
    pub changes: Option<Changes>,
}

pub struct Changes {
    pub forecast: Forecast,
    /// Components whose plan needs what only the running operator can find out.
    pub unknown: Vec<Blocked>,
    /// The ConfigMaps that would change, and that every pool's hash covers.
    pub core_configs: Vec<ObjectId>,
}

pub async fn examine(
    namespace: Namespace<'_>,
    control_plane: &Live,
) -> anyhow::Result<Examination> {
    let (settings, variables) = settings(namespace).await?;
    let environment = Environment::read(&variables)?;
    for kind in watched_kinds(&settings, &environment) {
        let cannot_list = || {
            format!(
                "cannot list the {} of namespace {}",
                kind.plural, namespace.name
            )
        };
        if namespace
            .cluster
            .serves(kind)
            .await
            .with_context(cannot_list)?
        {
            namespace.read_once(kind).await.with_context(cannot_list)?;
        }
    }
    let refused = |refusal| Examination {
        refusals: vec![refusal],
        ..Examination::default()
    };
    let config = match Config::new(control_plane, &settings, &environment, &namespace) {
        Ok(config) => config,
        Err(refusal) => return Ok(refused(refusal)),
    };
    let mirrors = variables.get("OPENSHIFT_IMG_OVERRIDES", str::parse)?;
    let registry = registry(mirrors.unwrap_or_default(), &settings);
    let releases = loop {
        match Releases::find(&registry, &config).await {
            Ok(releases) => break releases,
            // The lookup has a deadline of its own.
            Err(pending) if pending.is_waiting() => tokio::time::sleep(PAUSE).await,
            Err(refusal) if refusal.cause == Cause::Invalid => return Ok(refused(refusal)),
            Err(failure) => {
                return Err(failure).context("cannot read the release from this machine");
            }
        }
    };
    // No OpenID provider is asked, since that includes a login.
    let lookups = Lookups {
        catalogs: indexes::look_up(&registry, &config, &releases.guest.payload.version).await,
        ..Lookups::default()
    };
    let context = Context::new(&config, &releases.control_plane, &releases.guest, &lookups);
    let plan = Plan::new(
        &config,
        Some(&context),
        &watched_kinds(&settings, &environment),
    );

    let pass = Pass::new(namespace, Some(control_plane.as_controller()));
    let mut forecast = pass.forecast(&plan.components);
    let (mut refusals, mut unknown) = (std::mem::take(&mut forecast.failures), Vec::new());
    for component in &plan.components {
        match component.blocked.clone() {
            Some(awaited) if awaited.is_waiting() => unknown.push(awaited.about(component.name)),
            fault => refusals.extend(fault),
        }
    }
    let is_core = |id: &&ObjectId| {
        let planned = plan.components.iter().flat_map(|one| one.manifests());
        let planned = planned.filter(|manifest| manifest.id == **id);
        let planned = planned.map(|manifest| Live::new(id.kind, manifest.body.clone()));
        let mut versions = planned.chain(namespace.get::<()>(id));
        versions.any(|one| one.label(hypershift!("core-ignition-config")).is_some())
    };
    let core_configs = forecast.rewritten.iter().filter(is_core).cloned().collect();
    Ok(Examination {
        refusals,
        unused: warnings::current(&config),
        changes: Some(Changes {
            forecast,
            unknown,
            core_configs,
        }),
    })
}

/// Those that the parent gives the present operator.
async fn settings(namespace: Namespace<'_>) -> anyhow::Result<(Settings, Variables)> {
    let id = kinds::DEPLOYMENT.named(CONTROL_PLANE_OPERATOR);
    let operator = namespace.fetch::<Workload>(&id).await;
    let operator = operator
        .with_context(|| format!("cannot read {id}"))?
        .unwrap_or_default();
    let operator = operator
        .spec
        .template
        .spec
        .container(CONTROL_PLANE_OPERATOR);
    let operator = operator.with_context(|| format!("namespace {} has no {id}", namespace.name))?;

    let variables = operator
        .env
        .iter()
        .map(|one| (one.name.clone(), one.value.clone()));
    let variables = Variables::Given(variables.collect());
    let words = operator
        .args
        .iter()
        .flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='));
    let words = Vec::from_iter(words);
    let pairs = |flag: &str| {
        let values = words.windows(2).filter(|pair| pair[0] == flag);
        let values = values
            .map(|pair| pair[1].parse())
            .collect::<Result<Vec<Pairs>, _>>();
        values
            .map(|all| Pairs::merge(&all))
            .with_context(|| format!("{flag} of {id}"))
    };
    let mut settings = Settings {
        own_image: OWN_IMAGE.into(),
        overrides: Overrides {
            images: pairs("--image-overrides")?,
            registries: pairs("--registry-overrides")?,
        },
        ..Settings::read(&variables).with_context(|| id.to_string())?
    };
    settings.discover(namespace.cluster).await?;
    Ok((settings, variables))
}
