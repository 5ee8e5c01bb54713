//! From a HostedCluster to the objects of its namespace. It reads the cache and the registry, and writes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostplane_api::FieldError;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::guest::MANIFESTS_PREFIX;
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::providers::KubeVirtCredentials;
use hostplane_control_plane::annotations::exposure::GATEWAY;
use hostplane_control_plane::validity::is_about_release;
use hostplane_engine::{
    Blocked, Component, ComponentName, Live, Manifest, Namespace, ObjectId, kinds,
};
use hostplane_profile_kubernetes::{Config, Ways};
use hostplane_release::Profile;

use crate::backups::Schedule;
use crate::control_plane::Planned;
use crate::references::Reference;
use crate::{
    HostedClusters, control_plane, copies, namespace, network_policies, openshift, profile,
    references, services,
};

const CONTROL_PLANE: ComponentName = ComponentName("control-plane");

/// The fields of a control plane that a HostedCluster names otherwise, each with that name.
pub const RENAMED_FIELDS: [(&str, &str); 2] = [
    ("spec.releaseImage", "spec.release.image"),
    (
        "spec.controlPlaneReleaseImage",
        "spec.controlPlaneRelease.image",
    ),
];

/// What a valid HostedCluster leads to in its control plane's namespace.
pub struct Plan {
    pub profile: Profile,
    pub pod_security: &'static str,
    pub architecture: &'static str,
    pub spec: Spec,
    /// The last of the components writes it.
    pub control_plane: Planned,
    pub components: Vec<Component>,
    pub backups: Option<Schedule>,
}

impl HostedClusters {
    pub(crate) async fn plan(
        &self,
        home: Namespace<'_>,
        inner: Namespace<'_>,
        hosted: &Live,
        running: Option<&Live>,
    ) -> Result<Plan, Blocked> {
        let spec = services::spec_of(hosted)?;
        namespace::check(home.cluster, &hosted.subject())?;
        let profile = profile::of_cluster(&spec, running)?;
        let has_machines_here = spec.platform.kind == PlatformKind::KubeVirt
            && KubeVirtCredentials::of(hosted.json())?.is_none();
        let pod_networks = if has_machines_here {
            self.pod_networks.get(home.cluster).await
        } else {
            Vec::new()
        };
        let mut control_plane = control_plane::project(hosted, &spec);
        if profile == Profile::OpenShift {
            openshift::break_glass::stop_without_rights(inner, &mut control_plane).await?;
        }
        let mut manifest = control_plane.manifest();
        let ways = running.and_then(Ways::of);
        let references = &mut control_plane.references;
        let reserved = match profile {
            Profile::Kubernetes => {
                references.extend(references::manifests(hosted));
                (self.validate(&manifest, ways.as_ref(), references))
                    .map_err(|invalid| services::blame(hosted, in_our_terms(invalid)))?
            }
            Profile::OpenShift => {
                openshift::check_keys_remain(inner, hosted, running)?;
                openshift::check_upkeep(hosted)?;
                openshift::own_secrets(&spec).into()
            }
        };
        let copies = copies::Inward {
            home: home.name,
            from: &home,
            to: &inner,
            reserved: &reserved,
            is_trusted: copies::trusts_secrets(hosted),
        }
        .plan(references)?;

        let mut last = Component {
            needs: vec![copies::INWARD, network_policies::NAME],
            ..Component::new(CONTROL_PLANE)
        };
        // Workers would go on trusting the bundle, and manifests are large and may hold secrets.
        let mut transient = inner.names(kinds::CONFIG_MAP);
        transient.retain(|name| name.starts_with(MANIFESTS_PREFIX));
        transient.push(references::TRUST_BUNDLE.into());
        for id in transient
            .into_iter()
            .map(|name| kinds::CONFIG_MAP.named(name))
        {
            if references.iter().all(|reference| reference.copy != id) {
                last.unwanted.push(id);
            }
        }
        let gateway = hosted
            .annotation(GATEWAY)
            .and_then(|text| text.parse().ok());
        let mut gateways =
            Vec::from_iter(gateway.iter().chain(ways.iter().flat_map(Ways::gateways)));
        gateways.dedup();
        let mut plan = Plan {
            profile,
            pod_security: "restricted",
            architecture: "Multi",
            components: vec![
                copies,
                network_policies::plan(&spec, profile, &pod_networks, &gateways),
            ],
            backups: Schedule::of(hosted, &spec)?,
            spec,
            control_plane,
        };
        if profile == Profile::OpenShift {
            let operator = openshift::Operator::look_up(
                &self.registry,
                home,
                hosted,
                &plan.spec,
                &self.settings,
            )
            .await?;
            plan.architecture = operator.architecture;
            // HyperShift's pods rely on OpenShift to fill in what `restricted` demands.
            if self.settings.run_as_user.is_some() {
                plan.pod_security = "baseline";
            }
            plan.components.extend(operator.plan(hosted, &plan.spec));
            last.needs.push(openshift::CREDENTIALS);
        }
        self.host_names.claim(home.cluster, hosted, running)?;
        if let Some(running) = running {
            // A new one would know of no keys.
            manifest = manifest.only_for(running);
        }
        last.add(manifest);
        plan.components.push(last);
        Ok(plan)
    }

    /// Returns what the control plane writes itself, and adds the files that annotations name.
    fn validate(
        &self,
        control_plane: &Manifest,
        ways: Option<&Ways>,
        references: &mut Vec<Reference>,
    ) -> Result<Arc<BTreeSet<ObjectId>>, Blocked> {
        let planned = Live::new(control_plane.id.kind, control_plane.body.clone());
        let config = Config::new(&planned, &self.settings)?;
        // Before the NetworkPolicies follow the new way.
        ways.map_or(Ok(()), |ways| ways.check(&config))?;
        let own = self.trials.objects_of(&control_plane.body, &config)?;
        for hostplane_profile_kubernetes::Reference { field, object, .. } in config.references() {
            if !own.contains(&object) && references.iter().all(|known| known.copy != object) {
                references.push(Reference {
                    field,
                    source: object.clone(),
                    copy: object,
                    entry: None,
                    has_fixed_name: false,
                });
            }
        }
        Ok(own)
    }
}

/// The control plane's verdict, with the names that its fields have in a HostedCluster.
pub fn in_our_terms(invalid: Blocked) -> Blocked {
    if !is_about_release(&invalid) {
        return invalid;
    }
    with_fields_renamed(invalid, |field| {
        let (_, ours) = RENAMED_FIELDS
            .into_iter()
            .find(|(theirs, _)| *theirs == field)?;
        Some(ours.into())
    })
}

/// A field for which `name` has nothing keeps its own.
pub fn with_fields_renamed(invalid: Blocked, name: impl Fn(&str) -> Option<String>) -> Blocked {
    if invalid.fields.is_empty() {
        return invalid;
    }
    let renamed = |error: FieldError| match name(&error.field) {
        Some(field) => FieldError::new(field, error.problem),
        None => error,
    };
    Blocked {
        reason: invalid.reason,
        ..Vec::from_iter(invalid.fields.into_iter().map(renamed)).into()
    }
}
