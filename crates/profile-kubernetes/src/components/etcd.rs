//! A managed etcd. Every flag here exists in 3.4 to 3.7.

use hostplane_api::FieldError;
use hostplane_api::member::{HEALTH_PORT, Instructions, LAUNCHER};
use hostplane_control_plane::certificates::{ETCD_BUNDLE, ETCD_CLIENT, ETCD_PEER, ETCD_SERVER};
use hostplane_control_plane::controller::restores::Told;
use hostplane_engine::{Component, ComponentName, Object, Patch, Rollout, kinds, to_json};
use hostplane_release::Image;
use hostplane_runtime::links;

use super::{Observed, etcd_pki, joined};
use crate::Config;
use crate::config::Storage;
use crate::workload::{
    Check, DataVolume, Files, Flags, Port, Priority, Requests, Sidecar, Workload, config_map,
    service,
};

pub const NAME: ComponentName = ComponentName("etcd");
pub const DEFRAG: ComponentName = ComponentName(links::ETCD_DEFRAG);
pub const CLIENT_SERVICE: &str = "etcd-client";
pub const DISCOVERY_SERVICE: &str = "etcd-discovery";
const CLIENT: Port = Port {
    name: "client",
    number: 2379,
};
const PEER: Port = Port {
    name: "peer",
    number: 2380,
};
/// Plain HTTP, and only `/health` and `/metrics`: a kubelet's probe has no client certificate.
pub const METRICS: Port = Port {
    name: "metrics",
    number: 2381,
};
const DEFRAG_METRICS: Port = Port {
    name: "defrag-metrics",
    number: 8080,
};
const HEALTH: Port = Port {
    name: "health",
    number: HEALTH_PORT,
};
const VOLUME_PATH: &str = "/var/lib/etcd";
const HIGHLY_AVAILABLE_MEMBERS: u8 = 3;
const INSTRUCTIONS_ENTRY: &str = "instructions.json";
/// On the launcher's ConfigMap, which outlasts a deleted StatefulSet.
pub const INTERIM_IMAGE: &str = "hostplane.dev/interim-image";

#[derive(Clone, Default)]
pub struct State {
    /// It has never had data, so it may start without.
    pub is_new: bool,
    pub told: Told,
    /// Its image, while that is another than the one that it is to have.
    pub interim_image: Option<String>,
    /// The size in its StatefulSet, which cannot change.
    pub volume_size: Option<String>,
}

pub fn size(config: &Config) -> u8 {
    config
        .annotations
        .upkeep
        .etcd_members
        .unwrap_or(if config.is_highly_available() {
            HIGHLY_AVAILABLE_MEMBERS
        } else {
            1
        })
}

pub fn members(config: &Config) -> Vec<String> {
    (0..size(config))
        .map(|ordinal| format!("{NAME}-{ordinal}"))
        .collect()
}

/// Each member by name, so that a client moves on at once when one fails.
pub fn client_urls(config: &Config) -> String {
    joined(
        members(config)
            .iter()
            .map(|member| url(config, member, CLIENT)),
    )
}

/// With `{}` for a member's ordinal.
pub fn health_url(config: &Config) -> String {
    url(config, "etcd-{}", HEALTH).replacen("https", "http", 1)
}

pub fn plan(config: &Config, observed: &Observed) -> Result<Option<Component>, FieldError> {
    let Storage::Managed {
        class,
        size: capacity,
        snapshot_url,
    } = &config.storage
    else {
        return Ok(None);
    };
    let mut component = Component {
        needs: vec![etcd_pki::NAME],
        ..Component::new(NAME)
    };
    // Members must find each other before any of them is ready.
    let discovery = service::of(DISCOVERY_SERVICE, NAME, &[CLIENT, PEER]).headless();
    component.add(discovery.change(|spec| spec.publish_not_ready_addresses = Some(true)));
    component.add(service::of(CLIENT_SERVICE, NAME, &[CLIENT, METRICS]).headless());

    let (
        mut files,
        State {
            is_new,
            told,
            interim_image,
            volume_size,
        },
    ) = (Files::default(), &observed.etcd);
    let instructions = Instructions {
        is_new: *is_new,
        snapshot_url: snapshot_url.clone().filter(|_| *is_new),
    };
    let mut instructions = config_map(
        LAUNCHER,
        INSTRUCTIONS_ENTRY,
        to_json(&instructions).to_string(),
    );
    if let Some(image) = interim_image {
        instructions.merge(Patch::new().annotation(INTERIM_IMAGE, image.as_str()));
    }
    component.add(instructions);

    let (flags, mut launcher, mut annotations) = (
        flags(config, &mut files),
        launcher(config, &mut files),
        Vec::new(),
    );
    for (flag, key, numbers) in told.settings() {
        launcher.fix(flag, &numbers);
        annotations.push((key, numbers));
    }
    let workload = Workload {
        name: NAME,
        image: Image::Etcd,
        flags,
        files,
        ports: vec![CLIENT, PEER, METRICS, HEALTH],
        // The launcher's. It restarts a frozen etcd itself, and must stay while it waits for data.
        alive: Check::Http(HEALTH, "/healthz"),
        // A full database still serves reads and deletions, which is how it gets smaller.
        ready: Check::Http(METRICS, "/health?exclude=NOSPACE"),
        requests: Requests {
            cpu: "50m",
            memory: "128Mi",
        },
        priority: Priority::Etcd,
        highly_available_replicas: size(config).into(),
        serves_requests: false,
        waits_for_url: None,
        kms_plugins: Vec::new(),
        rights: &[],
        launcher: Some(launcher),
        annotations,
        sidecars: vec![defragmenter()],
        volume: Some(DataVolume {
            path: VOLUME_PATH,
            class: class.clone(),
            size: volume_size
                .as_ref()
                .or(config.annotations.upkeep.etcd_volume_size.as_ref())
                .unwrap_or(capacity)
                .clone(),
            service: DISCOVERY_SERVICE,
        }),
    };
    workload.add_to(&mut component, config, observed)?;
    // A restore leaves one voter, which the others join when they can. A member is ready only with a quorum.
    if let (Some(_), Some(Object::Manifest(set))) = (told.restore, component.objects.last_mut()) {
        set.merge(Patch::new().annotation(Rollout::ONE_IS_ENOUGH, "true"));
    }
    Ok(Some(component))
}

fn flags(config: &Config, files: &mut Files) -> Flags {
    let mut flags = Flags::default();
    let own_name = "$(POD_NAME)";
    flags.fix_template("name", own_name.into());
    flags.fix_template("advertise-client-urls", url(config, own_name, CLIENT));
    flags.fix_template("initial-advertise-peer-urls", url(config, own_name, PEER));
    // Go listens on both IP families for this address.
    flags.fix(
        "listen-client-urls",
        format!("https://0.0.0.0:{}", CLIENT.number),
    );
    flags.fix(
        "listen-peer-urls",
        format!("https://0.0.0.0:{}", PEER.number),
    );
    flags.fix(
        "listen-metrics-urls",
        format!("http://0.0.0.0:{}", METRICS.number),
    );

    flags.fix_pair(["cert-file", "key-file"], files.pair(ETCD_SERVER));
    flags.fix("trusted-ca-file", files.trust(ETCD_BUNDLE));
    flags.fix("client-cert-auth", true);
    flags.fix_pair(["peer-cert-file", "peer-key-file"], files.pair(ETCD_PEER));
    flags.fix("peer-trusted-ca-file", files.trust(ETCD_BUNDLE));
    flags.fix("peer-client-cert-auth", true);

    flags.prefer("logger", "zap");
    flags.prefer("log-outputs", "stderr");
    // Keeps a member that returns from unseating the leader; 3.4 has it off.
    flags.prefer("pre-vote", true);
    flags.prefer("snapshot-count", 10_000);
    // Each of these can lose data or split the cluster.
    let first_members = [
        "initial-cluster",
        "initial-cluster-state",
        "initial-cluster-token",
    ];
    ["config-file", "data-dir", "force-new-cluster", "wal-dir"]
        .into_iter()
        .chain(first_members)
        .for_each(|name| flags.reserve(name));
    flags
}

fn launcher(config: &Config, files: &mut Files) -> Flags {
    let mut flags = Flags::default();
    flags.fix("volume", VOLUME_PATH);
    flags.fix("client-url", url(config, "etcd-{}", CLIENT));
    flags.fix("peer-url", url(config, "etcd-{}", PEER));
    flags.fix("token", &config.namespace);
    flags.fix(
        "instructions",
        files.reloaded(&kinds::CONFIG_MAP.named(LAUNCHER), INSTRUCTIONS_ENTRY),
    );
    flags.fix_pair(["cert-file", "key-file"], files.pair(ETCD_CLIENT));
    flags.fix("ca-file", files.trust(ETCD_BUNDLE));
    flags
}

fn defragmenter() -> Sidecar {
    let (mut flags, mut files) = (Flags::default(), Files::default());
    flags.fix("endpoint", format!("https://localhost:{}", CLIENT.number));
    flags.fix_pair(["cert-file", "key-file"], files.pair(ETCD_CLIENT));
    flags.fix("ca-file", files.trust(ETCD_BUNDLE));
    // A lease would need a token for the management cluster in etcd's pod.
    flags.fix("election", "first-member");
    flags.fix("metrics-addr", format!(":{}", DEFRAG_METRICS.number));
    flags.reserve("once");
    Sidecar {
        name: DEFRAG,
        image: Image::EtcdDefrag,
        command: vec![links::path(DEFRAG.0)],
        flags,
        files,
        ports: vec![DEFRAG_METRICS],
        alive: None,
        linger_seconds: None,
        shares_tmp: false,
    }
}

fn url(config: &Config, member: &str, port: Port) -> String {
    format!(
        "https://{member}.{DISCOVERY_SERVICE}.{}.svc:{}",
        config.namespace, port.number
    )
}
