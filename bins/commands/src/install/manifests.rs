//! The objects of `deploy/`, fitted to one installation.

use anyhow::Context;
use hostplane_api::control_plane::LocalReference;
use hostplane_api::views::{self, Metadata};
use hostplane_engine::{Kind, Manifest, kinds, to_json};
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::Value;

use super::arguments::Arguments;
use crate::management::in_namespace;

pub const USUAL_NAMESPACE: &str = "hostplane";
pub const OPERATOR: &str = "operator";
const ROLE: &str = "hostplane-operator";

const KINDS: [&Kind; 10] = [
    kinds::DEFINITION,
    kinds::ADMISSION_POLICY,
    kinds::ADMISSION_POLICY_BINDING,
    kinds::PRIORITY_CLASS,
    kinds::NAMESPACE,
    kinds::SERVICE_ACCOUNT,
    kinds::CLUSTER_ROLE,
    kinds::CLUSTER_ROLE_BINDING,
    kinds::DEPLOYMENT,
    kinds::DISRUPTION_BUDGET,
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
    pub arguments: Arguments,
    pub replicas: u64,
    pub has_crds: bool,
}

impl Installation {
    /// For the names of all that an installation in this namespace can have.
    pub fn whole(namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            image: String::new(),
            arguments: Arguments::default(),
            replicas: 1,
            has_crds: true,
        }
    }

    /// In the order in which they must be applied.
    pub fn objects(&self) -> anyhow::Result<Vec<Manifest>> {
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
        objects.into_iter().map(|object| self.fit(object)).collect()
    }

    /// Of the ClusterRole and its binding. A second installation must not change the first one's rights.
    pub fn role(&self) -> String {
        if self.namespace == USUAL_NAMESPACE {
            ROLE.into()
        } else {
            format!("{ROLE}-{}", self.namespace)
        }
    }

    /// The files are passed on as they are, but for these few places.
    fn fit(&self, mut object: Value) -> anyhow::Result<Manifest> {
        let Head { kind, metadata } = views::read(&object);
        let known = KINDS.into_iter().find(|known| kind == known.name);
        let kind = known.with_context(|| format!("deploy/ has the unknown kind {kind:?}"))?;
        let mut set = |parent: &str, field: &str, value: Value| {
            let fields = object.pointer_mut(parent).and_then(Value::as_object_mut);
            let fields =
                fields.with_context(|| format!("a {} of deploy/ lacks {parent}", kind.name))?;
            fields.insert(field.into(), value);
            anyhow::Ok(())
        };
        let name = match kind {
            kinds::NAMESPACE => self.namespace.clone(),
            kinds::CLUSTER_ROLE if metadata.name == ROLE => self.role(),
            kinds::CLUSTER_ROLE_BINDING => {
                set("/roleRef", "name", self.role().into())?;
                set("/subjects/0", "namespace", self.namespace.as_str().into())?;
                self.role()
            }
            kinds::DEPLOYMENT => {
                let container = "/spec/template/spec/containers/0";
                set(container, "image", self.image.as_str().into())?;
                set("/spec", "replicas", self.replicas.into())?;
                if self.arguments != Arguments::default() {
                    set(container, "args", self.arguments.words().into())?;
                }
                let name = self.arguments.pull_secret.clone();
                if !name.is_empty() {
                    let secrets = to_json(&[LocalReference { name }]);
                    set("/spec/template/spec", "imagePullSecrets", secrets)?;
                }
                metadata.name
            }
            _ => metadata.name,
        };
        set("/metadata", "name", name.as_str().into())?;
        Ok(in_namespace(
            Manifest::of(kind, &name, &object),
            &self.namespace,
        ))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    kind: String,
    metadata: Metadata,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_installation_has_its_own_namespace_and_role() {
        let objects = Installation::whole("other").objects().unwrap();
        let names = |kind| {
            let of_kind = objects.iter().filter(|one| one.id.kind == kind);
            Vec::from_iter(of_kind.map(|one| one.view::<Head>().metadata.name))
        };
        assert_eq!(names(kinds::NAMESPACE), ["other"]);
        assert_eq!(
            names(kinds::CLUSTER_ROLE_BINDING),
            ["hostplane-operator-other"]
        );
        assert!(names(kinds::CLUSTER_ROLE).contains(&"hostplane-operator-other".into()));
    }
}
