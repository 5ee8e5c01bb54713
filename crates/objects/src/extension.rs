//! What extends an API server: admission policies and aggregated APIs.

use hostplane_engine::{Manifest, kinds};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicyBindingSpec,
    ValidatingAdmissionPolicySpec, Validation,
};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::{
    APIServiceSpec, ServiceReference,
};

/// Limits how one user may update a resource of the core group, where RBAC is too coarse.
pub struct UpdatePolicy<'a> {
    pub name: &'a str,
    pub user: &'a str,
    pub resource: &'a str,
    /// Expressions in CEL that must hold, each with the message of a refusal.
    pub rules: &'a [(&'a str, &'a str)],
}

impl UpdatePolicy<'_> {
    /// The policy and its binding.
    pub fn finish(self) -> [Manifest; 2] {
        let only = |word: &str| Some(vec![word.to_owned()]);
        let updates = NamedRuleWithOperations {
            api_groups: only(""),
            api_versions: only("*"),
            operations: only("UPDATE"),
            resources: only(self.resource),
            ..Default::default()
        };
        let validation = |&(expression, message): &(&str, &str)| Validation {
            expression: expression.into(),
            message: Some(message.into()),
            reason: Some("Forbidden".into()),
            message_expression: None,
        };
        let policy = ValidatingAdmissionPolicySpec {
            match_constraints: Some(MatchResources {
                resource_rules: Some(vec![updates]),
                ..Default::default()
            }),
            match_conditions: Some(vec![MatchCondition {
                name: "user".into(),
                expression: format!("request.userInfo.username == {:?}", self.user),
            }]),
            validations: Some(self.rules.iter().map(validation).collect()),
            ..Default::default()
        };
        let binding = ValidatingAdmissionPolicyBindingSpec {
            policy_name: Some(self.name.into()),
            validation_actions: only("Deny"),
            ..Default::default()
        };
        [
            Manifest::with_spec(kinds::ADMISSION_POLICY, self.name, &policy),
            Manifest::with_spec(kinds::ADMISSION_POLICY_BINDING, self.name, &binding),
        ]
    }
}

/// An API that a Service serves on port 443.
pub struct ApiService<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub namespace: &'a str,
    pub service: &'a str,
    /// In PEM: those by which the API server verifies `SERVICE.NAMESPACE.svc`.
    pub authorities: Vec<u8>,
}

impl ApiService<'_> {
    /// It ranks below Kubernetes' own groups and custom resources, so it takes no resource's name from them.
    pub fn finish(self) -> Manifest {
        let spec = APIServiceSpec {
            group: Some(self.group.into()),
            version: Some(self.version.into()),
            group_priority_minimum: 100,
            version_priority: 100,
            service: Some(ServiceReference {
                namespace: Some(self.namespace.into()),
                name: Some(self.service.into()),
                port: None,
            }),
            ca_bundle: Some(ByteString(self.authorities)),
            insecure_skip_tls_verify: None,
        };
        let name = format!("{}.{}", self.version, self.group);
        Manifest::with_spec(kinds::API_SERVICE, &name, &spec)
    }
}
