use hostplane_api::hypershift;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::super::tests::fault;
use super::super::{COMPONENT, NAME};
use super::*;
use crate::component::Parts;
use crate::objects::secret;
use crate::testing::Example;

const KEYS: [(&str, &str); 3] = [
    ("old", "0123456789abcdef"),
    ("new", "fedcba9876543210"),
    ("blank", ""),
];

fn aes(active: &str, backup: &str) -> Example {
    let keys = json!({ "activeKey": { "name": active }, "backupKey": { "name": backup } });
    let example = Example::new(json!({ "secretEncryption": { "type": "aescbc", "aescbc": keys } }));
    KEYS.into_iter().fold(example, |example, (name, key)| {
        example.with(secret(name, &[("key", key)]))
    })
}

fn kms(provider: &str, settings: Value) -> Example {
    let kms = json!({ "provider": provider, provider.to_lowercase(): settings });
    Example::new(json!({ "secretEncryption": { "type": "kms", "kms": kms } }))
}

fn aws(active: &str, backup: &str) -> Example {
    kms(
        "AWS",
        json!({ "region": "r", "activeKey": { "arn": active }, "backupKey": { "arn": backup } }),
    )
}

fn kms_provider(version: &str, name: &str, socket: &str) -> Value {
    let endpoint = format!("unix://{socket}");
    json!({ "kms": { "apiVersion": version, "name": name, "endpoint": endpoint, "timeout": "35s" } })
}

fn written(parts: &Parts) -> Manifest {
    Manifest::new(
        kinds::SECRET,
        ENCRYPTION.source,
        parts.body(kinds::SECRET, ENCRYPTION.source).clone(),
    )
}

fn providers(parts: &Parts) -> Value {
    let data = hostplane_engine::object::data(kinds::SECRET, &written(parts).body);
    serde_json::from_slice::<Value>(&data[ENCRYPTION.entry]).unwrap()["resources"][0]["providers"]
        .take()
}

#[test]
fn both_aes_keys_are_listed_under_hypershifts_names() {
    let keys = json!([
        { "name": "key-1705184437", "secret": "ZmVkY2JhOTg3NjU0MzIxMA==" },
        { "name": "key-2652598081", "secret": "MDEyMzQ1Njc4OWFiY2RlZg==" },
    ]);
    let parts = aes("new", "old").plan(&COMPONENT).unwrap();
    assert_eq!(
        providers(&parts),
        json!([{ "aescbc": { "keys": keys } }, { "identity": {} }])
    );
}

#[test]
fn a_missing_or_blank_key_is_named_and_never_left_out() {
    for (example, field, name) in [
        (aes("absent", "old"), "activeKey", "absent"),
        (aes("new", "absent"), "backupKey", "absent"),
        (aes("new", "blank"), "backupKey", "blank"),
    ] {
        let fault = fault(&example);
        assert!(
            fault.starts_with(&format!("spec.secretEncryption.aescbc.{field}.name: ")),
            "{fault}"
        );
        assert!(
            fault.contains(&kinds::SECRET.named(name).to_string()),
            "{fault}"
        );
    }
}

#[test]
fn the_key_that_encrypts_now_cannot_be_dropped() {
    let after =
        |earlier: &Example, later: Example| later.with(written(&earlier.plan(&COMPONENT).unwrap()));
    assert!(fault(&after(&aws("old", ""), aws("new", ""))).contains("this drops the key"));
    for make in [aes, aws] {
        assert!(
            fault(&after(&make("old", ""), Example::new(json!({})))).contains("this drops the key")
        );
        assert!(
            after(&make("old", ""), make("new", "old"))
                .plan(&COMPONENT)
                .is_ok()
        );
        assert!(
            after(&make("new", "old"), make("new", ""))
                .plan(&COMPONENT)
                .is_ok()
        );
    }
    assert!(fault(&after(&aes("old", ""), aws("old", ""))).contains("this drops the key"));
}

#[test]
fn a_dropped_aes_key_stays_until_the_secrets_are_written_anew() {
    use hostplane_api::upkeep::rotated::{CONFIG_MAP, RETIRING, REWRITTEN};
    use hostplane_engine::{CONFIG_HASH, hash, object};

    let mut file = written(&aes("new", "old").plan(&COMPONENT).unwrap());
    file.body["metadata"]["resourceVersion"] = "7".into();
    let loaded = hash::of_listing(&object::data(kinds::SECRET, &file.body)[ENCRYPTION.entry]);
    // How many keys are listed, and what the guest's operator is asked.
    let outcome = |hashes: &str, answer: &str| {
        let template = json!({ "metadata": { "annotations": { CONFIG_HASH: hashes } } });
        let status = json!({ "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1 });
        let servers = json!({ "spec": { "replicas": 1, "template": template }, "status": status });
        let asked = json!({ "metadata": { "annotations": { REWRITTEN: answer } } });
        let example = aes("new", "")
            .with(Manifest::new(
                kinds::SECRET,
                ENCRYPTION.source,
                file.body.clone(),
            ))
            .with(Manifest::new(kinds::DEPLOYMENT, NAME.0, servers))
            .with(Manifest::new(kinds::CONFIG_MAP, CONFIG_MAP, asked));
        let parts = example.plan(&COMPONENT).unwrap();
        let is_asked = !parts
            .unwanted
            .contains(&kinds::CONFIG_MAP.named(CONFIG_MAP));
        let question =
            is_asked.then(|| parts.body(kinds::CONFIG_MAP, CONFIG_MAP)["data"][RETIRING].clone());
        (
            providers(&parts)[0]["aescbc"]["keys"].items().len(),
            question,
        )
    };
    assert_eq!(outcome("of-an-earlier-file", "7"), (2, None));
    assert_eq!(outcome(&loaded, "6"), (2, Some("7".into())));
    assert_eq!(outcome(&loaded, "7"), (1, None));
}

#[test]
fn aws_keeps_the_protocol_that_wrote_the_data() {
    let parts = aws("new", "old").plan(&COMPONENT).unwrap();
    assert_eq!(
        providers(&parts)[1],
        kms_provider("v2", "awskmskey-1031377680", "/var/run/awskmsbackup.sock")
    );
    assert!(
        parts.container("aws-kms-backup")["args"]
            .items()
            .contains(&"--key=old".into())
    );
    let liveness = &parts.container(NAME.0)["livenessProbe"]["httpGet"]["path"];
    assert_eq!(
        liveness,
        "livez?exclude=etcd&exclude=kms-provider-0&exclude=kms-provider-1"
    );

    let first = "resources: [{providers: [{kms: {apiVersion: v1, name: awskmskey-1031377680}}]}]";
    let example = aws("old", "old").with(secret(ENCRYPTION.source, &[(ENCRYPTION.entry, first)]));
    let providers = providers(&example.plan(&COMPONENT).unwrap());
    assert_eq!(providers[0]["kms"]["apiVersion"], "v1");
    assert_eq!(providers[1], json!({ "identity": {} }));
}

#[test]
fn a_private_azure_vault_is_reached_through_the_router() {
    let key = |version| json!({ "keyVaultName": "safe", "keyName": "etcd", "keyVersion": version });
    let identity = json!({ "credentialsSecretName": "kms", "objectEncoding": "utf-8" });
    let settings = json!({ "activeKey": key("2"), "backupKey": key("1"), "kms": identity, "keyVaultAccess": "Private" });
    let mut example = kms("Azure", settings);
    let vault = json!({ "controlPlane": { "managedIdentitiesKeyVault": { "name": "ids", "tenantID": "t" } } });
    let azure = json!({ "cloud": "AzureChinaCloud", "azureAuthenticationConfig": { "managedIdentities": vault } });
    example.object["spec"]["platform"] = json!({ "type": "Azure", "azure": azure });
    example.environment.is_managed_azure = true;
    assert_eq!(fault(&example), "waiting for Service private-router");

    let router = Manifest::new(
        kinds::SERVICE,
        "private-router",
        json!({ "spec": { "clusterIP": "10.0.0.9" } }),
    );
    let parts = example.with(router).plan(&COMPONENT).unwrap();
    let aliases = &parts.body(kinds::DEPLOYMENT, NAME.0)["spec"]["template"]["spec"]["hostAliases"];
    assert_eq!(
        aliases,
        &json!([{ "ip": "10.0.0.9", "hostnames": ["safe.vault.azure.cn"] }])
    );
    assert_eq!(
        providers(&parts)[1],
        kms_provider("v2", "azure-5c5050ec", "/opt/azurekmsbackup.socket")
    );
    assert!(
        !parts
            .body(kinds::SECRET_PROVIDER_CLASS, "managed-azure-kms")
            .is_null()
    );
    // The parent operator writes this folder into azure-kms-config.
    let mounts = parts.container("azure-kms-provider-backup")["volumeMounts"].items();
    assert!(
        mounts
            .iter()
            .any(|mount| mount["name"] == "kms-cert" && mount["mountPath"] == "/mnt/certs")
    );
}

#[test]
fn ibms_plugin_needs_an_image_and_gets_every_key() {
    const IMAGE: &str = hypershift!("ibmcloud-kms-provider-image");
    let ibm = |second_version: u8| {
        let keys = json!([{ "crkID": "a", "keyVersion": 1 }, { "crkID": "b", "keyVersion": second_version }]);
        kms(
            "IBMCloud",
            json!({ "region": "r", "auth": { "type": "Managed" }, "keyList": keys }),
        )
    };
    assert!(fault(&ibm(2)).contains(IMAGE));
    assert!(
        fault(&ibm(1).annotated(IMAGE, "images.test/kms")).ends_with("two keys have version 1")
    );
    let parts = ibm(2)
        .annotated(IMAGE, "images.test/kms")
        .plan(&COMPONENT)
        .unwrap();
    let mut variables = parts.container("ibmcloud-kms")["env"].items().iter();
    let keys = variables
        .find(|variable| variable["name"] == "KP_DATA_JSON")
        .unwrap()["value"]
        .text();
    let keys: Value = serde_json::from_str(keys).unwrap();
    assert_eq!(
        (keys["1"]["crkID"].text(), keys["2"]["crkID"].text()),
        ("a", "b")
    );
    assert_eq!(keys["2"]["serviceToService"], true);
}
