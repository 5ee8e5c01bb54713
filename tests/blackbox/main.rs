//! Tests of the built binary, against real programs.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a helper fails a test by panicking"
)]

mod agent_service;
mod aws;
mod backups;
mod bootstrap;
mod cli;
mod cluster_api_provider;
mod commands;
mod controller;
mod create_files;
mod deploy;
mod etcd_defrag;
mod etcd_member;
mod guest_config;
mod helm;
mod hosted_cluster;
mod ignition;
mod import;
mod install;
mod konnectivity;
mod kubeconfigs;
mod local;
mod merging;
mod monitoring;
mod node_pool;
mod openshift;
mod prober;
mod proxies;
mod pull_secret;
mod registry;
mod render;
mod resolve_dns;
mod schemas;
mod support;
mod token_minter;
