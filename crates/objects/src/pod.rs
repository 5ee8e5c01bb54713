use hostplane_engine::{Manifest, kinds};

use crate::fields::{insert, manifest, push};
use crate::{Container, ObjectMeta, Volume, k8s};

/// A workload's template, or a bare Pod. Its volumes are listed in the order in which they came.
#[derive(Clone, Default)]
pub struct Pod {
    pub metadata: Box<ObjectMeta>,
    pub spec: Box<k8s::PodSpec>,
}

impl Pod {
    chain!(k8s::PodSpec);
    metadata!();

    pub fn new(main: Container) -> Self {
        Self::default().container(main)
    }

    /// Adds the container, and those of its volumes that the pod lacks.
    pub fn container(mut self, container: Container) -> Self {
        self.spec.containers.push(*container.spec);
        self.with(container.volumes, Self::volume)
    }

    /// As [`Self::container`], for an init container.
    pub fn init(mut self, container: Container) -> Self {
        push(&mut self.spec.init_containers, *container.spec);
        self.with(container.volumes, Self::volume)
    }

    /// For one that no container mounts, or to list it before those of later containers.
    pub fn volume(mut self, volume: Volume) -> Self {
        let mut earlier = self.spec.volumes.iter().flatten();
        if volume.has_source() && earlier.all(|earlier| earlier.name != volume.name()) {
            push(&mut self.spec.volumes, *volume.spec);
        }
        self
    }

    pub fn service_account(self, name: &str) -> Self {
        self.change(|spec| spec.service_account_name = Some(name.into()))
    }

    /// Whether it gets its service account's token.
    pub fn token(self, is_mounted: bool) -> Self {
        self.change(|spec| spec.automount_service_account_token = Some(is_mounted))
    }

    /// It gets no variables for the Services of its namespace.
    pub fn without_service_links(self) -> Self {
        self.change(|spec| spec.enable_service_links = Some(false))
    }

    pub fn pull_secret(mut self, name: &str) -> Self {
        push(
            &mut self.spec.image_pull_secrets,
            k8s::LocalObjectReference { name: name.into() },
        );
        self
    }

    pub fn priority_class(self, name: &str) -> Self {
        self.change(|spec| spec.priority_class_name = Some(name.into()))
    }

    pub fn grace_seconds(self, seconds: i64) -> Self {
        self.change(|spec| spec.termination_grace_period_seconds = Some(seconds))
    }

    /// `Never` or `OnFailure`.
    pub fn restart_policy(self, policy: &str) -> Self {
        self.change(|spec| spec.restart_policy = Some(policy.into()))
    }

    /// Such as `Default`, which is the node's resolver, or `ClusterFirst`.
    pub fn dns_policy(self, policy: &str) -> Self {
        self.change(|spec| spec.dns_policy = Some(policy.into()))
    }

    pub fn host_network(self) -> Self {
        self.change(|spec| spec.host_network = Some(true))
    }

    /// It runs only on nodes with this label.
    pub fn on_nodes_with(mut self, key: &str, value: &str) -> Self {
        insert(&mut self.spec.node_selector, key, value);
        self
    }

    pub fn tolerate(mut self, toleration: k8s::Toleration) -> Self {
        push(&mut self.spec.tolerations, toleration);
        self
    }

    /// No taint keeps it off a node.
    pub fn tolerate_all(self) -> Self {
        self.tolerate(k8s::Toleration {
            operator: Some("Exists".into()),
            ..Default::default()
        })
    }

    /// What the `restricted` Pod Security level asks of a pod: not root, and the runtime's seccomp profile.
    pub fn restricted(self) -> Self {
        self.security(|context| {
            context.run_as_non_root = Some(true);
            context.seccomp_profile = Some(k8s::SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            });
        })
    }

    /// Changes its security context, which it then has even if that stays empty.
    pub fn security(mut self, change: impl FnOnce(&mut k8s::PodSecurityContext)) -> Self {
        change(self.spec.security_context.get_or_insert_default());
        self
    }

    /// A Pod that belongs to no workload.
    pub fn bare(self, name: &str) -> Manifest {
        manifest(kinds::POD, name, &self.metadata, &self.spec)
    }

    /// It serialises as `metadata`, if there is any, and `spec`.
    pub fn template(self) -> k8s::PodTemplateSpec {
        k8s::PodTemplateSpec {
            metadata: Some(*self.metadata).filter(|metadata| *metadata != ObjectMeta::default()),
            spec: Some(*self.spec),
        }
    }
}
