mod security;
mod variables;

use std::fmt::Display;

use crate::fields::{push, unless_empty};
use crate::{Probe, Quantity, Volume, k8s, probe};

/// A user's text as a variable's value or an argument, where the kubelet would expand `$(NAME)` and `$$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// Methods that take `&'static str` split it at white space, so that no user's text is ever split.
#[derive(Clone)]
pub struct Container {
    /// Boxed, so that each call of a chain moves little.
    pub spec: Box<k8s::Container>,
    /// Those that it mounts. The pod gets them with the container.
    pub volumes: Vec<Volume>,
}

impl Container {
    chain!(k8s::Container);

    pub fn new(name: &str, image: impl Into<String>) -> Self {
        let spec = Box::new(k8s::Container {
            name: name.into(),
            image: Some(image.into()),
            ..Default::default()
        });
        Self {
            spec,
            volumes: Vec::new(),
        }
    }

    /// Adds to the command.
    pub fn command(self, words: &'static str) -> Self {
        words.split_whitespace().fold(self, Self::command_word)
    }

    pub fn command_word(mut self, word: &str) -> Self {
        push(&mut self.spec.command, word.into());
        self
    }

    pub fn command_list(self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(words, |container, word| {
            container.command_word(word.as_ref())
        })
    }

    /// Runs it with bash. Hand it a user's text by [`Self::env`], and never in the script itself.
    pub fn script(self, script: &str) -> Self {
        self.command("/bin/bash").args("-c").arg(script)
    }

    /// Adds to the arguments.
    pub fn args(self, words: &'static str) -> Self {
        words.split_whitespace().fold(self, Self::arg)
    }

    pub fn arg(mut self, word: &str) -> Self {
        push(&mut self.spec.args, word.into());
        self
    }

    pub fn arg_list(self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(words, |container, word| container.arg(word.as_ref()))
    }

    /// `--name=value`
    pub fn flag(self, name: &str, value: impl Display) -> Self {
        self.arg(&format!("--{name}={value}"))
    }

    /// `--name value`, as two arguments.
    pub fn option(self, name: &str, value: impl Display) -> Self {
        self.arg(&format!("--{name}")).arg(&value.to_string())
    }

    pub fn working_dir(mut self, path: &str) -> Self {
        self.spec.working_dir = Some(path.into());
        self
    }

    /// A TCP port. The name may be empty.
    pub fn port(self, name: &str, number: u16) -> Self {
        self.port_of("TCP", name, number)
    }

    pub fn port_of(mut self, protocol: &str, name: &str, number: u16) -> Self {
        let port = k8s::ContainerPort {
            name: unless_empty(name),
            container_port: number.into(),
            protocol: Some(protocol.into()),
            ..Default::default()
        };
        push(&mut self.spec.ports, port);
        self
    }

    pub fn requests(self, cpu: &str, memory: &str) -> Self {
        self.request("cpu", cpu).request("memory", memory)
    }

    /// Replaces an earlier request of that resource.
    pub fn request(mut self, resource: &str, amount: &str) -> Self {
        let requests = &mut self.spec.resources.get_or_insert_default().requests;
        requests
            .get_or_insert_default()
            .insert(resource.into(), Quantity(amount.into()));
        self
    }

    pub fn limit(mut self, resource: &str, amount: &str) -> Self {
        let limits = &mut self.spec.resources.get_or_insert_default().limits;
        limits
            .get_or_insert_default()
            .insert(resource.into(), Quantity(amount.into()));
        self
    }

    pub fn mount(self, volume: Volume, path: &str) -> Self {
        self.mount_as(volume, path, k8s::VolumeMount::default())
    }

    pub fn mount_read_only(self, volume: Volume, path: &str) -> Self {
        let read_only = Some(true);
        self.mount_as(
            volume,
            path,
            k8s::VolumeMount {
                read_only,
                ..Default::default()
            },
        )
    }

    /// What the container mounts below the path, the node sees too.
    pub fn mount_shared(self, volume: Volume, path: &str) -> Self {
        let mount_propagation = Some("Bidirectional".into());
        self.mount_as(
            volume,
            path,
            k8s::VolumeMount {
                mount_propagation,
                ..Default::default()
            },
        )
    }

    /// One file or folder of the volume.
    pub fn mount_part(self, volume: Volume, part: &str, path: &str) -> Self {
        let sub_path = Some(part.into());
        self.mount_as(
            volume,
            path,
            k8s::VolumeMount {
                sub_path,
                ..Default::default()
            },
        )
    }

    /// `settings` has the fields of the mount other than its name and path.
    pub fn mount_as(mut self, volume: Volume, path: &str, settings: k8s::VolumeMount) -> Self {
        let mount = k8s::VolumeMount {
            name: volume.name().into(),
            mount_path: path.into(),
            ..settings
        };
        push(&mut self.spec.volume_mounts, mount);
        self.volumes.push(volume);
        self
    }

    pub fn liveness(mut self, probe: Probe) -> Self {
        self.spec.liveness_probe = Some(probe.spec);
        self
    }

    pub fn readiness(mut self, probe: Probe) -> Self {
        self.spec.readiness_probe = Some(probe.spec);
        self
    }

    pub fn startup(mut self, probe: Probe) -> Self {
        self.spec.startup_probe = Some(probe.spec);
        self
    }

    /// It runs on for this long after the pod is told to stop.
    pub fn sleep_before_stop(mut self, seconds: i64) -> Self {
        self.pre_stop().sleep = Some(k8s::SleepAction { seconds });
        self
    }

    pub fn exec_before_stop(mut self, command: &[&str]) -> Self {
        self.pre_stop().exec = Some(probe::exec(command));
        self
    }

    pub fn pull_if_not_present(mut self) -> Self {
        self.spec.image_pull_policy = Some("IfNotPresent".into());
        self
    }

    /// If it fails without a termination message, the end of its log is taken for one.
    pub fn log_as_termination_message(mut self) -> Self {
        self.spec.termination_message_policy = Some("FallbackToLogsOnError".into());
        self
    }

    fn pre_stop(&mut self) -> &mut k8s::LifecycleHandler {
        let lifecycle = self.spec.lifecycle.get_or_insert_default();
        lifecycle.pre_stop.get_or_insert_default()
    }
}
