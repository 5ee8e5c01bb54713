//! The hosts that are reached without a proxy, by Go's rules for `NO_PROXY`.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{Address, Host};

#[derive(Clone, Debug, Default)]
pub struct NoProxy(Vec<Rule>);

#[derive(Clone, Debug)]
enum Rule {
    All,
    Range(IpNet),
    /// A name also stands for all names below it.
    Host {
        host: Host,
        port: Option<u16>,
        only_below: bool,
    },
}

impl NoProxy {
    /// Like Go, this skips an entry that it cannot read.
    pub fn new(list: &str) -> Self {
        Self(
            list.split(',')
                .filter_map(|entry| Rule::parse(entry.trim()))
                .collect(),
        )
    }

    pub fn from_environment() -> Self {
        Self::new(&crate::proxy::variable("NO_PROXY").unwrap_or_default())
    }

    /// Loopback is always exempt.
    pub fn exempts(&self, target: &Address) -> bool {
        let is_local =
            target.host.name() == Some("localhost") || target.host.ip().is_some_and(is_loopback);
        is_local || self.0.iter().any(|rule| rule.matches(target))
    }
}

fn is_loopback(ip: IpAddr) -> bool {
    ip.to_canonical().is_loopback()
}

impl Rule {
    fn parse(entry: &str) -> Option<Self> {
        if entry == "*" {
            return Some(Self::All);
        }
        if let Ok(range) = entry.parse() {
            return Some(Self::Range(range));
        }
        let below = entry.strip_prefix("*.").or_else(|| entry.strip_prefix('.'));
        let text = below.unwrap_or(entry);
        let (host, port) = match text.parse::<Address>() {
            Ok(Address { host, port }) => (host, Some(port)),
            Err(_) => (text.parse().ok()?, None),
        };
        Some(Self::Host {
            host,
            port,
            only_below: below.is_some(),
        })
    }

    fn matches(&self, target: &Address) -> bool {
        match self {
            Self::All => true,
            Self::Range(range) => target.host.ip().is_some_and(|ip| range.contains(&ip)),
            Self::Host {
                host,
                port,
                only_below,
            } => {
                let rest = target
                    .host
                    .name()
                    .zip(host.name())
                    .and_then(|(name, domain)| name.strip_suffix(domain));
                let is_named = rest.is_some_and(|rest| rest.ends_with('.'))
                    || !only_below && target.host == *host;
                is_named && port.is_none_or(|port| port == target.port)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_entry_exempts_what_it_does_in_go() {
        let rules = NoProxy::new(
            "a.example, .b.example,*.c.example,D.example:443,10.0.0.0/8,fd00::1,192.0.2.1:80,,?",
        );
        let exempts = |target: &str| rules.exempts(&target.parse().unwrap());
        let exempt = [
            "a.example:1",
            "x.a.example:1",
            "x.b.example:1",
            "x.c.example:1",
            "d.example:443",
        ];
        for target in exempt.into_iter().chain([
            "10.1.2.3:1",
            "[fd00::1]:1",
            "192.0.2.1:80",
            "localhost:1",
            "[::1]:1",
        ]) {
            assert!(exempts(target), "{target}");
        }
        for target in [
            "xa.example:1",
            "b.example:1",
            "c.example:1",
            "d.example:80",
            "11.0.0.1:1",
            "192.0.2.1:81",
        ] {
            assert!(!exempts(target), "{target}");
        }
        assert!(NoProxy::new("*").exempts(&"any.example:1".parse().unwrap()));
    }
}
