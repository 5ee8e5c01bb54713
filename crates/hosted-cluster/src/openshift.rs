//! The operator that an OpenShift control plane has to itself, from its release's own image.

use std::collections::BTreeSet;

use hostplane_api::hosted_cluster::Spec;
use hostplane_api::hypershift;
use hostplane_api::workers::OPERATOR_IMAGE;
use hostplane_control_plane::{MetricsSet, Settings, signing_key};
use hostplane_engine::object::{Fields, data, encode_data};
use hostplane_engine::{Component, ComponentName, Manifest, Namespace, ObjectId, kinds};
use hostplane_release::registry::Registry;
use hostplane_runtime::describe;
use hostplane_runtime::links::{self, CONTROL_PLANE_OPERATOR as NAME, TOKEN_MINTER};
use serde_json::{Value, json};

use crate::copies;
use crate::references::{PULL_SECRET, SIGNING_KEY};
use crate::refusal::Refusal;

pub const CREDENTIALS: ComponentName = ComponentName("credentials");
const PAYLOAD_TAG: &str = "hypershift";
const TOKEN_FOLDER: &str = "/var/run/secrets/openshift/serviceaccount";
const AWS_OPERATOR_SECRET: &str = "control-plane-operator-creds";

/// Each Secret, and where the spec has its role.
const AWS_ROLES: [(&str, &str); 6] = [
    (
        AWS_OPERATOR_SECRET,
        "/platform/aws/rolesRef/controlPlaneOperatorARN",
    ),
    (
        "cloud-controller-creds",
        "/platform/aws/rolesRef/kubeCloudControllerARN",
    ),
    (
        "cloud-network-config-controller-creds",
        "/platform/aws/rolesRef/networkARN",
    ),
    ("ebs-cloud-credentials", "/platform/aws/rolesRef/storageARN"),
    ("kms-creds", "/secretEncryption/kms/aws/auth/awsKms"),
    (
        "node-management-creds",
        "/platform/aws/rolesRef/nodePoolManagementARN",
    ),
];

/// Groups, resources and verbs. The operator hands parts of these on to its own components.
const RIGHTS: [(&str, &str, &str); 12] = [
    (
        "hypershift.openshift.io certificates.hypershift.openshift.io route.openshift.io image.openshift.io \
         monitoring.coreos.com monitoring.rhobs cluster.x-k8s.io infrastructure.cluster.x-k8s.io \
         capi-provider.agent-install.openshift.io",
        "*",
        "*",
    ),
    (
        "",
        "configmaps configmaps/finalizers endpoints events nodes persistentvolumeclaims pods pods/log secrets serviceaccounts services",
        "*",
    ),
    ("apps", "deployments replicasets statefulsets", "*"),
    ("batch", "cronjobs jobs", "*"),
    ("policy", "poddisruptionbudgets", "*"),
    ("coordination.k8s.io", "leases", "*"),
    (
        "discovery.k8s.io",
        "endpointslices endpointslices/restricted",
        "*",
    ),
    (
        "rbac.authorization.k8s.io",
        "rolebindings roles",
        "get list watch create update patch delete",
    ),
    (
        "apiextensions.k8s.io",
        "customresourcedefinitions",
        "get list watch",
    ),
    (
        "kubevirt.io",
        "virtualmachineinstances virtualmachines virtualmachines/finalizers",
        "*",
    ),
    (
        "cdi.kubevirt.io snapshot.storage.k8s.io",
        "datavolumes volumesnapshots",
        "get create delete",
    ),
    (
        "subresources.kubevirt.io",
        "virtualmachineinstances/addvolume virtualmachineinstances/removevolume virtualmachines/addvolume \
         virtualmachines/removevolume",
        "update",
    ),
];

/// Annotations of the HostedCluster that the operator takes as variables.
const VARIABLES: [(&str, &str); 2] = [
    ("CERTIFICATE_VALIDITY", hypershift!("certificate-validity")),
    (
        "CERTIFICATE_RENEWAL_PERCENTAGE",
        hypershift!("certificate-renewal"),
    ),
];

/// The Secrets that OpenShift's operator makes once, and takes for its own if they exist.
const KEYS: &str = "root-ca cluster-signer-ca etcd-metrics-signer etcd-signer hcco-signer ignition-server-ca-cert \
    kas-aggregator-client-signer konnectivity-signer kube-apiserver-to-kubelet-signer kube-control-plane-signer \
    kubeadmin-password sa-signing-key system-admin-signer";

pub fn own_secrets() -> BTreeSet<ObjectId> {
    KEYS.split_whitespace()
        .chain(AWS_ROLES.map(|(name, _)| name))
        .map(|name| kinds::SECRET.named(name))
        .collect()
}

/// That operator would make new keys for a control plane that comes back without them.
pub fn check_keys_remain(
    inner: Namespace,
    hosted: &Value,
    running: Option<&Value>,
) -> Result<(), Refusal> {
    let has_served = hosted["status"]["version"]["history"]
        .items()
        .iter()
        .any(|update| update["state"] == "Completed");
    // With an owner, it is about to be collected.
    let is_restored = |key: Value| key["metadata"]["ownerReferences"].items().is_empty();
    if running.is_none()
        && has_served
        && !inner
            .get(&kinds::SECRET.named("root-ca"))
            .is_some_and(is_restored)
    {
        return Err(Refusal::Configuration(format!(
            "the control plane is gone from namespace {}; restore its Secrets there, without their owners",
            inner.name
        )));
    }
    Ok(())
}

pub struct Operator<'a> {
    pub settings: &'a Settings,
    pub image: String,
    pub release: String,
    pub architecture: &'static str,
}

impl<'a> Operator<'a> {
    pub async fn look_up(
        registry: &Registry,
        home: Namespace<'_>,
        hosted: &Value,
        spec: &Spec,
        settings: &'a Settings,
    ) -> Result<Self, Refusal> {
        let secret = home
            .get(&kinds::SECRET.named(&spec.pull_secret.name))
            .unwrap_or_default();
        let credentials = data(kinds::SECRET, &secret)
            .remove(hostplane_api::PULL_SECRET_ENTRY)
            .unwrap_or_default();
        let payload = async |field: &str, image: &str| {
            let refused =
                |error| Refusal::Release(format!("spec.{field}.image: {}", describe(&error)));
            registry.payload(image, &credentials).await.map_err(refused)
        };
        let architecture = match &payload("release", &spec.release.image).await?.architectures[..] {
            [one] => ["AMD64", "ARM64", "PPC64LE", "S390X"]
                .into_iter()
                .find(|known| known.eq_ignore_ascii_case(one))
                .ok_or_else(|| {
                    Refusal::Release(format!(
                        "spec.release.image: {one:?} is no known architecture"
                    ))
                })?,
            _ => "Multi",
        };
        let (field, release) = match &spec.control_plane_release {
            Some(release) => ("controlPlaneRelease", &release.image),
            None => ("release", &spec.release.image),
        };
        let own = payload(field, release)
            .await?
            .images
            .get(PAYLOAD_TAG)
            .map(|image| settings.overrides.rewrite_registry(image));
        let image = hosted.annotation(OPERATOR_IMAGE).map(String::from).or(own).ok_or_else(|| {
            Refusal::Release(format!(
                "spec.{field}.image: it has no image {PAYLOAD_TAG}; name one in {OPERATOR_IMAGE}"
            ))
        })?;
        Ok(Self {
            settings,
            image,
            release: release.clone(),
            architecture,
        })
    }

    /// The Deployment has no owner, since it must outlive the control plane to finalize it.
    pub fn plan(&self, hosted: &Value, spec: &Value) -> [Component; 2] {
        let mut credentials = Component {
            needs: vec![copies::INWARD],
            ..Component::new(CREDENTIALS)
        };
        if !spec["serviceAccountSigningKey"]["name"].text().is_empty() {
            credentials.add(signing_key(Some(kinds::SECRET.named(SIGNING_KEY))));
        }
        for (name, role) in AWS_ROLES {
            let role = spec
                .pointer(role)
                .and_then(Value::as_str)
                .filter(|role| !role.is_empty());
            credentials.objects.extend(role.map(|role| {
                aws_credentials(name, role, spec["platform"]["aws"]["region"].text()).into()
            }));
        }
        let mut operator = Component {
            needs: vec![CREDENTIALS],
            ..Component::new(ComponentName(NAME))
        };
        operator
            .objects
            .extend(hostplane_control_plane::service_account(NAME, &RIGHTS).map(Into::into));
        operator.add(self.deployment(hosted, spec));
        [credentials, operator]
    }

    fn deployment(&self, hosted: &Value, spec: &Value) -> Manifest {
        let mut containers = vec![self.operator(hosted, spec)];
        let mut volumes = vec![json!({ "name": "tmp-dir", "emptyDir": {} })];
        if spec["platform"]["type"] == "AWS" {
            containers.push(self.token_minter());
            volumes.push(json!({ "name": "cloud-token", "emptyDir": { "medium": "Memory" } }));
            volumes
                .push(json!({ "name": "provider-creds", "secret": { "secretName": AWS_OPERATOR_SECRET } }));
        }
        if let Some(bundle) = spec["additionalTrustBundle"].get("name") {
            // Under its own name it would take the place of the public authorities.
            let items = json!([{ "key": "ca-bundle.crt", "path": "user-ca-bundle.pem" }]);
            volumes.push(
                json!({ "name": "trusted-ca", "configMap": { "name": bundle, "items": items } }),
            );
        }
        let folders = [
            ("tmp-dir", "/tmp"),
            ("cloud-token", TOKEN_FOLDER),
            ("provider-creds", "/etc/provider"),
            ("trusted-ca", "/etc/pki/tls/certs"),
        ];
        let mounted = folders
            .iter()
            .filter(|(name, _)| volumes.iter().any(|volume| volume["name"] == *name));
        let mounts: Value = mounted
            .map(|(name, path)| json!({ "name": name, "mountPath": path }))
            .collect();
        containers
            .iter_mut()
            .for_each(|container| container["volumeMounts"] = mounts.clone());

        let mut pod = json!({
            "serviceAccountName": NAME,
            "imagePullSecrets": [{ "name": PULL_SECRET }],
            "priorityClassName": "hypershift-control-plane",
            "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
            "containers": containers,
            "volumes": volumes,
        });
        crate::control_plane::memory_limits(hosted).apply(&mut pod, "2Gi");
        if let Some(user) = self.settings.run_as_user {
            pod["securityContext"]["runAsUser"] = user.into();
        }
        for field in ["nodeSelector", "tolerations"]
            .into_iter()
            .filter(|field| !spec[field].is_null())
        {
            pod[field] = spec[field].clone();
        }
        let labels = json!({
            "app": NAME,
            "name": NAME,
            hypershift!("control-plane-component"): NAME,
            hypershift!("need-management-kas-access"): "true",
        });
        let replicas = u8::from(
            !hosted
                .annotation(hypershift!("debug-deployments"))
                .unwrap_or_default()
                .split(',')
                .any(|name| name.trim() == NAME),
        );
        let template = json!({ "metadata": { "labels": labels }, "spec": pod });
        let spec = json!({ "replicas": replicas, "selector": { "matchLabels": { "name": NAME } }, "template": template });
        Manifest::new(kinds::DEPLOYMENT, NAME, json!({ "spec": spec }))
    }

    fn operator(&self, hosted: &Value, spec: &Value) -> Value {
        let registries = self
            .settings
            .overrides
            .registries
            .iter()
            .map(|(from, to)| format!("{from}={to}"));
        let registries =
            Some(registries.collect::<Vec<_>>().join(",")).filter(|pairs| !pairs.is_empty());
        let mut args = [
            "run",
            "--namespace",
            "$(MY_NAMESPACE)",
            "--deployment-name",
            NAME,
            "--metrics-addr",
            "0.0.0.0:8080",
        ]
        .map(String::from)
        .to_vec();
        args.push(format!(
            "--registry-overrides={}",
            registries.as_deref().unwrap_or("=")
        ));
        args.extend(
            hosted
                .annotation(hypershift!("image-overrides"))
                .map(|images| format!("--image-overrides={images}")),
        );

        let roles = [
            "CONTROL_PLANE_OPERATOR",
            "HOSTED_CLUSTER_CONFIG_OPERATOR",
            "SOCKS5_PROXY",
            "AVAILABILITY_PROBER",
            "TOKEN_MINTER",
        ];
        let own = |name, field| json!({ "name": name, "valueFrom": { "fieldRef": { "apiVersion": "v1", "fieldPath": field } } });
        let mut env = vec![
            own("MY_NAMESPACE", "metadata.namespace"),
            own("POD_NAME", "metadata.name"),
        ];
        let mut set = |name: &str, value: &str| env.push(json!({ "name": name, "value": value }));
        roles
            .iter()
            .for_each(|role| set(&format!("{role}_IMAGE"), &self.image));
        set("OPERATE_ON_RELEASE_IMAGE", &self.release);
        set(
            "METRICS_SET",
            self.settings
                .monitoring
                .map_or(MetricsSet::default(), |monitoring| monitoring.set)
                .name(),
        );
        self.settings
            .run_as_user
            .inspect(|user| set("DEFAULT_SECURITY_CONTEXT_UID", &user.to_string()));
        self.settings
            .inherited_variables
            .iter()
            .for_each(|(name, value)| set(name, value));
        for (name, annotation) in VARIABLES {
            hosted
                .annotation(annotation)
                .inspect(|value| set(name, value));
        }
        if spec["platform"]["type"] == "AWS" {
            set("AWS_SHARED_CREDENTIALS_FILE", "/etc/provider/credentials");
            set("AWS_REGION", spec["platform"]["aws"]["region"].text());
            set("AWS_SDK_LOAD_CONFIG", "true");
        }

        let probe = |path| json!({ "httpGet": { "path": path, "port": 6060 }, "timeoutSeconds": 10, "failureThreshold": 12 });
        let mut container = self.container(NAME, args, "80Mi");
        container["env"] = env.into();
        container["ports"] =
            json!([{ "name": "metrics", "containerPort": 8080, "protocol": "TCP" }]);
        (container["livenessProbe"], container["readinessProbe"]) =
            (probe("/healthz"), probe("/readyz"));
        container
    }

    /// Reads the guest's kubeconfig through the API, since that Secret comes only after this pod.
    fn token_minter(&self) -> Value {
        let args = vec![
            TOKEN_MINTER.into(),
            "--service-account-namespace=kube-system".into(),
            format!("--service-account-name={NAME}"),
            "--token-audience=openshift".into(),
            format!("--token-file={TOKEN_FOLDER}/token"),
            "--kubeconfig-secret-namespace=$(MY_NAMESPACE)".into(),
            "--kubeconfig-secret-name=service-network-admin-kubeconfig".into(),
        ];
        let mut container = self.container("cloud-token-minter", args, "30Mi");
        container["env"] = json!([{ "name": "MY_NAMESPACE", "valueFrom": { "fieldRef": { "fieldPath": "metadata.namespace" } } }]);
        container
    }

    fn container(&self, name: &str, args: Vec<String>, memory: &str) -> Value {
        json!({
            "name": name,
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "command": [links::path(NAME)],
            "args": args,
            "resources": { "requests": { "cpu": "10m", "memory": memory } },
            "securityContext": { "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } },
            "terminationMessagePolicy": "FallbackToLogsOnError",
        })
    }
}

fn aws_credentials(name: &str, role: &str, region: &str) -> Manifest {
    // A line break would start a setting of the user's choice, such as a program to run.
    let [role, region] = [role, region].map(|text| text.replace(char::is_control, ""));
    let profile = format!(
        "[default]\nrole_arn = {role}\nweb_identity_token_file = {TOKEN_FOLDER}/token\nsts_regional_endpoints = regional\nregion = {region}\n"
    );
    let entries = encode_data(
        kinds::SECRET,
        &[("credentials".into(), profile.into_bytes())].into(),
    );
    Manifest::new(kinds::SECRET, name, json!({ "data": entries }))
}
