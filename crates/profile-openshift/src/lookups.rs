//! What a plan needs to know from outside the management cluster.
//!
//! A pass waits only briefly for these. Each lookup goes on in the background and keeps its answer.

pub mod open_id;

use std::time::Duration;

use hostplane_release::registry::Registry;

use crate::components::oauth_server;
use crate::components::olm::catalogs::indexes::{self, Index};
use crate::config::Config;

/// How long a pass waits for one answer before it goes on without.
pub const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The clients, and what they remember between passes.
pub struct Sources {
    pub registry: Registry,
    open_id: open_id::Providers,
}

/// The answers for one pass, beside the releases.
#[derive(Default)]
pub struct Lookups {
    pub catalogs: Vec<Index>,
    pub open_id: open_id::Answers,
}

impl Sources {
    pub fn new(registry: Registry) -> Self {
        Self {
            registry,
            open_id: open_id::Providers::default(),
        }
    }

    pub async fn look_up(&self, config: &Config<'_>, guest_version: &str) -> Lookups {
        let (catalogs, open_id) = tokio::join!(
            indexes::look_up(&self.registry, config, guest_version),
            self.open_id
                .look_up(config, oauth_server::questions(config)),
        );
        Lookups { catalogs, open_id }
    }
}
