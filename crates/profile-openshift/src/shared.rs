//! What the plan for the guest, which is another crate's, shares with that for the control plane.

pub use crate::azure::CONFIG_ENTRY as AZURE_CONFIG_ENTRY;
pub use crate::components::api_server::monitoring::SERIES as API_SERVER_SERIES;
pub use crate::components::guest_operators::hosts_storage;
pub use crate::components::version_operator::cluster_version;
pub use crate::config::{Capability, Config, PULL_SECRET};
pub use crate::controller::releases::of_guest as guest_release;
pub use crate::release::Found;
pub use crate::workload::CLOUD_TOKEN_FOLDER;

pub mod catalogs {
    pub use crate::components::olm::catalogs::{ALL, PORT, are_placed_here};
}

pub mod global_config {
    pub use crate::global_config::{
        ROLE_LABEL, dns, infrastructure, install_config, mirror_set, network,
    };
}

pub mod indexes {
    pub use crate::components::olm::catalogs::indexes::{Index, ask};
}
