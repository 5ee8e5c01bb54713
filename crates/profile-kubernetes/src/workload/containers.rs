//! The containers of a workload's pod. None has a privilege, or a root that it can write.

use hostplane_api::FieldError;
use hostplane_api::member::LAUNCHER;
use hostplane_control_plane::annotations::{self, kms::Plugin};
use hostplane_control_plane::launcher;
use hostplane_control_plane::names::DATA_VOLUME;
use hostplane_engine::ComponentName;
use hostplane_objects::{Container, Probe, Volume};
use hostplane_release::Image;
use hostplane_runtime::links;

use super::{Check, Files, Flags, Port, Requests, Sidecar, Workload, kms};
use crate::Config;

pub const TEMPORARY_VOLUME: &str = "tmp-dir";
const HELPER_REQUESTS: Requests = Requests {
    cpu: "5m",
    memory: "8Mi",
};

/// With Go's own 100, half of the heap is garbage or empty.
const GC_PERCENT: u16 = 60;

const PLUGIN_REQUESTS: Requests = Requests {
    cpu: "5m",
    memory: "32Mi",
};

pub struct Containers<'a> {
    pub workload: &'a Workload,
    pub config: &'a Config,
    /// Those of the whole pod.
    pub files: &'a Files,
}

impl Containers<'_> {
    /// Collecting early slows the slowest answers, so by default only those do that answer nobody.
    fn gc_percent(&self) -> Option<u16> {
        let chosen = self.config.annotations.gc_percent;
        match self.workload.image {
            Image::ApiServer => chosen,
            Image::ControllerManager | Image::Scheduler => chosen.or(Some(GC_PERCENT)),
            _ => None,
        }
    }

    pub fn program(&self) -> Result<Container, FieldError> {
        let (workload, is_client) = (self.workload, !self.workload.rights.is_empty());
        let inherited = self.config.settings.inherited_variables.iter();
        let proxies = inherited.filter(|(name, _)| {
            workload.image == Image::IgnitionServer && name.ends_with("_PROXY")
        });
        let container = self
            .container(workload.name.0, workload.image, workload.requests)
            .arg_list(self.arguments(workload.name, &workload.flags)?)
            .command_list(self.command()?)
            .when(is_client || workload.volume.is_some(), |program| {
                program.env_field("POD_NAME", "metadata.name")
            })
            .when(is_client, |program| {
                program.env_field("MY_NAMESPACE", "metadata.namespace")
            })
            .with(self.gc_percent(), |program, percent| {
                program.env("GOGC", percent.to_string())
            })
            .with(proxies, |program, (name, value)| program.env(name, value))
            .with(&workload.kms_plugins, |program, plugin| {
                program.mount(Volume::existing(&kms::name(plugin)), &kms::folder(plugin))
            })
            .with(&workload.ports, with_port)
            // Ten minutes, since a large database takes long to load.
            .startup(probe(workload.alive).every(1).failures(600))
            .liveness(liveness(workload.alive))
            .readiness(readiness(workload))
            // The official binary carries this as a file capability, and cannot be executed without it.
            .when(workload.image == Image::ApiServer, |program| {
                program.add_capability("NET_BIND_SERVICE")
            });
        let container = with_tmp(workload.files.mount_in(container, self.files));
        Ok(container.with(&workload.volume, |program, data| {
            program.mount(Volume::existing(DATA_VOLUME), data.path)
        }))
    }

    pub fn sidecars(&self) -> Result<Vec<Container>, FieldError> {
        let container = |sidecar: &Sidecar| {
            let container = self
                .container(sidecar.name.0, sidecar.image, HELPER_REQUESTS)
                .command_list(&sidecar.command)
                .arg_list(self.arguments(sidecar.name, &sidecar.flags)?)
                .with(&sidecar.ports, with_port)
                .with(sidecar.alive.map(liveness), Container::liveness)
                .with(sidecar.linger_seconds, Container::sleep_before_stop);
            Ok(sidecar
                .files
                .mount_in(container, self.files)
                .when(sidecar.shares_tmp, with_tmp))
        };
        self.workload.sidecars.iter().map(container).collect()
    }

    pub fn kms_plugin(&self, plugin: &Plugin) -> Container {
        let confined = self.confined(&kms::name(plugin), plugin.image.clone(), PLUGIN_REQUESTS);
        kms::container(confined, plugin, self.files)
    }

    /// It installs the launcher, or waits for what the program needs.
    pub fn init(&self) -> Option<Container> {
        if self.workload.launcher.is_some() {
            let installer = self.container(LAUNCHER, Image::EtcdMember, HELPER_REQUESTS);
            return Some(with_tmp(installer.command_list(launcher::installing())));
        }
        let (name, url) = (
            links::AVAILABILITY_PROBER,
            self.workload.waits_for_url.as_ref()?,
        );
        let prober = self.container(name, Image::AvailabilityProber, HELPER_REQUESTS);
        Some(prober.command_word(&links::path(name)).flag("target", url))
    }

    fn command(&self) -> Result<Vec<String>, FieldError> {
        let name = self.workload.name.0;
        Ok(match (&self.workload.launcher, self.workload.image) {
            (Some(flags), _) => {
                launcher::running(self.arguments(ComponentName(LAUNCHER), flags)?, name)
            }
            (None, Image::GuestConfig) => {
                vec![links::path(links::CONTROL_PLANE_OPERATOR), name.into()]
            }
            (None, Image::IgnitionServer) => vec![links::path(name)],
            (None, _) => vec![name.into()],
        })
    }

    fn arguments(&self, program: ComponentName, flags: &Flags) -> Result<Vec<String>, FieldError> {
        let field = || annotations::field(&format!("{}{program}-flags", annotations::PREFIX));
        let extra = self.config.annotations.flags_of(program);
        flags
            .with(extra)
            .map_err(|error| FieldError::new(field(), error))
    }

    fn container(&self, name: &str, image: Image, usual: Requests) -> Container {
        self.confined(
            name,
            self.config.images.get(image).unwrap_or_default(),
            usual,
        )
    }

    fn confined(&self, name: &str, image: String, usual: Requests) -> Container {
        let key = (self.workload.name.0.into(), name.into());
        let overrides = self
            .config
            .annotations
            .requests
            .get(&key)
            .into_iter()
            .flatten();
        Container::new(name, image)
            .pull_if_not_present()
            .requests(usual.cpu, usual.memory)
            .with(overrides, |container, (resource, amount)| {
                container.request(resource, amount)
            })
            .unprivileged()
            .read_only_root()
            .log_as_termination_message()
    }
}

fn with_tmp(container: Container) -> Container {
    container.mount(Volume::existing(TEMPORARY_VOLUME), "/tmp")
}

fn with_port(container: Container, port: &Port) -> Container {
    container.port(port.name, port.number)
}

fn readiness(workload: &Workload) -> Probe {
    match workload.ready == workload.alive {
        // The kubelet asks at once when the start-up probe has passed, and this one then passes too.
        true => probe(workload.ready).every(10).failures(2),
        false => probe(workload.ready).every(2).failures(5),
    }
}

fn liveness(check: Check) -> Probe {
    probe(check).every(10).failures(8)
}

fn probe(check: Check) -> Probe {
    let request = match check {
        Check::Https(port, path) => Probe::https(port.name, path),
        Check::Http(port, path) => Probe::http(port.name, path),
    };
    request.timeout(10)
}
