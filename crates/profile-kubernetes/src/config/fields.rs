//! Checks of the fields that stand by themselves.

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{EndpointAccess, SecretEntry, Spec};
use hostplane_control_plane::checks::{check_name, is_label_value, is_qualified_name, require};

pub fn check(name: &str, namespace: &str, spec: &Spec) -> Result<(), FieldError> {
    check_name("metadata.name", name)?;
    check_name("metadata.namespace", namespace)?;
    check_name("spec.infraID", &spec.infra_id)?;
    require(
        is_label_value(&spec.infra_id),
        "spec.infraID",
        "it has at most 63 characters",
    )?;
    require(
        is_https_url(&spec.issuer_url),
        "spec.issuerURL",
        "expected an https URL",
    )?;
    if let Some(name) = spec
        .api_server_dns_name
        .as_ref()
        .filter(|name| !name.is_empty())
    {
        check_name("spec.kubeAPIServerDNSName", name)?;
    }
    if let Some(SecretEntry { name, key }) = &spec.kubeconfig {
        check_name("spec.kubeconfig.name", name)?;
        let is_key = !key.is_empty()
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        require(
            is_key,
            "spec.kubeconfig.key",
            "expected letters, digits, `-`, `.` or `_`",
        )?;
    }
    let on_aws = spec
        .platform
        .aws
        .as_ref()
        .and_then(|aws| aws.endpoint_access);
    let on_gcp = spec
        .platform
        .gcp
        .as_ref()
        .and_then(|gcp| gcp.endpoint_access);
    for (field, access) in [("aws", on_aws), ("gcp", on_gcp)] {
        let field = format!("spec.platform.{field}.endpointAccess");
        require(
            access.is_none_or(|access| access == EndpointAccess::Public),
            &field,
            "only Public is supported",
        )?;
    }
    check_labels("spec.labels", &spec.labels)?;
    check_labels("spec.nodeSelector", &spec.node_selector)
}

fn check_labels(field: &str, labels: &BTreeMap<String, String>) -> Result<(), FieldError> {
    labels.iter().try_for_each(|(key, value)| {
        require(
            is_qualified_name(key) && is_label_value(value),
            field,
            format!("{key:?}: {value:?} is not a valid label"),
        )
    })
}

pub fn is_https_url(text: &str) -> bool {
    text.starts_with("https://")
        && !text.contains(char::is_whitespace)
        && url::Url::parse(text).is_ok()
}
