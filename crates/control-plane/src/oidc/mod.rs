//! External OIDC providers, as the API server's AuthenticationConfiguration.
//!
//! The API server does not start on a file with a fault, so its rules are checked here first.

mod cel;
mod file;

use std::collections::BTreeSet;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{
    ClaimMappings, ClaimRuleType, ClaimValidationRule, ExtraMapping, LocalReference, OidcProvider,
    PrefixPolicy, TokenIssuer, UidMapping, UsernameMapping,
};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{ObjectId, kinds, to_json};
use serde_json::Value;
use url::Url;

use crate::checks::require;

pub const AUTHORITY_ENTRY: &str = "ca-bundle.crt";
const FIELD: &str = "spec.configuration.authentication.oidcProviders";
const MOST_PROVIDERS: usize = 64;
const RESERVED_DOMAINS: [&str; 2] = [".k8s.io", ".kubernetes.io"];

type Checked<T> = Result<T, FieldError>;

/// `spec.configuration.authentication.oidcProviders`, and what they depend on.
pub struct Providers<'a> {
    pub list: &'a [OidcProvider],
    /// Of `apiserver.config.k8s.io`.
    pub version: &'static str,
    pub service_account_issuer: &'a str,
    pub default_uid_claim: Option<&'static str>,
    /// The [`AUTHORITY_ENTRY`] of a ConfigMap.
    pub authority: &'a dyn Fn(&ObjectId) -> anyhow::Result<String>,
}

/// The whole file, or the first field that the API server would refuse.
pub fn configuration(config: &Providers) -> Checked<Value> {
    require(
        config.list.len() <= MOST_PROVIDERS,
        FIELD,
        "expected at most 64",
    )?;
    distinct(FIELD, ".issuer.issuerURL", config.list, |provider| {
        provider
            .issuer
            .as_ref()
            .map_or("", |issuer| &issuer.issuer_url)
    })?;
    let file = file::Configuration {
        api_version: format!("apiserver.config.k8s.io/{}", config.version),
        kind: "AuthenticationConfiguration",
        jwt: each(FIELD, config.list, |at, provider| {
            authenticator(config, at, provider)
        })?,
    };
    Ok(hostplane_api::without_nulls(to_json(&file)))
}

/// In this function and those below it, `at` is the path of the block that is converted.
fn authenticator(
    config: &Providers,
    at: &str,
    provider: &OidcProvider,
) -> Checked<file::Authenticator> {
    let (rules, at_rules) = (
        &provider.claim_validation_rules,
        format!("{at}.claimValidationRules"),
    );
    distinct(&at_rules, ".requiredClaim.claim", rules, |rule| {
        rule.required_claim
            .as_ref()
            .map_or("", |required| &required.claim)
    })?;
    let issuer = issuer(
        config,
        &format!("{at}.issuer"),
        provider.issuer.clone().unwrap_or_default(),
    )?;
    let wanted = provider.claim_mappings.clone().unwrap_or_default();
    Ok(file::Authenticator {
        claim_mappings: mappings(config, &format!("{at}.claimMappings"), wanted, &issuer.url)?,
        claim_validation_rules: each(&at_rules, rules, required_claim)?,
        issuer,
    })
}

fn issuer(config: &Providers, at: &str, issuer: TokenIssuer) -> Checked<file::Issuer> {
    let field = format!("{at}.issuerURL");
    let url = required(&field, &issuer.issuer_url)?;
    let parsed = Url::parse(&url).map_err(|error| FieldError::new(&field, error))?;
    let extras = [
        Some(parsed.username()),
        parsed.password(),
        parsed.query(),
        parsed.fragment(),
    ];
    let is_plain = parsed.scheme() == "https" && extras.into_iter().flatten().all(str::is_empty);
    require(
        is_plain,
        &field,
        "expected an https URL without user, query or fragment",
    )?;
    let is_foreign = url != config.service_account_issuer;
    require(
        is_foreign,
        &field,
        "it is the issuer of service accounts' tokens",
    )?;

    let (field, audiences) = (format!("{at}.audiences"), &issuer.audiences);
    require(!audiences.is_empty(), &field, "expected at least one")?;
    distinct(&field, "", audiences, String::as_str)?;
    let trusted = issuer
        .issuer_certificate_authority
        .as_ref()
        .and_then(LocalReference::get);
    Ok(file::Issuer {
        url,
        audiences: each(&field, audiences, |at, audience| required(at, audience))?,
        audience_match_policy: "MatchAny",
        certificate_authority: trusted
            .map(|name| authority(config, at, name))
            .transpose()?,
    })
}

fn authority(config: &Providers, at: &str, name: &str) -> Checked<String> {
    let field = format!("{at}.issuerCertificateAuthority.name");
    let id = kinds::CONFIG_MAP.named(name);
    let bundle = (config.authority)(&id).map_err(|error| FieldError::new(&field, error))?;
    let first = bundle
        .find("-----BEGIN CERTIFICATE-----")
        .map_or("", |start| &bundle[start..]);
    let is_usable = bundle.is_empty() || hostplane_pki::expiry(first).is_ok();
    require(
        is_usable,
        &field,
        format!("{AUTHORITY_ENTRY} of {id} holds no certificate in PEM"),
    )?;
    Ok(bundle)
}

fn mappings(
    config: &Providers,
    at: &str,
    wanted: ClaimMappings,
    issuer: &str,
) -> Checked<file::Mappings> {
    let username = username(
        &format!("{at}.username"),
        wanted.username.unwrap_or_default(),
        issuer,
    )?;
    let (groups, at_extra) = (wanted.groups.unwrap_or_default(), format!("{at}.extra"));
    distinct(&at_extra, ".key", &wanted.extra, |mapping| &mapping.key)?;
    Ok(file::Mappings {
        username,
        groups: file::PrefixedClaim {
            claim: unless_empty(&groups.claim),
            prefix: groups.prefix,
        },
        uid: uid(config, &format!("{at}.uid"), wanted.uid)?,
        extra: each(&at_extra, &wanted.extra, extra_attribute)?,
    })
}

fn username(at: &str, username: UsernameMapping, issuer: &str) -> Checked<file::PrefixedClaim> {
    let claim = required(&format!("{at}.claim"), &username.claim)?;
    let prefix = match username.prefix_policy {
        PrefixPolicy::Prefix => {
            let prefix = username.prefix.unwrap_or_default().prefix_string;
            required(&format!("{at}.prefix.prefixString"), &prefix)?
        }
        // Unlike an address, a bare name could be that of a user from elsewhere.
        PrefixPolicy::Unset if claim != "email" => format!("{issuer}#"),
        PrefixPolicy::Unset | PrefixPolicy::NoPrefix => String::new(),
        PrefixPolicy::Other(_) => {
            let field = format!("{at}.prefixPolicy");
            return Err(FieldError::new(
                field,
                "expected Prefix, NoPrefix or nothing",
            ));
        }
    };
    Ok(file::PrefixedClaim {
        claim: Some(claim),
        prefix,
    })
}

fn uid(config: &Providers, at: &str, uid: Option<UidMapping>) -> Checked<file::Uid> {
    let Some(uid) = uid else {
        return Ok(file::Uid::Claim(config.default_uid_claim.map(Into::into)));
    };
    match (uid.claim.as_str(), uid.expression.as_str()) {
        (claim, "") if !claim.is_empty() => Ok(file::Uid::Claim(Some(claim.into()))),
        ("", text) if !text.is_empty() => {
            expression(&format!("{at}.expression"), text).map(file::Uid::Expression)
        }
        _ => Err(FieldError::new(at, "expected either claim or expression")),
    }
}

fn extra_attribute(at: &str, mapping: &ExtraMapping) -> Checked<ExtraMapping> {
    let field = format!("{at}.key");
    let key = required(&field, &mapping.key)?;
    let (domain, path) = key.split_once('/').unwrap_or_default();
    let fits_path =
        |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-._~%!$&'()*+,;=:".contains(c);
    let is_valid = is_dns_name(domain) && !path.is_empty() && path.chars().all(fits_path);
    let problem = "expected a domain and a path in lower case, such as example.com/team";
    require(is_valid, &field, problem)?;
    let is_reserved = RESERVED_DOMAINS
        .iter()
        .any(|reserved| format!(".{domain}").ends_with(reserved));
    require(
        !is_reserved,
        &field,
        "the domain is reserved for Kubernetes",
    )?;
    let value_expression = expression(&format!("{at}.valueExpression"), &mapping.value_expression)?;
    Ok(ExtraMapping {
        key,
        value_expression,
    })
}

fn required_claim(at: &str, rule: &ClaimValidationRule) -> Checked<file::ClaimRule> {
    let is_known = rule.kind == ClaimRuleType::RequiredClaim;
    require(is_known, &format!("{at}.type"), "expected RequiredClaim")?;
    let wanted = rule.required_claim.clone().unwrap_or_default();
    Ok(file::ClaimRule {
        claim: required(&format!("{at}.requiredClaim.claim"), &wanted.claim)?,
        required_value: unless_empty(&wanted.required_value),
    })
}

fn each<T, U>(at: &str, items: &[T], convert: impl Fn(&str, &T) -> Checked<U>) -> Checked<Vec<U>> {
    let convert = |(index, item)| convert(&format!("{at}[{index}]"), item);
    items.iter().enumerate().map(convert).collect()
}

/// No two items have the same `key`, which is their field at the path `below`.
fn distinct<T>(at: &str, below: &str, items: &[T], key: fn(&T) -> &str) -> Checked<()> {
    let (mut keys, mut seen) = (items.iter().map(key), BTreeSet::new());
    match keys.position(|key| !key.is_empty() && !seen.insert(key)) {
        Some(index) => Err(FieldError::new(
            format!("{at}[{index}]{below}"),
            "it is there twice",
        )),
        None => Ok(()),
    }
}

fn expression(field: &str, text: &str) -> Checked<String> {
    let text = required(field, text)?;
    cel::check(&text).map_err(|problem| FieldError::new(field, problem))?;
    Ok(text)
}

fn required(field: &str, text: &str) -> Checked<String> {
    unless_empty(text).ok_or_else(|| FieldError::new(field, "it is not set"))
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}
