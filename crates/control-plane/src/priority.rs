//! How much it matters that a pod runs.

use crate::annotations::Annotations;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Etcd,
    ApiCritical,
    ControlPlane,
}

impl Priority {
    pub fn class(self, annotations: &Annotations) -> String {
        let usual = match self {
            Self::Etcd => "hypershift-etcd",
            Self::ApiCritical => "hypershift-api-critical",
            Self::ControlPlane => "hypershift-control-plane",
        };
        annotations
            .priority_classes
            .get(&self)
            .map_or(usual, String::as_str)
            .into()
    }
}
