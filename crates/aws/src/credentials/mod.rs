//! The process's own credentials, from where AWS's tools look for them.

mod chain;
mod metadata;
mod profiles;

use std::io::Read;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use self::chain::{Chain, Source};
use crate::settings::SettingError;
use crate::transport::Transport;
use crate::{Error, Kind, Result, sts};

const ACTION: &str = "finding credentials";
/// Credentials are renewed this long before they end. Those without an end are read again this often.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);
const MAX_FILE_MIB: u64 = 1;

/// Not `Debug`, so that they cannot reach a log.
#[derive(Clone)]
pub struct Credentials {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
    pub(crate) renew_at: Timestamp,
}

impl Credentials {
    pub(crate) fn lasting(id: &str, secret: &str, token: Option<&str>) -> Self {
        Self {
            id: id.into(),
            secret: secret.into(),
            token: token.map(Into::into),
            renew_at: Timestamp::now() + MARGIN,
        }
    }
}

/// Credentials as a metadata service sends them. STS has the same fields, in XML.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Issued {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub token: Option<String>,
    pub expiration: Option<String>,
}

impl Issued {
    pub fn into_credentials(self, action: &'static str) -> Result<Credentials> {
        if self.access_key_id.is_empty() || self.secret_access_key.is_empty() {
            return Err(Error::other(action, "the answer has no credentials"));
        }
        let token = self.token.as_deref().filter(|token| !token.is_empty());
        let lasting = Credentials::lasting(&self.access_key_id, &self.secret_access_key, token);
        let end = self
            .expiration
            .and_then(|end| end.parse::<Timestamp>().ok());
        let renew_at = end.and_then(|end| end.checked_sub(MARGIN).ok());
        Ok(Credentials {
            renew_at: renew_at.unwrap_or(lasting.renew_at),
            ..lasting
        })
    }
}

/// Reads the files anew, since tokens and keys are replaced while we run.
pub async fn find(transport: &Transport, region: &str) -> Result<Credentials> {
    let Chain { source, roles } = Chain::new(&transport.variables).map_err(problem)?;
    let mut credentials = match source {
        Source::Keys(credentials) => credentials,
        Source::WebIdentity { role, token_file } => {
            let token = read(&token_file)
                .map_err(|cause| Error::new(Kind::InvalidIdentity, ACTION, cause.to_string()))?;
            sts::redeem(transport, region, &role, token.trim()).await?
        }
        Source::Container => metadata::of_container(transport).await?,
        Source::Instance => metadata::of_instance(transport).await?,
    };
    for role in &roles {
        credentials = sts::assume(transport, region, role, &credentials).await?;
    }
    Ok(credentials)
}

fn problem(cause: SettingError) -> Error {
    Error::other(ACTION, cause.to_string())
}

fn read(path: &str) -> std::result::Result<String, SettingError> {
    let (mut text, limit) = (String::new(), MAX_FILE_MIB << 20);
    match std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_string(&mut text))
    {
        Ok(size) if size as u64 > limit => Err(SettingError::TooLarge {
            path: path.into(),
            max_mib: MAX_FILE_MIB,
        }),
        Ok(_) => Ok(text),
        Err(cause) => Err(SettingError::Unreadable {
            path: path.into(),
            cause,
        }),
    }
}
