//! What can be told of a request without looking at the cluster.

use std::net::IpAddr;

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::is_dns_name;
use serde::Deserialize;
use x509_parser::cri_attributes::ParsedCriAttribute;
use x509_parser::prelude::{
    AttributeTypeAndValue, FromDer, GeneralName, ParsedExtension, X509CertificationRequest,
};

use super::names::{Name, Request};
use crate::views::WithSpec;

const NODES: &str = "system:nodes";
const NEEDED_USAGES: [&str; 2] = ["digital signature", "server auth"];
/// A kubelet with an RSA key asks for it.
const OPTIONAL_USAGE: &str = "key encipherment";
const MAX_ENCODED_BYTES: usize = 64 * 1024;

pub type SigningRequest = WithSpec<RequestSpec>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestSpec {
    pub signer_name: String,
    pub username: String,
    pub groups: Vec<String>,
    usages: Vec<String>,
    /// PEM, in base64.
    request: String,
}

/// The error is the reason for a denial.
pub fn check(spec: &RequestSpec) -> anyhow::Result<Request> {
    let user = &spec.username;
    let node = user
        .strip_prefix("system:node:")
        .with_context(|| format!("the requester {user:?} is no node"))?;
    ensure!(
        spec.groups.contains(&NODES.into()),
        "the requester is not in the group {NODES}"
    );
    let mut usages: Vec<_> = spec.usages.iter().map(String::as_str).collect();
    usages.retain(|usage| *usage != OPTIONAL_USAGE);
    usages.sort_unstable();
    ensure!(
        usages == NEEDED_USAGES,
        "the usages must be {NEEDED_USAGES:?}, and may include {OPTIONAL_USAGE:?}"
    );

    let der = decode(&spec.request)?;
    let request = parse(&der)?;
    let subject = &request.certification_request_info.subject;
    ensure!(
        is_only(subject.iter_common_name(), user),
        "the common name must be {user:?}"
    );
    ensure!(
        is_only(subject.iter_organization(), NODES),
        "the organization must be {NODES:?}"
    );
    let names = names(&request)?;
    ensure!(!names.is_empty(), "the request names no host or address");
    Ok(Request {
        node: node.into(),
        names,
    })
}

/// The node for which a newcomer asks a client certificate. The signer checks the usages and extensions.
pub fn joining_node(spec: &RequestSpec) -> anyhow::Result<String> {
    let der = decode(&spec.request)?;
    let subject = parse(&der)?.certification_request_info.subject;
    ensure!(
        is_only(subject.iter_organization(), NODES),
        "the organization must be {NODES:?}"
    );
    let name = subject
        .iter_common_name()
        .next()
        .and_then(|name| name.as_str().ok());
    let name = name.filter(|name| is_only(subject.iter_common_name(), name));
    let node = name
        .and_then(|name| name.strip_prefix("system:node:"))
        .filter(|node| is_dns_name(node));
    node.map(Into::into)
        .context("the common name must be system:node:NAME")
}

fn parse(der: &[u8]) -> anyhow::Result<X509CertificationRequest<'_>> {
    let Ok(([], request)) = X509CertificationRequest::from_der(der) else {
        bail!("the request is not PKCS#10")
    };
    request
        .verify_signature()
        .map_err(|_| anyhow!("the request's signature is not valid"))?;
    Ok(request)
}

/// The signer reads the first block that it understands, so there must be no other.
fn decode(encoded: &str) -> anyhow::Result<Vec<u8>> {
    ensure!(
        encoded.len() <= MAX_ENCODED_BYTES,
        "the request is larger than {MAX_ENCODED_BYTES} bytes"
    );
    let text =
        String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into_owned();
    let block = pem::parse(&text)
        .ok()
        .filter(|_| text.matches("-----BEGIN").count() == 1);
    Ok(block
        .context("the request is not one block of PEM")?
        .into_contents())
}

fn is_only<'a>(
    values: impl Iterator<Item = &'a AttributeTypeAndValue<'a>>,
    expected: &str,
) -> bool {
    values.map(|value| value.as_str().ok()).eq([Some(expected)])
}

fn names(request: &X509CertificationRequest) -> anyhow::Result<Vec<Name>> {
    let mut names = Vec::new();
    for attribute in request.certification_request_info.iter_attributes() {
        let ParsedCriAttribute::ExtensionRequest(requested) = attribute.parsed_attribute() else {
            bail!("the request has the attribute {}", attribute.oid);
        };
        for extension in &requested.extensions {
            match extension.parsed_extension() {
                ParsedExtension::SubjectAlternativeName(list) => {
                    names.extend(
                        list.general_names
                            .iter()
                            .map(name)
                            .collect::<anyhow::Result<Vec<_>>>()?,
                    );
                }
                ParsedExtension::BasicConstraints(constraints) => {
                    ensure!(!constraints.ca, "the request asks to be an authority");
                }
                // The signer takes the usages from the spec.
                ParsedExtension::KeyUsage(_)
                | ParsedExtension::ExtendedKeyUsage(_)
                | ParsedExtension::SubjectKeyIdentifier(_) => {}
                _ => bail!("the request has the extension {}", extension.oid),
            }
        }
    }
    Ok(names)
}

fn name(name: &GeneralName) -> anyhow::Result<Name> {
    let address = match name {
        GeneralName::DNSName(host) => return Ok(Name::new(host)),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(*bytes)
            .map(IpAddr::from)
            .or(<[u8; 16]>::try_from(*bytes).map(IpAddr::from))
            .ok(),
        _ => None,
    };
    let address = address
        .context("the request has an e-mail address, a URI or another name that is no host")?;
    Ok(Name::Address(address.to_canonical()))
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair};
    use serde_json::json;

    use super::*;

    fn der() -> Vec<u8> {
        let mut params =
            CertificateParams::new(["Worker.Example.".into(), "::ffff:192.0.2.1".into()]).unwrap();
        params
            .distinguished_name
            .push(DnType::CommonName, "system:node:a");
        params
            .distinguished_name
            .push(DnType::OrganizationName, NODES);
        params
            .serialize_request(&KeyPair::generate().unwrap())
            .unwrap()
            .der()
            .to_vec()
    }

    fn checked(blocks: &[Vec<u8>]) -> Result<Vec<Name>, String> {
        let blocks: Vec<_> = blocks
            .iter()
            .map(|der| pem::Pem::new("CERTIFICATE REQUEST", &**der))
            .collect();
        let request = BASE64_STANDARD.encode(pem::encode_many(&blocks));
        let spec = json!({ "username": "system:node:a", "groups": [NODES], "usages": NEEDED_USAGES, "request": request });
        check(&hostplane_api::views::read(&spec))
            .map(|request| request.names)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn names_are_read_in_one_spelling() {
        assert_eq!(
            checked(&[der()]).unwrap(),
            ["worker.example", "192.0.2.1"].map(Name::new)
        );
    }

    /// An API server refuses most of these itself, so they cannot be sent through one.
    #[test]
    fn a_broken_request_is_refused() {
        let mut forged = der();
        *forged.last_mut().unwrap() ^= 1;
        assert_eq!(
            checked(&[forged]).unwrap_err(),
            "the request's signature is not valid"
        );
        assert_eq!(
            checked(&[der(), der()]).unwrap_err(),
            "the request is not one block of PEM"
        );
        assert_eq!(
            checked(&[der()[..40].to_vec()]).unwrap_err(),
            "the request is not PKCS#10"
        );
        assert!(
            checked(&[vec![0; MAX_ENCODED_BYTES]])
                .unwrap_err()
                .contains("larger than")
        );
    }
}
