//! What an agent says that it can reach, written as a URL query.

use anyhow::{Context, bail};
use hostplane_net::Host;
use hostplane_runtime::flags::parse_bool;
use url::form_urlencoded;

#[derive(Debug, Default, PartialEq)]
pub struct Identifiers {
    pub hosts: Vec<Host>,
    pub default_route: bool,
}

impl Identifiers {
    /// For a peer's word: what is not understood is skipped, since the peer may be newer.
    pub fn lenient(query: &[u8]) -> Self {
        let mut identifiers = Self::default();
        for (key, value) in form_urlencoded::parse(query) {
            let _ = identifiers.add(&key, &value);
        }
        identifiers
    }

    /// For our own flag, where a slip would leave the agent silently unused.
    pub fn check(query: &str) -> anyhow::Result<()> {
        form_urlencoded::parse(query.as_bytes()).try_for_each(|(key, value)| {
            Self::default()
                .add(&key, &value)
                .with_context(|| format!("{key:?} is {value:?}"))
        })
    }

    fn add(&mut self, key: &str, value: &str) -> anyhow::Result<()> {
        match key {
            // HyperShift writes `ipv4` for either family, and may have no address yet.
            "ipv4" | "ipv6" | "host" if !value.is_empty() => self.hosts.push(value.parse()?),
            "ipv4" | "ipv6" | "host" | "cidr" | "uid" => {}
            "default-route" => self.default_route = parse_bool(value)?,
            _ => bail!("the keys are ipv4, ipv6, host, cidr, uid and default-route"),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_may_say_more_than_our_flag() {
        let query = "ipv4=10.0.0.1&ipv4=fd00::1&ipv4=&host=API.example&rack=7&default-route=true";
        let hosts = ["10.0.0.1", "[fd00:0::1]", "api.example"]
            .map(|host| host.parse().unwrap())
            .into();
        assert_eq!(
            Identifiers::lenient(query.as_bytes()),
            Identifiers {
                hosts,
                default_route: true
            }
        );
        assert!(
            Identifiers::check(query)
                .unwrap_err()
                .to_string()
                .contains("rack")
        );
        assert!(Identifiers::check(&query.replace("&rack=7", "")).is_ok());
    }
}
