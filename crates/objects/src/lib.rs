//! Typed builders for pods and their workloads, Services, Routes, RBAC, monitors and network policies.
//!
//! A builder writes what it is asked for and nothing else. It has no defaults, leaves out a list
//! to which nothing was added, and keeps lists in the order of the calls. That matters because any
//! change to a pod's template restarts the pod, even one that means the same.
//!
//! Each builder wraps a typed spec. For a field that has no method, `change` hands that spec over,
//! so a misspelt field never compiles. `when` and `with` keep a condition inside the chain.
//!
//! ```
//! use hostplane_objects::{Container, Pod, Probe, Service, Volume, Workload};
//!
//! let server = Container::new("server", "registry.example/server:1")
//!     .flag("port", 8443)
//!     .port("https", 8443)
//!     .mount_read_only(Volume::secret("server-cert"), "/etc/tls")
//!     .readiness(Probe::https("https", "/readyz").every(5))
//!     .requests("10m", "32Mi")
//!     .unprivileged();
//! let pod = Pod::new(server).change(|spec| spec.enable_service_links = Some(false));
//! // Mounting a volume has added it to the pod.
//! assert_eq!(pod.spec.volumes.iter().flatten().count(), 1);
//!
//! let deployment = Workload::deployment("server", pod).select("app", "server").replicas(2).finish();
//! let service = Service::new("server").select("app", "server").port("https", 443, "https").finish();
//! assert_eq!(deployment.id.name, service.id.name);
//! ```

#[macro_use]
mod chain;
mod container;
mod extension;
mod fields;
pub mod monitor;
pub mod network_policy;
mod pod;
mod probe;
pub mod rbac;
mod route;
mod service;
#[cfg(test)]
mod tests;
mod tls_route;
mod volume;
mod workload;

pub use k8s_openapi::api::{apps::v1 as apps, batch::v1 as batch, core::v1 as k8s};
pub use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

pub use self::container::{Container, literal};
pub use self::extension::{ApiService, UpdatePolicy};
pub use self::fields::{NumberOrText, selector};
pub use self::monitor::Monitor;
pub use self::pod::Pod;
pub use self::probe::Probe;
pub use self::rbac::Right;
pub use self::route::{Route, RouteSpec};
pub use self::service::{Service, ServiceType};
pub use self::tls_route::{TlsRoute, TlsRouteSpec};
pub use self::volume::Volume;
pub use self::workload::{DisruptionBudget, Workload};
