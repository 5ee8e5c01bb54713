//! For each type of identity provider, how its block in the spec becomes the OAuth server's.

use hostplane_engine::{Kind, kinds};

pub struct ProviderType {
    /// `type` in the spec.
    pub name: &'static str,
    pub block: &'static str,
    /// The server's kind, before `IdentityProvider`.
    pub kind: &'static str,
    /// Fields that pass as they are, with spaces between them. The server does not start without the first sort.
    pub required: &'static str,
    pub optional: &'static str,
    pub files: &'static [File],
    /// A switch that the spec lacks or may leave out.
    pub switch: Option<(&'static str, bool)>,
    /// `oc login` can send a password.
    pub takes_passwords: bool,
}

/// An entry of a Secret or ConfigMap that the block names.
pub struct File {
    pub field: &'static str,
    /// The server's field for its path, with a dot if that lies one level down.
    pub setting: &'static str,
    pub kind: &'static Kind,
    pub entry: &'static str,
    /// What its volume and folder are called.
    pub purpose: &'static str,
    pub is_required: bool,
}

const fn secret(
    field: &'static str,
    setting: &'static str,
    entry: &'static str,
    purpose: &'static str,
) -> File {
    File {
        field,
        setting,
        kind: kinds::SECRET,
        entry,
        purpose,
        is_required: false,
    }
}

pub const CA: File = File {
    kind: kinds::CONFIG_MAP,
    ..secret("ca", "ca", "ca.crt", "ca")
};
pub const CLIENT_SECRET: File = File {
    is_required: true,
    ..secret(
        "clientSecret",
        "clientSecret.file",
        "clientSecret",
        "client-secret",
    )
};
const REMOTE: &[File] = &[
    CA,
    secret("tlsClientCert", "certFile", "tls.crt", "tls-client-cert"),
    secret("tlsClientKey", "keyFile", "tls.key", "tls-client-key"),
];

const fn of(
    name: &'static str,
    block: &'static str,
    kind: &'static str,
    files: &'static [File],
) -> ProviderType {
    ProviderType {
        name,
        block,
        kind,
        required: "",
        optional: "",
        files,
        switch: None,
        takes_passwords: true,
    }
}

pub const OPEN_ID: ProviderType = ProviderType {
    required: "clientID",
    optional: "extraScopes extraAuthorizeParameters",
    ..of("OpenID", "openID", "OpenID", &[CLIENT_SECRET, CA])
};

pub const TYPES: &[ProviderType] = &[
    ProviderType {
        required: "url",
        ..of("BasicAuth", "basicAuth", "BasicAuthPassword", REMOTE)
    },
    ProviderType {
        required: "clientID",
        optional: "organizations teams hostname",
        takes_passwords: false,
        ..of("GitHub", "github", "GitHub", &[CLIENT_SECRET, CA])
    },
    ProviderType {
        required: "url clientID",
        switch: Some(("legacy", false)),
        ..of("GitLab", "gitlab", "GitLab", &[CLIENT_SECRET, CA])
    },
    ProviderType {
        required: "clientID",
        optional: "hostedDomain",
        takes_passwords: false,
        ..of("Google", "google", "Google", &[CLIENT_SECRET])
    },
    of(
        "HTPasswd",
        "htpasswd",
        "HTPasswdPassword",
        &[File {
            is_required: true,
            ..secret("fileData", "file", "htpasswd", "file-data")
        }],
    ),
    ProviderType {
        required: "url",
        optional: "domainName",
        switch: Some(("useKeystoneIdentity", true)),
        ..of("Keystone", "keystone", "KeystonePassword", REMOTE)
    },
    ProviderType {
        required: "url",
        optional: "bindDN insecure attributes",
        switch: Some(("insecure", false)),
        ..of(
            "LDAP",
            "ldap",
            "LDAPPassword",
            &[
                secret(
                    "bindPassword",
                    "bindPassword.file",
                    "bindPassword",
                    "bind-password",
                ),
                CA,
            ],
        )
    },
    OPEN_ID,
    ProviderType {
        optional: "loginURL challengeURL clientCommonNames headers preferredUsernameHeaders nameHeaders emailHeaders",
        // Without an authority, anybody could send the headers.
        ..of(
            "RequestHeader",
            "requestHeader",
            "RequestHeader",
            &[File {
                setting: "clientCA",
                is_required: true,
                ..CA
            }],
        )
    },
];
