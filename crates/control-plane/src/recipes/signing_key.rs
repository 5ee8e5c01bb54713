//! The key that signs service account tokens.

use anyhow::{Context, ensure};
use hostplane_engine::{Data, Inputs, Key, KeyRecipe, ObjectId, Supply, kinds};
use hostplane_pki::{SigningKey, Style};

use super::{entries, input_text, key_supply, text};
use crate::names::KEY_ENTRY;

pub const PRIVATE_ENTRY: &str = "service-account.key";
pub const PUBLIC_ENTRY: &str = "service-account.pub";

pub fn id() -> ObjectId {
    kinds::SECRET.named("sa-signing-key")
}

/// A copy of the user's `seed`, or a new key.
pub fn key(seed: Option<ObjectId>) -> Key {
    key_in(Style::Kubernetes, seed)
}

pub fn key_in(style: Style, seed: Option<ObjectId>) -> Key {
    Key {
        id: id(),
        outlives_owner: false,
        recipe: Box::new(Signing { style, seed }),
    }
}

struct Signing {
    style: Style,
    seed: Option<ObjectId>,
}

impl KeyRecipe for Signing {
    fn make(&self, inputs: &Inputs) -> anyhow::Result<Data> {
        let key = match &self.seed {
            Some(seed) => SigningKey::from_pem(&input_text(inputs, seed, KEY_ENTRY)?)
                .with_context(|| format!("spec.serviceAccountSigningKey: {seed}"))?,
            None => SigningKey::generate_in(self.style)?,
        };
        Ok(entries([
            (PRIVATE_ENTRY, &key.private),
            (PUBLIC_ENTRY, &key.public),
        ]))
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        SigningKey::from_pem(&text(current, PRIVATE_ENTRY)?)?;
        ensure!(
            text(current, PUBLIC_ENTRY)?.contains("-----BEGIN"),
            "{PUBLIC_ENTRY} is not PEM"
        );
        Ok(())
    }

    fn supply(&self) -> Option<Supply> {
        key_supply(self.style).filter(|_| self.seed.is_none())
    }
}
