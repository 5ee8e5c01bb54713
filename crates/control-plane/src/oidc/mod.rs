//! External OIDC providers, as the API server's AuthenticationConfiguration.
//!
//! The API server does not start on a file with a fault, so its rules are checked here first.

mod cel;

use hostplane_api::FieldError;
use hostplane_engine::object::{Fields, is_dns_name};
use hostplane_engine::{ObjectId, kinds};
use serde_json::{Value, json};
use url::Url;

pub const AUTHORITY_ENTRY: &str = "ca-bundle.crt";
const MOST_PROVIDERS: usize = 64;
const RESERVED_DOMAINS: [&str; 2] = [".k8s.io", ".kubernetes.io"];

type Checked<T> = Result<T, FieldError>;

/// `spec.configuration.authentication.oidcProviders`, and what they depend on.
pub struct Providers<'a> {
    pub list: &'a Value,
    /// Of `apiserver.config.k8s.io`.
    pub version: &'static str,
    pub service_account_issuer: &'a str,
    pub default_uid_claim: Option<&'static str>,
    /// The [`AUTHORITY_ENTRY`] of a ConfigMap.
    pub authority: &'a dyn Fn(&ObjectId) -> anyhow::Result<String>,
}

pub fn configuration(config: &Providers) -> Checked<Value> {
    let providers = Field {
        value: config.list,
        path: "spec.configuration.authentication.oidcProviders".into(),
    };
    providers.ensure(
        providers.value.items().len() <= MOST_PROVIDERS,
        "expected at most 64",
    )?;
    providers.distinct("issuer.issuerURL")?;
    let authenticator = |provider: Field| {
        let rules = provider.at("claimValidationRules");
        rules.distinct("requiredClaim.claim")?;
        Ok(json!({
            "issuer": issuer(config, &provider.at("issuer"))?,
            "claimMappings": mappings(config, &provider)?,
            "claimValidationRules": rules.each(&required_claim)?,
        }))
    };
    Ok(hostplane_api::without_nulls(json!({
        "apiVersion": format!("apiserver.config.k8s.io/{}", config.version),
        "kind": "AuthenticationConfiguration",
        "jwt": providers.each(&authenticator)?,
    })))
}

fn issuer(config: &Providers, issuer: &Field) -> Checked<Value> {
    let url = issuer.at("issuerURL");
    let parsed = Url::parse(url.required()?).map_err(|error| url.error(&error.to_string()))?;
    let extras = [
        Some(parsed.username()),
        parsed.password(),
        parsed.query(),
        parsed.fragment(),
    ];
    let is_plain = parsed.scheme() == "https" && extras.into_iter().flatten().all(str::is_empty);
    url.ensure(
        is_plain,
        "expected an https URL without user, query or fragment",
    )?;
    url.ensure(
        url.text() != config.service_account_issuer,
        "it is the issuer of service accounts' tokens",
    )?;

    let audiences = issuer.at("audiences");
    audiences.ensure(!audiences.value.items().is_empty(), "expected at least one")?;
    audiences.distinct("")?;
    Ok(json!({
        "url": url.text(),
        "audiences": audiences.each(&|audience| audience.required().map(Into::into))?,
        "audienceMatchPolicy": "MatchAny",
        "certificateAuthority": authority(config, &issuer.at("issuerCertificateAuthority.name"))?,
    }))
}

fn authority(config: &Providers, name: &Field) -> Checked<Option<String>> {
    let Some(id) = name.optional().map(|name| kinds::CONFIG_MAP.named(name)) else {
        return Ok(None);
    };
    let bundle = (config.authority)(&id).map_err(|error| name.error(&error.to_string()))?;
    let first = bundle
        .find("-----BEGIN CERTIFICATE-----")
        .map_or("", |start| &bundle[start..]);
    let is_usable = bundle.is_empty() || hostplane_pki::expiry(first).is_ok();
    name.ensure(
        is_usable,
        &format!("{AUTHORITY_ENTRY} of {id} holds no certificate in PEM"),
    )?;
    Ok(Some(bundle))
}

fn mappings(config: &Providers, provider: &Field) -> Checked<Value> {
    let mappings = provider.at("claimMappings");
    let (username, groups, extra) = (
        mappings.at("username"),
        mappings.at("groups"),
        mappings.at("extra"),
    );
    let claim = username.at("claim").required()?;
    let policy = username.at("prefixPolicy");
    let prefix = match policy.text() {
        "Prefix" => username.at("prefix.prefixString").required()?.into(),
        // Unlike an address, a bare name could be that of a user from elsewhere.
        "" if claim != "email" => format!("{}#", provider.at("issuer.issuerURL").text()),
        "" | "NoPrefix" => String::new(),
        _ => return Err(policy.error("expected Prefix, NoPrefix or nothing")),
    };
    extra.distinct("key")?;
    Ok(json!({
        "username": { "claim": claim, "prefix": prefix },
        "groups": { "claim": groups.at("claim").optional(), "prefix": groups.at("prefix").text() },
        "uid": uid(config, &mappings.at("uid"))?,
        "extra": extra.each(&extra_attribute)?,
    }))
}

fn uid(config: &Providers, uid: &Field) -> Checked<Value> {
    if uid.value.is_null() {
        return Ok(json!({ "claim": config.default_uid_claim }));
    }
    let expression = uid.at("expression");
    match (uid.at("claim").optional(), expression.optional()) {
        (Some(claim), None) => Ok(json!({ "claim": claim })),
        (None, Some(_)) => Ok(json!({ "expression": expression.expression()? })),
        _ => Err(uid.error("expected either claim or expression")),
    }
}

fn extra_attribute(mapping: Field) -> Checked<Value> {
    let key = mapping.at("key");
    let (domain, path) = key.required()?.split_once('/').unwrap_or_default();
    let fits_path =
        |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-._~%!$&'()*+,;=:".contains(c);
    let is_valid = is_dns_name(domain) && !path.is_empty() && path.chars().all(fits_path);
    key.ensure(
        is_valid,
        "expected a domain and a path in lower case, such as example.com/team",
    )?;
    let is_reserved = RESERVED_DOMAINS
        .iter()
        .any(|reserved| format!(".{domain}").ends_with(reserved));
    key.ensure(!is_reserved, "the domain is reserved for Kubernetes")?;
    Ok(json!({ "key": key.text(), "valueExpression": mapping.at("valueExpression").expression()? }))
}

fn required_claim(rule: Field) -> Checked<Value> {
    let sort = rule.at("type");
    sort.ensure(sort.text() == "RequiredClaim", "expected RequiredClaim")?;
    Ok(json!({
        "claim": rule.at("requiredClaim.claim").required()?,
        "requiredValue": rule.at("requiredClaim.requiredValue").optional(),
    }))
}

/// A part of the spec that knows its path.
struct Field<'a> {
    value: &'a Value,
    path: String,
}

impl<'a> Field<'a> {
    fn at(&self, path: &str) -> Self {
        let start = Self {
            value: self.value,
            path: self.path.clone(),
        };
        let step = |parent: Self, key| Self {
            value: &parent.value[key],
            path: format!("{}.{key}", parent.path),
        };
        path.split_terminator('.').fold(start, step)
    }

    fn item(&self, index: usize) -> Self {
        Self {
            value: &self.value[index],
            path: format!("{}[{index}]", self.path),
        }
    }

    fn each(&self, convert: &dyn Fn(Self) -> Checked<Value>) -> Checked<Vec<Value>> {
        (0..self.value.items().len())
            .map(|index| convert(self.item(index)))
            .collect()
    }

    /// No two items have the same text at `path`.
    fn distinct(&self, path: &str) -> Checked<()> {
        let mut seen = std::collections::BTreeSet::new();
        let mut keys = (0..self.value.items().len()).map(|index| self.item(index).at(path));
        keys.try_for_each(|key| {
            key.ensure(
                key.optional().is_none_or(|text| seen.insert(text)),
                "it is there twice",
            )
        })
    }

    fn text(&self) -> &'a str {
        self.value.text()
    }

    fn optional(&self) -> Option<&'a str> {
        Some(self.text()).filter(|text| !text.is_empty())
    }

    fn required(&self) -> Checked<&'a str> {
        self.optional().ok_or_else(|| self.error("it is not set"))
    }

    fn expression(&self) -> Checked<&'a str> {
        cel::check(self.required()?)
            .map(|()| self.text())
            .map_err(|problem| self.error(&problem.to_string()))
    }

    fn ensure(&self, holds: bool, problem: &str) -> Checked<()> {
        if holds {
            Ok(())
        } else {
            Err(self.error(problem))
        }
    }

    fn error(&self, problem: &str) -> FieldError {
        FieldError::new(&self.path, problem)
    }
}
