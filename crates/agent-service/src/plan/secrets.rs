//! The key pair that signs Agents' tokens, and the database's password.

use anyhow::{bail, ensure};
use hostplane_engine::{Data, Derived, Inputs, Key, KeyRecipe, Marks, Object, Recipe, kinds};
use hostplane_pki::{SigningKey, random_bytes};

use super::Plan;
use crate::context::Context;
use crate::names::{BACKUP_LABEL, DATABASE_PORT, SERVICE};
use crate::reason::Reason;

pub const KEY_PAIR: &str = "key-pair";
pub const DATABASE_SECRET: &str = "database-secret";

pub const PRIVATE_KEY: &str = "ec-private-key.pem";
pub const PUBLIC_KEY: &str = "ec-public-key.pem";
const PASSWORD_LENGTH: usize = 16;

pub fn plan(context: &Context, plan: &mut Plan) {
    let (pair, database) = (context.config.key_pair(), context.config.database_secret());
    // The Deployment is written after both, so from then on something depends on them.
    let are_in_use = context
        .live(&kinds::DEPLOYMENT.named(SERVICE.name))
        .is_some();
    if are_in_use {
        plan.established_keys
            .extend([pair.clone(), database.clone()]);
    }
    let is_blank = context
        .entries(&pair)
        .is_some_and(|entries| halves(&entries) == (false, false));
    let pair: Object = if is_blank && !are_in_use {
        Derived {
            id: pair,
            labels: Default::default(),
            outlives_owner: false,
            recipe: Box::new(KeyPair),
        }
        .into()
    } else {
        Key {
            id: pair,
            outlives_owner: false,
            recipe: Box::new(KeyPair),
        }
        .into()
    };
    plan.add(KEY_PAIR, Reason::KEY_PAIR, pair);
    let database = Key {
        id: database,
        outlives_owner: false,
        recipe: Box::new(Database),
    };
    plan.add(DATABASE_SECRET, Reason::DATABASE_SECRET, database);
}

fn halves(entries: &Data) -> (bool, bool) {
    (
        entries.contains_key(PRIVATE_KEY),
        entries.contains_key(PUBLIC_KEY),
    )
}

fn for_backup() -> Marks {
    Marks {
        labels: [(BACKUP_LABEL, "true")].into(),
        ..Marks::default()
    }
}

struct KeyPair;

impl KeyRecipe for KeyPair {
    fn make(&self, _: &Inputs) -> anyhow::Result<Data> {
        let SigningKey { private, public } = SigningKey::generate_sec1()?;
        Ok([
            (PRIVATE_KEY.into(), private.into()),
            (PUBLIC_KEY.into(), public.into()),
        ]
        .into())
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        match halves(current) {
            (true, true) => Ok(()),
            (true, false) => bail!("it has {PRIVATE_KEY} and lacks {PUBLIC_KEY}"),
            (false, true) => bail!("it has {PUBLIC_KEY} and lacks {PRIVATE_KEY}"),
            (false, false) => bail!("it lacks {PRIVATE_KEY} and {PUBLIC_KEY}"),
        }
    }

    fn marks(&self, _: &Data) -> Marks {
        for_backup()
    }
}

/// Fills a Secret that was made ahead, empty.
impl Recipe for KeyPair {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        if halves(current) == (false, false) {
            return self.make(inputs);
        }
        self.check(current).map(|()| current.clone())
    }
}

struct Database;

impl KeyRecipe for Database {
    fn make(&self, _: &Inputs) -> anyhow::Result<Data> {
        let (port, password) = (DATABASE_PORT.to_string(), password()?);
        let entries = [
            ("host", "localhost"),
            ("port", &port),
            ("name", "installer"),
            ("user", "admin"),
            ("password", &password),
        ];
        Ok(entries
            .into_iter()
            .map(|(key, value)| (format!("db.{key}"), value.into()))
            .collect())
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        for key in ["db.host", "db.port", "db.name", "db.user", "db.password"] {
            ensure!(current.contains_key(key), "it lacks {key}");
        }
        Ok(())
    }

    fn marks(&self, _: &Data) -> Marks {
        for_backup()
    }
}

/// Letters and digits alone, which no shell, connection string or SQL statement reads as syntax.
fn password() -> anyhow::Result<String> {
    let mut password = String::new();
    while password.len() < PASSWORD_LENGTH {
        password.extend(
            random_bytes::<64>()?
                .into_iter()
                .filter(u8::is_ascii_alphanumeric)
                .map(char::from),
        );
    }
    password.truncate(PASSWORD_LENGTH);
    Ok(password)
}
