//! The server that checks the installer's custom resources. The API server reaches it as an aggregated API.

use hostplane_api::{TlsProfile, agent_service};
use hostplane_engine::{Kind, Manifest, ObjectId, kinds};
use serde_json::json;

use super::image_service::INJECT_SERVICE_AUTHORITY;
use super::pod::{Container, probe, source, workload};
use super::{Plan, network};
use crate::context::Context;
use crate::names::{ADMISSION, ADMISSION_PORT};
use crate::problem::Reason;
use crate::settings::Settings;

const GROUP: &str = "admission.agentinstall.openshift.io";
pub const API_SERVICE: &str = "v1.admission.agentinstall.openshift.io";
pub const ROLE: &str = "system:openshift:assisted-installer:agentinstalladmission";
pub const BINDING: &str = "agentinstalladmission-agentinstall-agentinstalladmission";

struct Webhook {
    kind: &'static Kind,
    name: &'static str,
    /// The group and plural of what it checks.
    subject: (&'static str, &'static str),
    operations: &'static [&'static str],
}

const INSTALLS: (&str, &str) = ("extensions.hive.openshift.io", "agentclusterinstalls");
const WRITES: &[&str] = &["UPDATE", "CREATE"];
const WEBHOOKS: [Webhook; 4] = [
    Webhook {
        kind: kinds::VALIDATING_WEBHOOKS,
        name: "agentclusterinstallvalidators",
        subject: INSTALLS,
        operations: WRITES,
    },
    Webhook {
        kind: kinds::VALIDATING_WEBHOOKS,
        name: "infraenvvalidators",
        subject: (agent_service::GROUP, "infraenvs"),
        operations: WRITES,
    },
    Webhook {
        kind: kinds::VALIDATING_WEBHOOKS,
        name: "agentvalidators",
        subject: (agent_service::GROUP, "agents"),
        operations: &["UPDATE"],
    },
    Webhook {
        kind: kinds::MUTATING_WEBHOOKS,
        name: "agentclusterinstallmutators",
        subject: INSTALLS,
        operations: WRITES,
    },
];

impl Webhook {
    fn id(&self) -> ObjectId {
        self.kind.named(format!("{}.{GROUP}", self.name))
    }

    fn configuration(&self) -> Manifest {
        let (name, (group, plural)) = (self.id().name, self.subject);
        let service = json!({ "namespace": "default", "name": "kubernetes", "path": format!("/apis/{GROUP}/v1/{}", self.name) });
        let rule = json!({ "operations": self.operations, "apiGroups": [group], "apiVersions": ["v1beta1"], "resources": [plural] });
        let webhook = json!({
            "name": name,
            "clientConfig": { "service": service },
            "rules": [rule],
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        Manifest::new(self.kind, &name, json!({ "webhooks": [webhook] }))
            .shared()
            .ownerless()
    }
}

/// What garbage collection would leave behind. The webhooks come first: without their server they refuse every write.
pub fn ownerless() -> impl Iterator<Item = ObjectId> {
    let rights = [
        kinds::CLUSTER_ROLE_BINDING.named(BINDING),
        kinds::CLUSTER_ROLE.named(ROLE),
        kinds::SERVICE_ACCOUNT.named(ADMISSION),
    ];
    WEBHOOKS.iter().map(Webhook::id).chain(rights)
}

pub fn plan(context: &Context, tls: Option<&TlsProfile>, plan: &mut Plan) {
    let settings = context.settings;
    for (name, reason, kind) in [
        (
            "validating-webhooks",
            Reason::VALIDATING_WEBHOOK,
            kinds::VALIDATING_WEBHOOKS,
        ),
        (
            "mutating-webhook",
            Reason::MUTATING_WEBHOOK,
            kinds::MUTATING_WEBHOOKS,
        ),
    ] {
        let webhooks = WEBHOOKS.iter().filter(|webhook| webhook.kind == kind);
        plan.component(name, reason)
            .objects
            .extend(webhooks.map(|webhook| webhook.configuration().into()));
    }
    let service = network::service(
        context,
        ADMISSION,
        ADMISSION,
        &[(ADMISSION.into(), 443, ADMISSION_PORT)],
    );
    plan.add("admission-service", Reason::ADMISSION_SERVICE, service);
    let account = Manifest::new(kinds::SERVICE_ACCOUNT, ADMISSION, json!({}))
        .shared()
        .ownerless();
    let account = plan
        .add("admission-account", Reason::ADMISSION_ACCOUNT, account)
        .name;
    let role = plan
        .add("admission-role", Reason::ADMISSION_ROLE, role())
        .name;
    // Only a role that exists can be bound.
    plan.add(
        "admission-binding",
        Reason::ADMISSION_BINDING,
        binding(settings),
    )
    .needs
    .push(role);
    plan.add(
        "admission-pods",
        Reason::ADMISSION_DEPLOYMENT,
        deployment(settings, tls),
    )
    .needs
    .push(account);
    plan.add(
        "admission-api",
        Reason::ADMISSION_API,
        api_service(settings),
    );
}

fn role() -> Manifest {
    let read: &[&str] = &["get", "list", "watch"];
    let rules = [
        ("", "configmaps", read),
        ("", "namespaces", read),
        (
            kinds::VALIDATING_WEBHOOKS.group,
            kinds::VALIDATING_WEBHOOKS.plural,
            read,
        ),
        ("authorization.k8s.io", "subjectaccessreviews", &["create"]),
        ("hive.openshift.io", "clusterdeployments", &["get"]),
    ];
    let rules = rules
        .map(|(group, plural, verbs)| json!({ "apiGroups": [group], "resources": [plural], "verbs": verbs }));
    Manifest::new(kinds::CLUSTER_ROLE, ROLE, json!({ "rules": rules })).ownerless()
}

fn binding(settings: &Settings) -> Manifest {
    let body = json!({
        "roleRef": { "apiGroup": kinds::CLUSTER_ROLE.group, "kind": kinds::CLUSTER_ROLE.name, "name": ROLE },
        "subjects": [{ "kind": kinds::SERVICE_ACCOUNT.name, "namespace": settings.namespace, "name": ADMISSION }],
    });
    Manifest::new(kinds::CLUSTER_ROLE_BINDING, BINDING, body).ownerless()
}

fn deployment(settings: &Settings, tls: Option<&TlsProfile>) -> Manifest {
    let folder = "/var/serving-cert";
    let mut command = vec![
        "/assisted-service-admission".to_owned(),
        format!("--secure-port={ADMISSION_PORT}"),
        "--audit-log-path=-".into(),
        format!("--tls-cert-file={folder}/tls.crt"),
        format!("--tls-private-key-file={folder}/tls.key"),
    ];
    command.extend(tls.into_iter().flat_map(TlsProfile::flags));
    let mut container = Container::new(ADMISSION, &settings.images.service, &[ADMISSION_PORT]);
    container.set("command", command.into());
    container.set("readinessProbe", probe("/healthz", ADMISSION_PORT, true));
    container.mount(
        "serving-cert",
        folder,
        source(&kinds::SECRET.named(ADMISSION)),
    );
    let mut spec = workload(
        &json!({ "app": ADMISSION, ADMISSION: "true" }),
        ADMISSION,
        settings,
        vec![container],
    );
    spec["replicas"] = 2.into();
    spec["strategy"] = json!({ "type": "Recreate" });
    Manifest::new(kinds::DEPLOYMENT, ADMISSION, json!({ "spec": spec }))
}

fn api_service(
    Settings {
        namespace,
        is_openshift,
        ..
    }: &Settings,
) -> Manifest {
    let injection = match is_openshift {
        true => json!({ INJECT_SERVICE_AUTHORITY: "true" }),
        false => json!({ "cert-manager.io/inject-ca-from": format!("{namespace}/{ADMISSION}") }),
    };
    let spec = json!({
        "group": GROUP,
        "version": "v1",
        "groupPriorityMinimum": 1000,
        "versionPriority": 15,
        "service": { "namespace": namespace, "name": ADMISSION },
    });
    // The injector writes `caBundle`.
    Manifest::new(
        kinds::API_SERVICE,
        API_SERVICE,
        json!({ "metadata": { "annotations": injection }, "spec": spec }),
    )
    .shared()
}
