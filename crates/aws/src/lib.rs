//! A small client of AWS. The official one would be larger than the rest of the program.
//!
//! A [`Session`] holds the connections and the credentials of a process. A [`Client`] is its view of
//! one region as one identity, and has a method for each action.

mod client;
mod credentials;
pub mod ec2;
mod error;
mod kms;
mod request;
pub mod route53;
mod s3;
mod service;
mod sign;
mod sts;
mod transport;
mod variables;
mod xml;

pub use client::{Client, Session};
pub use error::{Error, Kind, Result};
pub use s3::Bucket;
pub use variables::Variables;

/// Of one list.
const MAX_PAGES: usize = 200;
