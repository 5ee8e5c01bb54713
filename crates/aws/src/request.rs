//! A call before it has an address and a signature.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;

use crate::service::Service;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub struct Request {
    pub service: Service,
    pub action: &'static str,
    pub method: Method,
    /// Encoded, without the first slash.
    pub path: String,
    pub query: Parameters,
    /// With names in lower case.
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn post(service: Service, action: &'static str, content_type: &str, body: String) -> Self {
        let (path, query, headers) = (
            String::new(),
            Parameters::default(),
            vec![("content-type", content_type.into())],
        );
        Self {
            service,
            action,
            method: Method::POST,
            path,
            query,
            headers,
            body: body.into(),
        }
    }

    /// In the protocol of EC2 and STS.
    pub fn form(
        service: Service,
        version: &str,
        action: &'static str,
        parameters: &Parameters,
    ) -> Self {
        let body = parameters
            .clone()
            .with("Action", action)
            .with("Version", version)
            .encode();
        // A form spells a space otherwise than a signed query does.
        Self::post(
            service,
            action,
            "application/x-www-form-urlencoded; charset=utf-8",
            body.replace("%20", "+"),
        )
    }
}

#[derive(Clone, Default)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn of(name: &str, value: &str) -> Self {
        Self::default().with(name, value)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.0.push((encode(name), encode(value)));
        self
    }

    /// As `NAME.1`, `NAME.2` and so on.
    pub fn with_list(self, name: &str, values: &[&str]) -> Self {
        (1..).zip(values).fold(self, |all, (number, value)| {
            all.with(&format!("{name}.{number}"), value)
        })
    }

    /// Sorted, so that equal parameters give equal text.
    pub fn encode(&self) -> String {
        let mut pairs: Vec<_> = self.0.iter().collect();
        pairs.sort();
        pairs
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join("&")
    }
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
