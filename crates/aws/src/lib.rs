//! The few calls to EC2, Route 53, KMS and STS that a control plane needs. AWS's own clients would be
//! larger than the rest of the program, so only their signer is used.
//!
//! A [`Session`] holds the connections and the credentials of a process. A [`Client`] is its view of
//! one region as one identity, and has a method for each action.
//!
//! It guarantees:
//! - Credentials are looked for where AWS's tools look, and renewed before they end. A file that a
//!   variable names must exist, so a lost mount never leaves the process with the node's role.
//! - Every action is safe to send twice. One that is throttled or unanswered is retried, within a deadline.
//! - An [`Error`] holds no secret, request ID or message of AWS's, so it can go into a condition.

mod client;
mod credentials;
pub mod ec2;
mod error;
mod kms;
mod request;
pub mod route53;
mod s3;
mod service;
mod settings;
mod sign;
mod sts;
mod transport;
mod variables;
mod xml;

pub use client::{Client, Session};
pub use credentials::Credentials;
pub use error::{Error, Kind, Result};
pub use s3::S3Endpoint;
pub use variables::Variables;

/// Of one list.
const MAX_PAGES: usize = 200;
