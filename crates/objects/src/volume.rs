use hostplane_engine::{ObjectId, kinds};

use crate::fields::{push, unless_empty};
use crate::k8s;

/// Mounting it in a container adds it to the pod. Of two with one name, the first counts.
#[derive(Clone)]
pub struct Volume {
    /// Boxed, because it has room for each of some thirty sources.
    pub spec: Box<k8s::Volume>,
}

impl Volume {
    chain!(k8s::Volume);

    /// One without a source: another container or a StatefulSet's claim brings it. Use `change` to
    /// give it a source that has no method here.
    pub fn existing(name: &str) -> Self {
        let spec = Box::default();
        Self { spec }.named(name)
    }

    pub fn secret(name: &str) -> Self {
        let source = k8s::SecretVolumeSource {
            secret_name: Some(name.into()),
            ..Default::default()
        };
        Self::existing(name).change(|volume| volume.secret = Some(source))
    }

    pub fn config_map(name: &str) -> Self {
        let source = k8s::ConfigMapVolumeSource {
            name: name.into(),
            ..Default::default()
        };
        Self::existing(name).change(|volume| volume.config_map = Some(source))
    }

    pub fn claim(name: &str) -> Self {
        let source = k8s::PersistentVolumeClaimVolumeSource {
            claim_name: name.into(),
            read_only: None,
        };
        Self::existing(name).change(|volume| volume.persistent_volume_claim = Some(source))
    }

    /// A Secret, a claim, or else a ConfigMap.
    pub fn of(source: &ObjectId) -> Self {
        match source.kind {
            kinds::SECRET => Self::secret(&source.name),
            kinds::CLAIM => Self::claim(&source.name),
            _ => Self::config_map(&source.name),
        }
    }

    pub fn empty(name: &str) -> Self {
        Self::existing(name).change(|volume| volume.empty_dir = Some(Default::default()))
    }

    pub fn in_memory(name: &str) -> Self {
        Self::existing(name).change(|volume| {
            volume.empty_dir.get_or_insert_default().medium = Some("Memory".into());
        })
    }

    /// `sort` is a type such as `Directory`, or empty if the kubelet should not check.
    pub fn host_path(name: &str, path: &str, sort: &str) -> Self {
        let source = k8s::HostPathVolumeSource {
            path: path.into(),
            type_: unless_empty(sort),
        };
        Self::existing(name).change(|volume| volume.host_path = Some(source))
    }

    /// Shows several sources in one folder. Add them with [`Self::project`].
    pub fn projected(name: &str) -> Self {
        Self::existing(name).change(|volume| volume.projected = Some(Default::default()))
    }

    /// Adds one entry of a ConfigMap to a projected volume, as the file `path`.
    pub fn project(self, config_map: &str, key: &str, path: &str) -> Self {
        self.project_source(k8s::VolumeProjection {
            config_map: Some(k8s::ConfigMapProjection {
                name: config_map.into(),
                items: Some(vec![item(key, path)]),
                optional: None,
            }),
            ..Default::default()
        })
    }

    pub fn project_source(mut self, source: k8s::VolumeProjection) -> Self {
        push(
            &mut self.spec.projected.get_or_insert_default().sources,
            source,
        );
        self
    }

    /// Without this, it has the name of its Secret, ConfigMap or claim.
    pub fn named(self, name: &str) -> Self {
        self.change(|volume| volume.name = name.into())
    }

    /// Shows this entry of a Secret or ConfigMap as the file `path`, and no entry that is not asked for.
    pub fn item(mut self, key: &str, path: &str) -> Self {
        if let Some(secret) = &mut self.spec.secret {
            push(&mut secret.items, item(key, path));
        } else if let Some(config_map) = &mut self.spec.config_map {
            push(&mut config_map.items, item(key, path));
        }
        self
    }

    /// The pod starts even if the Secret or ConfigMap is missing.
    pub fn optional(mut self) -> Self {
        if let Some(secret) = &mut self.spec.secret {
            secret.optional = Some(true);
        } else if let Some(config_map) = &mut self.spec.config_map {
            config_map.optional = Some(true);
        }
        self
    }

    /// The permissions of the files of a Secret, a ConfigMap or a projected volume.
    pub fn mode(mut self, mode: i32) -> Self {
        if let Some(secret) = &mut self.spec.secret {
            secret.default_mode = Some(mode);
        } else if let Some(config_map) = &mut self.spec.config_map {
            config_map.default_mode = Some(mode);
        } else if let Some(projected) = &mut self.spec.projected {
            projected.default_mode = Some(mode);
        }
        self
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn has_source(&self) -> bool {
        self.spec != Self::existing(self.name()).spec
    }

    /// The Secrets and ConfigMaps that it shows.
    pub fn sources(&self) -> Vec<ObjectId> {
        let volume = &self.spec;
        let projected = volume
            .projected
            .iter()
            .flat_map(|all| all.sources.iter().flatten());
        let secrets = (volume.secret.iter().flat_map(|one| &one.secret_name)).chain(
            projected
                .clone()
                .flat_map(|one| &one.secret)
                .map(|one| &one.name),
        );
        let config_maps = (volume.config_map.iter().map(|one| &one.name)).chain(
            projected
                .flat_map(|one| &one.config_map)
                .map(|one| &one.name),
        );
        secrets
            .map(|name| kinds::SECRET.named(name))
            .chain(config_maps.map(|name| kinds::CONFIG_MAP.named(name)))
            .collect()
    }
}

fn item(key: &str, path: &str) -> k8s::KeyToPath {
    k8s::KeyToPath {
        key: key.into(),
        path: path.into(),
        mode: None,
    }
}
