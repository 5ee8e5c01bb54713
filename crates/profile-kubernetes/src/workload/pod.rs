//! The pod of a workload. It meets the `restricted` Pod Security level.

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_api::member::LAUNCHER;
use hostplane_engine::ComponentName;
use hostplane_release::Image;
use hostplane_runtime::links;
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, Lifecycle,
    LifecycleHandler, LocalObjectReference, ObjectFieldSelector, PodSecurityContext, PodSpec,
    PodTemplateSpec, Probe, ResourceRequirements, SeccompProfile, SecurityContext, SleepAction,
    Sysctl, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{
    COMPONENT_LABEL, CONFINED_LABEL, Check, DATA_VOLUME, Flags, Port, RELEASE_IMAGE, Requests,
    Sidecar, Workload, selector,
};
use crate::Config;
use crate::Observed;
use crate::config::Storage;
use hostplane_api::hypershift;
use hostplane_control_plane::annotations;
use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_control_plane::placement::CONTROL_PLANE_LABEL;
use hostplane_control_plane::placement::HOST;
use hostplane_control_plane::placement::Placement;
use hostplane_control_plane::placement::REQUEST_SERVING_LABEL;
use hostplane_control_plane::placement::ZONE;

const TEMPORARY_VOLUME: &str = "tmp-dir";
/// In that volume.
const LAUNCHER_FOLDER: &str = "/tmp/launcher";
const HELPER_REQUESTS: Requests = Requests {
    cpu: "5m",
    memory: "8Mi",
};
/// An API server takes up to a minute to finish its requests.
const GRACE_SECONDS: i64 = 75;

pub fn template(
    workload: &Workload,
    config: &Config,
    observed: &Observed,
) -> Result<PodTemplateSpec, FieldError> {
    let files = workload.all_files();
    let (mut volumes, mut mounts) = (files.volumes(), workload.files.volume_mounts(&files));
    let writable = |name: &str, path: &str| VolumeMount {
        name: name.into(),
        mount_path: path.into(),
        ..Default::default()
    };
    volumes.push(Volume {
        name: TEMPORARY_VOLUME.into(),
        empty_dir: Some(Default::default()),
        ..Default::default()
    });
    mounts.push(writable(TEMPORARY_VOLUME, "/tmp"));
    mounts.extend(
        workload
            .volume
            .as_ref()
            .map(|volume| writable(DATA_VOLUME, volume.path)),
    );

    let mut containers = vec![Container {
        volume_mounts: Some(mounts),
        ..program(workload, config)?
    }];
    for declared in &workload.sidecars {
        let mut mounts = declared.files.volume_mounts(&files);
        mounts.extend(
            declared
                .shares_tmp
                .then(|| writable(TEMPORARY_VOLUME, "/tmp")),
        );
        containers.push(Container {
            volume_mounts: Some(mounts),
            ..sidecar(workload, config, declared)?
        });
    }

    let spec = &config.spec;
    let labels = selector(workload.name);
    let placement = Placement {
        namespace: &config.namespace,
        spec,
        annotations: &config.annotations,
        serves_requests: workload.serves_requests,
        // A single etcd has the rule too, so that growing it changes no template and restarts no pod.
        spread: (config.is_highly_available() || workload.launcher.is_some())
            .then_some(([HOST, ZONE], &labels)),
    };
    let installer = workload.launcher.as_ref().map(|_| Container {
        volume_mounts: Some(vec![writable(TEMPORARY_VOLUME, "/tmp")]),
        command: Some(vec![
            links::path(links::CONTROL_PLANE_OPERATOR),
            LAUNCHER.into(),
            "install".into(),
            LAUNCHER_FOLDER.into(),
        ]),
        ..container(
            workload,
            config,
            LAUNCHER,
            Image::EtcdMember,
            HELPER_REQUESTS,
        )
    });
    let prober = workload
        .waits_for_url
        .as_ref()
        .map(|url| prober(workload, config, url));
    let pod = PodSpec {
        init_containers: installer.or(prober).map(|container| vec![container]),
        containers,
        volumes: Some(volumes),
        automount_service_account_token: Some(!workload.rights.is_empty()),
        service_account_name: (!workload.rights.is_empty()).then(|| workload.name.0.into()),
        // etcd would read the variables of its own Services as settings.
        enable_service_links: Some(false),
        image_pull_secrets: spec
            .pull_secret
            .get()
            .map(|name| vec![LocalObjectReference { name: name.into() }]),
        priority_class_name: Some(workload.priority.class(&config.annotations)),
        security_context: Some(pod_security(workload, config)),
        termination_grace_period_seconds: Some(GRACE_SECONDS),
        node_selector: Some(spec.node_selector.clone()).filter(|labels| !labels.is_empty()),
        tolerations: Some(placement.tolerations()),
        affinity: Some(placement.affinity_with(observed.zone_spread)),
        ..Default::default()
    };
    Ok(PodTemplateSpec {
        metadata: Some(metadata(workload, config, observed)),
        spec: Some(pod),
    })
}

fn metadata(workload: &Workload, config: &Config, observed: &Observed) -> ObjectMeta {
    let mut labels = config.spec.labels.clone();
    labels.extend(selector(workload.name));
    labels.insert(COMPONENT_LABEL.into(), workload.name.0.into());
    labels.insert(CONTROL_PLANE_LABEL.into(), config.namespace.clone());
    if workload.serves_requests {
        labels.insert(REQUEST_SERVING_LABEL.into(), "true".into());
    }
    if !workload.rights.is_empty() {
        labels.insert(
            hypershift!("need-management-kas-access").into(),
            "true".into(),
        );
    }
    if is_confined(workload, config) {
        labels.insert(CONFINED_LABEL.into(), "true".into());
    }
    // A release with the same etcd must not restart it, which with one member is an outage.
    let kept = observed.etcd_release.as_ref().filter(|(image, _)| {
        workload.image == Image::Etcd && config.images.get(Image::Etcd).as_ref() == Some(image)
    });
    let mut annotations = BTreeMap::from([
        (
            RELEASE_IMAGE.into(),
            kept.map_or(&config.images.release.image, |(_, release)| release)
                .clone(),
        ),
        (
            "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes".into(),
            TEMPORARY_VOLUME.into(),
        ),
    ]);
    annotations.extend(
        config
            .annotations
            .restart_date
            .clone()
            .map(|date| (RESTART_DATE.into(), date)),
    );
    annotations.extend(
        workload
            .annotations
            .iter()
            .map(|(key, value)| ((*key).into(), value.clone())),
    );
    annotations.insert(
        "kubectl.kubernetes.io/default-container".into(),
        workload.name.0.into(),
    );
    ObjectMeta {
        labels: Some(labels),
        annotations: Some(annotations),
        ..Default::default()
    }
}

/// A user's flag may name an OpenID provider or an extender, anywhere.
fn is_confined(workload: &Workload, config: &Config) -> bool {
    let reaches_out = match (workload.image, &config.storage) {
        (Image::ApiServer, Storage::Managed { .. }) => {
            config.tunnel.is_none()
                || config.audit_webhook().is_some()
                || config.oidc_providers.is_some()
        }
        (Image::ApiServer, Storage::Unmanaged { .. }) => true,
        (Image::Etcd, Storage::Managed { snapshot_url, .. }) => snapshot_url.is_some(),
        _ => !workload.rights.is_empty(),
    };
    !reaches_out && !config.annotations.flags.contains_key(&workload.name)
}

fn program(workload: &Workload, config: &Config) -> Result<Container, FieldError> {
    let name = workload.name;
    let mut container = Container {
        command: Some(match workload.image {
            Image::GuestConfig => vec![links::path(links::CONTROL_PLANE_OPERATOR), name.0.into()],
            Image::IgnitionServer => vec![links::path(name.0)],
            _ => vec![name.0.into()],
        }),
        args: Some(arguments(config, name, &workload.flags)?),
        env: Some(variables(workload, config)).filter(|variables| !variables.is_empty()),
        ports: Some(ports(&workload.ports)),
        // Ten minutes, since a large database takes long to load.
        startup_probe: Some(probe(workload.alive, 1, 600)),
        liveness_probe: Some(probe(workload.alive, 10, 8)),
        readiness_probe: Some(probe(workload.ready, 2, 5)),
        ..container(workload, config, name.0, workload.image, workload.requests)
    };
    if let Some(flags) = &workload.launcher {
        let own = |file: &str| format!("{LAUNCHER_FOLDER}/{file}");
        let program = [
            own("ld.so"),
            "--library-path".into(),
            LAUNCHER_FOLDER.into(),
            own("hostplane"),
            LAUNCHER.into(),
        ];
        let job = ["run", "--", name.0].map(String::from);
        container.command = Some(
            [
                &program[..],
                &arguments(config, ComponentName(LAUNCHER), flags)?,
                &job,
            ]
            .concat(),
        );
    }
    if workload.image == Image::ApiServer {
        // The official binary carries this as a file capability, and cannot be executed without it.
        let security = container.security_context.get_or_insert_default();
        security.capabilities.get_or_insert_default().add = Some(vec!["NET_BIND_SERVICE".into()]);
    }
    Ok(container)
}

fn sidecar(
    workload: &Workload,
    config: &Config,
    sidecar: &Sidecar,
) -> Result<Container, FieldError> {
    let linger = |seconds| Lifecycle {
        pre_stop: Some(LifecycleHandler {
            sleep: Some(SleepAction { seconds }),
            ..Default::default()
        }),
        ..Default::default()
    };
    Ok(Container {
        command: Some(sidecar.command.clone()).filter(|command| !command.is_empty()),
        args: Some(arguments(config, sidecar.name, &sidecar.flags)?),
        ports: Some(ports(&sidecar.ports)).filter(|ports| !ports.is_empty()),
        liveness_probe: sidecar.alive.map(|check| probe(check, 10, 8)),
        lifecycle: sidecar.linger_seconds.map(linger),
        ..container(
            workload,
            config,
            sidecar.name.0,
            sidecar.image,
            HELPER_REQUESTS,
        )
    })
}

fn arguments(
    config: &Config,
    program: ComponentName,
    flags: &Flags,
) -> Result<Vec<String>, FieldError> {
    let extra = config.annotations.flags_of(program);
    let field = || annotations::field(&format!("{}{program}-flags", annotations::PREFIX));
    flags
        .with(extra)
        .map_err(|error| FieldError::new(field(), error))
}

fn ports(ports: &[Port]) -> Vec<ContainerPort> {
    let port = |port: &Port| ContainerPort {
        name: Some(port.name.into()),
        container_port: port.number.into(),
        protocol: Some("TCP".into()),
        ..Default::default()
    };
    ports.iter().map(port).collect()
}

fn prober(workload: &Workload, config: &Config, url: &str) -> Container {
    let name = links::AVAILABILITY_PROBER;
    Container {
        command: Some(vec![links::path(name)]),
        args: Some(vec![format!("--target={url}")]),
        ..container(
            workload,
            config,
            name,
            Image::AvailabilityProber,
            HELPER_REQUESTS,
        )
    }
}

fn container(
    workload: &Workload,
    config: &Config,
    name: &str,
    image: Image,
    usual: Requests,
) -> Container {
    let mut requests = BTreeMap::from([("cpu", usual.cpu), ("memory", usual.memory)]);
    let overrides = config
        .annotations
        .requests
        .get(&(workload.name.0.into(), name.into()));
    requests.extend(
        overrides
            .into_iter()
            .flatten()
            .map(|(resource, amount)| (resource.as_str(), amount.as_str())),
    );
    let requests = requests
        .into_iter()
        .map(|(resource, amount)| (resource.into(), Quantity(amount.into())));
    Container {
        name: name.into(),
        image: config.images.get(image),
        image_pull_policy: Some("IfNotPresent".into()),
        resources: Some(ResourceRequirements {
            requests: Some(requests.collect()),
            ..Default::default()
        }),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities {
                add: None,
                drop: Some(vec!["ALL".into()]),
            }),
            read_only_root_filesystem: Some(true),
            ..Default::default()
        }),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Default::default()
    }
}

fn pod_security(workload: &Workload, config: &Config) -> PodSecurityContext {
    let user = config.settings.run_as_user;
    let low_port = workload
        .ports
        .iter()
        .map(|port| port.number)
        .filter(|port| *port < 1024)
        .min();
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: user,
        run_as_group: user,
        fs_group: user,
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        }),
        sysctls: low_port.map(|port| {
            vec![Sysctl {
                name: "net.ipv4.ip_unprivileged_port_start".into(),
                value: port.to_string(),
            }]
        }),
        ..Default::default()
    }
}

fn variables(workload: &Workload, config: &Config) -> Vec<EnvVar> {
    let own = |name: &str, path: &str| {
        let field_ref = Some(ObjectFieldSelector {
            api_version: Some("v1".into()),
            field_path: path.into(),
        });
        EnvVar {
            name: name.into(),
            value: None,
            value_from: Some(EnvVarSource {
                field_ref,
                ..Default::default()
            }),
        }
    };
    let is_client = !workload.rights.is_empty();
    let mut variables = Vec::new();
    variables
        .extend((is_client || workload.volume.is_some()).then(|| own("POD_NAME", "metadata.name")));
    variables.extend(is_client.then(|| own("MY_NAMESPACE", "metadata.namespace")));
    if workload.image == Image::IgnitionServer {
        let proxies = config
            .settings
            .inherited_variables
            .iter()
            .filter(|(name, _)| name.ends_with("_PROXY"));
        variables.extend(proxies.map(|(name, value)| EnvVar {
            name: (*name).into(),
            value: Some(value.clone()),
            value_from: None,
        }));
    }
    variables
}

fn probe(check: Check, period_seconds: i32, failures: i32) -> Probe {
    let named = |port: Port| IntOrString::String(port.name.into());
    let get = |scheme: &str, port, path: &str| {
        let (scheme, path) = (Some(scheme.into()), Some(path.into()));
        Probe {
            http_get: Some(HTTPGetAction {
                scheme,
                path,
                port: named(port),
                ..Default::default()
            }),
            ..Default::default()
        }
    };
    let action = match check {
        Check::Https(port, path) => get("HTTPS", port, path),
        Check::Http(port, path) => get("HTTP", port, path),
    };
    Probe {
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(10),
        failure_threshold: Some(failures),
        ..action
    }
}
