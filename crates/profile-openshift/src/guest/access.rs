//! Namespaces, and who may do what in the guest.

use hostplane_api::hypershift;
use serde_json::{Value, json};

use super::{Guest, MANAGED_NAMESPACE, Place, Plan, SYSTEM_NAMESPACE, Want, kinds};
use crate::component::Planned;
use crate::config::Capability;
use crate::objects::{Right, rule_for_names, rules};

const INFRA: &str = "openshift-infra";
const ROUTE_CONTROLLERS: &str = "openshift-route-controller-manager";
pub const CSI_DRIVERS: &str = "openshift-cluster-csi-drivers";
pub const READ: &str = "get list watch";
const EDIT: &str = "get list watch update";
const EVENTS: Right = ("", "events", "create patch update");

const AUTO_UPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

pub fn namespaces(guest: &Guest, plan: &mut Plan) -> Planned {
    let namespace = |name: &str| Want::global(kinds::NAMESPACE, name);
    let privileged = |name| {
        let level = |want: Want, mode| {
            want.label(&format!("pod-security.kubernetes.io/{mode}"), "privileged")
        };
        ["audit", "enforce", "warn"]
            .into_iter()
            .fold(namespace(name), level)
    };
    let monitored = |name| namespace(name).label("openshift.io/cluster-monitoring", "true");
    let plain = "apiserver authentication cloud-controller-manager controller-manager etcd kube-controller-manager \
                 kube-scheduler route-controller-manager";
    plan.wants.extend(
        plain
            .split(' ')
            .map(|name| namespace(&format!("openshift-{name}"))),
    );
    plan.add(privileged(INFRA));
    plan.add(
        privileged(SYSTEM_NAMESPACE)
            .label("security.openshift.io/scc.podSecurityLabelSync", "false"),
    );
    plan.add(monitored("openshift-kube-apiserver"));
    if guest.has(Capability::Ingress) {
        plan.add(
            monitored("openshift-ingress").label("network.openshift.io/policy-group", "ingress"),
        );
    }
    Ok(())
}

pub fn account(namespace: &str, name: &str) -> Value {
    json!({ "kind": "ServiceAccount", "namespace": namespace, "name": name })
}

fn user(name: &str) -> Value {
    json!({ "apiGroup": kinds::ROLE.group, "kind": "User", "name": name })
}

fn group(name: &str) -> Value {
    json!({ "apiGroup": kinds::ROLE.group, "kind": "Group", "name": name })
}

/// Without a namespace, it is cluster-wide.
pub fn role(namespace: &str, name: &str, rules: Vec<Value>) -> Want {
    let kind = if namespace.is_empty() {
        kinds::CLUSTER_ROLE
    } else {
        kinds::ROLE
    };
    Want::new(kind, namespace, name).exactly("rules", rules.into())
}

pub fn binding(namespace: &str, name: &str, role: &str, subjects: Vec<Value>) -> Want {
    let (kind, of) = match namespace {
        "" => (kinds::CLUSTER_ROLE_BINDING, kinds::CLUSTER_ROLE),
        _ => (kinds::ROLE_BINDING, kinds::ROLE),
    };
    let role = json!({ "roleRef": { "apiGroup": of.group, "kind": of.name, "name": role } });
    Want::new(kind, namespace, name)
        .holding(role)
        .exactly("subjects", subjects.into())
}

/// A role, and a binding of the same name.
pub fn grant(namespace: &str, name: &str, subject: Value, rules: Vec<Value>) -> [Want; 2] {
    [
        role(namespace, name, rules),
        binding(namespace, name, name, vec![subject]),
    ]
}

fn updated(want: Want) -> Want {
    want.annotate(AUTO_UPDATE, "true")
}

pub fn rights(guest: &Guest, plan: &mut Plan) -> Planned {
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
    plan.wants.extend([
        binding(
            "",
            "create-csrs-for-bootstrapping",
            "system:node-bootstrapper",
            vec![bootstrapper],
        ),
        binding(
            "",
            "system-bootstrap-node-renewal",
            renewal,
            vec![group("system:nodes")],
        ),
        binding(
            "",
            "hypershift-metrics-client",
            "system:monitoring",
            vec![user("system:serviceaccount:hypershift:prometheus")],
        ),
        binding(
            SYSTEM_NAMESPACE,
            "authentication-reader-for-authenticated-users",
            reader,
            vec![everybody],
        ),
        role(
            SYSTEM_NAMESPACE,
            election,
            rules(&[("", "configmaps leases", "create")]),
        ),
        binding(SYSTEM_NAMESPACE, election, election, electors),
        Want::new(kinds::SERVICE_ACCOUNT, INFRA, "pv-recycler-controller"),
    ]);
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
    plan.wants.extend(of_users.map(updated));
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
    plan.wants.extend([approver, updated(approver_binding)]);

    let ranges = (
        "security.openshift.io security.internal.openshift.io",
        "rangeallocations",
        "create get update",
    );
    plan.wants.extend(controller(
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
    plan.wants.extend(
        controller("podsecurity-admission-label-syncer-controller", labelling).map(updated),
    );
    let mut privileged = rules(&[("", "namespaces", READ)]);
    privileged.push(rule_for_names(
        ("", "namespaces", "patch"),
        &["default", SYSTEM_NAMESPACE, "kube-public"],
    ));
    plan.wants
        .extend(controller("privileged-namespaces-psa-label-syncer", privileged).map(updated));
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
    plan.wants.extend(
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
    plan.wants
        .extend(controller("image-trigger-controller", &triggered));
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
    plan.wants
        .extend(controller("ingress-to-route-controller", &routing));
    let (lease, leases) = ("openshift-route-controllers", kinds::LEASE.group);
    let mut leading = rules(&[(leases, "leases", "create")]);
    leading.push(rule_for_names((leases, "leases", "get update"), &[lease]));
    plan.wants.extend(grant(
        ROUTE_CONTROLLERS,
        lease,
        account(INFRA, "ingress-to-route-controller"),
        leading,
    ));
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
        plan.wants
            .extend(grant("", &role, account(namespace, name), rules(rights)).map(updated));
    }
}

/// The first administrator, the clients of the OAuth server, and how to trust it.
pub fn oauth(guest: &Guest, plan: &mut Plan) -> Planned {
    const TRUST: &str = "oauth-serving-cert";
    let hash = guest
        .facts
        .kubeadmin_hash
        .as_deref()
        .filter(|_| guest.has_oauth());
    let entry = ("kubeadmin", hash.unwrap_or_default().as_bytes());
    plan.add(
        Want::files(kinds::SECRET, SYSTEM_NAMESPACE, "kubeadmin", &[entry])
            .unwanted_if(hash.is_none()),
    );
    if let Some(hash) = hash {
        // The OAuth server looks for that Secret only at its start, and this annotation restarts it.
        let password =
            Want::new(kinds::SECRET, guest.namespace, "kubeadmin-password").at(Place::Management);
        plan.add(
            password
                .only_if_present()
                .annotate(hypershift!("kubeadmin-secret-hash"), hash),
        );
    }
    if !guest.has_oauth() {
        return Ok(());
    }
    let server = guest.facts.oauth.url();
    let client = |name: &str, redirects: Value, has_challenges: bool| {
        let fields = json!({ "grantMethod": "auto", "respondWithChallenges": has_challenges.then_some(true) });
        Want::global(kinds::OAUTH_CLIENT, &format!("openshift-{name}-client"))
            .holding(fields)
            .exactly("redirectURIs", redirects)
    };
    plan.add(
        client(
            "browser",
            json!([format!("{server}/oauth/token/display")]),
            false,
        )
        .secret_at(&["secret"]),
    );
    plan.add(client(
        "challenging",
        json!([format!("{server}/oauth/token/implicit")]),
        true,
    ));
    plan.add(client(
        "cli",
        json!(["http://127.0.0.1/callback", "http://[::1]/callback"]),
        false,
    ));

    let reading = vec![rule_for_names(("", "configmaps", READ), &[TRUST])];
    plan.wants.extend(grant(
        MANAGED_NAMESPACE,
        "system:openshift:oauth-servercert-trust",
        group("system:authenticated"),
        reading,
    ));
    let bundle = guest.source(&kinds::CONFIG_MAP.named("oauth-master-ca-bundle"))?;
    plan.add(super::copies::bundle(
        TRUST,
        bundle["data"]["ca.crt"].as_str().unwrap_or_default(),
        "apiserver-auth",
    ));
    Ok(())
}
