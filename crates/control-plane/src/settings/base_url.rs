use std::fmt;
use std::str::FromStr;

use anyhow::ensure;

/// A folder on a web server, without its closing slash.
#[derive(Clone, Debug)]
pub struct BaseUrl(String);

impl BaseUrl {
    pub(super) fn of_kubelet() -> Self {
        Self("https://dl.k8s.io/release".into())
    }

    pub(super) fn of_cni_plugins() -> Self {
        Self("https://github.com/containernetworking/plugins/releases/download".into())
    }
}

impl FromStr for BaseUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let url = url::Url::parse(text)?;
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "expected an http or https URL"
        );
        // It ends up in a ConfigMap and in messages, and paths are appended to it.
        let is_plain = url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none();
        ensure!(
            is_plain,
            "expected a URL without credentials, query or fragment"
        );
        Ok(Self(url.as_str().trim_end_matches('/').into()))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
