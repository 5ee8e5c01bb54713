//! The plan for an OpenShift guest, and the controllers that only it has.

mod api;
mod authorities;
mod drainer;
mod gauges;
mod machine_config;
mod machine_endpoints;
mod messages;
mod plan;
mod pull_secret;
mod resources;
pub mod settings;
mod teardown;
mod upgrade;
mod version_status;
mod webhook_guard;

pub use self::authorities::Authorities;
pub use self::drainer::Drainer;
pub use self::gauges::Gauges;
pub use self::machine_endpoints::MachineEndpoints;
pub use self::pull_secret::GlobalPullSecret;
pub use self::resources::Resources;
pub use self::teardown::Teardown;
pub use self::upgrade::InPlaceUpgrader;
pub use self::version_status::VersionStatus;
pub use self::webhook_guard::WebhookGuard;
