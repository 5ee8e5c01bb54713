use hostplane_api::{ConditionStatus, hypershift};
use hostplane_engine::object::{Fields, data};
use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

use super::{MANAGER, aws, azure, ini, kms, kubevirt, kubevirt_csi, openstack, powervs};
use crate::component::{Declaration, Parts};
use crate::objects::secret;
use crate::testing::Example;

const PROBE_PATH: &str = hypershift!("shared-load-balancer-health-probe-path");
const PROBE_PORT: &str = hypershift!("shared-load-balancer-health-probe-port");

fn on(platform: &str, settings: Value) -> Example {
    Example::new(json!({ "platform": { "type": platform, platform.to_lowercase(): settings } }))
}

fn entry(parts: &Parts, kind: &'static Kind, name: &str, key: &str) -> String {
    String::from_utf8(data(kind, parts.body(kind, name)).remove(key).unwrap()).unwrap()
}

fn refusal(example: &Example, component: &Declaration) -> String {
    example.plan(component).err().unwrap().to_string()
}

#[test]
fn a_value_cannot_become_another_line_or_a_comment() {
    assert_eq!(
        ini::section("a", &[("b", r#"c;"d\"#), ("e", "")]).unwrap(),
        "[a]\nb = \"c;\\\"d\\\\\"\ne = \n"
    );
    assert!(
        ini::section("a", &[("b", "c\nd = e")])
            .unwrap_err()
            .to_string()
            .contains("b cannot be")
    );
}

#[test]
fn aws_load_balancers_probe_as_the_annotations_say() {
    let mode = hypershift!("aws-load-balancer-health-probe-mode");
    let example = || {
        let place =
            json!({ "cloudProviderConfig": { "vpc": "vpc-1", "subnet": { "id": "subnet-1" } } });
        on("AWS", place)
            .annotated(PROBE_PATH, "/up")
            .annotated(PROBE_PORT, "81")
    };
    let config = |example: Example| {
        entry(
            &example.plan(&aws::COMPONENT).unwrap(),
            kinds::CONFIG_MAP,
            "aws-cloud-config",
            "aws.conf",
        )
    };
    let shared = config(example());
    assert!(shared.starts_with(
        "[Global]\nZone = \nVPC = vpc-1\nKubernetesClusterID = demo-x1\nSubnetID = subnet-1\n"
    ));
    assert!(
        shared.contains("ProbePath = /up\n") && shared.ends_with("ProbePort = 81"),
        "{shared}"
    );
    assert!(
        config(example().annotated(mode, "ServiceNodePort"))
            .ends_with("ProbeMode = ServiceNodePort")
    );
    for (key, value) in [(mode, "shared"), (PROBE_PORT, "0"), (PROBE_PORT, "65536")] {
        assert!(refusal(&example().annotated(key, value), &aws::COMPONENT).contains(key));
    }
}

fn managed_azure() -> Example {
    let id =
        |rest| format!("/subscriptions/1/resourcegroups/net/providers/Microsoft.Network/{rest}");
    let identities = json!({
        "managedIdentitiesKeyVault": { "name": "safe", "tenantID": "2" },
        "cloudProvider": { "credentialsSecretName": "ccm", "objectEncoding": "utf-8" },
    });
    let settings = json!({
        "vnetID": id("virtualNetworks/all"),
        "subnetID": id("virtualNetworks/all/subnets/nodes"),
        "securityGroupID": id("networkSecurityGroups/wall"),
        "azureAuthenticationConfig": { "managedIdentities": { "controlPlane": identities } },
    });
    let mut example = on("Azure", settings);
    example.environment.is_managed_azure = true;
    example
}

#[test]
fn on_managed_azure_only_the_manager_gets_the_vaults_credentials() {
    let parts = managed_azure()
        .annotated(PROBE_PORT, "81")
        .plan(&azure::COMPONENT)
        .unwrap();
    let fields = |kind| {
        let file: Value =
            serde_json::from_str(&entry(&parts, kind, "azure-cloud-config", "cloud.conf")).unwrap();
        assert_eq!(
            [
                &file["vnetResourceGroup"],
                &file["subnetName"],
                &file["securityGroupName"]
            ],
            ["net", "nodes", "wall"]
        );
        assert_eq!(file["clusterServiceSharedLoadBalancerHealthProbePort"], 81);
        json!([
            file["aadMSIDataPlaneIdentityPath"],
            file["useManagedIdentityExtension"],
            file["useInstanceMetadata"]
        ])
    };
    assert_eq!(
        fields(kinds::SECRET),
        json!(["/mnt/certs/ccm", false, false])
    );
    assert_eq!(fields(kinds::CONFIG_MAP), json!(["", true, true]));
    let class = parts.body(kinds::SECRET_PROVIDER_CLASS, "managed-azure-cloud-provider");
    assert!(
        class["spec"]["parameters"]["objects"]
            .text()
            .contains("objectName: ccm\n")
    );
    assert!(parts.container(MANAGER).to_string().contains("/mnt/certs"));
    assert!(parts.container("cloud-token-minter").is_null());
}

#[test]
fn a_fault_in_azures_settings_is_named() {
    let name = "/azureAuthenticationConfig/managedIdentities/controlPlane/cloudProvider/credentialsSecretName";
    let network = "/subscriptions/1/resourceGroups/a/providers/b/virtualNetworks/c";
    for (field, value) in [
        ("/subnetID", network),
        ("/securityGroupID", network),
        ("/vnetID", "c"),
        (name, "a\nb: c"),
    ] {
        let mut example = managed_azure();
        *example.object["spec"]["platform"]["azure"]
            .pointer_mut(field)
            .unwrap() = value.into();
        assert!(
            refusal(&example, &azure::COMPONENT).contains(field.rsplit('/').next().unwrap()),
            "{field}"
        );
    }
    let mut example = managed_azure();
    example.environment.is_managed_azure = false;
    assert!(
        refusal(&example, &azure::COMPONENT).contains("workloadIdentities.cloudProvider.clientID")
    );
}

#[test]
fn openstacks_settings_follow_the_users_own() {
    let settings = json!({ "identityRef": { "name": "clouds", "cloudName": "east" }, "externalNetwork": { "id": "out" } });
    let example = on("OpenStack", settings);
    assert_eq!(
        refusal(&example, &openstack::COMPONENT),
        "Secret clouds does not exist"
    );
    let example = example.with(secret(
        "clouds",
        &[("cloud.conf", "[Own]\na = b"), ("cacert", "authority")],
    ));
    let parts = example.plan(&openstack::COMPONENT).unwrap();
    let config = entry(
        &parts,
        kinds::CONFIG_MAP,
        "openstack-cloud-config",
        "cloud.conf",
    );
    for part in [
        "a = b\n[Global]\n",
        "cloud = east\nca-file = ",
        "floating-network-id = out\n\n[Networking]",
    ] {
        assert!(config.contains(part), "{config}");
    }
    assert_eq!(
        entry(
            &parts,
            kinds::CONFIG_MAP,
            "openstack-trusted-ca",
            "ca-bundle.pem"
        ),
        "authority"
    );
    assert!(parts.container(MANAGER).to_string().contains("trusted-ca"));
}

#[test]
fn powervs_has_two_regions() {
    let mut settings = json!({
        "accountID": "1", "serviceInstanceID": "2", "resourceGroup": "3", "region": "power", "zone": "4",
        "kubeCloudControllerCreds": { "name": "key" },
    });
    assert!(refusal(&on("PowerVS", settings.clone()), &powervs::COMPONENT).contains("vpc"));
    settings["vpc"] = json!({ "name": "5", "region": "cloud" });
    let parts = on("PowerVS", settings).plan(&powervs::COMPONENT).unwrap();
    let config = entry(&parts, kinds::CONFIG_MAP, "ccm-config", "ccm-config");
    assert!(
        config.contains("\nregion = cloud\n") && config.contains("\npowerVSRegion = power\n"),
        "{config}"
    );
}

#[test]
fn kubevirts_machines_can_be_in_another_cluster_with_chosen_classes() {
    let storage = |group, name| json!({ "group": group, "infraStorageClassName": name, "guestStorageClassName": "x" });
    let snapshots = |group, name| json!({ "group": group, "infraVolumeSnapshotClassName": name });
    let manual = json!({
        "storageClassMapping": [storage("b", "slow"), storage("b", "fast")],
        "volumeSnapshotClassMapping": [snapshots("a", "lone"), snapshots("b", "copy")],
    });
    let credentials =
        json!({ "infraNamespace": "vms", "infraKubeConfigSecret": { "name": "a", "key": "b" } });
    let driver = json!({ "type": "Manual", "manual": manual });
    let mut example = on(
        "KubeVirt",
        json!({ "credentials": credentials, "storageDriver": driver }),
    );

    let parts = example.plan(&kubevirt_csi::COMPONENT).unwrap();
    let setting = |key| entry(&parts, kinds::CONFIG_MAP, "driver-config", key);
    let groups = json!([
        { "storageClasses": ["fast", "slow"], "volumeSnapshotClasses": ["copy"] },
        { "volumeSnapshotClasses": ["lone"] },
    ]);
    let expected = json!({ "allowAll": false, "allowList": ["fast", "slow"], "storageSnapshotMapping": groups });
    assert_eq!(
        setting("infraStorageClassEnforcement"),
        expected.to_string()
    );
    assert_eq!(setting("infraClusterNamespace"), "vms");

    assert!(refusal(&example, &kubevirt::COMPONENT).contains("cluster.x-k8s.io/cluster-name"));
    example.object["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"] = "demo".into();
    let parts = example.plan(&kubevirt::COMPONENT).unwrap();
    assert!(
        entry(
            &parts,
            kinds::CONFIG_MAP,
            "kubevirt-cloud-config",
            "cloud-config"
        )
        .contains(r#""namespace":"vms""#)
    );

    let without = on("KubeVirt", json!({ "storageDriver": { "type": "None" } }));
    assert!(!(kubevirt_csi::COMPONENT.is_enabled)(
        &without.config().unwrap()
    ));
}

#[test]
fn a_kms_key_is_never_said_to_be_valid() {
    let finding = |example: &Example| {
        example
            .plan_prerequisite(&kms::PREREQUISITES[0])
            .unwrap()
            .findings
            .pop()
    };
    assert_eq!(finding(&Example::new(json!({}))), None);
    let (name, unset) = finding(&managed_azure()).unwrap();
    assert_eq!(
        (name, unset.message.as_str()),
        ("ValidAzureKMSConfig", "No Azure KMS is configured")
    );
    let mut example = on("AWS", json!({}));
    example.object["spec"]["secretEncryption"] =
        json!({ "type": "kms", "kms": { "provider": "AWS", "aws": {} } });
    let (name, set) = finding(&example).unwrap();
    assert_eq!(
        (name, set.status),
        ("ValidAWSKMSConfig", ConditionStatus::Unknown)
    );
    assert!(set.message.contains("not checked"));
}
