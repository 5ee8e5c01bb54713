//! Where a virtual machine's root disk comes from.

use hostplane_api::{FieldError, hypershift};
use hostplane_engine::{Live, Manifest, hash, kinds, to_json};

use super::objects::{DataVolume, Metadata, Object, Source};
use super::settings::{Cache, RootVolume};
use crate::templates::conditions::FailedCondition;
use crate::templates::openstack::Download;
use crate::templates::template::tidy;
use crate::templates::{Inputs, Planned};

pub const IS_BOOT_VOLUME: &str = hypershift!("is-kubevirt-rhcos");
const ALLOW_OTHER_VARIANTS: &str = hypershift!("allow-unsupported-kubevirt-rhcos-variants");
const ROLE: &str = hypershift!("kubevirt-boot-image-role");
const CACHE_ROLE: &str = "kv-boot-image-cache";
const POOL_UID: &str = hypershift!("nodepool-uid");
const IMAGE_HASH: &str = hypershift!("kubevirt-boot-image-hash");

const IMAGE_FIELD: &str = "spec.platform.kubevirt.rootVolume.diskImage.containerDiskImage";
const CACHE_FIELD: &str = "spec.platform.kubevirt.rootVolume.cacheStrategy";

/// Whether a DataVolume caches a boot image for this pool.
pub fn is_image_cache_of<V>(pool: &Live<V>, volume: &Live) -> bool {
    volume.label(ROLE) == Some(CACHE_ROLE) && volume.label(POOL_UID) == Some(pool.uid())
}

/// The `spec.source` of a machine's DataVolume.
pub fn source(
    inputs: &Inputs,
    volume: &RootVolume,
    is_remote: bool,
    planned: &mut Planned,
) -> Result<Source, FailedCondition> {
    let wants_cache = volume.cache_strategy.kind == Cache::Claim;
    if let Some(image) = &volume.disk_image.container_disk_image {
        planned.found_image(image);
        if wants_cache {
            planned.ignore(
                CACHE_FIELD,
                "only a release's image is cached, and the pool has its own",
            );
        }
        return Ok(from_registry(image));
    }
    let (source, digest) = from_release(inputs, planned)?;
    if !wants_cache {
        return Ok(source);
    }
    if is_remote {
        let problem =
            "PVC is not supported when the HostedCluster has spec.platform.kubevirt.credentials";
        return Err(FieldError::new(CACHE_FIELD, problem).into());
    }
    let cache = cache(inputs, volume, source, digest);
    let source = Source::Pvc {
        namespace: inputs.namespace.into(),
        name: cache.id.name.clone(),
    };
    planned.image_cache = Some(cache.id.name.clone());
    planned.image = Some(cache);
    Ok(source)
}

fn from_registry(image: &str) -> Source {
    Source::Registry {
        url: format!("docker://{image}"),
        pull_method: "node",
    }
}

/// The source, and the digest of what it holds.
fn from_release<'a>(
    inputs: &Inputs<'a>,
    planned: &mut Planned,
) -> Result<(Source, &'a str), FailedCondition> {
    let arch = if inputs.stream_arch() == "s390x" {
        "s390x"
    } else {
        "x86_64"
    };
    match inputs.boot_image::<&str>(IMAGE_FIELD, arch, &["images", "kubevirt", "digest-ref"]) {
        Ok(image) => {
            planned.found_image(image);
            Ok((
                from_registry(image),
                image.rsplit('@').next().unwrap_or(image),
            ))
        }
        Err(_)
            if inputs
                .pool
                .annotation(ALLOW_OTHER_VARIANTS)
                .is_some_and(|value| value.eq_ignore_ascii_case("true")) =>
        {
            let Download { location, sha256 } = Download::of(inputs, IMAGE_FIELD)?;
            planned.found_image(location);
            Ok((
                Source::Http {
                    url: location.into(),
                },
                sha256,
            ))
        }
        Err(problem) => Err(problem),
    }
}

fn cache(inputs: &Inputs, volume: &RootVolume, source: Source, digest: &str) -> Manifest {
    // HyperShift draws the name at random. It is part of the template, so a live one is kept.
    let recorded = inputs.pool.status.platform.kube_virt.cache_name.as_str();
    let live = inputs
        .data_volumes
        .iter()
        .filter(|live| live.annotation(IMAGE_HASH) == Some(digest))
        .filter(|live| live.name() == recorded || is_image_cache_of(inputs.pool, live))
        .map(|live| live.name())
        .min_by_key(|name| (*name != recorded, *name));
    let fresh = format!(
        "{CACHE_ROLE}-{}",
        hash::of_text([inputs.pool.uid(), digest].concat())
    );
    let annotations = [
        (IMAGE_HASH, digest),
        // No pod ever mounts it, and it has to outlast its import.
        ("cdi.kubevirt.io/storage.bind.immediate.requested", "true"),
        ("cdi.kubevirt.io/storage.deleteAfterCompletion", "false"),
    ];
    let body = to_json(&Object {
        metadata: Metadata {
            labels: [
                (ROLE, CACHE_ROLE),
                (POOL_UID, inputs.pool.uid()),
                (IS_BOOT_VOLUME, "true"),
            ]
            .into(),
            annotations: Some(annotations.into()),
            ..Metadata::default()
        },
        spec: DataVolume {
            source,
            storage: volume.persistent.storage(),
            preallocation: Some(true),
        },
    });
    Manifest::new(kinds::DATA_VOLUME, live.unwrap_or(&fresh), tidy(body))
}
