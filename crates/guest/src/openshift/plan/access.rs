//! Who may do what in the guest.

use hostplane_engine::Desired;
use hostplane_objects::rbac::{Right, account, group, rule_for_names, rules, user};

use super::desired::{DesiredExt, ours};
use super::input::Guest;
use super::output::Plan;
use super::rbac::{READ, binding, grant, role};
use crate::kinds;
use crate::names::{CSI_DRIVERS, SYSTEM_NAMESPACE};

const INFRA: &str = "openshift-infra";
const ROUTE_CONTROLLERS: &str = "openshift-route-controller-manager";
const EDIT: &str = "get list watch update";
const EVENTS: Right = ("", "events", "create patch update");

const AUTO_UPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

fn updated(desired: Desired) -> Desired {
    desired.annotation(AUTO_UPDATE, "true")
}

pub fn rights(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let bootstrapper =
        user("system:serviceaccount:openshift-machine-config-operator:node-bootstrapper");
    let renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    let election = "system:openshift:leader-election-lock-kube-controller-manager";
    let electors = vec![
        user("system:kube-controller-manager"),
        account(INFRA, "namespace-security-allocation-controller"),
    ];
    let (reader, everybody) = (
        "extension-apiserver-authentication-reader",
        group("system:authenticated"),
    );
    plan.add(binding(
        "",
        "create-csrs-for-bootstrapping",
        "system:node-bootstrapper",
        vec![bootstrapper],
    ));
    plan.add(binding(
        "",
        "system-bootstrap-node-renewal",
        renewal,
        vec![group("system:nodes")],
    ));
    let prometheus = user("system:serviceaccount:hypershift:prometheus");
    plan.add(binding(
        "",
        "hypershift-metrics-client",
        "system:monitoring",
        vec![prometheus],
    ));
    let system = SYSTEM_NAMESPACE;
    for desired in [
        binding(
            system,
            "authentication-reader-for-authenticated-users",
            reader,
            vec![everybody],
        ),
        role(
            system,
            election,
            rules(&[("", "configmaps leases", "create")]),
        ),
        binding(system, election, election, electors),
    ] {
        plan.add_in(system, desired);
    }
    plan.add_in(
        INFRA,
        ours(kinds::SERVICE_ACCOUNT, "pv-recycler-controller"),
    );

    let tokens = rules(&[(
        "oauth.openshift.io",
        "useroauthaccesstokens",
        "get list watch delete",
    )]);
    let of_users = grant(
        "",
        "system:openshift:useroauthaccesstoken-manager",
        group("system:authenticated:oauth"),
        tokens,
    );
    plan.extend(of_users.map(updated));
    policy_controllers(plan);
    controller_managers(plan);
    if guest.is_managed_azure() {
        managed_azure(plan);
    }
    Ok(())
}

/// Those of cluster-policy-controller.
fn policy_controllers(plan: &mut Plan) {
    let controller = |name: &str, rules| {
        grant(
            "",
            &format!("system:openshift:controller:{name}"),
            account(INFRA, name),
            rules,
        )
    };
    let (signing, namespaces) = (
        kinds::SIGNING_REQUEST.group,
        ("", "namespaces", "get list watch update patch"),
    );
    let mut approving = rules(&[
        (signing, "certificatesigningrequests", READ),
        (signing, "certificatesigningrequests/approval", "update"),
        EVENTS,
    ]);
    approving.push(rule_for_names(
        (signing, "signers", "approve"),
        &["kubernetes.io/kube-apiserver-client"],
    ));
    let [approver, approver_binding] = controller("cluster-csr-approver-controller", approving);
    plan.extend([approver, updated(approver_binding)]);

    let ranges = (
        "security.openshift.io security.internal.openshift.io",
        "rangeallocations",
        "create get update",
    );
    plan.extend(controller(
        "namespace-security-allocation-controller",
        rules(&[ranges, namespaces, EVENTS]),
    ));

    let labelling = rules(&[
        ("", "namespaces", "get list update watch patch"),
        ("", "events", "create update patch"),
        ("", "serviceaccounts", READ),
        ("security.openshift.io", "securitycontextconstraints", READ),
        (
            kinds::ROLE.group,
            "clusterroles clusterrolebindings roles rolebindings",
            READ,
        ),
    ]);
    plan.extend(
        controller("podsecurity-admission-label-syncer-controller", labelling).map(updated),
    );
    let mut privileged = rules(&[("", "namespaces", READ)]);
    privileged.push(rule_for_names(
        ("", "namespaces", "patch"),
        &["default", SYSTEM_NAMESPACE, "kube-public"],
    ));
    plan.extend(controller("privileged-namespaces-psa-label-syncer", privileged).map(updated));
}

/// Those of OpenShift's two controller managers.
fn controller_managers(plan: &mut Plan) {
    let controller = |name: &str, rights: &[Right]| {
        grant(
            "",
            &format!("system:openshift:openshift-controller-manager:{name}"),
            account(INFRA, name),
            rules(rights),
        )
    };
    let deploying = rules(&[
        (
            "",
            "replicationcontrollers",
            "get list watch update patch delete",
        ),
        ("", "replicationcontrollers/scale", "get update"),
        ("", "pods", "create get list watch"),
        ("", "pods/log", "get"),
        ("", "events", "create list"),
        (
            " image.openshift.io",
            "imagestreamtags imagetags",
            "create update",
        ),
    ]);
    plan.extend(
        grant(
            "",
            "system:deployer",
            account(INFRA, "default-rolebindings-controller"),
            deploying,
        )
        .map(updated),
    );
    let triggered = [
        ("apps.openshift.io", "deploymentconfigs", EDIT),
        ("build.openshift.io", "buildconfigs", EDIT),
        ("apps", "deployments daemonsets statefulsets", EDIT),
        ("batch", "cronjobs", EDIT),
    ];
    plan.extend(controller("image-trigger-controller", &triggered));
    // route-controller-manager runs, and needs its lease, also without the capability Ingress.
    let routing = [
        ("", "secrets services", READ),
        ("networking.k8s.io", "ingress", READ),
        ("networking.k8s.io", "ingresses/status", "update"),
        (
            kinds::ROUTE.group,
            "routes",
            "create delete patch update get list watch",
        ),
        (kinds::ROUTE.group, "routes/custom-host", "create update"),
        EVENTS,
    ];
    plan.extend(controller("ingress-to-route-controller", &routing));
    let (lease, leases) = ("openshift-route-controllers", kinds::LEASE.group);
    let mut leading = rules(&[(leases, "leases", "create")]);
    leading.push(rule_for_names((leases, "leases", "get update"), &[lease]));
    let holder = account(INFRA, "ingress-to-route-controller");
    for desired in grant(ROUTE_CONTROLLERS, lease, holder, leading) {
        plan.add_in(ROUTE_CONTROLLERS, desired);
    }
}

fn managed_azure(plan: &mut Plan) {
    const NETWORK: &str = "openshift-cloud-network-config-controller";
    let secrets = ("", "secrets", "get");
    let disks = [
        secrets,
        ("", "nodes", "get list patch update watch"),
        ("storage.k8s.io", "csinodes", "get"),
    ];
    let accounts: [(_, _, _, &[Right]); 3] = [
        (
            "openshift",
            CSI_DRIVERS,
            "azure-disk-csi-driver-node-sa",
            &disks,
        ),
        (
            "serviceaccount",
            CSI_DRIVERS,
            "azure-file-csi-driver-node-sa",
            &[secrets],
        ),
        (
            "serviceaccount",
            NETWORK,
            "cloud-network-config-controller",
            &[("", "events", "get create")],
        ),
    ];
    for (prefix, namespace, name, rights) in accounts {
        let role = format!("system:{prefix}:{namespace}:{name}");
        plan.extend(grant("", &role, account(namespace, name), rules(rights)).map(updated));
    }
}
