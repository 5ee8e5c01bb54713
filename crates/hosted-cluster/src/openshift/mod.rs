//! The operator that an OpenShift control plane has to itself, from its release's own image.

mod aws;
pub mod break_glass;
mod deployment;
mod rights;

use std::collections::BTreeSet;

use hostplane_api::control_plane::LocalReference;
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::upkeep::{BACKUP, HIBERNATE, HIBERNATED};
use hostplane_api::workers::OPERATOR_IMAGE;
use hostplane_api::{AS_EXPECTED, FieldError, hypershift};
use hostplane_control_plane::validity::invalid_image;
use hostplane_control_plane::{Settings, annotations, signing_key};
use hostplane_engine::{
    Blocked, Component, ComponentName, Live, Namespace, ObjectId, Patch, kinds,
};
use hostplane_objects::rbac;
use hostplane_release::Profile;
use hostplane_release::registry::Registry;
use hostplane_runtime::describe;
use hostplane_runtime::links::CONTROL_PLANE_OPERATOR as NAME;

use crate::references::SIGNING_KEY;
use crate::views::{self, Reported};
use crate::{copies, profile};

pub const CREDENTIALS: ComponentName = ComponentName("credentials");
const PAYLOAD_TAG: &str = "hypershift";

/// The Secrets that OpenShift's operator makes once, and takes for its own if they exist.
const KEYS: &str = "root-ca cluster-signer-ca etcd-metrics-signer etcd-signer hcco-signer ignition-server-ca-cert \
    kas-aggregator-client-signer konnectivity-signer kube-apiserver-to-kubelet-signer kube-control-plane-signer \
    kubeadmin-password sa-signing-key system-admin-signer";

pub fn own_secrets(spec: &Spec) -> BTreeSet<ObjectId> {
    KEYS.split_whitespace()
        .chain(aws::roles(spec).map(|(name, _)| name))
        .map(|name| kinds::SECRET.named(name))
        .collect()
}

/// That operator would make new keys for a control plane that comes back without them.
pub fn check_keys_remain(
    inner: Namespace,
    hosted: &Live,
    running: Option<&Live>,
) -> Result<(), Blocked> {
    // With an owner, it is about to be collected.
    let is_restored = |key: Live| key.owners().is_empty();
    if running.is_none()
        && views::status::<Reported>(hosted).has_served()
        && !inner
            .get(&kinds::SECRET.named("root-ca"))
            .is_some_and(is_restored)
    {
        return Err(Blocked::invalid(format!(
            "the control plane is gone from namespace {}; restore its Secrets there, without their owners",
            inner.name
        )));
    }
    Ok(())
}

/// The release's own operator would ignore these annotations.
pub fn check_upkeep(hosted: &Live) -> Result<(), Blocked> {
    let mut keys = hosted.annotations().into_keys();
    let asked = keys.find(|key| key == HIBERNATE || key.starts_with(BACKUP));
    match asked.filter(|_| hosted.annotation(OPERATOR_IMAGE).is_none()) {
        Some(key) => {
            let problem =
                format!("for OpenShift, this needs Hostplane's image in {OPERATOR_IMAGE}");
            Err(FieldError::new(annotations::field(&key), problem).into())
        }
        None => Ok(()),
    }
}

/// Only a guest that runs can give back its load balancers and volumes.
pub async fn wake_for_cleanup(inner: Namespace<'_>, hosted: &Live) -> Result<(), Blocked> {
    let id = kinds::CONTROL_PLANE.named(hosted.name());
    let mut control_plane: Live = inner.get(&id).unwrap_or_default();
    let is_asleep = control_plane.condition(HIBERNATED);
    if profile::of_control_plane(&control_plane) != Profile::OpenShift
        || control_plane.annotation(hypershift!("cleanup-cloud-resources")) != Some("true")
        || control_plane.is_being_deleted()
        || is_asleep.is_none_or(|state| state.reason == AS_EXPECTED)
    {
        return Ok(());
    }
    let awake = Patch::new().annotation(HIBERNATE, None);
    inner.update(&mut control_plane, &awake).await?;
    Err(Blocked::waiting(format!(
        "{id} to wake, so that it can remove its cloud resources"
    )))
}

pub struct Operator<'a> {
    pub settings: &'a Settings,
    pub image: String,
    pub release: String,
    pub architecture: &'static str,
}

impl<'a> Operator<'a> {
    pub async fn look_up(
        registry: &Registry,
        home: Namespace<'_>,
        hosted: &Live,
        spec: &Spec,
        settings: &'a Settings,
    ) -> Result<Self, Blocked> {
        let secret = home.get::<()>(&kinds::SECRET.named(&spec.pull_secret.name));
        let credentials = secret.and_then(|secret| secret.entry(hostplane_api::PULL_SECRET_ENTRY));
        let credentials = credentials.unwrap_or_default();
        let refused = |field: &str, problem: String| {
            invalid_image(FieldError::new(format!("spec.{field}.image"), problem))
        };
        let payload = async |field: &str, image: &str| {
            let found = registry.payload(image, &credentials).await;
            found.map_err(|error| refused(field, describe(&error)))
        };
        let architecture = match &payload("release", &spec.release.image).await?.architectures[..] {
            [one] => ["AMD64", "ARM64", "PPC64LE", "S390X"]
                .into_iter()
                .find(|known| known.eq_ignore_ascii_case(one))
                .ok_or_else(|| refused("release", format!("{one:?} is no known architecture")))?,
            _ => "Multi",
        };
        let (field, release) = match &spec.control_plane_release {
            Some(release) => ("controlPlaneRelease", &release.image),
            None => ("release", &spec.release.image),
        };
        let own = payload(field, release)
            .await?
            .images
            .get(PAYLOAD_TAG)
            .map(|image| settings.overrides.rewrite_registry(image));
        let image = hosted.annotation(OPERATOR_IMAGE).map(String::from).or(own);
        let image = image.ok_or_else(|| {
            refused(
                field,
                format!("it has no image {PAYLOAD_TAG}; name one in {OPERATOR_IMAGE}"),
            )
        })?;
        Ok(Self {
            settings,
            image,
            release: release.clone(),
            architecture,
        })
    }

    /// The Deployment has no owner, since it must outlive the control plane to finalize it.
    pub fn plan(&self, hosted: &Live, spec: &Spec) -> [Component; 2] {
        let mut credentials = Component {
            needs: vec![copies::INWARD],
            ..Component::new(CREDENTIALS)
        };
        if spec
            .service_account_signing_key
            .as_ref()
            .and_then(LocalReference::get)
            .is_some()
        {
            credentials.add(signing_key(Some(kinds::SECRET.named(SIGNING_KEY))));
        }
        credentials
            .objects
            .extend(aws::secrets(spec).map(Into::into));
        let mut operator = Component {
            needs: vec![CREDENTIALS],
            ..Component::new(ComponentName(NAME))
        };
        operator
            .objects
            .extend(rbac::service_account(NAME, &rights::RIGHTS).map(Into::into));
        operator.add(self.deployment(hosted, spec));
        [credentials, operator]
    }
}
