//! The two sources of payloads, chosen by the release.

use anyhow::Context;
use hostplane_api::workers::NODE_POOL;
use hostplane_api::workers::token::{CONFIG, FORMAT, RELEASE};
use hostplane_engine::Namespace;
use hostplane_release::{Release, ReleaseError};
use jiff::Timestamp;

use crate::digest::Digest;
use crate::flags::OpenShiftFlags;
use crate::kubernetes::{self, Checksums};
use crate::openshift::Pipeline;
use crate::table::{Body, NoScript};
use crate::tokens::TokenSecret;

const CANNOT_DECODE: &str = "failed to decode and decompress config";
pub const CANNOT_GENERATE: &str = "failed to generate payload";

pub struct Sources {
    checksums: Checksums,
    openshift: Pipeline,
}

/// All that a payload is built from.
pub struct Order {
    /// A payload is built again when this changes, and only then.
    pub digest: Digest,
    pub until: Timestamp,
    profile: Profile,
}

enum Profile {
    Kubernetes(Box<kubernetes::Inputs>),
    OpenShift,
}

/// What an earlier payload must agree with to stay in use while no new one can be built.
/// `None` stands for what cannot be read just now.
#[derive(Default)]
pub struct Essentials(Vec<Option<Digest>>);

impl Essentials {
    pub fn of(namespace: Namespace, secret: &TokenSecret) -> Self {
        let mut essentials = vec![Some(identity(secret))];
        if matches!(kubernetes_release(secret), Ok(Some(_))) {
            essentials.extend(kubernetes::essentials(namespace, secret));
        }
        Self(essentials)
    }

    pub fn contradict(&self, earlier: &Self) -> bool {
        self.0
            .iter()
            .zip(&earlier.0)
            .any(|(now, then)| now.is_some() && now != then)
    }
}

impl Order {
    pub fn gather(namespace: Namespace, secret: &TokenSecret) -> anyhow::Result<Self> {
        let Some(release) = kubernetes_release(secret)? else {
            return Ok(Self {
                digest: identity(secret),
                until: Timestamp::MAX,
                profile: Profile::OpenShift,
            });
        };
        let inputs = kubernetes::Inputs::gather(namespace, secret, &release)?;
        Ok(Self {
            digest: Digest::of(&[secret.entry(CONFIG), &serde_json::to_vec(&inputs.worker)?]),
            until: inputs.until,
            profile: Profile::Kubernetes(inputs.into()),
        })
    }
}

impl Sources {
    pub fn new(flags: &OpenShiftFlags) -> Self {
        Self {
            checksums: Checksums::default(),
            openshift: Pipeline::new(flags.into()),
        }
    }

    pub async fn build(
        &self,
        namespace: Namespace<'_>,
        secret: &TokenSecret,
        order: Order,
    ) -> anyhow::Result<Body> {
        let config = hostplane_ignition::decode(secret.entry(CONFIG)).context(CANNOT_DECODE)?;
        let payload = match order.profile {
            Profile::Kubernetes(inputs) => inputs.build(&self.checksums, &config).await,
            Profile::OpenShift => {
                let pool = secret
                    .object
                    .annotation(NODE_POOL)
                    .unwrap_or(secret.object.name());
                self.openshift
                    .generate(namespace, pool, &secret.data, &config)
                    .await
                    .map(|ignition| Body {
                        ignition: ignition.into(),
                        script: Err(NoScript::OpenShift.into()),
                    })
            }
        };
        let body = payload.context(CANNOT_GENERATE)?;
        match &body.script {
            // The pool's machines will ask for nothing else.
            Err(why) if !secret.entry(FORMAT).is_empty() => {
                Err(why.clone()).context(CANNOT_GENERATE)
            }
            _ => Ok(body),
        }
    }
}

fn identity(secret: &TokenSecret) -> Digest {
    Digest::of(&[
        secret.identity().as_bytes(),
        secret.entry(RELEASE),
        secret.entry(CONFIG),
    ])
}

fn kubernetes_release(secret: &TokenSecret) -> anyhow::Result<Option<Release>> {
    match String::from_utf8_lossy(secret.entry(RELEASE)).parse() {
        Ok(release) => Ok(Some(release)),
        Err(ReleaseError::Unknown) => Ok(None),
        Err(error) => Err(error).context("the token Secret's entry release"),
    }
}
