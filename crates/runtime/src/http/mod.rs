//! The one set-up for HTTP clients, and the one for HTTP servers.
//!
//! A program starts from these and changes only what is special to it. The tunnel speaks HTTP/2 by
//! itself, and Kubernetes is reached through [`crate::kube_client`].

pub mod client;
pub mod server;
