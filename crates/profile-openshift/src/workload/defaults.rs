//! The containers, volumes and security settings that every pod gets.

use std::collections::BTreeSet;
use std::mem::take;

use hostplane_objects::{Container, Pod, Volume, k8s};

use super::{Controller, Workload, running};

/// Kubernetes wants a limit equal to the request of this resource.
const SWIFT_INTERFACE: &str = "aro.openshift.io/swift-nic";
/// Of an `emptyDir`: room for the largest snapshot.
const FOLDER_SIZE: &str = "20Gi";
const SECRET_MODE: i32 = 0o640;
const CONFIG_MAP_MODE: i32 = 0o644;

impl Workload<'_> {
    /// Each once, in HyperShift's order and with its file modes.
    pub(super) fn all_volumes(&self) -> Vec<Volume> {
        let containers = self.init_containers.iter().chain(&self.containers);
        let mounted = containers.flat_map(|container| &container.volumes);
        let mut names = BTreeSet::new();
        let mut volumes: Vec<_> = mounted
            .chain(&self.volumes)
            .cloned()
            .chain([temporary()])
            .filter(|volume| volume.has_source() && names.insert(volume.name().to_owned()))
            .map(with_mode)
            .collect();
        volumes.sort_by_key(|volume| {
            let mut first = self.volume_order.split_whitespace();
            first
                .position(|name| name == volume.name())
                .unwrap_or(usize::MAX)
        });
        volumes
    }

    /// Takes the pod out, with its containers and `volumes`.
    pub(super) fn filled_pod(
        &mut self,
        name: &str,
        live: &running::Pod,
        volumes: &[Volume],
    ) -> Pod {
        let cx = self.cx;
        let mut pod = take(&mut self.pod).with(volumes.iter().cloned(), Pod::volume);
        for container in take(&mut self.init_containers) {
            pod = pod.init(self.finished(name, container));
        }
        for container in take(&mut self.containers) {
            let mut mounts = container.spec.volume_mounts.iter().flatten();
            let lacks_tmp = mounts.all(|mount| mount.mount_path != "/tmp");
            let running = live
                .containers
                .iter()
                .find(|one| one.name == container.spec.name);
            let container = container
                .when(lacks_tmp, |container| container.mount(temporary(), "/tmp"))
                .read_only_root()
                // Administrators and autoscalers tune these in place.
                .with(running, |container, running| {
                    container.change(|spec| spec.resources = running.resources.clone())
                });
            pod = pod.container(self.finished(name, container));
        }
        cx.annotations
            .memory_limits
            .apply(&mut pod.spec, FOLDER_SIZE);
        if let Some(user) = cx.settings.run_as_user {
            pod.spec.security_context = Some(k8s::PodSecurityContext {
                run_as_user: Some(user),
                fs_group: matches!(self.controller, Controller::StatefulSet(_)).then_some(user),
                ..Default::default()
            });
        }
        pod.priority_class(&self.priority.class(&cx.annotations))
    }

    fn finished(&self, workload: &str, container: Container) -> Container {
        let key = (workload.into(), container.spec.name.clone());
        let requests = self.cx.annotations.requests.get(&key).into_iter().flatten();
        container
            .pull_if_not_present()
            .log_as_termination_message()
            .with(requests, |container, (resource, amount)| {
                container
                    .request(resource, amount)
                    .when(resource == SWIFT_INTERFACE, |container| {
                        container.limit(resource, amount)
                    })
            })
    }
}

pub fn temporary() -> Volume {
    Volume::empty("tmp-dir")
}

fn with_mode(volume: Volume) -> Volume {
    if volume.spec.secret.is_some() {
        volume.mode(SECRET_MODE)
    } else if volume.spec.config_map.is_some() {
        volume.mode(CONFIG_MAP_MODE)
    } else {
        volume
    }
}
