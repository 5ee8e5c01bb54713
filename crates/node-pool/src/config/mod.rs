//! Gathering a pool's configuration, and the hashes that tell when it has changed.

mod documents;
mod global;

pub use documents::Document;

use hostplane_api::hypershift;
use hostplane_api::node_pool::{CURRENT_CONFIG_VERSION, USER_DATA, UserDataFormat};
use hostplane_api::workers::{NODE_POOL, token};
use hostplane_engine::{Blocked, Live, hash, kinds};
use hostplane_ignition::{MAX_INFLATED_MIB, Manifests};
use hostplane_runtime::yaml::Budget;

use crate::haproxy::OLD_CONFIG_MAP;
use crate::pool::{Pool, Profile};
use crate::release::Release;
use crate::report::{PoolReport, condition};
use crate::views::ConfigMap;
use crate::{checks, machines, names};

const ENTRY: &str = "config";
const CORE: &str = hypershift!("core-ignition-config");
pub const TUNING_OUTPUT: &str = hypershift!("nto-generated-machine-config");
/// Our hash of a config, and the two that its nodes have from another spelling.
const ADOPTED: &str = "hostplane.dev/adopted-hashes";
/// A Secret holds 1 MiB, and ignition-server needs room in it too.
const MAX_ENCODED_KIB: usize = 768;
/// What an empty ConfigMap counts as, so that the list of them is bounded too.
const LEAST_COST: usize = 16 << 10;

pub struct Config {
    /// Every document, as the token Secret holds them.
    pub text: String,
    /// Of all that makes a node what it is. It ends the names of the Secrets.
    pub hash: String,
    pub hash_without_version: String,
    pub format: UserDataFormat,
}

/// What is hashed beside the documents.
struct Surroundings<'a> {
    version: String,
    pull_secret: &'a str,
    trust_bundle: &'a str,
    global: String,
    format: UserDataFormat,
}

impl Surroundings<'_> {
    fn around(&self, text: String) -> Config {
        let Self {
            version,
            pull_secret,
            trust_bundle,
            global,
            format,
        } = self;
        let other = format.unless_default().unwrap_or_default();
        Config {
            hash: hash::of_text(format!(
                "{text}{version}{pull_secret}{trust_bundle}{global}{other}"
            )),
            hash_without_version: hash::of_text(format!(
                "{text}{pull_secret}{trust_bundle}{other}"
            )),
            format: *format,
            text,
        }
    }
}

/// `haproxy` is the MachineConfig that takes the place of the control plane's own, if there is one.
pub fn gather(
    pool: &Pool,
    release: &Release,
    haproxy: Option<Document>,
    report: &mut PoolReport,
) -> Result<Config, Blocked> {
    let mut documents = Vec::new();
    if pool.profile == Profile::OpenShift {
        let core = core_config_maps(pool, haproxy.is_some())
            .map_err(|awaited| report.refuse(condition::MACHINE_CONFIG, awaited))?;
        for config_map in core.iter().chain(&tuning_output(pool)) {
            documents.extend(
                read(config_map)
                    .map_err(|fault| report.refuse(condition::MACHINE_CONFIG, fault))?,
            );
        }
    }
    documents.extend(haproxy);
    let (config, own_hash) = report.require(
        condition::MACHINE_CONFIG,
        complete(pool, release, documents),
    )?;
    if config.hash != own_hash {
        report.annotate(
            ADOPTED,
            format!("{own_hash} {} {}", config.hash, config.hash_without_version),
        );
    }
    Ok(config)
}

/// Also returns the hash of our own spelling.
fn complete(
    pool: &Pool,
    release: &Release,
    mut documents: Vec<Document>,
) -> Result<(Config, String), Blocked> {
    checks::labels(pool.name(), &pool.spec)?;
    machines::check_labels(pool)?;
    let format = checks::user_data_format(pool)?;
    let (of_user, manifests) = user_documents(pool)?;
    if format != UserDataFormat::Ignition {
        let checked = manifests.iter().try_for_each(Manifests::check_for_script);
        checked.map_err(|error| Blocked::invalid(error).about("spec.config"))?;
    }
    documents.extend(of_user);
    let surroundings = Surroundings {
        version: release.version.to_string(),
        pull_secret: pool.pull_secret_name(),
        trust_bundle: pool.trust_bundle_name(),
        global: global::text(pool.hosted_cluster),
        format,
    };
    let ours = surroundings.around(documents::join(&documents));
    check_size(&ours.text)?;
    if pool.profile == Profile::Kubernetes {
        Manifests::check_together(manifests)
            .map_err(|conflict| Blocked::invalid(conflict).about("spec.config"))?;
    }
    let own_hash = ours.hash.clone();
    Ok((
        adopted(pool, &ours, &documents, &surroundings).unwrap_or_else(|| as_recorded(pool, ours)),
        own_hash,
    ))
}

/// The documents of `spec.config`. For Kubernetes, also what each adds to a payload, in the order of the joined text.
fn user_documents(pool: &Pool) -> Result<(Vec<Document>, Vec<Manifests>), Blocked> {
    let (mut documents, mut parsed, mut bytes) = (Vec::new(), Vec::new(), 0);
    let (mut budget, mut budget_of_server) = (Budget::default(), Budget::default());
    let fault = |problem: String| Blocked::invalid(problem).about("spec.config");
    for reference in &pool.spec.config {
        let id = kinds::CONFIG_MAP.named(&reference.name);
        let config_map = pool
            .home
            .get::<ConfigMap>(&id)
            .ok_or_else(|| fault(format!("{id} is missing")))?;
        // HyperShift takes this as empty, which strips the nodes of their config over a typing error.
        let text = config_map
            .data
            .get(ENTRY)
            .ok_or_else(|| fault(format!("{id} has no entry {ENTRY}")))?;
        bytes += text.len().max(LEAST_COST);
        if bytes as u64 > MAX_INFLATED_MIB << 20 {
            return Err(fault(format!(
                "the documents take more than {MAX_INFLATED_MIB} MiB"
            )));
        }
        for document in
            documents::read_within(text, &mut budget).map_err(|fault| fault.about(&id))?
        {
            if pool.profile == Profile::Kubernetes {
                let manifests = Manifests::parse(&document.text, &mut budget_of_server)
                    .map_err(|error| Blocked::invalid(error).about(&id))?;
                parsed.push((documents.len(), manifests));
            }
            documents.push(document);
        }
    }
    parsed.sort_by_key(|(index, _)| &documents[*index].text);
    let manifests = parsed.into_iter().map(|(_, manifests)| manifests);
    Ok((documents, manifests.collect()))
}

pub fn read(config_map: &Live) -> Result<Vec<Document>, Blocked> {
    let text = config_map.view::<ConfigMap>().data.remove(ENTRY);
    documents::read(&text.unwrap_or_default()).map_err(|fault| fault.about(config_map.id()))
}

/// A config from some of them would be rolled out, and replaced when the rest have come.
fn core_config_maps(pool: &Pool, has_own_haproxy: bool) -> Result<Vec<Live>, Blocked> {
    let has_mirrors = !pool.hosted_cluster.spec.image_content_sources.is_empty();
    let expected = 3 + usize::from(has_mirrors) - usize::from(has_own_haproxy);
    let mut found = pool.plane.list::<()>(kinds::CONFIG_MAP);
    found.retain(|one| {
        one.label(CORE) == Some("true") && !(has_own_haproxy && one.name() == OLD_CONFIG_MAP)
    });
    match found.len() {
        count if count == expected => Ok(found),
        count => Err(Blocked::waiting(format!(
            "exactly {expected} ConfigMaps with the label {CORE}; there are {count}"
        ))),
    }
}

fn tuning_output(pool: &Pool) -> Vec<Live> {
    let mut found = if pool.has_node_tuning() {
        pool.plane.list::<()>(kinds::CONFIG_MAP)
    } else {
        Vec::new()
    };
    found.retain(|one| {
        one.label(TUNING_OUTPUT) == Some("true") && one.label(NODE_POOL) == Some(pool.name())
    });
    found
}

fn check_size(text: &str) -> Result<(), Blocked> {
    let limit = MAX_ENCODED_KIB << 10;
    if text.len() as u64 > MAX_INFLATED_MIB << 20 {
        Err(Blocked::invalid(format!(
            "spec.config: the documents take more than {MAX_INFLATED_MIB} MiB"
        )))
    } else if text.len() > limit / 2 && hostplane_ignition::encode(text).len() > limit {
        Err(Blocked::invalid(format!(
            "spec.config: the documents take more than {MAX_ENCODED_KIB} KiB as base64 of gzip"
        )))
    } else {
        Ok(())
    }
}

/// The live spelling of the same config, which keeps the live names and so the nodes.
fn adopted(
    pool: &Pool,
    ours: &Config,
    documents: &[Document],
    surroundings: &Surroundings,
) -> Option<Config> {
    let group = machines::live_group(pool).unwrap_or_default();
    let recorded = [USER_DATA, CURRENT_CONFIG_VERSION]
        .map(|key| pool.object.annotation(key).unwrap_or_default());
    let hashes = [group.user_data()]
        .into_iter()
        .chain(recorded)
        .map(names::hash_of);
    hashes
        .take_while(|hash| *hash != ours.hash)
        .find_map(|hash| {
            let secret = pool.secret(&names::token(pool.name(), hash))?;
            let text = hostplane_ignition::decode(&secret.entry(token::CONFIG)?).ok()?;
            let live = surroundings.around(text);
            (live.hash == hash && documents::mean_the_same(documents, &live.text)).then_some(live)
        })
}

/// Keeps adopted names when the token Secret that showed their spelling has been deleted.
fn as_recorded(pool: &Pool, ours: Config) -> Config {
    let in_use = |hash| pool.object.annotation(CURRENT_CONFIG_VERSION) == Some(hash);
    match pool
        .object
        .annotation(ADOPTED)
        .unwrap_or_default()
        .split(' ')
        .collect::<Vec<_>>()[..]
    {
        [own, hash, short] if own == ours.hash && in_use(hash) => Config {
            hash: hash.into(),
            hash_without_version: short.into(),
            ..ours
        },
        _ => ours,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashes_are_those_of_hypershift() {
        let global = global::text(&Live::default());
        let surroundings = Surroundings {
            version: "latest".into(),
            pull_secret: "pull-secret",
            trust_bundle: "",
            global,
            format: UserDataFormat::Ignition,
        };
        let config = surroundings.around(String::new());
        assert_eq!(
            (config.hash_without_version.as_str(), config.hash.as_str()),
            ("0db5756d", "e1d8d58e")
        );
    }

    #[test]
    fn a_config_must_fit_its_secret() {
        assert_eq!(check_size(&"a".repeat(2 << 20)), Ok(()));
        assert!(
            check_size(&"a".repeat(17 << 20))
                .unwrap_err()
                .message
                .contains("16 MiB")
        );
        let noise: String = (0..200_000)
            .map(|i| hash::of_text(hash::of_text(i.to_string())))
            .collect();
        assert!(check_size(&noise).unwrap_err().message.contains("768 KiB"));
    }
}
