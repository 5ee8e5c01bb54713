//! The hashes by which OpenShift's ignition-server waits until its inputs have caught up with the
//! HostedCluster. A Kubernetes payload is rebuilt when they do, and needs none.

use hostplane_api::views::{Labels, read};
use hostplane_api::workers::token;
use hostplane_engine::patch::without_empty_fields;
use hostplane_engine::{Blocked, Data, hash, kinds};
use hostplane_runtime::yaml;
use serde_json::Value;

use crate::pool::{Pool, Profile};
use crate::views::{ConfigMap, NodeConfiguration, WithSpec};

/// They are kept current. Else no payload could be built again after a new pull secret.
pub fn of(pool: &Pool) -> Result<Data, Blocked> {
    if pool.profile == Profile::Kubernetes {
        return Ok(Data::new());
    }
    let trust_bundle = match pool.trust_bundle_name() {
        "" => Vec::new(),
        name => pool.home_entry(&kinds::CONFIG_MAP.named(name), "ca-bundle.crt")?,
    };
    let inputs = pool
        .plane
        .get::<ConfigMap>(&kinds::CONFIG_MAP.named("machine-config-server"))
        .unwrap_or_default();
    let hashes = [
        (
            token::PULL_SECRET_HASH,
            hash::of_listing(&pool.pull_secret()?),
        ),
        (token::TRUST_BUNDLE_HASH, hash::of_text(trust_bundle)),
        (
            token::CONFIGURATION_HASH,
            configuration_hash(&pool.hosted_cluster.spec.configuration, &inputs.data),
        ),
    ];
    Ok(hashes
        .into_iter()
        .map(|(key, hash)| (key.into(), hash.into()))
        .collect())
}

/// The control plane's own hash, once the proxy and registries in its `inputs` are those of the
/// configuration. That hash is of Go's spelling of some hundred types, which differs by release.
/// Until then it is the hash of our spelling, which the control plane's does not match.
fn configuration_hash(configuration: &Value, inputs: &Labels) -> String {
    let is_current = |(part, file): &(Value, &str)| {
        let rendered = inputs
            .get(*file)
            .and_then(|text| yaml::documents(text).ok()?.pop());
        settings(&read::<WithSpec>(&rendered.unwrap_or_default()).spec) == settings(part)
    };
    let NodeConfiguration { proxy, image } = read(configuration);
    let parts = [
        (proxy, "cluster-proxy-01-config.yaml"),
        (image, "image-config.yaml"),
    ];
    match inputs.get("configuration-hash") {
        Some(theirs) if parts.iter().all(is_current) => theirs.into(),
        _ => hash::of_text(configuration.to_string()),
    }
}

/// The fields that are set, but for what Go respells: a registry's `insecure: false`.
fn settings(spec: &Value) -> String {
    let set = if spec.is_null() {
        "{}".into()
    } else {
        without_empty_fields(spec).to_string()
    };
    set.replace(r#","insecure":false"#, "")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_control_planes_hash_counts_once_it_has_the_proxy() {
        let inputs = |proxy: &str| {
            let proxy = format!("spec: {{httpProxy: '{proxy}', trustedCA: {{name: ''}}}}");
            read::<Labels>(
                &json!({ "configuration-hash": "theirs", "cluster-proxy-01-config.yaml": proxy, "image-config.yaml": "spec: {}" }),
            )
        };
        let configuration = json!({ "proxy": { "httpProxy": "http://new" }, "oauth": {} });
        assert_eq!(
            configuration_hash(&configuration, &inputs("http://new")),
            "theirs"
        );
        assert_ne!(
            configuration_hash(&configuration, &inputs("http://old")),
            "theirs"
        );
        assert_ne!(
            configuration_hash(&Value::Null, &inputs("http://old")),
            "theirs"
        );
        assert_eq!(
            configuration_hash(&Value::Null, &Labels::new()),
            hash::of_text("null")
        );
    }
}
