//! Which source the variables and profiles choose. It calls nobody.

use super::Credentials;
use super::profiles::{self, Profile, Profiles};
use crate::Variables;
use crate::settings::SettingError;
use crate::sts::Role;

const MAX_ROLES: usize = 8;
/// These run a program or need a person.
const UNSUPPORTED: [&str; 4] = [
    "credential_process",
    "mfa_serial",
    "sso_session",
    "sso_start_url",
];

/// The first credentials, and the roles to assume with them one after the other.
pub struct Chain {
    pub source: Source,
    pub roles: Vec<Role>,
}

pub enum Source {
    Keys(Credentials),
    WebIdentity { role: Role, token_file: String },
    Container,
    Instance,
}

impl Chain {
    pub fn new(variables: &Variables) -> Result<Self, SettingError> {
        if let Some(source) = keys_of_variables(variables)? {
            return Ok(Self {
                source,
                roles: Vec::new(),
            });
        }
        if let Some(token_file) = variables.get("AWS_WEB_IDENTITY_TOKEN_FILE") {
            let arn = variables
                .get("AWS_ROLE_ARN")
                .ok_or(SettingError::Incomplete {
                    set: "AWS_WEB_IDENTITY_TOKEN_FILE",
                    missing: "AWS_ROLE_ARN",
                })?;
            let role = Role {
                session_name: variables.get("AWS_ROLE_SESSION_NAME").map(Into::into),
                ..Role::new(arn)
            };
            return Ok(Self {
                source: Source::WebIdentity {
                    role,
                    token_file: token_file.into(),
                },
                roles: Vec::new(),
            });
        }
        let mut profiles = profiles::load(variables)?;
        profiles.entry("default".into()).or_default();
        let mut roles = Vec::new();
        let name = variables.get("AWS_PROFILE").unwrap_or("default");
        let source = follow(&profiles, name, variables, &mut roles)?
            .map_or_else(|| ambient(variables), Ok)?;
        Ok(Self { source, roles })
    }
}

/// `None` if the profile says nothing about credentials.
fn follow<'a>(
    profiles: &'a Profiles,
    mut name: &'a str,
    variables: &Variables,
    roles: &mut Vec<Role>,
) -> Result<Option<Source>, SettingError> {
    while roles.len() <= MAX_ROLES {
        let profile = profiles
            .get(name)
            .ok_or_else(|| SettingError::NoProfile(name.into()))?;
        let get = |key: &str| profile.get(key).map(String::as_str);
        if let Some(key) = UNSUPPORTED.into_iter().find(|key| get(key).is_some()) {
            return Err(SettingError::Unsupported {
                profile: name.into(),
                key,
            });
        }
        let keys = keys_of_profile(profile);
        // As a source, a profile lends its keys and not its role. So it can be its own source.
        let Some(arn) = get("role_arn").filter(|_| roles.is_empty() || keys.is_none()) else {
            let is_lacking =
                keys.is_none() && (!roles.is_empty() || get("aws_access_key_id").is_some());
            return if is_lacking {
                Err(SettingError::NoKey(name.into()))
            } else {
                Ok(keys)
            };
        };
        let [session_name, external_id] =
            ["role_session_name", "external_id"].map(|key| profile.get(key).cloned());
        let role = Role {
            arn: arn.into(),
            session_name,
            external_id,
        };
        if let Some(token_file) = get("web_identity_token_file") {
            return Ok(Some(Source::WebIdentity {
                role,
                token_file: token_file.into(),
            }));
        }
        roles.insert(0, role);
        let source = match (get("source_profile"), get("credential_source")) {
            (Some(next), _) => {
                name = next;
                continue;
            }
            (_, Some("Environment")) => keys_of_variables(variables)?,
            (_, Some("EcsContainer")) => Some(Source::Container),
            (_, Some("Ec2InstanceMetadata")) => instance(variables),
            _ => None,
        };
        return source
            .map(Some)
            .ok_or_else(|| SettingError::NoSource(name.into()));
    }
    Err(SettingError::Loop {
        profile: name.into(),
        max_roles: MAX_ROLES,
    })
}

fn keys_of_variables(variables: &Variables) -> Result<Option<Source>, SettingError> {
    let Some(id) = variables.get("AWS_ACCESS_KEY_ID") else {
        return Ok(None);
    };
    let secret = variables
        .get("AWS_SECRET_ACCESS_KEY")
        .ok_or(SettingError::Incomplete {
            set: "AWS_ACCESS_KEY_ID",
            missing: "AWS_SECRET_ACCESS_KEY",
        })?;
    Ok(Some(Source::Keys(Credentials::lasting(
        id,
        secret,
        variables.get("AWS_SESSION_TOKEN"),
    ))))
}

fn keys_of_profile(profile: &Profile) -> Option<Source> {
    let get = |key: &str| profile.get(key).map(String::as_str);
    let (id, secret) = (get("aws_access_key_id")?, get("aws_secret_access_key")?);
    Some(Source::Keys(Credentials::lasting(
        id,
        secret,
        get("aws_session_token"),
    )))
}

fn ambient(variables: &Variables) -> Result<Source, SettingError> {
    let names = [
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ];
    let container = names
        .iter()
        .find_map(|name| variables.get(name))
        .map(|_| Source::Container);
    container
        .or(instance(variables))
        .ok_or(SettingError::NoCredentials)
}

fn instance(variables: &Variables) -> Option<Source> {
    (!variables.is("AWS_EC2_METADATA_DISABLED", "true")).then_some(Source::Instance)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROFILES: &str = "# As a person would write it.\n\
        [default]\nrole_arn = parent\nweb_identity_token_file = /token\nregion = us-east-1\n\
        [keys] ; old\naws_access_key_id=K\ns3 =\n  aws_access_key_id = nested\naws_secret_access_key = S # new\n\
        [profile second]\nrole_arn = two\nsource_profile = first\n\
        [first]\nrole_arn = one\nsource_profile = keys\n\
        [own]\nrole_arn = own\nsource_profile = own\naws_access_key_id = O\naws_secret_access_key = P\n\
        [node]\nrole_arn = node\ncredential_source = Ec2InstanceMetadata\n\
        [loop]\nrole_arn = loop\nsource_profile = loop\n\
        [half]\naws_access_key_id = H\n\
        [program]\ncredential_process = /bin/true\n\
        [empty]\n";

    fn chosen(file: &str, variables: &[(&str, &str)]) -> String {
        let shared = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&shared, file).unwrap();
        let path = [(
            "AWS_SHARED_CREDENTIALS_FILE",
            shared.path().to_str().unwrap(),
        )];
        let chain = match Chain::new(&Variables::of(&[&path, variables].concat())) {
            Ok(chain) => chain,
            Err(problem) => return problem.to_string(),
        };
        let source = match chain.source {
            Source::Keys(keys) => format!("{}:{}", keys.id, keys.secret),
            Source::WebIdentity { role, token_file } => format!("{token_file} as {}", role.arn),
            Source::Container => "container".into(),
            Source::Instance => "instance".into(),
        };
        chain
            .roles
            .iter()
            .fold(source, |text, role| format!("{text} > {}", role.arn))
    }

    #[test]
    fn a_profile_leads_to_a_source_or_says_what_is_wrong() {
        let cases = [
            ("", "/token as parent"),
            ("keys", "K:S"),
            ("second", "K:S > one > two"),
            ("own", "O:P > own"),
            ("node", "instance > node"),
            ("empty", "instance"),
            (
                "loop",
                "profile loop is part of a loop, or of a chain of more than 8 roles",
            ),
            ("half", "profile half has no complete key"),
            (
                "program",
                "profile program: credential_process is not supported",
            ),
            ("absent", "there is no profile absent"),
        ];
        for (profile, expected) in cases {
            assert_eq!(chosen(PROFILES, &[("AWS_PROFILE", profile)]), expected);
        }
    }

    #[test]
    fn variables_come_before_profiles_and_the_metadata_services_after() {
        let identity = [
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "/pod"),
            ("AWS_ROLE_ARN", "pod"),
        ];
        let keys = [("AWS_ACCESS_KEY_ID", "E"), ("AWS_SECRET_ACCESS_KEY", "F")];
        assert_eq!(chosen(PROFILES, &[keys, identity].concat()), "E:F");
        assert_eq!(chosen(PROFILES, &identity), "/pod as pod");
        assert_eq!(
            chosen("", &[("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2")]),
            "container"
        );
        assert!(
            chosen("", &[("AWS_EC2_METADATA_DISABLED", "TRUE")])
                .starts_with("no variable or profile")
        );
    }

    #[test]
    fn a_lost_or_broken_file_is_an_error_that_quotes_nothing() {
        assert!(
            chosen("", &[("AWS_CONFIG_FILE", "/absent/config")])
                .starts_with("cannot read /absent/config")
        );
        assert!(chosen("[default]\nhunter2\n", &[]).ends_with(": line 2 is malformed"));
    }
}
