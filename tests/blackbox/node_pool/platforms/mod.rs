//! For each platform, a pool with the least and one with all of its fields.

mod clouds;
mod on_premises;

use hostplane_api::hypershift;
use hostplane_api::node_pool::CURRENT_TEMPLATE;

use super::openshift::{CORE, put_core_config};
use super::*;
use crate::support::registry::REGISTRY;
use crate::support::server::with_our_crds;

const CREATES_GROUP: (&str, &str) = (
    "io.openshift.hypershift.control-plane-operator-creates-aws-sg",
    "true",
);

struct Site {
    scene: Scene,
    release: Value,
    template: &'static Kind,
}

impl Site {
    /// `architectures` are the release's boot images.
    fn new(fleet: Fleet, template: &'static Kind, platform: &Value, architectures: &Value) -> Self {
        let stream = json!({ "architectures": architectures });
        let release =
            json!({ "image": REGISTRY.release("4.21.0", &[CREATES_GROUP], &stream).image });
        let scene = Scene::of(
            fleet,
            &json!({ "spec": { "release": release, "platform": platform } }),
        );
        scene.fleet.patch_status(
            kinds::HOSTED_CLUSTER,
            NAME,
            &json!({ "payloadArch": "Multi" }),
        );
        CORE.iter()
            .for_each(|name| put_core_config(&scene, name, "one"));
        Self {
            scene,
            release,
            template,
        }
    }

    /// Deletes the pool before it, which must leave no template.
    fn create_pool(&self, patch: &Value) {
        let Scene { fleet, plane, .. } = &self.scene;
        if fleet.get(kinds::NODE_POOL, NAME).is_some() {
            fleet.delete(kinds::NODE_POOL, NAME);
            wait_until("the pool to go", || {
                fleet.get(kinds::NODE_POOL, NAME).is_none()
            });
            assert_eq!(plane.list(self.template), [Value::Null; 0]);
        }
        let mut pool = json!({ "spec": { "release": self.release, "replicas": 1 } });
        merge(&mut pool, patch);
        self.scene.create_pool(&pool);
    }

    /// The spec of a machine in the MachineDeployment's template, once nothing is written any more.
    #[track_caller]
    fn settled_machine(&self) -> Value {
        self.scene.expect("ReconciliationSucceeded", "True", "");
        self.scene.expect("ValidPlatformConfig", "True", "");
        self.scene.assert_settled();
        let reference = self.member()["infrastructureRef"].take();
        assert_eq!(
            (reference["kind"].text(), reference["apiGroup"].text()),
            (self.template.name, self.template.group)
        );
        self.scene
            .plane
            .expect(self.template, reference["name"].text())["spec"]["template"]["spec"]
            .take()
    }

    #[track_caller]
    fn machine_of(&self, spec: &Value) -> Value {
        self.create_pool(&json!({ "spec": spec }));
        self.settled_machine()
    }

    fn member(&self) -> Value {
        self.scene.plane.expect(kinds::MACHINE_DEPLOYMENT, NAME)["spec"]["template"]["spec"].take()
    }
}

/// A real schema adds its defaults, so `found` may have more. A null stands for an absent field.
#[track_caller]
fn assert_has(found: &Value, expected: &Value) {
    let mut merged = found.clone();
    merge(&mut merged, expected);
    assert_eq!(*found, merged);
}

/// What HyperShift's CRD demands and no pool reads.
fn filled(fields: &str, value: &Value) -> Value {
    fields
        .split(' ')
        .map(|field| (field, value.clone()))
        .collect()
}

fn other_platform() -> Value {
    json!({ "type": "None" })
}

#[test]
fn a_kubernetes_pool_brings_its_own_boot_image() {
    let scene = Scene::new(&json!({}));
    scene.create_pool(&json!({ "spec": { "platform": { "type": "KubeVirt", "kubevirt": {} } } }));
    scene.expect(
        "ValidPlatformImage",
        "False/ValidationFailed",
        "containerDiskImage: is required",
    );
    let volume = json!({ "diskImage": { "containerDiskImage": "images.example/flatcar" } });
    scene.change(&json!({ "platform": { "kubevirt": { "rootVolume": volume } } }));
    scene.expect("ValidPlatformImage", "True", "images.example/flatcar");
    scene.generate_payload();
    scene.plane.expect(kinds::MACHINE_DEPLOYMENT, NAME);
    scene.assert_settled();
}
