//! Keeps inside the guest what its own operators do not.

use hostplane_api::control_plane::PlatformKind;
use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Probe, Right, Volume};

use super::clouds::kubevirt;
use crate::component::{Declaration, Parts, Planned};
use crate::config::{Capability, Config};
use crate::context::Context;
use crate::objects::Scrape;
use crate::workload::{ContainerExt, Workload};

const NAME: &str = "hosted-cluster-config-operator";
const HEALTH_PORT: u16 = 6060;

const CHANGE: &str = "get patch update list watch";
pub const RIGHTS: &[Right] = &[
    (
        "",
        "configmaps",
        "get patch update create list watch delete",
    ),
    ("", "pods", "get patch update create list watch"),
    ("", "secrets services", "get list watch patch update"),
    ("apps", "deployments", CHANGE),
    ("cluster.x-k8s.io", "machinesets machines", CHANGE),
    ("coordination.k8s.io", "leases", "create get list update"),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes",
        "get list watch",
    ),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes/finalizers",
        "get update patch delete",
    ),
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes/status",
        "patch update",
    ),
];
/// It leads the guest's ingress to virtual machines in its own namespace.
pub const KUBEVIRT_RIGHTS: &[Right] = &[
    ("", "services", "create get patch update list watch"),
    (
        "discovery.k8s.io",
        "endpointslices endpointslices/restricted",
        "delete create get patch update list watch",
    ),
    ("kubevirt.io", "virtualmachines", "get list watch"),
    ("kubevirt.io", "virtualmachines/finalizers", "update"),
    (
        "route.openshift.io",
        "routes",
        "create get patch update list watch",
    ),
    ("route.openshift.io", "routes/custom-host", "create"),
];

/// By API group, the kinds that it watches in the guest. The version operator brings them.
const WATCHED: [(&str, &str); 3] = [
    ("imageregistry.operator.openshift.io", "Config"),
    (
        "config.openshift.io",
        "Infrastructure DNS Ingress Network Proxy Build Image Project ClusterVersion FeatureGate ClusterOperator \
         OperatorHub",
    ),
    (
        "operator.openshift.io",
        "Network CloudCredential Storage CSISnapshotController ClusterCSIDriver",
    ),
];

pub const COMPONENT: Declaration = Declaration::new(NAME, plan);

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let platforms = if cx.is(PlatformKind::KubeVirt) {
        KUBEVIRT_RIGHTS
    } else {
        &[]
    };
    parts.rights(cx, rules(&[RIGHTS, platforms].concat()));
    parts.monitor(cx, Scrape::of_pods("app", NAME, "metrics"))?;

    let probe = |path| Probe::http(HEALTH_PORT, path).timeout(5);
    let operator = Container::new(NAME, cx.image(NAME))
        .own_command(NAME)
        .command("--namespace $(POD_NAMESPACE) --target-kubeconfig=/etc/kubernetes/kubeconfig/kubeconfig")
        .mount(Volume::secret("hcco-kubeconfig").named("kubeconfig"), "/etc/kubernetes/kubeconfig")
        .command("--initial-ca-file=/etc/kubernetes/root-ca/ca.crt")
        .mount(Volume::config_map("root-ca"), "/etc/kubernetes/root-ca")
        .command("--cluster-signer-ca-file=/etc/kubernetes/cluster-signer-ca/ca.crt")
        .mount(
            Volume::config_map("kubelet-client-ca").named("cluster-signer-ca"),
            "/etc/kubernetes/cluster-signer-ca",
        )
        // IBM Cloud has no Cluster API objects for the others to watch.
        .when(cx.is(PlatformKind::IbmCloud), |operator| {
            operator
                .command("--controllers=controller-manager-ca,resources,inplaceupgrader,drainer,hcpstatus")
        })
        .with(kubevirt::external_namespace(cx), |operator, _| {
            operator
                .command("--kubevirt-infra-kubeconfig=/etc/kubernetes/kubevirt-infra-kubeconfig/kubeconfig")
                .mount_read_only(
                    kubevirt::credentials("kubevirt-infra-kubeconfig"),
                    "/etc/kubernetes/kubevirt-infra-kubeconfig",
                )
        })
        .env_field("POD_NAMESPACE", "metadata.namespace")
        .env("OPENSHIFT_RELEASE_VERSION", cx.release.version())
        .env("KUBERNETES_VERSION", cx.release.version_of("kubernetes"))
        .env("OPERATE_ON_RELEASE_IMAGE", &cx.spec.release_image)
        .env("OPENSHIFT_IMG_OVERRIDES", cx.mirror_list())
        .env("HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE", cx.image(NAME))
        .env_list(cx.management_proxy(&[]))
        .when(cx.environment.tags_size, |operator| operator.env("ENABLE_SIZE_TAGGING", 1))
        .with(cx.environment.managed_service.as_ref(), |operator, name| operator.env("MANAGED_SERVICE", name))
        .trusts_management()
        .port("metrics", 8080)
        .readiness(probe("/readyz"))
        .liveness(probe("/healthz").after(60).every(60).failures(5))
        .requests("60m", "80Mi");
    let operator = operator.command_list(settings(cx));

    let ingress = cx
        .has(Capability::Ingress)
        .then_some(("operator.openshift.io", "IngressController"));
    let apis = WATCHED.into_iter().chain(ingress);
    let apis: Vec<_> = apis
        .flat_map(|(group, kinds)| {
            kinds
                .split(' ')
                .map(move |kind| format!("{group},v1,{kind}"))
        })
        .collect();
    let apis: Vec<_> = apis.iter().map(String::as_str).collect();
    let workload = Workload::single(cx, operator)
        .recreate()
        .service_account(NAME)
        .reaches_management();
    parts.workload(workload.awaits_apis("kubeconfig", &apis, ""));
    Ok(())
}

fn settings(config: &Config) -> [String; 10] {
    let (tunnel, oauth) = (&config.addresses.tunnel, &config.addresses.oauth);
    [
        format!("--hosted-control-plane={}", config.name),
        format!("--konnectivity-address={}", tunnel.host),
        format!("--konnectivity-port={}", tunnel.port),
        format!("--oauth-address={}", oauth.host),
        format!("--oauth-port={}", oauth.port),
        format!("--enable-ci-debug-output={}", config.settings.report_drift),
        "--platform-type".into(),
        config.platform_type(),
        "--registry-overrides".into(),
        config.registry_override_list(),
    ]
}

#[cfg(test)]
mod tests {
    use hostplane_engine::object::Fields;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::Example;

    #[test]
    fn it_is_told_of_mirrors_and_of_an_external_kubevirt_cluster() {
        let credentials = json!({ "infraNamespace": "vms", "infraKubeConfigSecret": { "name": "a", "key": "b" } });
        let mut example = Example::new(json!({
            "platform": { "type": "KubeVirt", "kubevirt": { "credentials": credentials } },
            "capabilities": { "disabled": ["Ingress"] },
        }));
        example
            .settings
            .inherited_variables
            .push(("OPENSHIFT_IMG_OVERRIDES", "b=2,=,a=9,junk,b=1".into()));
        example
            .settings
            .overrides
            .registries
            .insert("a".into(), "3".into());
        let parts = example.plan(&COMPONENT).unwrap();
        let operator = parts.container(NAME);
        let mirrors = json!({ "name": "OPENSHIFT_IMG_OVERRIDES", "value": "a=9,a=3,b=2,b=1" });
        assert!(operator["env"].items().contains(&mirrors), "{operator}");
        let command = |container: &Value| {
            container["command"]
                .items()
                .iter()
                .map(Value::text)
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert!(command(operator).contains("--registry-overrides a=3"));
        assert!(command(operator).contains("--kubevirt-infra-kubeconfig="));
        assert_eq!(
            command(parts.container("availability-prober"))
                .matches("--required-api")
                .count(),
            18
        );
    }
}
