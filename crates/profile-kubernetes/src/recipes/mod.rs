//! The generated Secrets that only this profile has.

pub mod encryption;
pub mod join;

use hostplane_control_plane::certificates::Certificate;
use hostplane_control_plane::recipes::x509::Issued;
use hostplane_engine::Derived;
use hostplane_pki::Style;

use crate::Config;

pub fn leaf(config: &Config, certificate: Certificate, hosts: Vec<String>) -> Derived {
    let issued = Issued::new(
        Style::Kubernetes,
        config.settings.leaf_lifetime,
        certificate,
        hosts,
    );
    Issued {
        rotation: config
            .annotations
            .upkeep
            .rotate_certificates
            .map(|request| request.to_string()),
        ..issued
    }
    .in_secret()
}
