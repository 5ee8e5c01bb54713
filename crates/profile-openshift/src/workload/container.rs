//! What many of OpenShift's containers have.

use hostplane_objects::{Container, Volume};
use hostplane_runtime::links;

/// The flags with which a leader outlasts a minute without the API server.
pub const PATIENT_ELECTION: &str = "--leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s --leader-elect-retry-period=26s";

pub trait ContainerExt {
    /// Runs a subcommand of our own binary.
    fn own_command(self, words: &'static str) -> Self;

    /// The management cluster's authorities, where it has put them into the namespace, replace the image's.
    fn trusts_management(self) -> Self;
}

impl ContainerExt for Container {
    fn own_command(self, words: &'static str) -> Self {
        self.command_word(&links::path(links::CONTROL_PLANE_OPERATOR))
            .command(words)
    }

    fn trusts_management(self) -> Self {
        let bundle = Volume::config_map("openshift-config-managed-trusted-ca-bundle").optional();
        self.mount_read_only(
            bundle.item("ca-bundle.crt", "tls-ca-bundle.pem"),
            "/etc/pki/ca-trust/extracted/pem",
        )
    }
}
