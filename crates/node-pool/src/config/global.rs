//! The parts of a HostedCluster's configuration that reach the nodes: its proxy and its registries.

use hostplane_ignition::Proxy;

use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use hostplane_engine::patch::is_empty;

/// A Proxy and an Image, byte for byte as HyperShift hashes them.
pub fn text(hosted_cluster: &Value) -> String {
    let configuration = &hosted_cluster["spec"]["configuration"];
    let (proxy, image) = (&configuration["proxy"], &configuration["image"]);
    let reference = |reference: &Value| json!({ "name": reference["name"].text() });

    let mut proxy_spec = present(
        proxy,
        &["httpProxy", "httpsProxy", "noProxy", "readinessEndpoints"],
    );
    proxy_spec.push(format!(r#""trustedCA":{}"#, reference(&proxy["trustedCA"])));
    let Proxy {
        http,
        https,
        exempt,
    } = Proxy::of(hosted_cluster);
    let status = json!({ "httpProxy": http, "httpsProxy": https, "noProxy": Vec::from_iter(exempt).join(",") });
    let proxy_status = present(&status, &["httpProxy", "httpsProxy", "noProxy"]);

    let mut image = image.clone();
    let locations = image
        .get_mut("allowedRegistriesForImport")
        .and_then(Value::as_array_mut);
    for location in locations
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        location.retain(|_, field| *field != false);
    }
    let lists = [
        "insecureRegistries",
        "blockedRegistries",
        "allowedRegistries",
        "containerRuntimeSearchRegistries",
    ];
    let mut image_spec = present(
        &image,
        &["allowedRegistriesForImport", "externalRegistryHostnames"],
    );
    image_spec.push(format!(
        r#""additionalTrustedCA":{}"#,
        reference(&image["additionalTrustedCA"])
    ));
    image_spec.push(format!(
        r#""registrySources":{{{}}}"#,
        present(&image["registrySources"], &lists).join(",")
    ));
    image_spec.extend(present(&image, &["imageStreamImportMode"]));

    let line = |spec: &[String], status: &[String]| {
        let (spec, status) = (spec.join(","), status.join(","));
        let metadata = r#"{"name":"cluster","creationTimestamp":null}"#;
        format!("{{\"metadata\":{metadata},\"spec\":{{{spec}}},\"status\":{{{status}}}}}\n")
    };
    let lines = line(&proxy_spec, &proxy_status) + &line(&image_spec, &[]);
    lines
        .replace('&', r"\u0026")
        .replace('<', r"\u003c")
        .replace('>', r"\u003e")
}

/// The fields that are set, as JSON, in the order of Go's type.
fn present(object: &Value, fields: &[&str]) -> Vec<String> {
    let set = fields.iter().filter(|field| !is_empty(&object[**field]));
    set.map(|field| format!(r#""{field}":{}"#, object[*field]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert_eq!(text(&cluster), expected);
    }
}
