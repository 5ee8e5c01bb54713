use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;

use super::*;
use crate::components::guest_operators::tests::{invocation, variable};
use crate::testing::{Example, script};

/// A made-up release, with a short name for each file.
const RELEASE: [(&str, &str); 9] = [
    (
        "pod",
        "manifests/0000_00_cluster-version-operator_03_deployment.yaml",
    ),
    (
        "default",
        "manifests/0000_00_cluster-version-operator_01_clusterversions-Default.crd.yaml",
    ),
    (
        "preview",
        "manifests/0000_00_cluster-version-operator_01_clusterversions-TechPreviewNoUpgrade.crd.yaml",
    ),
    (
        "roles",
        "manifests/0000_00_cluster-version-operator_02_roles.yaml",
    ),
    ("images", "release-manifests/image-references"),
    (
        "olm",
        "release-manifests/0000_50_olm_99-operatorstatus.yaml",
    ),
    (
        "console",
        "release-manifests/0000_50_console-operator_07_deployment.yaml",
    ),
    (
        "oauth",
        "release-manifests/0000_50_console-operator_01-oauth.yaml",
    ),
    (
        "storage",
        "release-manifests/0000_50_cluster-storage-operator_10_deployment-ibm-cloud-managed.yaml",
    ),
];

/// The files that the script keeps, and the objects that it has deleted.
fn prepared(spec: Value) -> (String, Vec<Value>) {
    let parts = Example::new(spec).plan(&COMPONENT).unwrap();
    let sandbox = script(&[]);
    RELEASE
        .iter()
        .for_each(|(name, path)| sandbox.write(path, name));
    sandbox.write("var/payload/manifests/stale.yaml", "");
    let output = sandbox.run(
        &invocation(parts.container("prepare-payload"), &["/", PAYLOAD]),
        &[],
    );
    assert!(output.status.success(), "{output:?}");
    let read = |path: &str| sandbox.read(&format!("var/payload/{path}"));
    assert_eq!(read("manifests/stale.yaml"), None);
    let kept: Vec<_> = RELEASE.iter().filter_map(|(_, path)| read(path)).collect();
    (
        kept.join(" "),
        yaml::documents(&read("release-manifests/0000_01_cleanup.yaml").unwrap()).unwrap(),
    )
}

#[test]
fn the_payload_loses_what_runs_in_the_control_plane() {
    let (kept, removed) = prepared(json!({}));
    assert_eq!(kept, "default roles images console oauth");
    assert_eq!(removed.len(), 11);
    let storage = removed
        .iter()
        .find(|object| object.name() == "cluster-storage-operator")
        .unwrap();
    assert_eq!(storage.namespace(), "openshift-cluster-storage-operator");
    for key in [
        "release.openshift.io/delete",
        "include.release.openshift.io/ibm-cloud-managed",
    ] {
        assert!(
            removed
                .iter()
                .all(|object| object.annotation(key) == Some("true"))
        );
    }
}

#[test]
fn the_payload_follows_the_platform_the_feature_set_and_the_way_of_signing_in() {
    let (kept, removed) = prepared(json!({
        "platform": { "type": "IBMCloud" },
        "configuration": {
            "featureGate": { "featureSet": "TechPreviewNoUpgrade" },
            "authentication": { "type": "OIDC" },
        },
    }));
    assert_eq!(kept, "preview roles images console storage");
    assert_eq!(removed.len(), 4);
}

#[test]
fn an_image_without_manifests_stops_the_pod() {
    let parts = Example::new(json!({})).plan(&COMPONENT).unwrap();
    let output = script(&[]).run(
        &invocation(parts.container("prepare-payload"), &["/", PAYLOAD]),
        &[],
    );
    assert!(!output.status.success());
}

#[test]
fn bootstrap_defines_the_kind_first_and_tries_again_for_a_while() {
    let parts = Example::new(json!({})).plan(&COMPONENT).unwrap();
    let bootstrap = |oc: &str| {
        let sandbox = script(&[("oc", oc), ("sleep", "")]);
        sandbox.write(&format!("var/payload/{}", RELEASE[1].1), "");
        let command = invocation(parts.container("bootstrap"), &[PAYLOAD]);
        (
            sandbox.run(&command, &[("CLUSTER_VERSION_JSON", "{\"a\": \"$b `c`\"}")]),
            sandbox,
        )
    };
    let (output, sandbox) = bootstrap(
        r#"case $* in
          get*) [[ $3 == openshift-config ]] ;;
          *"-f -") [[ -e refused ]] || { touch refused; exit 1; }; cat >>calls ;;
          *) echo "$*" >>calls ;;
        esac"#,
    );
    assert!(output.status.success(), "{output:?}");
    let definition = format!("apply -f ./var/payload/{}", RELEASE[1].1);
    let expected = [
        "create namespace openshift-config-managed",
        &definition,
        "{\"a\": \"$b `c`\"}",
        "apply -f ./var/payload/manifests",
    ];
    assert_eq!(
        Vec::from_iter(sandbox.read("calls").unwrap().lines()),
        expected
    );

    let (output, _) = bootstrap("[[ $1 == get ]]");
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("Giving up: oc apply"));
}

#[test]
fn capabilities_and_the_log_level_follow_the_spec() {
    let spec = |level: &str| {
        json!({
            "capabilities": { "enabled": ["baremetal"], "disabled": ["Console"] },
            "operatorConfiguration": { "clusterVersionOperator": { "operatorLogLevel": level } },
        })
    };
    let parts = Example::new(spec("Trace")).plan(&COMPONENT).unwrap();
    let version = variable(parts.container("bootstrap"), "CLUSTER_VERSION_JSON").unwrap();
    assert!(
        version.contains("baremetal")
            && version.contains("Insights")
            && !version.contains("Console")
    );
    assert!(
        parts.container(NAME)["args"]
            .items()
            .contains(&"--v=6".into())
    );
    let error = Example::new(spec("Loud")).plan(&COMPONENT).err().unwrap();
    assert!(error.to_string().contains("operatorLogLevel"));
}

#[test]
fn it_reads_metrics_only_where_the_management_cluster_offers_them() {
    let url = |example: &Example| {
        let parts = example.plan(&COMPONENT).unwrap();
        let mut args = parts.container(NAME)["args"].items().iter();
        let url = args.find_map(|arg| Some(arg.text().strip_prefix("--metrics-url=")?.to_owned()));
        assert_eq!(url.is_none(), parts.body(kinds::ROLE, NAME).is_null());
        url
    };
    let tags = json!([{ "key": "red-hat-managed", "value": "true" }]);
    let aws = json!({ "region": "us-east-1", "resourceTags": tags });
    let mut example = Example::new(json!({ "platform": { "type": "AWS", "aws": aws } }));
    assert_eq!(url(&example), None);
    example.environment.version_operator_reads_metrics = true;
    assert!(
        url(&example)
            .unwrap()
            .ends_with(":9092?namespace=clusters-demo")
    );
    example.environment.version_operator_reads_metrics = false;
    example
        .settings
        .inherited_variables
        .push(("RHOBS_MONITORING", "1".into()));
    assert!(url(&example).unwrap().ends_with(":9090"));
    example.environment.prometheus_url = Some("https://metrics.test".into());
    assert_eq!(url(&example).unwrap(), "https://metrics.test");
}
