use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

const MAX_NAME_BYTES: usize = 255;

/// An IP address or a name. Whatever it holds is safe to put into a request line or a log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host(Inner);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Inner {
    Ip(IpAddr),
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: Host,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("a host is an IP address, or 1 to {MAX_NAME_BYTES} letters, digits, `.`, `-` and `_`")]
    Host,
    #[error("expected HOST:PORT, with a port from 1 to 65535")]
    Port,
}

impl Host {
    pub fn ip(&self) -> Option<IpAddr> {
        if let Inner::Ip(ip) = self.0 {
            Some(ip)
        } else {
            None
        }
    }

    /// In lower case.
    pub fn name(&self) -> Option<&str> {
        if let Inner::Name(name) = &self.0 {
            Some(name)
        } else {
            None
        }
    }

    pub fn at(&self, port: u16) -> Address {
        Address {
            host: self.clone(),
            port,
        }
    }

    /// As a URL or a `Host` header has it: an IPv6 address in brackets.
    pub fn bracketed(&self) -> String {
        if let Inner::Ip(IpAddr::V6(ip)) = self.0 {
            format!("[{ip}]")
        } else {
            self.to_string()
        }
    }
}

impl From<IpAddr> for Host {
    fn from(ip: IpAddr) -> Self {
        Self(Inner::Ip(ip))
    }
}

/// Takes an IPv6 address with or without brackets.
impl FromStr for Host {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        if let Some(inner) = text
            .strip_prefix('[')
            .and_then(|text| text.strip_suffix(']'))
        {
            return inner
                .parse::<Ipv6Addr>()
                .map(|ip| IpAddr::from(ip).into())
                .map_err(|_| AddressError::Host);
        }
        if let Ok(ip) = text.parse::<IpAddr>() {
            return Ok(ip.into());
        }
        let is_name = (1..=MAX_NAME_BYTES).contains(&text.len())
            && text
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        is_name
            .then(|| Self(Inner::Name(text.to_ascii_lowercase())))
            .ok_or(AddressError::Host)
    }
}

/// Without brackets.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Inner::Ip(ip) => ip.fmt(f),
            Inner::Name(name) => f.write_str(name),
        }
    }
}

impl Address {
    /// Reads `HOST:PORT`, or `HOST` alone.
    pub fn with_default_port(text: &str, port: u16) -> Result<Self, AddressError> {
        if text.ends_with(']') || !text.contains(':') {
            Ok(text.parse::<Host>()?.at(port))
        } else {
            text.parse()
        }
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Host::from(address.ip()).at(address.port())
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (host, port) = text.rsplit_once(':').ok_or(AddressError::Port)?;
        let port = port
            .parse()
            .ok()
            .filter(|number| *number != 0 && !port.starts_with('+'));
        let port = port.ok_or(AddressError::Port)?;
        if host.contains(':') && !host.starts_with('[') {
            return Err(AddressError::Host);
        }
        Ok(host.parse::<Host>()?.at(port))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host.bracketed(), self.port)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_ipv6_address_is_bracketed_exactly_once() {
        for host in ["fd00::1", "[fd00::1]"] {
            assert_eq!(
                host.parse::<Host>().unwrap().at(1).to_string(),
                "[fd00::1]:1"
            );
        }
        assert_eq!(
            Address::with_default_port("[::1]", 80).unwrap().to_string(),
            "[::1]:80"
        );
        assert_eq!("fd00::1:443".parse::<Address>(), Err(AddressError::Host));
    }

    proptest! {
        #[test]
        fn an_accepted_address_prints_as_one_word_that_reads_back(text in r"[aZ1.:\[\]_ \r\n%@/é-]{1,6}:[0-9+]{1,5}") {
            if let Ok(address) = text.parse::<Address>() {
                prop_assert!(address.to_string().bytes().all(|byte| byte.is_ascii_graphic()));
                prop_assert_eq!(address.to_string().parse(), Ok(address));
            }
        }
    }
}
