//! Why a condition is False.

use std::fmt::Display;

use hostplane_engine::Blocked;
use hostplane_engine::conditions::Finding;

/// Tools match on these, so each is spelled as assisted-service spells it, a stray `Reason` included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason(pub &'static str);

impl Reason {
    pub const ADMISSION_ACCOUNT: Self = Self("ReasonWebHookServiceAccountFailure");
    pub const ADMISSION_API: Self = Self("ReasonWebHookAPIServiceFailure");
    pub const ADMISSION_BINDING: Self = Self("ReasonWebHookClusterRoleBindingFailure");
    pub const ADMISSION_DEPLOYMENT: Self = Self("ReasonWebHookDeploymentFailure");
    pub const ADMISSION_ROLE: Self = Self("ReasonWebHookClusterRoleFailure");
    pub const ADMISSION_SERVICE: Self = Self("ReasonWebHookServiceFailure");
    pub const CERTIFICATES: Self = Self("CertificateConfigurationFailure");
    pub const CONFIG: Self = Self("ConfigFailure");
    pub const DATABASE_SECRET: Self = Self("PostgresSecretFailure");
    pub const DEPLOYMENT: Self = Self("DeploymentFailure");
    pub const IMAGES_ACCOUNT: Self = Self("ImageHandlerServiceAccountFailure");
    pub const IMAGES_ROUTE: Self = Self("ImageHandlerRouteFailure");
    pub const IMAGES_SERVICE: Self = Self("ImageHandlerServiceFailure");
    pub const IMAGES_STATEFUL_SET: Self = Self("ImageHandlerStatefulSetFailure");
    pub const IMMUTABLE_ANNOTATION: Self = Self("ImmutableAnnotationFailure");
    pub const INGRESS_AUTHORITY: Self = Self("IngressCertFailure");
    pub const INGRESS_MISSING: Self = Self("KubernetesIngressConfigMissing");
    pub const KEY_PAIR: Self = Self("AgentLocalAuthSecretFailure");
    pub const MONITOR: Self = Self("AgentServiceMonitorFailure");
    pub const MUTATING_WEBHOOK: Self = Self("MutatingWebHookFailure");
    pub const NETWORK_POLICY: Self = Self("NetworkPolicyFailure");
    pub const OS_IMAGES_AUTHORITIES: Self = Self("OSImageCACertRefFailure");
    pub const OS_IMAGES_PARAMETERS: Self = Self("ReasonOSImageAdditionalParamsRefFailure");
    pub const OS_IMAGES_UNUSED: Self = Self("OSImagesShouldBeEmptyFailure");
    pub const ROUTE: Self = Self("AgentRouteFailure");
    pub const SERVICE: Self = Self("AgentServiceFailure");
    pub const STORAGE: Self = Self("StorageFailure");
    pub const UNREADABLE_WORKLOAD: Self = Self("MonitoringFailure");
    pub const VALIDATING_WEBHOOK: Self = Self("ValidatingWebHookFailure");

    /// Only a user can put it right.
    pub fn invalid(self, problem: impl Display) -> Blocked {
        Blocked::invalid(problem).with_reason(self.0)
    }

    /// A request failed, which deserves a log line and a quick retry.
    pub fn failed(self, error: impl Display) -> Blocked {
        Blocked::failed(error).with_reason(self.0)
    }

    /// A False condition.
    pub fn finding(self, message: String) -> Finding {
        Finding::new(false, self.0, message)
    }
}
