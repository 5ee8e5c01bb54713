mod image;
mod instance;
mod migration;
mod objects;
mod patch;
mod settings;

use std::collections::BTreeSet;

use hostplane_api::providers::KubeVirtCredentials;
use hostplane_api::{FieldError, hypershift};
use hostplane_engine::{Blocked, kinds, to_json};
use serde_json::Value;

pub use self::image::is_image_cache_of;
pub use self::migration::live_migration;
use self::objects::{BootstrapCheck, DataVolume, Machine, Metadata, Object, VirtualMachine};
use self::settings::Pool;
use crate::templates::conditions::{FailedCondition, VALID_TEMPLATE};
use crate::templates::template::tidy;
use crate::templates::{Inputs, Planned, Template};

const JSON_PATCH: &str = hypershift!("kubevirt-vm-jsonpatch");
const SPREADS_BY_TOPOLOGY: &str =
    hypershift!("nodepool-supports-kubevirt-topology-spread-constraints");
const POOL_NAME: &str = hypershift!("nodepool-name");
const ROOT_DISK: &str = "rhcos";
/// The scratch volumes of a virt-launcher pod, which would keep an autoscaler from evicting it.
const SCRATCH_VOLUMES: &str = "private,public,sockets,virt-bin-share-dir,libvirt-runtime,ephemeral-disks,container-disks,hotplug-disks";

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), FailedCondition> {
    let pool: Pool = inputs.pool_block("kubevirt")?;
    let credentials =
        KubeVirtCredentials::of(inputs.cluster.json()).map_err(|error| FieldError {
            field: format!("the HostedCluster's {}", error.field),
            ..error
        })?;
    pool.check()?;
    let has_own_rights = credentials.is_some();
    let source = image::source(inputs, &pool.root_volume, credentials.is_some(), planned)?;
    // An older pool changes how it spreads only when its machines are replaced anyway.
    let spreads =
        inputs.is_new_or_upgrading || inputs.pool.annotation(SPREADS_BY_TOPOLOGY).is_some();
    planned.pool_annotation = spreads.then_some((SPREADS_BY_TOPOLOGY, "true"));

    let labels = [
        (POOL_NAME, inputs.pool.name()),
        (hypershift!("infra-id"), inputs.infra_id()),
    ];
    let annotations = [
        ("kubevirt.io/allow-pod-bridge-network-live-migration", ""),
        (
            "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
            SCRATCH_VOLUMES,
        ),
    ];
    let root_disk = Object {
        metadata: Metadata {
            name: Some(ROOT_DISK),
            labels: [(image::IS_BOOT_VOLUME, "true")].into(),
            ..Metadata::default()
        },
        spec: DataVolume {
            source,
            storage: pool.root_volume.persistent.storage(),
            preallocation: None,
        },
    };
    let template = Object {
        metadata: Metadata {
            labels: labels.into(),
            annotations: Some(annotations.into()),
            ..Metadata::default()
        },
        spec: instance::plan(&pool, inputs.pool.name(), spreads),
    };
    let mut machine = tidy(to_json(&Object {
        metadata: Metadata {
            labels: labels.into(),
            namespace: credentials.map(|remote| remote.infra_namespace),
            ..Metadata::default()
        },
        spec: VirtualMachine {
            run_strategy: "Always",
            data_volume_templates: [root_disk],
            template,
        },
    }));

    let patches = [
        ("HostedCluster", inputs.cluster.annotation(JSON_PATCH)),
        ("NodePool", inputs.pool.annotation(JSON_PATCH)),
    ];
    for (owner, text) in patches {
        let Some(text) = text else { continue };
        let before = namespaces_in(&machine);
        let patched = patch::apply(&mut machine, text).and_then(|()| {
            // The provider would reach into that namespace with its own rights.
            match namespaces_in(&machine)
                .difference(&before)
                .find(|name| !has_own_rights && *name != inputs.namespace)
            {
                Some(name) => Err(Blocked::invalid(format!(
                    "it names the namespace {name:?}, which is not the cluster's"
                ))),
                None => Ok(()),
            }
        });
        patched.map_err(|problem| FailedCondition {
            condition: VALID_TEMPLATE,
            reason: "InvalidKubevirtMachineTemplate",
            message: format!("annotation {JSON_PATCH} of the {owner}: {problem}"),
        })?;
    }
    // The provider's own check logs in by SSH, with a key that an Ignition node never gets.
    let machine = Machine {
        virtual_machine_template: machine,
        virtual_machine_bootstrap_check: BootstrapCheck {
            check_strategy: "none",
        },
    };
    planned.template = Some(Template::new(kinds::KUBEVIRT_MACHINE_TEMPLATE, machine));
    Ok(())
}

fn namespaces_in(value: &Value) -> BTreeSet<String> {
    let own = value["namespace"].as_str().map(String::from);
    let inner = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values())
        .chain(value.as_array().into_iter().flatten());
    inner.flat_map(namespaces_in).chain(own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::templates::fixtures::Fixture;
    use hostplane_engine::Live;
    use hostplane_engine::object::Fields;
    use serde_json::json;

    fn pool(fields: Value) -> Fixture {
        Fixture::of("KubeVirt", json!({}), fields).with_images(
            json!({"x86_64": {"images": {"kubevirt": {"digest-ref": "images.example/os@sha256:aa"}}}}),
        )
    }

    fn instance_of(pool: &Fixture) -> Value {
        pool.machine()["virtualMachineTemplate"]["spec"]["template"]["spec"].take()
    }

    fn source_of(pool: &Fixture) -> Value {
        pool.machine()["virtualMachineTemplate"]["spec"]["dataVolumeTemplates"][0]["spec"]["source"]
            .take()
    }

    #[test]
    fn the_disk_comes_from_the_pool_the_release_or_by_leave_its_openstack_variant() {
        assert_eq!(
            source_of(&pool(json!({})))["registry"]["url"],
            "docker://images.example/os@sha256:aa"
        );
        let own = pool(
            json!({"rootVolume": {"diskImage": {"containerDiskImage": "own"}, "cacheStrategy": {"type": "PVC"}}}),
        );
        own.ignores("rootVolume.cacheStrategy");
        assert_eq!(
            source_of(&own.kubernetes())["registry"]["url"],
            "docker://own"
        );
        pool(json!({}))
            .kubernetes()
            .refuses("ValidPlatformImage", "containerDiskImage: is required");

        let disk = json!({"disk": {"location": "https://images.example/disk", "sha256": "bb"}});
        let mut other = pool(json!({})).with_images(
            json!({"x86_64": {"artifacts": {"openstack": {"formats": {"qcow2.gz": disk}}}}}),
        );
        other.refuses("ValidPlatformImage", "images.kubevirt.digest-ref");
        other.pool["metadata"]["annotations"] =
            json!({hypershift!("allow-unsupported-kubevirt-rhcos-variants"): "True"});
        assert_eq!(
            source_of(&other),
            json!({"http": {"url": "https://images.example/disk"}})
        );
    }

    #[test]
    fn a_live_cache_of_the_same_image_keeps_its_name() {
        let mut pool = pool(json!({"rootVolume": {"cacheStrategy": {"type": "PVC"}}}));
        let mut cache = pool.plan().image.unwrap().body;
        assert!(is_image_cache_of(
            &Live::<()>::new(kinds::NODE_POOL, pool.pool.clone()),
            &Live::new(kinds::DATA_VOLUME, cache.clone())
        ));
        let fresh = json!({"pvc": {"namespace": "clusters-demo", "name": cache.name()}});
        assert_eq!(source_of(&pool), fresh);

        cache["metadata"]["name"] = "drawn-at-random".into();
        pool.data_volume = cache;
        assert_eq!(source_of(&pool)["pvc"]["name"], "drawn-at-random");
        pool.data_volume["metadata"]["annotations"][hypershift!("kubevirt-boot-image-hash")] =
            "older".into();
        assert_eq!(source_of(&pool), fresh);
        pool.in_cluster(json!({"kubevirt": {"credentials": {"infraNamespace": "far"}}}))
            .refuses("ValidPlatformConfig", "cacheStrategy");
    }

    #[test]
    fn an_older_pool_keeps_anti_affinity_until_it_is_upgraded() {
        let mut pool = pool(json!({}));
        let has = |pool: &Fixture| {
            ["affinity", "topologySpreadConstraints"]
                .map(|key| instance_of(pool).get(key).is_some())
        };
        assert_eq!(
            (has(&pool), pool.plan().pool_annotation),
            ([true, false], None)
        );
        pool.is_new_or_upgrading = true;
        let (key, value) = pool.plan().pool_annotation.unwrap();
        assert_eq!(has(&pool), [false, true]);
        pool.is_new_or_upgrading = false;
        pool.pool["metadata"]["annotations"] = json!({key: value});
        assert_eq!(has(&pool), [false, true]);
    }

    #[test]
    fn the_pools_patch_comes_after_the_clusters() {
        let patch = |op, cores| json!({JSON_PATCH: json!([{"op": op, "path": "/spec/template/spec/domain/cpu/sockets", "value": cores}]).to_string()});
        let mut pool = pool(json!({}));
        pool.pool["metadata"]["annotations"] = patch("replace", 4);
        pool.refuses("ValidMachineTemplate", "of the NodePool: operation 0");
        pool.cluster["metadata"]["annotations"] = patch("add", 3);
        assert_eq!(
            instance_of(&pool)["domain"]["cpu"],
            json!({"cores": 2, "sockets": 4})
        );
    }

    #[test]
    fn a_patch_cannot_lead_into_another_namespace() {
        for path in [
            "/metadata/namespace",
            "/spec/dataVolumeTemplates/0/spec/source/pvc/namespace",
        ] {
            let mut pool = pool(json!({}));
            pool.pool["metadata"]["annotations"] = json!({JSON_PATCH: json!([{"op": "add", "path": path, "value": "other"}]).to_string()});
            pool.refuses("ValidMachineTemplate", "names the namespace \"other\"");
        }
    }

    #[test]
    fn a_list_passes_neither_for_credentials_nor_for_an_operation() {
        pool(json!({}))
            .in_cluster(json!({"kubevirt": {"credentials": ["other"]}}))
            .refuses("ValidPlatformConfig", "credentials: invalid type: a list");
        let mut pool = pool(json!({}));
        pool.pool["metadata"]["annotations"] = json!({JSON_PATCH: r#"[["add", "/spec/x", 1]]"#});
        pool.refuses("ValidMachineTemplate", "not a JSON patch");
    }

    #[test]
    fn an_impossible_machine_is_refused_by_field() {
        for (fields, name) in [
            (
                json!({"attachDefaultNetwork": false}),
                "attachDefaultNetwork",
            ),
            (
                json!({"hostDevices": [{"deviceName": "gpu", "count": 0}]}),
                "hostDevices[0].count",
            ),
            (
                json!({"hostDevices": [{"deviceName": "gpu", "count": 257}]}),
                "at most 256",
            ),
            (json!({"compute": {"memory": "8GB"}}), "compute.memory"),
        ] {
            pool(fields).refuses("ValidPlatformConfig", name);
        }
    }
}
