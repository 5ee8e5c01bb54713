//! The objects from which OpenShift's operators take their orders.

use anyhow::bail;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::without_nulls;
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use super::aggregation::{OAUTH_GROUPS, OPENSHIFT_GROUPS};
use super::{
    CONFIG_NAMESPACE, Guest, Inside, MANAGED_NAMESPACE, Place, Plan, Want, ingress, kinds,
};
use crate::component::{Planned, waiting};
use crate::components::olm::catalogs::indexes::Index;
use crate::components::olm::catalogs::{self, are_placed_here};
use crate::components::{guest_operators, version_operator};
use crate::config::{Capability, Config};

/// With OVN's headers, this fits the jumbo frames that KubeVirt's hosts should have.
const GOOD_MTU: u64 = 8800;

/// The ClusterVersion, and ClusterOperators that stand for the programs in the control plane.
pub fn versions(guest: &Guest, plan: &mut Plan) -> Planned {
    let mut spec = version_operator::cluster_version(guest)["spec"].take();
    for (field, ours) in [("upstream", "updateService"), ("channel", "channel")] {
        spec[field] = guest
            .field(ours)
            .as_str()
            .filter(|text| !text.is_empty())
            .into();
    }
    spec["desiredUpdate"] = Value::Null;
    plan.add(Want::global(kinds::CLUSTER_VERSION, "version").spec(spec));
    plan.add(
        Want::new(kinds::CONFIG_MAP, CONFIG_NAMESPACE, "openshift-install")
            .holding(json!({ "data": { "invoker": "hypershift" } }))
            .defaults(json!({ "data": { "version": guest.facts.release_version } })),
    );
    let packages = [related(
        "",
        "namespaces",
        "openshift-operator-lifecycle-manager",
    )];
    plan.add(stand_in(
        guest,
        "operator-lifecycle-manager-packageserver",
        &[],
        packages.into(),
    ));
    for name in [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "openshift-apiserver",
        "openshift-controller-manager",
    ] {
        plan.add(program(guest, name));
    }
    Ok(())
}

fn related(group: &str, resource: &str, name: &str) -> Value {
    json!({ "group": group, "resource": resource, "name": name })
}

/// The related objects are what `oc adm must-gather` collects.
fn program(guest: &Guest, name: &str) -> Want {
    let own = format!("openshift-{}", name.trim_start_matches("openshift-"));
    let mut objects = vec![related(
        kinds::STORAGE.group,
        &format!("{}s", name.replace('-', "")),
        "cluster",
    )];
    let managed = (name != "kube-scheduler").then_some(MANAGED_NAMESPACE);
    let of_operator = format!("{own}-operator");
    let namespaces = [CONFIG_NAMESPACE, &own, &of_operator]
        .into_iter()
        .chain(managed);
    objects.extend(namespaces.map(|namespace| related("", "namespaces", namespace)));
    if name == "kube-apiserver" {
        objects.push(related(
            kinds::DEFINITION.group,
            kinds::DEFINITION.plural,
            "",
        ));
    } else if name == "openshift-apiserver" {
        let groups = OPENSHIFT_GROUPS.split(' ').chain(OAUTH_GROUPS.split(' '));
        objects.extend(groups.map(|group| {
            related(
                kinds::API_SERVICE.group,
                "apiservices",
                &format!("v1.{group}.openshift.io"),
            )
        }));
    }
    let (release, kubernetes) = (
        &*guest.facts.release_version,
        &*guest.facts.kubernetes_version,
    );
    match name.starts_with("kube-") {
        true => stand_in(
            guest,
            name,
            &[(name, kubernetes), ("raw-internal", release)],
            objects,
        ),
        false => stand_in(guest, name, &[(name, release)], objects),
    }
}

fn stand_in(guest: &Guest, name: &str, versions: &[(&str, &str)], related: Vec<Value>) -> Want {
    let live = guest
        .inside
        .get("", &kinds::CLUSTER_OPERATOR.named(name))
        .unwrap_or_default();
    let condition = |(name, status)| {
        let since = live.condition(name).filter(|live| live["status"] == status);
        let since = since.map_or(json!(guest.facts.now), |live| {
            live["lastTransitionTime"].clone()
        });
        json!({ "type": name, "status": status, "reason": "AsExpected", "lastTransitionTime": since })
    };
    let conditions = [
        ("Available", "True"),
        ("Progressing", "False"),
        ("Degraded", "False"),
        ("Upgradeable", "True"),
    ];
    let operator = [("operator", &*guest.facts.release_version)];
    let versions: Value = versions
        .iter()
        .chain(&operator)
        .map(|(name, version)| json!({ "name": name, "version": version }))
        .collect();
    let status = json!({ "conditions": conditions.map(condition), "versions": versions, "relatedObjects": related });
    Want::global(kinds::CLUSTER_OPERATOR, name)
        .first(json!({ "spec": {} }))
        .status(status)
}

fn managed() -> Value {
    json!({ "spec": { "managementState": "Managed" } })
}

pub fn network(guest: &Guest, plan: &mut Plan) -> Planned {
    let wishes = guest.field("operatorConfiguration.clusterNetworkOperator");
    let plug_in = |settings: Value| json!({ "spec": { "defaultNetwork": settings } });
    let ovn = |settings: Value| plug_in(json!({ "ovnKubernetesConfig": settings }));
    let mut want = Want::singleton(kinds::NETWORK_OPERATOR)
        .defaults(managed())
        .first(json!({ "spec": { "disableNetworkDiagnostics": false } }));
    let network_type = guest
        .spec
        .networking
        .network_type
        .as_deref()
        .unwrap_or_default();
    // A guest on KubeVirt must not use the ports and the range of its host's overlay.
    want = match (guest.platform, network_type) {
        (PlatformKind::KubeVirt, "OpenShiftSDN") => want.defaults(plug_in(
            json!({ "openshiftSDNConfig": { "vxlanPort": 9879 } }),
        )),
        (PlatformKind::KubeVirt, "OVNKubernetes") => want.defaults(ovn(
            json!({ "genevePort": 9880, "v4InternalSubnet": "100.66.0.0/16" }),
        )),
        (PlatformKind::PowerVs, "OVNKubernetes") => {
            want.holding(ovn(json!({ "gatewayConfig": { "routingViaHost": true } })))
        }
        _ => want,
    };
    if let Some(ranges) = wishes["ovnKubernetesConfig"]
        .get("ipv4")
        .filter(|_| network_type == "OVNKubernetes")
    {
        want = want.holding(ovn(json!({ "ipv4": without_nulls(ranges.clone()) })));
    }
    if wishes["disableMultiNetwork"] == true {
        want = want.spec(json!({ "disableMultiNetwork": true }));
    }
    plan.add(want);

    let mtu =
        guest.singleton(kinds::NETWORK_OPERATOR)["spec"]["defaultNetwork"]["ovnKubernetesConfig"]["mtu"]
            .as_u64();
    if let Some(mtu) = mtu.filter(|_| guest.is(PlatformKind::KubeVirt)) {
        let advice = format!(
            "the guest's MTU is {mtu}, so its packets are split; give the network of its machines' hosts 9000"
        );
        let finding = if mtu < GOOD_MTU {
            Finding::new(false, "KubeVirtSuboptimalMTUDetected", advice)
        } else {
            Finding::as_expected("")
        };
        plan.findings
            .push(("ValidKubeVirtInfraNetworkMTU", finding));
    }
    Ok(())
}

pub fn registry(guest: &Guest, plan: &mut Plan) -> Planned {
    let live = guest.singleton(kinds::REGISTRY_CONFIG);
    // On OpenStack the registry's operator makes it, together with a volume claim.
    if !guest.has(Capability::ImageRegistry) || guest.is(PlatformKind::OpenStack) && live.is_null()
    {
        return Ok(());
    }
    let unlimited = json!({ "maxWaitInQueue": "0s" });
    let mut spec = json!({ "replicas": ingress::replicas(guest), "storage": {}, "requests": { "read": unlimited, "write": unlimited } });
    if matches!(
        guest.platform,
        PlatformKind::None | PlatformKind::KubeVirt | PlatformKind::IbmCloud
    ) {
        spec["storage"]["emptyDir"] = json!({});
    }
    if guest.is(PlatformKind::IbmCloud) {
        (spec["replicas"], spec["managementState"]) = (1.into(), "Removed".into());
    }
    let first = json!({ "metadata": { "finalizers": ["imageregistry.operator.openshift.io/finalizer"] }, "spec": spec });
    plan.add(
        Want::singleton(kinds::REGISTRY_CONFIG)
            .first(first)
            .defaults(managed())
            .secret_at(&["spec", "httpSecret"]),
    );

    // The registry's operator can leave a storage behind that it cannot work with.
    if guest.is(PlatformKind::IbmCloud) && live["spec"]["storage"]["ibmcos"] == json!({}) {
        let mut spec = live["spec"].clone();
        (spec["replicas"], spec["managementState"]) = (1.into(), "Removed".into());
        spec["storage"] = json!({ "emptyDir": {} });
        plan.add(Want::singleton(kinds::REGISTRY_CONFIG).exactly("spec", spec));
    }
    if live["spec"]["managementState"] == "Removed"
        && !matches!(guest.platform, PlatformKind::IbmCloud | PlatformKind::Azure)
    {
        // Without a registry, no service account needs a secret to pull from it.
        let (id, controllers) = (
            kinds::CONFIG_MAP.named("openshift-controller-manager-config"),
            json!(["*", "-openshift.io/serviceaccount-pull-secrets"]),
        );
        let file = yaml::documents(&guest.live.text(&id, "config.yaml")?)?.pop();
        if let Some(mut file) =
            file.filter(|file| file.is_object() && file["controllers"] != controllers)
        {
            file["controllers"] = controllers;
            let want = Want::new(id.kind, guest.namespace, &id.name)
                .at(Place::Management)
                .only_if_present();
            plan.add(want.holding(json!({ "data": { "config.yaml": yaml::to_string(&file)? } })));
        }
    }
    Ok(())
}

pub fn storage(guest: &Guest, plan: &mut Plan) -> Planned {
    let drivers: &[&str] = match guest.platform {
        _ if !guest_operators::hosts_storage(guest) => return Ok(()),
        PlatformKind::Aws => &["ebs.csi.aws.com"],
        PlatformKind::OpenStack => &["cinder.csi.openstack.org", "manila.csi.openstack.org"],
        _ if guest.is_self_managed_azure() => &["disk.csi.azure.com", "file.csi.azure.com"],
        _ => &[],
    };
    let drivers = drivers
        .iter()
        .map(|name| Want::global(kinds::CLUSTER_CSI_DRIVER, name));
    let all = [kinds::STORAGE, kinds::SNAPSHOT_CONTROLLER]
        .map(Want::singleton)
        .into_iter()
        .chain(drivers);
    plan.wants.extend(all.map(|want| {
        want.holding(managed())
            .spec(json!({ "logLevel": "Normal", "operatorLogLevel": "Normal" }))
    }));
    Ok(())
}

/// With catalogs in the guest, the choice is its administrator's once the OperatorHub exists.
fn has_default_catalogs(config: &Config, inside: &dyn Inside) -> bool {
    let hub = inside
        .get("", &kinds::OPERATOR_HUB.named("cluster"))
        .filter(|_| !are_placed_here(config));
    hub.as_ref().map_or(
        config.field("configuration.operatorhub"),
        |hub| &hub["spec"],
    )["disableAllDefaultSources"]
        != true
}

pub fn runs_own_catalogs(config: &Config, inside: &dyn Inside) -> bool {
    !are_placed_here(config) && has_default_catalogs(config, inside)
}

pub fn catalogs(guest: &Guest, plan: &mut Plan) -> Planned {
    let (hub, wishes) = (
        Want::singleton(kinds::OPERATOR_HUB).labelled_only_if_new(),
        guest.field("configuration.operatorhub"),
    );
    let choice = json!({ "disableAllDefaultSources": (wishes["disableAllDefaultSources"] == true).then_some(true) });
    plan.add(match are_placed_here(guest) {
        true if wishes.is_null() => hub.exactly("spec", json!({})),
        true => hub.spec(choice),
        false => hub.first(json!({ "spec": choice })),
    });
    let titles = [
        ("Certified Operators", -200),
        ("Community Operators", -400),
        ("Red Hat Operators", -100),
        ("Red Hat Marketplace", -300),
    ];
    for (position, (catalog, (title, priority))) in catalogs::ALL.iter().zip(titles).enumerate() {
        let source = Want::new(kinds::CATALOG_SOURCE, "openshift-marketplace", catalog.name);
        if !has_default_catalogs(guest, guest.inside) {
            plan.add(source.unwanted_if(true));
            continue;
        }
        let mut spec = json!({
            "sourceType": "grpc",
            "displayName": title,
            "publisher": "Red Hat",
            "priority": priority,
            "grpcPodConfig": { "securityContextConfig": "restricted" },
            "updateStrategy": { "registryPoll": { "interval": "10m" } },
        });
        match are_placed_here(guest) {
            true => spec["address"] = format!("{}:{}", catalog.name, catalogs::PORT).into(),
            false => spec["image"] = index_image(guest, position)?.into(),
        }
        let placement = r#"{"effect": "PreferredDuringScheduling"}"#;
        plan.add(
            source
                .annotate("target.workload.openshift.io/management", placement)
                .exactly("spec", spec),
        );
    }
    Ok(())
}

/// As in HyperShift, the annotations that name images count only for catalogs in the control plane.
fn index_image(guest: &Guest, position: usize) -> anyhow::Result<String> {
    match guest.catalogs.get(position).unwrap_or(&Index::Pending) {
        Index::Found {
            repository, tag, ..
        } => Ok(format!("{repository}:{tag}")),
        Index::Pending => Err(waiting("the registry of the catalogs")),
        Index::Unreachable(why) | Index::Absent(why) => bail!("{why}"),
    }
}
