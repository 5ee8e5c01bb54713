//! The limits of every pod, so that one cluster cannot use up a node that others share.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Context;
use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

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
            let limit = mebibytes(size).filter(|size| *size >= LEAST_MIB);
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
    pub fn apply(&self, pod: &mut PodSpec, folder_size: &str) {
        let containers = pod.init_containers.iter_mut().flatten();
        for container in containers.chain(&mut pod.containers) {
            self.limit(container);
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

    fn limit(&self, container: &mut Container) {
        let memory =
            |amounts: Option<&BTreeMap<String, Quantity>>| mebibytes(&amounts?.get(MEMORY)?.0);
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
        let names_memory = |amounts: &Option<BTreeMap<String, Quantity>>| {
            amounts.as_ref().is_some_and(|all| all.contains_key(MEMORY))
        };
        let request = if requested > limit {
            // Kubernetes refuses a request above the limit.
            Some(spelled.clone())
        } else {
            // Without a request, it would reserve the whole of our limit on the node.
            let is_unset = !names_memory(&resources.requests) && !names_memory(&resources.limits);
            is_unset.then(|| Quantity("0".into()))
        };
        if let Some(request) = request {
            let requests = resources.requests.get_or_insert_default();
            requests.insert(MEMORY.into(), request);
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
}

fn mebibytes(quantity: &str) -> Option<u64> {
    crate::checks::bytes(quantity).map(|bytes| bytes.div_ceil(MIB))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn limited(annotation: &str, name: &str, request: &str) -> (Value, Value) {
        let spec = json!({ "containers": [{ "name": name, "resources": { "requests": { "memory": request } } }] });
        let mut spec = serde_json::from_value(spec).unwrap();
        annotation
            .parse::<MemoryLimits>()
            .unwrap()
            .apply(&mut spec, "1Gi");
        let container = json!(spec.containers[0]);
        let [request, limit] = ["requests", "limits"].map(|which| {
            container["resources"][which]["memory"]
                .as_str()
                .and_then(mebibytes)
        });
        assert!(limit.is_none() || request <= limit);
        (
            container["resources"]["limits"]["memory"].clone(),
            container["env"][0]["value"].clone(),
        )
    }

    #[test]
    fn a_limit_reserves_no_memory() {
        let spec = json!({
            "initContainers": [{ "name": "a" }],
            "containers": [{ "name": "b", "resources": { "requests": { "cpu": "1" } } }],
        });
        let mut spec = serde_json::from_value(spec).unwrap();
        MemoryLimits::default().apply(&mut spec, "1Gi");
        for list in ["initContainers", "containers"] {
            assert_eq!(json!(spec)[list][0]["resources"]["requests"]["memory"], "0");
        }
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
