//! How a release's manifests are cut down for a guest whose operators run in the control plane.

use hostplane_runtime::yaml;
use serde_json::{Value, json};

use super::PROFILE;
use crate::components::guest_operators::hosts_storage;
use crate::components::spec::unless_empty;
use crate::config::Config;

/// The start of some names in `release-manifests`, and the rest of each without `.yaml`.
type Files = (&'static str, &'static str);

const LEFT_OUT: &[Files] = &[
    // Operators that run in the control plane, and what belongs to their pods.
    (
        "0000_50_cluster-image-registry-operator_07-operator-",
        "ibm-cloud-managed service",
    ),
    (
        "0000_90_cluster-image-registry-operator_",
        "02_operator-servicemonitor",
    ),
    (
        "0000_50_cluster-ingress-operator_",
        "02-deployment-ibm-cloud-managed",
    ),
    (
        "0000_50_cluster-node-tuning-operator_",
        "20-performance-profile.crd 50-operator-ibm-cloud-managed",
    ),
    (
        "0000_70_cluster-network-operator_",
        "03_deployment-ibm-cloud-managed",
    ),
    ("0000_70_dns-operator_", "02-deployment-ibm-cloud-managed"),
    ("0000_50_olm_00-pprof-", "config rbac secret"),
    (
        "0000_50_olm_06-psm-operator.",
        "deployment deployment.ibm-cloud-managed service servicemonitor",
    ),
    (
        "0000_50_olm_07-olm-operator.",
        "deployment deployment.ibm-cloud-managed",
    ),
    (
        "0000_50_olm_08-catalog-operator.",
        "deployment deployment.ibm-cloud-managed",
    ),
    (
        "0000_50_olm_",
        "01-olm-operator.serviceaccount 02-services 07-collect-profiles.cronjob \
         15-packageserver.clusterserviceversion 99-operatorstatus",
    ),
    ("0000_90_olm_", "00-service-monitor"),
    // What a hosted cluster does without.
    (
        "0000_50_operator-marketplace_",
        "04_service_account 05_role 06_role_binding 07_configmap 08_service 09_operator \
         09_operator-ibm-cloud-managed 10_clusteroperator 11_service_monitor",
    ),
    (
        "0000_80_machine-config_01_",
        "containerruntimeconfigs.crd kubeletconfigs.crd machineconfigpools-Default.crd machineconfigs.crd",
    ),
    ("0000_50_cloud-credential-operator_", "01-operator-config"),
    ("0000_50_cluster-authentication-operator_", "02_config.cr"),
    ("0000_90_etcd-operator_", "03_prometheusrule"),
    // hosted-cluster-config-operator makes it from the spec.
    ("0000_03_marketplace-operator_", "02_operatorhub.cr"),
];
const OF_STORAGE: &[Files] = &[
    (
        "0000_50_cluster-storage-operator_",
        "10_deployment-ibm-cloud-managed",
    ),
    (
        "0000_50_cluster-csi-snapshot-controller-operator_",
        "07_deployment-ibm-cloud-managed",
    ),
];
const OF_OAUTH: &[Files] = &[("0000_50_console-operator_", "01-oauth")];

/// `manifests` has a file for each of these where a kind's schema depends on it.
const FEATURE_SETS: [&str; 4] = [
    "Default",
    "CustomNoUpgrade",
    "DevPreviewNoUpgrade",
    "TechPreviewNoUpgrade",
];

/// An API version and a kind.
type Sort = (&'static str, &'static str);
const DEPLOYMENT: Sort = ("apps/v1", "Deployment");
const BINDING: Sort = ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
const DEFINITION: Sort = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");

/// What earlier releases put into the guest: the sort, the namespace, and names with spaces between.
type Leftovers = (Sort, &'static str, &'static str);

const LEFTOVERS: &[Leftovers] = &[
    (BINDING, "", "default-account-cluster-network-operator"),
    (
        DEPLOYMENT,
        "openshift-cluster-node-tuning-operator",
        "cluster-node-tuning-operator",
    ),
    (
        DEPLOYMENT,
        "openshift-image-registry",
        "cluster-image-registry-operator",
    ),
    (DEPLOYMENT, "openshift-network-operator", "network-operator"),
];
const LEFTOVERS_OUTSIDE_IBM: &[Leftovers] = &[
    (
        DEFINITION,
        "",
        "machineconfigpools.machineconfiguration.openshift.io",
    ),
    (
        DEFINITION,
        "",
        "machineconfigs.machineconfiguration.openshift.io",
    ),
    (
        DEPLOYMENT,
        "openshift-cluster-csi-drivers",
        "aws-ebs-csi-driver-operator aws-ebs-csi-driver-controller",
    ),
    (
        DEPLOYMENT,
        "openshift-cluster-storage-operator",
        "cluster-storage-operator csi-snapshot-controller-operator csi-snapshot-controller",
    ),
];

/// Shell patterns, from the payload's folder.
pub fn left_out(config: &Config) -> Vec<String> {
    let mut patterns = vec![
        "manifests/*_deployment.yaml".into(),
        "manifests/*_servicemonitor.yaml".into(),
    ];
    let chosen = unless_empty(&config.spec.configuration.feature_gate.feature_set)
        .unwrap_or(FEATURE_SETS[0]);
    if FEATURE_SETS.contains(&chosen) {
        let others = FEATURE_SETS.iter().filter(|name| **name != chosen);
        patterns.extend(others.map(|name| format!("manifests/*-{name}*.yaml")));
    }
    let storage = if hosts_storage(config) {
        OF_STORAGE
    } else {
        &[]
    };
    let oauth = if config.has_oauth() { &[] } else { OF_OAUTH };
    for (start, rests) in [LEFT_OUT, storage, oauth].concat() {
        patterns.extend(
            rests
                .split(' ')
                .map(|rest| format!("release-manifests/{start}{rest}.yaml")),
        );
    }
    patterns
}

/// A manifest that has the operator delete the leftovers.
pub fn removals(config: &Config) -> anyhow::Result<String> {
    let more = if hosts_storage(config) {
        LEFTOVERS_OUTSIDE_IBM
    } else {
        &[]
    };
    let annotations = json!({
        format!("include.release.openshift.io/{PROFILE}"): "true",
        "release.openshift.io/delete": "true",
    });
    let mut objects = Vec::<Value>::new();
    for ((version, kind), namespace, names) in [LEFTOVERS, more].concat() {
        for name in names.split(' ') {
            objects.push(hostplane_api::without_nulls(json!({
                "apiVersion": version,
                "kind": kind,
                "metadata": { "name": name, "namespace": unless_empty(namespace), "annotations": annotations },
            })));
        }
    }
    yaml::to_stream(&objects)
}
