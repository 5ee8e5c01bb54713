//! The objects of `deploy/`, fitted to one installation.

use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use hostplane_runtime::yaml;
use serde_json::Value;

pub const USUAL_NAMESPACE: &str = "hostplane";
pub const OPERATOR: &str = "operator";
const ROLE: &str = "hostplane-operator";

const KINDS: [&Kind; 9] = [
    kinds::DEFINITION,
    kinds::ADMISSION_POLICY,
    kinds::ADMISSION_POLICY_BINDING,
    kinds::PRIORITY_CLASS,
    kinds::NAMESPACE,
    kinds::SERVICE_ACCOUNT,
    kinds::CLUSTER_ROLE,
    kinds::CLUSTER_ROLE_BINDING,
    kinds::DEPLOYMENT,
];
const FILES: [&str; 6] = [
    include_str!("../../../../deploy/operator/admission.yaml"),
    include_str!("../../../../deploy/priority-classes/priority-classes.yaml"),
    include_str!("../../../../deploy/operator/namespace.yaml"),
    include_str!("../../../../deploy/operator/rbac.yaml"),
    include_str!("../../../../deploy/operator/privileges.yaml"),
    include_str!("../../../../deploy/operator/deployment.yaml"),
];

pub struct Installation {
    pub namespace: String,
    pub image: String,
    pub arguments: Vec<String>,
    pub has_crds: bool,
}

impl Installation {
    /// In the order in which they must be applied.
    pub fn objects(&self) -> anyhow::Result<Vec<(&'static Kind, Value)>> {
        let mut objects = if self.has_crds {
            hostplane_api::crd::all()
        } else {
            Vec::new()
        };
        objects.extend(hostplane_api::crd::own());
        objects.extend(hostplane_api::annotations::policy());
        for file in FILES {
            objects.extend(yaml::documents(file)?);
        }
        let fitted = |mut object: Value| {
            let kind = KINDS.into_iter().find(|kind| object["kind"] == kind.name);
            let kind = kind.ok_or_else(|| {
                anyhow::anyhow!("deploy/ has the unknown kind {}", object["kind"])
            })?;
            self.fit(kind, &mut object);
            Ok((kind, object))
        };
        objects.into_iter().map(fitted).collect()
    }

    /// Of the ClusterRole and its binding. A second installation must not change the first one's rights.
    pub fn role(&self) -> String {
        if self.namespace == USUAL_NAMESPACE {
            ROLE.into()
        } else {
            format!("{ROLE}-{}", self.namespace)
        }
    }

    fn fit(&self, kind: &'static Kind, object: &mut Value) {
        let namespace = Value::from(self.namespace.as_str());
        if kind.is_namespaced {
            object["metadata"]["namespace"] = namespace.clone();
        }
        match kind {
            kinds::NAMESPACE => object["metadata"]["name"] = namespace,
            kinds::CLUSTER_ROLE if object.name() == ROLE => {
                object["metadata"]["name"] = self.role().into()
            }
            kinds::CLUSTER_ROLE_BINDING => {
                object["metadata"]["name"] = self.role().into();
                object["roleRef"]["name"] = self.role().into();
                object["subjects"][0]["namespace"] = namespace;
            }
            kinds::DEPLOYMENT => {
                let container = &mut object["spec"]["template"]["spec"]["containers"][0];
                container["image"] = self.image.as_str().into();
                if !self.arguments.is_empty() {
                    container["args"] = self.arguments.clone().into();
                }
            }
            _ => {}
        }
    }
}
