//! From a HostedCluster to the objects of its namespace. It reads the cache and the registry, and writes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::providers::KubeVirtCredentials;
use hostplane_engine::object::Fields;
use hostplane_engine::{Component, ComponentName, Namespace, ObjectId, Subject, kinds};
use hostplane_profile_kubernetes::Config;
use hostplane_release::Profile;
use serde_json::Value;

use crate::backups::Schedule;
use crate::references::Reference;
use crate::refusal::Refusal;
use crate::{
    HostedClusters, control_plane, copies, namespace, network_policies, openshift, profile,
    references,
};

const CONTROL_PLANE: ComponentName = ComponentName("control-plane");

/// What a valid HostedCluster leads to in its control plane's namespace.
pub struct Plan {
    pub pod_security: &'static str,
    pub architecture: &'static str,
    /// The last object of the last one is the control plane.
    pub components: Vec<Component>,
    pub backups: Option<Schedule>,
}

impl HostedClusters {
    pub(crate) async fn plan(
        &self,
        home: Namespace<'_>,
        inner: Namespace<'_>,
        hosted: &Value,
        running: Option<&Value>,
    ) -> Result<Plan, Refusal> {
        let spec: Spec = hostplane_api::parse(hosted, "spec")?;
        namespace::check(home.cluster, &Subject::of(hosted))?;
        let profile = profile::of_cluster(&spec, running)?;
        let has_machines_here = spec.platform.kind == PlatformKind::KubeVirt
            && KubeVirtCredentials::of(hosted)?.is_none();
        let pod_networks = if has_machines_here {
            self.pod_networks.get(home.cluster).await
        } else {
            Vec::new()
        };
        let mut control_plane = control_plane::project(hosted);
        let mut references = references::redirect(&mut control_plane.body["spec"]);
        let reserved = match profile {
            Profile::Kubernetes => self.validate(&control_plane.body, &mut references)?,
            Profile::OpenShift => {
                openshift::check_keys_remain(inner, hosted, running)?;
                openshift::own_secrets().into()
            }
        };
        let copies = copies::Inward {
            home: home.name,
            from: &home,
            to: &inner,
            reserved: &reserved,
            is_trusted: copies::trusts_secrets(hosted),
        }
        .plan(&references);
        let copies = copies.map_err(hostplane_engine::Blocked::from)?;

        let mut last = Component {
            needs: vec![copies::INWARD, network_policies::NAME],
            ..Component::new(CONTROL_PLANE)
        };
        let mut plan = Plan {
            pod_security: "restricted",
            architecture: "Multi",
            components: vec![
                copies,
                network_policies::plan(&spec, profile, &pod_networks),
            ],
            backups: Schedule::of(hosted, profile)?,
        };
        if profile == Profile::OpenShift {
            let operator =
                openshift::Operator::look_up(&self.registry, home, hosted, &spec, &self.settings)
                    .await?;
            plan.architecture = operator.architecture;
            // HyperShift's pods rely on OpenShift to fill in what `restricted` demands.
            if self.settings.run_as_user.is_some() {
                plan.pod_security = "baseline";
            }
            plan.components
                .extend(operator.plan(hosted, &control_plane.body["spec"]));
            last.needs.push(openshift::CREDENTIALS);
        }
        self.host_names.claim(home.cluster, hosted, running)?;
        if let Some(running) = running {
            // If it is gone meanwhile, the apply must fail and not make one that knows of no keys.
            control_plane.body["metadata"]["uid"] = running.uid().into();
        }
        // Workers would go on trusting it.
        let trusted = kinds::CONFIG_MAP.named(references::TRUST_BUNDLE);
        last.unwanted.extend(
            references
                .iter()
                .all(|reference| reference.copy != trusted)
                .then_some(trusted),
        );
        last.add(control_plane);
        plan.components.push(last);
        Ok(plan)
    }

    /// Returns what the control plane writes itself, and adds the files that annotations name.
    fn validate(
        &self,
        control_plane: &Value,
        references: &mut Vec<Reference>,
    ) -> Result<Arc<BTreeSet<ObjectId>>, Refusal> {
        let config = Config::new(control_plane, &self.settings)?;
        let own = self.trials.objects_of(control_plane, &config)?;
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
