//! The kinds of object that Hostplane reads or writes.

use crate::{GROUP, Kind, VERSION, agent_service, control_plane_provider, restore};

const ADMISSION: &str = "admissionregistration.k8s.io";
const CLUSTER_API: &str = "cluster.x-k8s.io";
const GATEWAY_API: &str = "gateway.networking.k8s.io";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";
const AGENT_PROVIDER: &str = "capi-provider.agent-install.openshift.io";
const RBAC: &str = "rbac.authorization.k8s.io";

macro_rules! kinds {
    (namespaced: $is_namespaced:literal; $($constant:ident = $name:literal, $group:expr, $version:expr, $plural:literal;)*) => {$(
        pub const $constant: &Kind =
            &Kind { name: $name, group: $group, version: $version, plural: $plural, is_namespaced: $is_namespaced };
    )*};
}

kinds! {
    namespaced: true;
    AUTOSCALER = "VerticalPodAutoscaler", "autoscaling.k8s.io", "v1", "verticalpodautoscalers";
    AWS_ENDPOINT_SERVICE = "AWSEndpointService", GROUP, VERSION, "awsendpointservices";
    CERTIFICATE = "Certificate", "cert-manager.io", "v1", "certificates";
    CLAIM = "PersistentVolumeClaim", "", "v1", "persistentvolumeclaims";
    COMPONENT = "ControlPlaneComponent", GROUP, VERSION, "controlplanecomponents";
    CONFIG_MAP = "ConfigMap", "", "v1", "configmaps";
    CONTROL_PLANE = "HostedControlPlane", GROUP, VERSION, "hostedcontrolplanes";
    CRON_JOB = "CronJob", "batch", "v1", "cronjobs";
    DAEMON_SET = "DaemonSet", "apps", "v1", "daemonsets";
    DEPLOYMENT = "Deployment", "apps", "v1", "deployments";
    DISRUPTION_BUDGET = "PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets";
    ENDPOINTS = "Endpoints", "", "v1", "endpoints";
    ENDPOINT_SLICE = "EndpointSlice", "discovery.k8s.io", "v1", "endpointslices";
    EVENT = "Event", "", "v1", "events";
    GATEWAY = "Gateway", GATEWAY_API, "v1", "gateways";
    HOSTED_CLUSTER = "HostedCluster", GROUP, VERSION, "hostedclusters";
    IMAGE_STREAM = "ImageStream", "image.openshift.io", "v1", "imagestreams";
    ISSUER = "Issuer", "cert-manager.io", "v1", "issuers";
    JOB = "Job", "batch", "v1", "jobs";
    LEASE = "Lease", "coordination.k8s.io", "v1", "leases";
    NETWORK_INGRESS = "Ingress", "networking.k8s.io", "v1", "ingresses";
    NETWORK_POLICY = "NetworkPolicy", "networking.k8s.io", "v1", "networkpolicies";
    NODE_POOL = "NodePool", GROUP, VERSION, "nodepools";
    POD = "Pod", "", "v1", "pods";
    POD_MONITOR = "PodMonitor", "monitoring.coreos.com", "v1", "podmonitors";
    PROMETHEUS_RULE = "PrometheusRule", "monitoring.coreos.com", "v1", "prometheusrules";
    RESTORE = "ControlPlaneRestore", restore::GROUP, restore::VERSION, "controlplanerestores";
    RHOBS_POD_MONITOR = "PodMonitor", "monitoring.rhobs", "v1", "podmonitors";
    RHOBS_PROMETHEUS_RULE = "PrometheusRule", "monitoring.rhobs", "v1", "prometheusrules";
    RHOBS_SERVICE_MONITOR = "ServiceMonitor", "monitoring.rhobs", "v1", "servicemonitors";
    ROLE = "Role", RBAC, "v1", "roles";
    ROLE_BINDING = "RoleBinding", RBAC, "v1", "rolebindings";
    ROUTE = "Route", "route.openshift.io", "v1", "routes";
    SECRET = "Secret", "", "v1", "secrets";
    SECRET_PROVIDER_CLASS = "SecretProviderClass", "secrets-store.csi.x-k8s.io", "v1", "secretproviderclasses";
    SERVICE = "Service", "", "v1", "services";
    SERVICE_ACCOUNT = "ServiceAccount", "", "v1", "serviceaccounts";
    SERVICE_MONITOR = "ServiceMonitor", "monitoring.coreos.com", "v1", "servicemonitors";
    STATEFUL_SET = "StatefulSet", "apps", "v1", "statefulsets";
    TLS_ROUTE = "TLSRoute", GATEWAY_API, "v1", "tlsroutes";
    UPGRADE = "ClusterUpgrade", restore::GROUP, restore::VERSION, "clusterupgrades";
}

/// The kinds that run a component's pods.
pub const WORKLOADS: [&Kind; 4] = [STATEFUL_SET, DEPLOYMENT, JOB, CRON_JOB];

kinds! {
    namespaced: false;
    STORAGE_CLASS = "StorageClass", "storage.k8s.io", "v1", "storageclasses";
    ADMISSION_POLICY = "ValidatingAdmissionPolicy", ADMISSION, "v1", "validatingadmissionpolicies";
    ADMISSION_POLICY_BINDING =
        "ValidatingAdmissionPolicyBinding", ADMISSION, "v1", "validatingadmissionpolicybindings";
    AGENT_SERVICE_CONFIG = "AgentServiceConfig", agent_service::GROUP, VERSION, "agentserviceconfigs";
    API_SERVER = "APIServer", "config.openshift.io", "v1", "apiservers";
    API_SERVICE = "APIService", "apiregistration.k8s.io", "v1", "apiservices";
    CLUSTER_ROLE = "ClusterRole", RBAC, "v1", "clusterroles";
    CLUSTER_ROLE_BINDING = "ClusterRoleBinding", RBAC, "v1", "clusterrolebindings";
    CLUSTER_VERSION = "ClusterVersion", "config.openshift.io", "v1", "clusterversions";
    DEFINITION = "CustomResourceDefinition", "apiextensions.k8s.io", "v1", "customresourcedefinitions";
    MUTATING_WEBHOOKS = "MutatingWebhookConfiguration", ADMISSION, "v1", "mutatingwebhookconfigurations";
    NAMESPACE = "Namespace", "", "v1", "namespaces";
    NODE = "Node", "", "v1", "nodes";
    PRIORITY_CLASS = "PriorityClass", "scheduling.k8s.io", "v1", "priorityclasses";
    SECURITY_CONSTRAINTS =
        "SecurityContextConstraints", "security.openshift.io", "v1", "securitycontextconstraints";
    SIGNING_REQUEST =
        "CertificateSigningRequest", "certificates.k8s.io", "v1", "certificatesigningrequests";
    VALIDATING_WEBHOOKS =
        "ValidatingWebhookConfiguration", ADMISSION, "v1", "validatingwebhookconfigurations";
}

// Cluster API and its providers.
kinds! {
    namespaced: true;
    AGENT = "Agent", "agent-install.openshift.io", "v1beta1", "agents";
    AGENT_CLUSTER = "AgentCluster", AGENT_PROVIDER, "v1beta1", "agentclusters";
    AGENT_MACHINE_TEMPLATE = "AgentMachineTemplate", AGENT_PROVIDER, "v1beta1", "agentmachinetemplates";
    AWS_CLUSTER = "AWSCluster", INFRASTRUCTURE, "v1beta2", "awsclusters";
    AWS_MACHINE = "AWSMachine", INFRASTRUCTURE, "v1beta2", "awsmachines";
    AWS_MACHINE_TEMPLATE = "AWSMachineTemplate", INFRASTRUCTURE, "v1beta2", "awsmachinetemplates";
    AZURE_CLUSTER = "AzureCluster", INFRASTRUCTURE, "v1beta1", "azureclusters";
    AZURE_IDENTITY = "AzureClusterIdentity", INFRASTRUCTURE, "v1beta1", "azureclusteridentities";
    AZURE_MACHINE_TEMPLATE = "AzureMachineTemplate", INFRASTRUCTURE, "v1beta1", "azuremachinetemplates";
    CAPI_CLUSTER = "Cluster", CLUSTER_API, "v1beta2", "clusters";
    DATA_VOLUME = "DataVolume", "cdi.kubevirt.io", "v1beta1", "datavolumes";
    KUBEVIRT_CLUSTER = "KubevirtCluster", INFRASTRUCTURE, "v1alpha1", "kubevirtclusters";
    KUBEVIRT_MACHINE = "KubevirtMachine", INFRASTRUCTURE, "v1alpha1", "kubevirtmachines";
    KUBEVIRT_MACHINE_TEMPLATE =
        "KubevirtMachineTemplate", INFRASTRUCTURE, "v1alpha1", "kubevirtmachinetemplates";
    MACHINE = "Machine", CLUSTER_API, "v1beta2", "machines";
    MACHINE_DEPLOYMENT = "MachineDeployment", CLUSTER_API, "v1beta2", "machinedeployments";
    MACHINE_HEALTH_CHECK = "MachineHealthCheck", CLUSTER_API, "v1beta2", "machinehealthchecks";
    MACHINE_SET = "MachineSet", CLUSTER_API, "v1beta2", "machinesets";
    OPENSTACK_IMAGE = "Image", "openstack.k-orc.cloud", "v1alpha1", "images";
    OPENSTACK_CLUSTER = "OpenStackCluster", INFRASTRUCTURE, "v1beta1", "openstackclusters";
    OPENSTACK_MACHINE_TEMPLATE =
        "OpenStackMachineTemplate", INFRASTRUCTURE, "v1beta1", "openstackmachinetemplates";
    PROVIDED_CONTROL_PLANE =
        "HostplaneControlPlane", control_plane_provider::GROUP, control_plane_provider::VERSION, "hostplanecontrolplanes";
    POWERVS_CLUSTER = "IBMPowerVSCluster", INFRASTRUCTURE, "v1beta2", "ibmpowervsclusters";
    POWERVS_IMAGE = "IBMPowerVSImage", INFRASTRUCTURE, "v1beta2", "ibmpowervsimages";
    POWERVS_MACHINE_TEMPLATE =
        "IBMPowerVSMachineTemplate", INFRASTRUCTURE, "v1beta2", "ibmpowervsmachinetemplates";
}

/// Cluster API before 1.11 serves only these. A controller names the kinds above, and the engine
/// [falls back](Kind::fallback).
pub mod v1beta1 {
    use super::{CLUSTER_API, Kind};

    kinds! {
        namespaced: true;
        CAPI_CLUSTER = "Cluster", CLUSTER_API, "v1beta1", "clusters";
        MACHINE = "Machine", CLUSTER_API, "v1beta1", "machines";
        MACHINE_DEPLOYMENT = "MachineDeployment", CLUSTER_API, "v1beta1", "machinedeployments";
        MACHINE_HEALTH_CHECK = "MachineHealthCheck", CLUSTER_API, "v1beta1", "machinehealthchecks";
        MACHINE_SET = "MachineSet", CLUSTER_API, "v1beta1", "machinesets";
    }
}

impl Kind {
    /// The earlier version that stands in for this one while a cluster serves only that.
    pub fn fallback(&self) -> Option<&'static Self> {
        match self {
            CAPI_CLUSTER => Some(v1beta1::CAPI_CLUSTER),
            MACHINE => Some(v1beta1::MACHINE),
            MACHINE_DEPLOYMENT => Some(v1beta1::MACHINE_DEPLOYMENT),
            MACHINE_HEALTH_CHECK => Some(v1beta1::MACHINE_HEALTH_CHECK),
            MACHINE_SET => Some(v1beta1::MACHINE_SET),
            _ => None,
        }
    }
}
