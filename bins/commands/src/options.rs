//! The flags that every command takes, as kubectl does.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use hostplane_api::access::LIFETIMES;
use hostplane_engine::object::is_dns_name;
use hostplane_runtime::flags::parse_duration;
use hostplane_runtime::shell;

use crate::access::Selection;
use crate::management::Management;
use crate::output::Format;

const DEFAULT_NAMESPACE: &str = "clusters";
pub const LONGEST_LABEL: usize = 63;

#[derive(clap::Args)]
#[command(next_help_heading = "As in kubectl")]
pub struct Access {
    /// The management cluster's kubeconfig [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl Access {
    pub fn selection(&self) -> anyhow::Result<Selection> {
        Selection::new(self.kubeconfig.as_deref(), self.context.as_deref())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "As in kubectl")]
pub struct Options {
    #[command(flatten)]
    access: Access,
    /// The namespace of the HostedCluster [default: the context's, or clusters]
    #[arg(long, short, global = true, value_parser = dns_label)]
    namespace: Option<String>,
    /// Print for a program to read
    #[arg(long, short, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
}

impl Options {
    pub async fn connect(&self) -> anyhow::Result<Management> {
        let selection = self.access.selection()?;
        let namespace = self.namespace_in(&selection);
        Management::connect(selection, namespace).await
    }

    /// It needs no cluster, and no kubeconfig.
    pub fn namespace(&self) -> anyhow::Result<String> {
        match &self.namespace {
            Some(namespace) => Ok(namespace.clone()),
            None => Ok(self.namespace_in(&self.access.selection()?)),
        }
    }

    /// The flags with which another command finds the same cluster.
    pub fn repeated(&self) -> String {
        let path = self
            .access
            .kubeconfig
            .as_ref()
            .map(|path| path.display().to_string());
        let given = [
            ("--kubeconfig", &path),
            ("--context", &self.access.context),
            ("-n", &self.namespace),
        ];
        let flag = |(name, value): (&str, &Option<String>)| {
            Some(format!(" {name} {}", shell::word(value.as_ref()?)))
        };
        given.into_iter().filter_map(flag).collect()
    }

    fn namespace_in(&self, selection: &Selection) -> String {
        self.namespace
            .as_deref()
            .or(selection.namespace())
            .unwrap_or(DEFAULT_NAMESPACE)
            .into()
    }
}

pub fn dns_label(text: &str) -> anyhow::Result<String> {
    ensure!(
        is_dns_name(text) && !text.contains('.') && text.len() <= LONGEST_LABEL,
        "expected at most {LONGEST_LABEL} lower-case letters, digits and inner hyphens"
    );
    Ok(text.into())
}

/// Of a credential.
pub fn lifetime(text: &str) -> anyhow::Result<Duration> {
    let lifetime = parse_duration(text)?;
    ensure!(
        LIFETIMES.contains(&lifetime),
        "expected between 1m and 720h"
    );
    Ok(lifetime)
}
