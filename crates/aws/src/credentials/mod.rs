//! The process's own credentials, from where AWS's tools look for them.

mod chain;
mod metadata;
mod profiles;

use std::io::Read;

use jiff::{SignedDuration, Timestamp};

use self::chain::{Chain, Source};
use crate::transport::Transport;
use crate::{Error, Kind, Result, sts};

const ACTION: &str = "finding credentials";
/// Credentials are renewed this long before they end. Those without an end are read again this often.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);
const MAX_FILE_MIB: u64 = 1;

#[derive(Clone)]
pub struct Credentials {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
    pub renew_at: Timestamp,
}

impl Credentials {
    pub fn lasting(id: &str, secret: &str, token: Option<&str>) -> Self {
        Self {
            id: id.into(),
            secret: secret.into(),
            token: token.map(Into::into),
            renew_at: Timestamp::now() + MARGIN,
        }
    }

    /// From an answer. STS and the metadata services differ only in what they call the token.
    pub fn issued(
        action: &'static str,
        token_field: &str,
        field: &dyn Fn(&str) -> String,
    ) -> Result<Self> {
        let [id, secret, token, end] =
            ["AccessKeyId", "SecretAccessKey", token_field, "Expiration"].map(field);
        if id.is_empty() || secret.is_empty() {
            return Err(Error::other(action, "the answer has no credentials"));
        }
        let lasting = Self::lasting(
            &id,
            &secret,
            Some(token.as_str()).filter(|token| !token.is_empty()),
        );
        let renew_at = end
            .parse()
            .and_then(|end: Timestamp| end.checked_sub(MARGIN));
        Ok(Self {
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
                .map_err(|cause| Error::new(Kind::InvalidIdentity, ACTION, cause))?;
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

fn problem(cause: String) -> Error {
    Error::other(ACTION, cause)
}

fn read(path: &str) -> std::result::Result<String, String> {
    let (mut text, limit) = (String::new(), MAX_FILE_MIB << 20);
    match std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_string(&mut text))
    {
        Ok(size) if size as u64 > limit => Err(format!("{path} is larger than {MAX_FILE_MIB} MiB")),
        Ok(_) => Ok(text),
        Err(error) => Err(format!("cannot read {path}: {error}")),
    }
}
