//! How a cluster's authorities, its signing key or its addresses are replaced while it runs.
//!
//! The operator moves the keys through the stages, and hosted-cluster-config-operator brings the guest along.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::control_plane::Endpoint;

/// On each key's Secret: the last [`Succession`] that has reached it. A backup keeps it with the key.
pub const RECORD: &str = "hostplane.dev/succession";
/// On pods, which so restart for each stage that changes what they trust or show.
pub const KEY_STAGE: &str = "hostplane.dev/key-stage";
/// The name of the program that brings a Node along, of its DaemonSet and of its ConfigMap.
pub const REKEY_KUBELET: &str = "rekey-kubelet";
/// The entry of that ConfigMap with the [`Instructions`].
pub const INSTRUCTIONS_ENTRY: &str = "instructions.json";
/// A Node's label: the ID of the last [`Instructions`] that it has followed.
pub const REKEYED: &str = "hostplane.dev/rekeyed";

/// What is replaced. The two may be under way side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Keys {
    Authorities,
    SigningKey,
}

impl Keys {
    pub const ALL: [Self; 2] = [Self::Authorities, Self::SigningKey];

    /// The annotation that asks for it.
    pub const fn request(self) -> &'static str {
        match self {
            Self::Authorities => "hostplane.dev/rotate-authorities",
            Self::SigningKey => "hostplane.dev/rotate-signing-key",
        }
    }

    /// The annotation with the highest number whose rotation does not wait for stragglers.
    pub const fn cut_off(self) -> &'static str {
        match self {
            Self::Authorities => "hostplane.dev/cut-off-authorities",
            Self::SigningKey => "hostplane.dev/cut-off-signing-key",
        }
    }

    pub const fn condition(self) -> &'static str {
        match self {
            Self::Authorities => "AuthoritiesRotated",
            Self::SigningKey => "SigningKeyRotated",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Stage {
    /// The new key is made. The control plane comes to trust it, and it signs nothing.
    Trusting,
    /// The control plane moves to the new key. The old one is still trusted, and its private half is gone.
    Signing,
    /// The workers move.
    Following,
    /// The control plane and the guest cease to trust the old key.
    Dropping,
    Done,
}

impl Stage {
    pub fn next(self) -> Option<Self> {
        match self {
            Self::Trusting => Some(Self::Signing),
            Self::Signing => Some(Self::Following),
            Self::Following => Some(Self::Dropping),
            Self::Dropping => Some(Self::Done),
            Self::Done => None,
        }
    }

    /// The last stage up to this one that has changed the control plane's files.
    pub fn of_pods(self) -> Self {
        match self {
            Self::Following => Self::Signing,
            Self::Done => Self::Dropping,
            other => other,
        }
    }
}

/// One replacement, and how far it has come. A later state is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Succession {
    /// The Unix time of its start.
    pub number: u64,
    pub stage: Stage,
    /// The last request that was taken up, by this one or an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// Only if nobody asked for it: people's kubeconfigs work until then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlap_until: Option<Timestamp>,
}

impl Succession {
    pub fn read(record: Option<&str>) -> Option<Self> {
        serde_json::from_str(record?).ok()
    }

    pub fn is_forced_by(&self, cut_off: Option<u64>) -> bool {
        let asked = self.request.filter(|_| self.overlap_until.is_none());
        cut_off >= Some(asked.unwrap_or(self.number))
    }
}

/// The stages that every pod of the control plane has reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Handover {
    /// Of [`REKEY_KUBELET`].
    pub image: String,
    pub parts: BTreeMap<Keys, Part>,
    pub addresses: Option<Move>,
}

/// The kubelets move in the stage `Following`, and the add-ons in `Dropping`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Move {
    pub part: Part,
    pub to: NodeAddresses,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeAddresses {
    pub api_server: Endpoint,
    pub tunnel: Option<Endpoint>,
}

impl NodeAddresses {
    /// What [`REKEY_KUBELET`] says of one that does not answer.
    pub fn complaint(endpoint: &Endpoint) -> String {
        format!("cannot reach {}", endpoint.host_and_port())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub number: u64,
    pub stage: Stage,
    pub is_forced: bool,
}

impl Part {
    pub fn concerns_nodes(&self) -> bool {
        matches!(self.stage, Stage::Following | Stage::Dropping)
    }
}

impl Handover {
    /// An entry of the ConfigMap [`crate::upkeep::rotated`].
    pub const ENTRY: &str = "handover";

    pub fn read(entry: Option<&str>) -> Self {
        serde_json::from_str(entry.unwrap_or_default()).unwrap_or_default()
    }

    /// What each Node's label is to say, while that matters. It stays the same when one of two parts ends.
    pub fn id(&self) -> Option<String> {
        let all = || (self.parts.values()).chain(self.addresses.iter().map(|one| &one.part));
        let reached = all().filter(|part| part.stage >= Stage::Following);
        let numbers: Vec<_> = reached.map(|part| part.number.to_string()).collect();
        all().any(Part::concerns_nodes).then(|| numbers.join("-"))
    }
}

/// What the guest says to each [`Part`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Answers {
    pub keys: BTreeMap<Keys, Answer>,
    pub addresses: Option<Answer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Answer {
    pub number: u64,
    pub stage: Stage,
    /// Who still needs the old key or address.
    pub awaited: Option<String>,
}

impl Answers {
    /// An annotation of the same ConfigMap.
    pub const ANNOTATION: &str = "hostplane.dev/handover";

    pub fn read(annotation: Option<&str>) -> Self {
        serde_json::from_str(annotation.unwrap_or_default()).unwrap_or_default()
    }
}

impl Answer {
    /// Whom a stage waits for. An answer about another one does not count.
    pub fn awaited_in(answer: Option<&Self>, number: u64, stage: Stage) -> Option<String> {
        match answer.filter(|one| (one.number, one.stage) == (number, stage)) {
            Some(answer) => answer.awaited.clone(),
            None => Some("waiting for hosted-cluster-config-operator".into()),
        }
    }
}

/// What [`REKEY_KUBELET`] does on a Node. Its kubelet restarts in any case, and so fetches its pods' tokens anew.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Instructions {
    pub id: String,
    pub authorities: Option<NodeAuthorities>,
    pub addresses: Option<NodeAddresses>,
}

/// Certificates in PEM.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeAuthorities {
    /// Signs the API server.
    pub root: String,
    /// Signs the API server as a kubelet's client.
    pub kubelet_signer: String,
    /// Signs the kubelets.
    pub cluster_signer: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_kubelet_restarts_again_because_one_of_two_parts_has_ended() {
        let id = |stages: [Stage; 2]| {
            let part = |(number, stage)| Part {
                number,
                stage,
                is_forced: false,
            };
            let parts = Keys::ALL.into_iter().zip((1..).zip(stages).map(part));
            Handover {
                parts: parts.collect(),
                ..Handover::default()
            }
            .id()
        };
        use Stage::*;
        assert_eq!(id([Signing, Done]), None);
        assert_eq!(id([Following, Trusting]).unwrap(), "1");
        assert_eq!(id([Following, Dropping]).unwrap(), "1-2");
        assert_eq!(id([Following, Done]).unwrap(), "1-2");
    }

    #[test]
    fn an_old_cut_off_forces_no_later_rotation() {
        let asked = Succession {
            number: 900,
            stage: Stage::Following,
            request: Some(7),
            overlap_until: None,
        };
        assert!(
            asked.is_forced_by(Some(7))
                && !asked.is_forced_by(Some(6))
                && !asked.is_forced_by(None)
        );
        let unasked = Succession {
            overlap_until: Some(Timestamp::MAX),
            ..asked
        };
        assert!(!unasked.is_forced_by(Some(7)) && unasked.is_forced_by(Some(900)));
    }
}
