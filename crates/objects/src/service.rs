use hostplane_engine::{Manifest, kinds};

use crate::fields::{insert, manifest, push, unless_empty};
use crate::{NumberOrText, ObjectMeta, k8s};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceType {
    ClusterIp,
    NodePort,
    LoadBalancer,
    ExternalName,
}

#[derive(Clone)]
pub struct Service {
    name: String,
    pub metadata: ObjectMeta,
    pub spec: k8s::ServiceSpec,
}

impl Service {
    chain!(k8s::ServiceSpec);
    metadata!();

    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            metadata: ObjectMeta::default(),
            spec: k8s::ServiceSpec::default(),
        }
    }

    /// One whose type is spelled out as `ClusterIP`.
    pub fn cluster_ip(name: &str) -> Self {
        Self::new(name).of_type(ServiceType::ClusterIp)
    }

    /// A `ClusterIP` one that selects the pods labelled `app: APP`, and has that label itself.
    pub fn of_app(name: &str, app: &str) -> Self {
        Self::cluster_ip(name).select("app", app).label("app", app)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn of_type(self, sort: ServiceType) -> Self {
        let name = match sort {
            ServiceType::ClusterIp => "ClusterIP",
            ServiceType::NodePort => "NodePort",
            ServiceType::LoadBalancer => "LoadBalancer",
            ServiceType::ExternalName => "ExternalName",
        };
        self.change(|spec| spec.type_ = Some(name.into()))
    }

    /// A label that its pods must have.
    pub fn select(mut self, key: &str, value: &str) -> Self {
        insert(&mut self.spec.selector, key, value);
        self
    }

    /// A TCP port. The name may be empty. The target is the pods' port, by number or name.
    pub fn port(self, name: &str, number: u16, target: impl Into<NumberOrText>) -> Self {
        self.port_of("TCP", name, number, target.into())
    }

    pub fn port_of(
        mut self,
        protocol: &str,
        name: &str,
        number: u16,
        target: NumberOrText,
    ) -> Self {
        let port = k8s::ServicePort {
            name: unless_empty(name),
            port: number.into(),
            protocol: Some(protocol.into()),
            target_port: Some(target.0),
            ..Default::default()
        };
        push(&mut self.spec.ports, port);
        self
    }

    /// The nodes' port for the port that was added last. With `None`, Kubernetes picks one.
    pub fn node_port(mut self, number: Option<u16>) -> Self {
        if let Some(port) = self.spec.ports.iter_mut().flatten().last() {
            port.node_port = number.map(Into::into);
        }
        self
    }

    /// It has an address in every IP family that the cluster has.
    pub fn dual_stack(self) -> Self {
        self.change(|spec| spec.ip_family_policy = Some("PreferDualStack".into()))
    }

    /// It takes no address of its own, and its name resolves to the pods'.
    pub fn headless(self) -> Self {
        self.change(|spec| spec.cluster_ip = Some("None".into()))
    }

    pub fn finish(self) -> Manifest {
        manifest(kinds::SERVICE, &self.name, &self.metadata, &self.spec)
    }
}

into_object!(Service);
