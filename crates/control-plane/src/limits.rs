//! The limits of every pod, so that one cluster cannot use up a node that others share.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Context;
use hostplane_api::quantity::amount;
use hostplane_engine::object::Fields;
use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::{Value, json};

use crate::annotations::items;

pub const MEMORY_LIMITS: &str = "hostplane.dev/memory-limits";
const MEMORY: &str = "memory";
const GO_LIMIT: &str = "GOMEMLIMIT";
const MIB: u64 = 1 << 20;
/// These grow with the cluster's data.
const LARGE: [&str; 3] = ["etcd", "kube-apiserver", "openshift-apiserver"];
const LARGE_MIB: u64 = 16 << 10;
const USUAL_MIB: u64 = 4 << 10;
const LEAST_MIB: u64 = 32;
/// Go's collector aims below the limit, since it does not count all that the kernel does.
const GO_PERCENT: u64 = 90;
const IN_MEMORY_FOLDER: &str = "256Mi";

/// In MiB, by the container's name. `None` stands for no limit.
#[derive(Default)]
pub struct MemoryLimits(BTreeMap<String, Option<u64>>);

impl FromStr for MemoryLimits {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let read = |item: &str| {
            let (container, size) = item
                .split_once('=')
                .map(|(name, size)| (name.trim(), size.trim()))?;
            let limit = mebibytes(&size.into()).filter(|size| *size >= LEAST_MIB);
            (size == "none" || limit.is_some()).then(|| (container.to_owned(), limit))
        };
        let expected = |item| {
            format!("{item:?} is not CONTAINER=AMOUNT with {LEAST_MIB}Mi or more, such as etcd=8Gi")
        };
        items(text)
            .map(|item| read(item).with_context(|| expected(item)))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl MemoryLimits {
    pub fn containers(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Limits each container of the pod, and gives each `emptyDir` on disk `folder_size`.
    pub fn apply_typed(&self, pod: &mut PodSpec, folder_size: &str) {
        let containers = pod.init_containers.iter_mut().flatten();
        for container in containers.chain(&mut pod.containers) {
            self.limit_container(container);
        }
        let volumes = pod.volumes.iter_mut().flatten();
        for folder in volumes.filter_map(|volume| volume.empty_dir.as_mut()) {
            let size = match folder.medium.as_deref() {
                Some("Memory") => IN_MEMORY_FOLDER,
                _ => folder_size,
            };
            folder
                .size_limit
                .get_or_insert_with(|| Quantity(size.into()));
        }
    }

    fn limit_container(&self, container: &mut Container) {
        let memory = |amounts: Option<&BTreeMap<String, Quantity>>| {
            mebibytes(&amounts?.get(MEMORY)?.0.as_str().into())
        };
        let resources = container.resources.as_ref();
        let requested = memory(resources.and_then(|all| all.requests.as_ref())).unwrap_or_default();
        let limit = match self.0.get(&container.name) {
            Some(Some(chosen)) => *chosen,
            Some(None) => {
                let resources = container.resources.as_mut();
                if let Some(limits) = resources.and_then(|all| all.limits.as_mut()) {
                    limits.remove(MEMORY);
                }
                return;
            }
            None => {
                let is_large = LARGE.contains(&container.name.as_str());
                let usual = if is_large { LARGE_MIB } else { USUAL_MIB };
                // In OpenShift, what an administrator has tuned in place stays.
                memory(resources.and_then(|all| all.limits.as_ref()))
                    .unwrap_or(usual.max(requested.saturating_mul(2)))
                    .max(requested)
            }
        };
        // In the API server's own spelling, or each apply would seem to differ.
        let spelled = Quantity(match limit % 1024 {
            0 => format!("{}Gi", limit >> 10),
            _ => format!("{limit}Mi"),
        });
        let resources = container.resources.get_or_insert_default();
        // Kubernetes refuses a request above the limit.
        if requested > limit {
            resources
                .requests
                .get_or_insert_default()
                .insert(MEMORY.into(), spelled.clone());
        }
        resources
            .limits
            .get_or_insert_default()
            .insert(MEMORY.into(), spelled);
        let variables = container.env.get_or_insert_default();
        if variables.iter().all(|variable| variable.name != GO_LIMIT) {
            variables.push(EnvVar {
                name: GO_LIMIT.into(),
                value: Some(format!("{}MiB", limit.saturating_mul(GO_PERCENT) / 100)),
                value_from: None,
            });
        }
    }

    /// Limits each container of the pod's `spec`, and gives each `emptyDir` on disk `folder_size`.
    pub fn apply(&self, spec: &mut Value, folder_size: &str) {
        for list in ["initContainers", "containers"] {
            items_of(spec, list).for_each(|container| self.limit(container));
        }
        for folder in items_of(spec, "volumes").filter_map(|volume| volume.get_mut("emptyDir")) {
            if folder["sizeLimit"].is_null() {
                folder["sizeLimit"] = if folder["medium"] == "Memory" {
                    IN_MEMORY_FOLDER
                } else {
                    folder_size
                }
                .into();
            }
        }
    }

    fn limit(&self, container: &mut Value) {
        let name = container["name"].text();
        let requested =
            mebibytes(&container["resources"]["requests"]["memory"]).unwrap_or_default();
        let generous = (if LARGE.contains(&name) {
            LARGE_MIB
        } else {
            USUAL_MIB
        })
        .max(requested.saturating_mul(2));
        // In OpenShift, what an administrator has tuned in place stays.
        let usual = mebibytes(&container["resources"]["limits"]["memory"]).unwrap_or(generous);
        let Some(limit) = self.0.get(name).copied().unwrap_or(Some(usual)) else {
            if let Some(Value::Object(limits)) = container.pointer_mut("/resources/limits") {
                limits.remove("memory");
            }
            return;
        };
        let is_chosen = self.0.contains_key(name);
        let limit = if is_chosen {
            limit
        } else {
            limit.max(requested)
        };
        // In the API server's own spelling, or each apply would seem to differ.
        let spelled = if limit % 1024 == 0 {
            format!("{}Gi", limit >> 10)
        } else {
            format!("{limit}Mi")
        };
        // Kubernetes refuses a request above the limit.
        if requested > limit {
            container["resources"]["requests"]["memory"] = spelled.as_str().into();
        }
        container["resources"]["limits"]["memory"] = spelled.into();
        if container["env"]
            .items()
            .iter()
            .all(|variable| variable["name"] != "GOMEMLIMIT")
        {
            let variable = json!({ "name": "GOMEMLIMIT", "value": format!("{}MiB", limit.saturating_mul(GO_PERCENT) / 100) });
            container["env"] = [container["env"].items(), &[variable]].concat().into();
        }
    }
}

fn mebibytes(quantity: &Value) -> Option<u64> {
    amount(quantity).map(|bytes| (bytes as u64).div_ceil(MIB))
}

fn items_of<'a>(spec: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    spec.get_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limited(annotation: &str, name: &str, request: &str) -> (Value, Value) {
        let mut spec = json!({ "containers": [{ "name": name, "resources": { "requests": { "memory": request } } }] });
        annotation
            .parse::<MemoryLimits>()
            .unwrap()
            .apply(&mut spec, "1Gi");
        let container = &spec["containers"][0];
        let [request, limit] =
            ["requests", "limits"].map(|which| mebibytes(&container["resources"][which]["memory"]));
        assert!(limit.is_none() || request <= limit);
        (
            container["resources"]["limits"]["memory"].clone(),
            container["env"][0]["value"].clone(),
        )
    }

    #[test]
    fn a_limit_is_the_users_or_else_generous() {
        assert_eq!(
            limited("", "etcd", "64Mi"),
            ("16Gi".into(), "14745MiB".into())
        );
        assert_eq!(
            limited("", "kube-scheduler", "3Gi"),
            ("6Gi".into(), "5529MiB".into())
        );
        assert_eq!(
            limited("a=1Gi,\n etcd = 1000Mi", "etcd", "64Mi"),
            ("1000Mi".into(), "900MiB".into())
        );
        assert_eq!(limited("etcd=1Gi", "etcd", "2Gi").0, "1Gi");
        assert_eq!(
            limited("etcd=none", "etcd", "2Gi"),
            (Value::Null, Value::Null)
        );
        assert!(
            ["etcd", "etcd=8", "etcd=8GB", "etcd=-1Gi"]
                .iter()
                .all(|bad| bad.parse::<MemoryLimits>().is_err())
        );
    }
}
