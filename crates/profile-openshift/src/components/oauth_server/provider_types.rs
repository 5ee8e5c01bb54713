//! For each type of identity provider, how its block in the spec becomes the OAuth server's.
//!
//! The file leaves out what is null or an empty list or map here.

use anyhow::{Context as _, bail, ensure};
use hostplane_api::control_plane::{
    IdentityProvider, IdentityProviderType as Type, LocalReference,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::API_VERSION;
use super::files::{
    BIND_PASSWORD, CA, CLIENT_CERTIFICATE, CLIENT_KEY, CLIENT_SECRET, Files, PASSWORDS,
};
use super::open_id::Discovery;
use crate::config::written;

/// The block of one provider, as the server reads it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    api_version: &'static str,
    kind: String,
    #[serde(flatten)]
    fields: Value,
}

pub struct Translated {
    pub settings: Settings,
    /// `oc login` can send a password.
    pub challenge: bool,
    /// A browser can sign in.
    pub login: bool,
}

/// `discovery` is told of an OpenID provider once all else about it has been found good.
pub fn translate(
    spec: &IdentityProvider,
    written: &written::IdentityProvider,
    files: &mut Files,
    discovery: Discovery,
) -> anyhow::Result<Translated> {
    let (mut challenge, mut login) = (true, true);
    let (kind, fields) = match spec.kind {
        Type::BasicAuth => {
            let basic = block(spec, "basicAuth", &spec.basic_auth, files)?;
            let url = required(files, "url", &basic.url)?;
            let ca = files.path(CA, &basic.ca)?;
            let [certificate, key] =
                client_pair(files, &basic.tls_client_cert, &basic.tls_client_key)?;
            let fields = json!({ "url": url, "ca": ca, "certFile": certificate, "keyFile": key });
            ("BasicAuthPassword", fields)
        }
        Type::GitHub => {
            let github = block(spec, "github", &spec.github, files)?;
            challenge = false;
            let fields = json!({
                "clientID": required(files, "clientID", &github.client_id)?,
                "clientSecret": { "file": files.path(CLIENT_SECRET, &github.client_secret)? },
                "ca": files.path(CA, &github.ca)?,
                "hostname": written.github.hostname,
                "organizations": github.organizations,
                "teams": github.teams,
            });
            ("GitHub", fields)
        }
        Type::GitLab => {
            let gitlab = block(spec, "gitlab", &spec.gitlab, files)?;
            let fields = json!({
                "url": required(files, "url", &gitlab.url)?,
                "clientID": required(files, "clientID", &gitlab.client_id)?,
                "clientSecret": { "file": files.path(CLIENT_SECRET, &gitlab.client_secret)? },
                "ca": files.path(CA, &gitlab.ca)?,
                "legacy": false,
            });
            ("GitLab", fields)
        }
        Type::Google => {
            let google = block(spec, "google", &spec.google, files)?;
            challenge = false;
            let fields = json!({
                "clientID": required(files, "clientID", &google.client_id)?,
                "clientSecret": { "file": files.path(CLIENT_SECRET, &google.client_secret)? },
                "hostedDomain": written.google.hosted_domain,
            });
            ("Google", fields)
        }
        Type::Htpasswd => {
            let htpasswd = block(spec, "htpasswd", &spec.htpasswd, files)?;
            let file = files.path(PASSWORDS, &htpasswd.file_data)?;
            ("HTPasswdPassword", json!({ "file": file }))
        }
        Type::Keystone => {
            let keystone = block(spec, "keystone", &spec.keystone, files)?;
            let url = required(files, "url", &keystone.url)?;
            let ca = files.path(CA, &keystone.ca)?;
            let [certificate, key] =
                client_pair(files, &keystone.tls_client_cert, &keystone.tls_client_key)?;
            let fields = json!({
                "url": url,
                "ca": ca,
                "certFile": certificate,
                "keyFile": key,
                "domainName": written.keystone.domain_name,
                "useKeystoneIdentity": true,
            });
            ("KeystonePassword", fields)
        }
        Type::Ldap => {
            let ldap = block(spec, "ldap", &spec.ldap, files)?;
            let url = required(files, "url", &ldap.url)?;
            let scheme = url.split_once("://").unwrap_or_default().0.to_lowercase();
            ensure!(
                scheme == "ldap" || scheme == "ldaps",
                "ldap.url must begin with ldap:// or ldaps://"
            );
            let fields = json!({
                "url": url,
                "bindDN": written.ldap.bind_dn,
                "bindPassword": { "file": files.path(BIND_PASSWORD, &ldap.bind_password)? },
                "ca": files.path(CA, &ldap.ca)?,
                "insecure": ldap.insecure.unwrap_or(false),
                "attributes": ldap.attributes,
            });
            ("LDAPPassword", fields)
        }
        Type::OpenId => {
            let open_id = block(spec, "openID", &spec.open_id, files)?;
            let client = required(files, "clientID", &open_id.client_id)?;
            let secret = files.path(CLIENT_SECRET, &open_id.client_secret)?;
            let ca = files.path(CA, &open_id.ca)?;
            let found = discovery(open_id)?;
            challenge = found.takes_passwords;
            let fields = json!({
                "clientID": client,
                "clientSecret": { "file": secret },
                "ca": ca,
                "extraScopes": open_id.extra_scopes,
                "extraAuthorizeParameters": open_id.extra_authorize_parameters,
                "claims": found.claims,
                "urls": { "authorize": found.urls.authorize, "token": found.urls.token, "userInfo": found.urls.user_info },
            });
            ("OpenID", fields)
        }
        Type::RequestHeader => {
            let proxy = block(spec, "requestHeader", &spec.request_header, files)?;
            (challenge, login) = (!proxy.challenge_url.is_empty(), !proxy.login_url.is_empty());
            let fields = json!({
                // Without an authority, anybody could send the headers.
                "clientCA": files.path(CA.required(), &proxy.ca)?,
                "clientCommonNames": proxy.client_common_names,
                "challengeURL": written.request_header.challenge_url,
                "loginURL": written.request_header.login_url,
                "headers": proxy.headers,
                "emailHeaders": proxy.email_headers,
                "nameHeaders": proxy.name_headers,
                "preferredUsernameHeaders": proxy.preferred_username_headers,
            });
            ("RequestHeader", fields)
        }
        Type::Unset | Type::Other(_) => bail!(
            "type must be one of BasicAuth, GitHub, GitLab, Google, HTPasswd, Keystone, LDAP, OpenID, RequestHeader"
        ),
    };
    let settings = Settings {
        api_version: API_VERSION,
        kind: format!("{kind}IdentityProvider"),
        fields,
    };
    Ok(Translated {
        settings,
        challenge,
        login,
    })
}

/// The block that the type calls for. Later messages name it by `field`.
fn block<'a, T>(
    spec: &IdentityProvider,
    field: &'static str,
    block: &'a Option<T>,
    files: &mut Files,
) -> anyhow::Result<&'a T> {
    files.block = field;
    block
        .as_ref()
        .with_context(|| format!("type {} needs the field {field}", spec.kind))
}

/// The server does not start without such a field.
fn required<'a>(files: &Files, field: &str, text: &'a str) -> anyhow::Result<&'a str> {
    ensure!(!text.is_empty(), "{}.{field} is not set", files.block);
    Ok(text)
}

/// The paths of a client certificate and its key.
fn client_pair(
    files: &mut Files,
    certificate: &Option<LocalReference>,
    key: &Option<LocalReference>,
) -> anyhow::Result<[Option<String>; 2]> {
    let (certificate, key) = (
        files.path(CLIENT_CERTIFICATE, certificate)?,
        files.path(CLIENT_KEY, key)?,
    );
    ensure!(
        certificate.is_some() == key.is_some(),
        "tlsClientCert and tlsClientKey need each other"
    );
    Ok([certificate, key])
}
