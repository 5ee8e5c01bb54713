//! The ways in which a machine joins a cluster.

use std::fmt;

use hostplane_api::node_pool::UserDataFormat;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// The pool's Ignition config, before systemd starts
    #[default]
    Ignition,
    /// The pool's cloud-config, on a machine without containerd
    CloudInit,
    /// The pool's script, on a booted machine without containerd
    Script,
    /// The cluster's `kubeadm join`, on a machine with kubeadm's packages
    Kubeadm,
}

impl Way {
    /// For `hostplane user-data`.
    pub fn format(self) -> Option<UserDataFormat> {
        match self {
            Self::Ignition => Some(UserDataFormat::Ignition),
            Self::CloudInit => Some(UserDataFormat::CloudInit),
            Self::Script => Some(UserDataFormat::Script),
            Self::Kubeadm => None,
        }
    }

    /// The name of the log that tells how it went.
    pub fn log(self) -> &'static str {
        match self {
            Self::Ignition => "ignition",
            Self::CloudInit => "cloud-init-output",
            Self::Script => "script",
            Self::Kubeadm => "kubeadm",
        }
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Ignition => "Ignition",
            Self::CloudInit => "cloud-init",
            Self::Script => "the script",
            Self::Kubeadm => "kubeadm",
        })
    }
}
