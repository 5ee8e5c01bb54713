//! The password of the user `kubeadmin`.

use hostplane_control_plane::recipes::derived;
use hostplane_engine::{Data, Inputs, Recipe, kinds};

use crate::component::Parts;
use crate::config::Config;
use hostplane_engine::Desired;

pub const SECRET: &str = "kubeadmin-password";
pub const ENTRY: &str = "password";

/// A cluster has it until its owner configures who may log in.
pub fn plan(config: &Config, parts: &mut Parts) {
    let id = kinds::SECRET.named(SECRET);
    match (
        config.has_oauth(),
        config.spec.configuration.oauth.is_none(),
    ) {
        (true, true) => parts.add(derived(id, Password)),
        (true, false) => parts.actions.push(Desired::absent(id)),
        (false, _) => {}
    }
}

/// It never changes, yet it is no key: nothing is lost with it, and deleting it is how to get another.
struct Password;

impl Recipe for Password {
    fn derive(&self, current: &Data, _: &Inputs) -> anyhow::Result<Data> {
        let kept = current
            .get(ENTRY)
            .filter(|password| !password.is_empty())
            .cloned();
        Ok([(ENTRY.into(), kept.map_or_else(generate, Ok)?)].into())
    }
}

/// Four groups of five letters and digits, none of which looks like another.
fn generate() -> Result<Vec<u8>, hostplane_pki::Error> {
    let mut characters = Vec::new();
    while characters.len() < 20 {
        // Dropping the bytes that do not fit leaves every character as likely as any other.
        let random = hostplane_pki::random_bytes::<128>()?;
        characters.extend(
            random
                .into_iter()
                .filter(|byte| byte.is_ascii_alphanumeric() && !b"01lO".contains(byte)),
        );
    }
    Ok(Vec::from_iter(characters.chunks(5).take(4)).join(&b'-'))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn passwords_differ_and_have_the_form_that_openshift_asks_for() {
        let passwords: BTreeSet<_> = (0..100)
            .map(|_| String::from_utf8(generate().unwrap()).unwrap())
            .collect();
        assert_eq!(passwords.len(), 100);
        for password in passwords {
            assert_eq!(Vec::from_iter(password.split('-').map(str::len)), [5; 4]);
            assert!(!password.contains(['0', '1', 'l', 'O']));
        }
    }
}
