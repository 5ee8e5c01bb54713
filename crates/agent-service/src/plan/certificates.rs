//! On plain Kubernetes, cert-manager makes an authority and the servers' certificates.

use hostplane_engine::{Manifest, kinds};
use serde::Serialize;

use crate::names::ADMISSION;

pub const AUTHORITY: &str = "assisted-installer-ca";
const ROOT_ISSUER: &str = "assisted-installer-selfsigned-ca";

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Issuer {
    SelfSigned {},
    Ca { secret_name: &'static str },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Certificate {
    secret_name: &'static str,
    issuer_ref: IssuerReference,
    #[serde(rename = "isCA", skip_serializing_if = "Option::is_none")]
    is_authority: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    common_name: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dns_names: Vec<String>,
}

#[derive(Serialize)]
struct IssuerReference {
    kind: &'static str,
    name: &'static str,
}

impl Certificate {
    fn new(secret_name: &'static str, issuer: &'static str) -> Self {
        Self {
            secret_name,
            issuer_ref: IssuerReference {
                kind: kinds::ISSUER.name,
                name: issuer,
            },
            is_authority: None,
            common_name: None,
            dns_names: Vec::new(),
        }
    }
}

pub fn certificates(namespace: &str) -> [Manifest; 4] {
    let authority = Certificate {
        is_authority: Some(true),
        common_name: Some("Assisted Installer CA"),
        ..Certificate::new(AUTHORITY, ROOT_ISSUER)
    };
    let host = format!("{ADMISSION}.{namespace}.svc");
    let admission = Certificate {
        dns_names: vec![host.clone(), format!("{host}.cluster.local")],
        ..Certificate::new(ADMISSION, AUTHORITY)
    };
    [
        Manifest::with_spec(kinds::ISSUER, ROOT_ISSUER, &Issuer::SelfSigned {}),
        Manifest::with_spec(kinds::CERTIFICATE, AUTHORITY, &authority),
        Manifest::with_spec(
            kinds::ISSUER,
            AUTHORITY,
            &Issuer::Ca {
                secret_name: AUTHORITY,
            },
        ),
        Manifest::with_spec(kinds::CERTIFICATE, ADMISSION, &admission),
    ]
}
