//! The parts of a HostedCluster's configuration that reach the nodes: its proxy and its registries.
//!
//! The text is hashed, so each struct here has the fields of Go's type, in Go's order.

use hostplane_api::control_plane::LocalReference;
use hostplane_api::views::read;
use hostplane_engine::Live;
use hostplane_ignition::Proxy;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::views::HostedCluster;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ProxySpec {
    #[serde(skip_serializing_if = "String::is_empty")]
    http_proxy: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    https_proxy: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    no_proxy: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    readiness_endpoints: Vec<String>,
    #[serde(rename = "trustedCA")]
    trusted_ca: LocalReference,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ProxyStatus {
    #[serde(skip_serializing_if = "String::is_empty")]
    http_proxy: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    https_proxy: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    no_proxy: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ImageSpec {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allowed_registries_for_import: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    external_registry_hostnames: Vec<String>,
    #[serde(rename = "additionalTrustedCA")]
    additional_trusted_ca: LocalReference,
    registry_sources: RegistrySources,
    #[serde(skip_serializing_if = "String::is_empty")]
    image_stream_import_mode: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct RegistrySources {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    insecure_registries: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blocked_registries: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allowed_registries: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    container_runtime_search_registries: Vec<String>,
}

/// A Proxy and an Image, byte for byte as HyperShift hashes them.
pub fn text(hosted_cluster: &Live<HostedCluster>) -> String {
    let configuration = hosted_cluster.configuration();
    let Proxy {
        http,
        https,
        exempt,
    } = Proxy::of(hosted_cluster.json());
    let status = ProxyStatus {
        http_proxy: http.into(),
        https_proxy: https.into(),
        no_proxy: Vec::from_iter(exempt).join(","),
    };
    let mut image: ImageSpec = read(&configuration.image);
    for location in &mut image.allowed_registries_for_import {
        location.retain(|_, field| *field != false);
    }
    let lines =
        line(&read::<ProxySpec>(&configuration.proxy), &status) + &line(&image, &Map::new());
    lines
        .replace('&', r"\u0026")
        .replace('<', r"\u003c")
        .replace('>', r"\u003e")
}

fn line(spec: &impl Serialize, status: &impl Serialize) -> String {
    let [spec, status] =
        [serde_json::to_string(spec), serde_json::to_string(status)].map(Result::unwrap_or_default);
    let metadata = r#"{"name":"cluster","creationTimestamp":null}"#;
    format!("{{\"metadata\":{metadata},\"spec\":{spec},\"status\":{status}}}\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use hostplane_engine::kinds;
    use serde_json::json;

    #[test]
    fn fields_come_in_the_order_of_go_and_the_status_is_filled() {
        let cluster = json!({ "spec": {
            "platform": { "type": "AWS", "aws": { "region": "eu-west-1" } },
            "networking": { "serviceNetwork": [{ "cidr": "172.31.0.0/16" }] },
            "configuration": {
                "proxy": { "httpsProxy": "http://a&b@proxy", "noProxy": "z.test,,.local" },
                "image": {
                    "imageStreamImportMode": "",
                    "registrySources": { "blockedRegistries": ["b"], "insecureRegistries": ["i"] },
                    "allowedRegistriesForImport": [{ "domainName": "d", "insecure": false }],
                },
            },
        }});
        let expected = concat!(
            r#"{"metadata":{"name":"cluster","creationTimestamp":null},"spec":{"httpsProxy":"http://a\u0026b@proxy","#,
            r#""noProxy":"z.test,,.local","trustedCA":{"name":""}},"status":{"httpsProxy":"http://a\u0026b@proxy","#,
            r#""noProxy":".cluster.local,.eu-west-1.compute.internal,.local,.svc,127.0.0.1,169.254.169.254,"#,
            r#"172.31.0.0/16,localhost,z.test"}}"#,
            "\n",
            r#"{"metadata":{"name":"cluster","creationTimestamp":null},"spec":{"allowedRegistriesForImport":"#,
            r#"[{"domainName":"d"}],"additionalTrustedCA":{"name":""},"registrySources":{"insecureRegistries":["i"],"#,
            r#""blockedRegistries":["b"]}},"status":{}}"#,
            "\n",
        );
        assert_eq!(text(&Live::new(kinds::HOSTED_CLUSTER, cluster)), expected);
    }
}
