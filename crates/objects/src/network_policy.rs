//! NetworkPolicies.

use hostplane_engine::{Manifest, kinds};
use k8s_openapi::api::networking::v1::{
    IPBlock, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer,
    NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelectorRequirement;

use crate::fields::{manifest, push};
use crate::{LabelSelector, NumberOrText, ObjectMeta};

/// It restricts only the directions for which it has rules.
pub struct NetworkPolicy {
    name: String,
    metadata: ObjectMeta,
    spec: NetworkPolicySpec,
}

impl NetworkPolicy {
    metadata!();

    pub fn new(name: &str, pods: LabelSelector) -> Self {
        Self {
            name: name.into(),
            metadata: ObjectMeta::default(),
            spec: NetworkPolicySpec {
                pod_selector: Some(pods),
                ..Default::default()
            },
        }
    }

    /// All that may reach its pods.
    pub fn ingress(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        let rule = |Rule { peers, ports }| NetworkPolicyIngressRule { from: peers, ports };
        self.spec.ingress = Some(rules.into_iter().map(rule).collect());
        push(&mut self.spec.policy_types, "Ingress".into());
        self
    }

    /// All that its pods may reach.
    pub fn egress(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        let rule = |Rule { peers, ports }| NetworkPolicyEgressRule { to: peers, ports };
        self.spec.egress = Some(rules.into_iter().map(rule).collect());
        push(&mut self.spec.policy_types, "Egress".into());
        self
    }

    pub fn finish(self) -> Manifest {
        manifest(
            kinds::NETWORK_POLICY,
            &self.name,
            &self.metadata,
            &self.spec,
        )
    }
}

into_object!(NetworkPolicy);

/// Allows connections with some peers. It covers every port until one is named.
pub struct Rule {
    peers: Option<Vec<Peer>>,
    ports: Option<Vec<NetworkPolicyPort>>,
}

impl Rule {
    pub fn anybody() -> Self {
        Self {
            peers: None,
            ports: None,
        }
    }

    /// Kubernetes reads no peers as anybody.
    pub fn peers(peers: impl IntoIterator<Item = Peer>) -> Self {
        Self {
            peers: Some(peers.into_iter().collect()),
            ports: None,
        }
    }

    pub fn tcp(self, ports: &[u16]) -> Self {
        ports
            .iter()
            .fold(self, |rule, port| rule.port("TCP", *port))
    }

    /// The port over UDP and TCP, as a name server needs it.
    pub fn dns(self, port: u16) -> Self {
        self.port("UDP", port).port("TCP", port)
    }

    fn port(mut self, protocol: &str, number: u16) -> Self {
        let port = NetworkPolicyPort {
            protocol: Some(protocol.into()),
            port: Some(NumberOrText::from(number).0),
            end_port: None,
        };
        push(&mut self.ports, port);
        self
    }
}

pub type Peer = NetworkPolicyPeer;

/// Pods of the policy's own namespace.
pub fn pods(selector: LabelSelector) -> Peer {
    Peer {
        pod_selector: Some(selector),
        ..Default::default()
    }
}

/// Every pod of these namespaces.
pub fn namespaces(selector: LabelSelector) -> Peer {
    Peer {
        namespace_selector: Some(selector),
        ..Default::default()
    }
}

/// Every pod of one namespace.
pub fn namespace(name: &str) -> Peer {
    namespaces(crate::selector("kubernetes.io/metadata.name", name))
}

/// The addresses of a range, without those of the ranges in `except`.
pub fn addresses(cidr: &str, except: Vec<String>) -> Peer {
    let except = Some(except).filter(|ranges| !ranges.is_empty());
    Peer {
        ip_block: Some(IPBlock {
            cidr: cidr.into(),
            except,
        }),
        ..Default::default()
    }
}

/// A demand on one label.
pub enum Label<'a> {
    Exists(&'a str),
    DoesNotExist(&'a str),
    /// The label with this key is absent, or has another value than this.
    IsNot(&'a str, &'a str),
}

/// Selects what meets all of the demands.
pub fn matching(demands: &[Label]) -> LabelSelector {
    let expression = |demand: &Label| {
        let (key, operator, value) = match *demand {
            Label::Exists(key) => (key, "Exists", None),
            Label::DoesNotExist(key) => (key, "DoesNotExist", None),
            Label::IsNot(key, value) => (key, "NotIn", Some(value)),
        };
        LabelSelectorRequirement {
            key: key.into(),
            operator: operator.into(),
            values: value.map(|value| vec![value.into()]),
        }
    };
    LabelSelector {
        match_expressions: Some(demands.iter().map(expression).collect()),
        match_labels: None,
    }
}
