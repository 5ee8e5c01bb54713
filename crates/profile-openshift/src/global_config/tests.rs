use hostplane_engine::hash;
use serde_json::json;

use super::*;
use crate::publishing::tests::aws;
use crate::testing::Example;

#[test]
fn the_hash_is_of_gos_spelling() {
    for (configuration, spelling) in [
        (json!(null), "null"),
        (json!({ "unknown": 1 }), "{}"),
        (
            json!({ "proxy": { "noProxy": "a", "httpProxy": "http://a&b@c", "httpsProxy": "" }, "image": {} }),
            r#"{"image":{"additionalTrustedCA":{"name":""},"registrySources":{}},"proxy":{"httpProxy":"http://a\u0026b@c","noProxy":"a","trustedCA":{"name":""}}}"#,
        ),
        (
            json!({ "ingress": { "requiredHSTSPolicies": [{ "maxAge": { "smallestMaxAge": 0 } }] } }),
            r#"{"ingress":{"domain":"","requiredHSTSPolicies":[{"domainPatterns":null,"maxAge":{"smallestMaxAge":0}}],"loadBalancer":{"platform":{"type":""}}}}"#,
        ),
        (
            json!({ "featureGate": { "featureSet": "a{2 , }b{ , 3}", "customNoUpgrade": { "enabled": [] } } }),
            r#"{"featureGate":{"featureSet":"a{2}b{3}","customNoUpgrade":{}}}"#,
        ),
    ] {
        assert_eq!(
            configuration_hash(&configuration),
            hash::of_text(spelling),
            "{spelling}"
        );
    }
}

#[test]
fn the_hash_is_the_one_that_hypershift_wrote() {
    let provider = json!({
        "name": "p",
        "issuer": { "issuerURL": "https://a.example.test", "audiences": ["a"] },
        "oidcClients": [{ "componentName": "cli", "componentNamespace": "openshift-console", "clientID": "c" }],
        "claimMappings": {
            "username": { "claim": "email", "prefixPolicy": "Prefix", "prefix": { "prefixString": "p" } },
            "groups": { "claim": "g" },
            "uid": { "claim": "sub" },
            "extra": [{ "key": "a.test/b", "valueExpression": "claims.x" }],
        },
        "claimValidationRules": [{ "type": "RequiredClaim", "requiredClaim": { "claim": "c", "requiredValue": "v" } }],
    });
    let external = json!({ "authentication": { "type": "OIDC", "oidcProviders": [provider] } });
    assert_eq!(configuration_hash(&external), "6ada3e22");
    assert_eq!(
        configuration_hash(&json!({ "scheduler": { "profile": "NoScoring" } })),
        "fe0a3a66"
    );
}

#[test]
fn workers_of_a_private_cluster_get_the_internal_name() {
    let mut example = aws(
        "PublicAndPrivate",
        ["LoadBalancer", "Route", "Route", "Route"],
    )
    .published();
    example.object["spec"]["kubeAPIServerDNSName"] = "own.test".into();
    let tags = json!([{ "key": "kubernetes.io/cluster/demo", "value": "owned" }, { "key": "team", "value": "blue" }]);
    example.object["spec"]["platform"]["aws"]["resourceTags"] = tags.clone();
    let status = &infrastructure(&example.config().unwrap())["status"];
    assert_eq!(status["apiServerURL"], "https://own.test:6443");
    assert_eq!(
        status["apiServerInternalURI"],
        "https://api.demo.hypershift.local:6443"
    );
    assert_eq!(
        status["platformStatus"]["aws"]["resourceTags"],
        json!([tags[1]])
    );
}

#[test]
fn an_ipv6_cluster_has_brackets_and_its_own_host_prefix() {
    let mut example =
        Example::new(json!({ "networking": { "clusterNetwork": [{ "cidr": "fd01::/48" }] } }));
    example.object["spec"]["services"] = crate::publishing::tests::by(["NodePort"; 4]);
    let example = example.published();
    let config = example.config().unwrap();
    assert_eq!(
        infrastructure(&config)["status"]["apiServerURL"],
        "https://[2001:db8::1]:31000"
    );
    assert_eq!(
        network(&config)["spec"]["clusterNetwork"],
        json!([{ "cidr": "fd01::/48", "hostPrefix": 64 }])
    );
}

#[test]
fn a_national_azure_cloud_keeps_its_name() {
    let example = Example::new(
        json!({ "platform": { "type": "Azure", "azure": { "cloud": "AzureChinaCloud" } } }),
    );
    let object = infrastructure(&example.config().unwrap());
    assert_eq!(
        object["status"]["platformStatus"]["azure"]["cloudName"],
        "AzureChinaCloud"
    );
}
