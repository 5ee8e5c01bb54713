//! How workers reach registries and other networks, as far as containerd can be told.

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{ImageContentSource, Spec};
use hostplane_api::workers::{Proxy, Registry};
use hostplane_engine::Live;
use hostplane_engine::object::is_dns_name;

const SOURCES: &str = "spec.configuration.image.registrySources";

#[derive(Default)]
pub struct Workers {
    pub proxy: Option<Proxy>,
    pub registries: BTreeMap<String, Registry>,
    /// The entries that cannot reach a worker, and why.
    pub unused: Vec<FieldError>,
}

impl Workers {
    pub fn new(object: &Live, spec: &Spec) -> Self {
        let mut workers = Self::default();
        match proxy(object) {
            Ok(proxy) => workers.proxy = proxy,
            Err(error) => workers.unused.push(error),
        }
        let sources = &spec.configuration.image.registry_sources;
        let lists: [(_, _, fn(&mut Registry)); 3] = [
            ("allowedRegistries", &sources.allowed_registries, |_| {}),
            (
                "blockedRegistries",
                &sources.blocked_registries,
                |registry| registry.is_blocked = true,
            ),
            (
                "insecureRegistries",
                &sources.insecure_registries,
                |registry| registry.is_insecure = true,
            ),
        ];
        for (list, hosts, mark) in lists {
            for (index, host) in hosts.iter().enumerate() {
                if is_host(host) {
                    mark(workers.registries.entry(host.clone()).or_default());
                } else {
                    let problem = format!(
                        "{host:?} is not HOST or HOST:PORT, which is all that containerd tells apart"
                    );
                    workers.unused.push(FieldError::new(
                        format!("{SOURCES}.{list}[{index}]"),
                        problem,
                    ));
                }
            }
        }
        for (index, entry) in spec.image_content_sources.iter().enumerate() {
            workers.add_mirrors(&format!("spec.imageContentSources[{index}]"), entry);
        }
        // Half of a list of all that is allowed would stop the pods of the other half.
        let is_whole = sources.allowed_registries.iter().all(|host| is_host(host));
        if is_whole && !sources.allowed_registries.is_empty() {
            workers
                .registries
                .entry(Registry::OTHERS.into())
                .or_default();
            for (host, registry) in &mut workers.registries {
                registry.is_blocked |= !sources.allowed_registries.contains(host);
            }
        }
        workers
    }

    /// containerd has mirrors for whole registries, and can only put a prefix before an image's path.
    fn add_mirrors(
        &mut self,
        field: &str,
        ImageContentSource { source, mirrors }: &ImageContentSource,
    ) {
        let (host, path) = source.split_at(source.find('/').unwrap_or(source.len()));
        if !is_repository(source) {
            let problem = format!("{source:?} is not a registry or a repository");
            return self
                .unused
                .push(FieldError::new(format!("{field}.source"), problem));
        }
        for (index, mirror) in mirrors.iter().enumerate() {
            let problem = match mirror.strip_suffix(path) {
                _ if !is_repository(mirror) => {
                    format!("{mirror:?} is not a registry or a repository")
                }
                None => {
                    format!("containerd keeps an image's path, so the mirror must end in {path}")
                }
                Some(prefix) => {
                    let known = &mut self.registries.entry(host.into()).or_default().mirrors;
                    known.extend(Some(prefix.to_owned()).filter(|prefix| !known.contains(prefix)));
                    continue;
                }
            };
            self.unused.push(FieldError::new(
                format!("{field}.mirrors[{index}]"),
                problem,
            ));
        }
    }
}

fn is_host(text: &str) -> bool {
    let (name, port) = text.split_once(':').unwrap_or((text, "443"));
    is_dns_name(name)
        && port.bytes().all(|byte| byte.is_ascii_digit())
        && port.parse::<u16>().is_ok()
}

fn is_repository(text: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c))
    };
    let mut parts = text.split('/');
    parts.next().is_some_and(is_host) && parts.all(is_name)
}

/// No error quotes a URL, which may hold a password.
fn proxy(object: &Live) -> Result<Option<Proxy>, FieldError> {
    let hostplane_ignition::Proxy {
        http,
        https,
        exempt,
    } = hostplane_ignition::Proxy::of(object.json());
    let is_plain = |text: &str| {
        !text.contains(|c: char| c.is_whitespace() || c.is_control() || "'\"\\".contains(c))
    };
    let field = |name: &str| format!("spec.configuration.proxy.{name}");
    for (name, text) in [("httpProxy", http), ("httpsProxy", https)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
    {
        let is_url =
            url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        super::require(
            is_url && is_plain(text),
            &field(name),
            "expected an http or https URL, with percent-encoding",
        )?;
    }
    let exempt: Vec<_> = exempt
        .iter()
        .flat_map(|entry| entry.split_whitespace())
        .map(String::from)
        .collect();
    super::require(
        exempt.iter().all(|entry| is_plain(entry)),
        &field("noProxy"),
        "it holds a quote or a backslash",
    )?;
    Ok((!http.is_empty() || !https.is_empty()).then(|| Proxy {
        http: http.into(),
        https: https.into(),
        exempt,
    }))
}
