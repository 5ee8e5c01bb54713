use hostplane_engine::object::Fields;

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::components::oauth_api_server;
use crate::objects::config_map;
use crate::testing::{Example, script};

#[test]
fn the_file_follows_the_spec_and_the_guests_project_configuration() {
    let project =
        "spec:\n  projectRequestMessage: 'no: ask us'\n  projectRequestTemplate: {name: ours}\n";
    let example = Example::new(json!({
        "auditWebhook": { "name": "hook" },
        "capabilities": { "disabled": ["ImageRegistry"] },
        "configuration": { "image": { "allowedRegistriesForImport": [{ "domainName": "a.test", "insecure": true }] } },
    }))
    .with(config_map("observed-config-project", &[("config", project)]));
    let file = example.plan(&COMPONENT).unwrap().config_file(NAME.0);
    let expected = json!({ "projectRequestMessage": "no: ask us", "projectRequestTemplate": "openshift-config/ours" });
    assert_eq!(file["projectConfig"], expected);
    assert_eq!(
        file["apiServerArguments"]["audit-webhook-mode"],
        json!(["batch"])
    );
    assert_eq!(
        file["apiServerArguments"]["feature-gates"],
        json!(["Example=true"])
    );
    assert_eq!(
        file["imagePolicyConfig"]["allowedRegistriesForImport"][0]["domainName"],
        "a.test"
    );
    assert!(file["imagePolicyConfig"]["internalRegistryHostname"].is_null());

    let error = example
        .with(config_map("observed-config-project", &[("config", "[")]))
        .plan(&COMPONENT)
        .err();
    assert_eq!(
        error.unwrap().to_string(),
        "ConfigMap observed-config-project"
    );
}

#[test]
fn both_servers_reach_an_unmanaged_etcd_without_the_tunnel() {
    let endpoint = "https://one.test:2379,https://[fd00::2]:2379";
    let unmanaged =
        json!({ "endpoint": endpoint, "tls": { "clientSecret": { "name": "theirs" } } });
    let example =
        Example::new(json!({ "etcd": { "managementType": "Unmanaged", "unmanaged": unmanaged } }));
    let [ours, oauth] =
        [COMPONENT, oauth_api_server::COMPONENT].map(|component| example.plan(&component).unwrap());
    let direct =
        json!({ "name": "NO_PROXY", "value": "kube-apiserver,one.test,fd00::2,audit-webhook" });
    for parts in [&ours, &oauth] {
        assert!(
            parts.container(parts.name.0)["env"]
                .items()
                .contains(&direct)
        );
    }
    assert_eq!(
        ours.config_file(NAME.0)["storageConfig"]["urls"][1],
        "https://[fd00::2]:2379"
    );
    assert!(
        oauth.container(oauth.name.0)["args"]
            .items()
            .contains(&format!("--etcd-servers={endpoint}").into())
    );
}

#[test]
fn each_registrys_authority_becomes_a_file_and_a_missing_source_is_named() {
    let example = Example::new(json!({
        "additionalTrustBundle": { "name": "user-ca-bundle" },
        "configuration": { "image": { "additionalTrustedCA": { "name": "registries" } } },
    }));
    let error = example.plan(&COMPONENT).err().unwrap().to_string();
    assert_eq!(
        error,
        "spec.configuration.image.additionalTrustedCA: ConfigMap registries does not exist"
    );

    let parts = example
        .with(config_map("registries", &[("b.test", ""), ("a.test", "")]))
        .plan(&COMPONENT)
        .unwrap();
    let files = parts.container(NAME.0)["volumeMounts"]
        .items()
        .iter()
        .filter_map(|mount| mount["subPath"].as_str());
    assert_eq!(
        Vec::from_iter(files),
        [
            "additional-ca-bundle.pem",
            "image-registry-1.pem",
            "image-registry-2.pem"
        ]
    );
    let volumes =
        parts.body(kinds::DEPLOYMENT, NAME.0)["spec"]["template"]["spec"]["volumes"].items();
    let volume = volumes
        .iter()
        .find(|volume| volume["name"] == "additional-trust-bundle")
        .unwrap();
    assert_eq!(
        volume["projected"]["sources"][1]["configMap"]["items"][0]["key"],
        "a.test"
    );
}

#[test]
fn the_trust_script_adds_the_signer_once_however_often_it_runs() {
    let sandbox = script(&[]);
    sandbox.write("system/tls-ca-bundle.pem", "public");
    sandbox.write("system/hashed/one.pem", "one");
    let prepare = "mkdir trusted && ln -s one.pem system/hashed/0 && chmod 444 system/*.pem";
    assert!(sandbox.run(prepare, &[]).status.success());
    let run = || {
        let run = sandbox.run(
            r#"bash -c "$TRUST" trust system trusted signer.crt"#,
            &[("TRUST", TRUST)],
        );
        assert!(run.status.success(), "{run:?}");
        sandbox.read("trusted/tls-ca-bundle.pem").unwrap()
    };
    assert_eq!(run(), "public");
    sandbox.write("signer.crt", "signer\n");
    assert_eq!([run(), run()], ["public\nsigner\n"; 2]);
    assert_eq!(sandbox.read("trusted/hashed/0").unwrap(), "one");
    // Root could append without this, and the pod's user cannot.
    let mode = std::fs::metadata(sandbox.path("trusted/tls-ca-bundle.pem"))
        .unwrap()
        .permissions()
        .mode();
    assert_ne!(mode & 0o200, 0);
}
