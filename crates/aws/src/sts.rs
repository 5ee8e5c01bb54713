//! Getting the credentials of a role.

use crate::credentials::{Credentials, Issued};
use crate::request::{Parameters, Request};
use crate::service::Service;
use crate::transport::{Transport, document};
use crate::{Kind, Result};

const VERSION: &str = "2011-06-15";

pub struct Role {
    pub arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<String>,
}

impl Role {
    pub fn new(arn: &str) -> Self {
        Self {
            arn: arn.into(),
            session_name: None,
            external_id: None,
        }
    }

    fn parameters(&self) -> Parameters {
        let session_name = self
            .session_name
            .as_deref()
            .unwrap_or("control-plane-operator");
        Parameters::of("RoleArn", &self.arn).with("RoleSessionName", session_name)
    }
}

pub async fn assume(
    transport: &Transport,
    region: &str,
    role: &Role,
    own: &Credentials,
) -> Result<Credentials> {
    let parameters = role
        .external_id
        .iter()
        .fold(role.parameters(), |all, id| all.with("ExternalId", id));
    obtain(transport, region, "AssumeRole", &parameters, Some(own)).await
}

/// The token takes the place of a signature.
pub async fn redeem(
    transport: &Transport,
    region: &str,
    role: &Role,
    token: &str,
) -> Result<Credentials> {
    let parameters = role.parameters().with("WebIdentityToken", token);
    obtain(
        transport,
        region,
        "AssumeRoleWithWebIdentity",
        &parameters,
        None,
    )
    .await
    .map_err(|mut error| {
        if !error.is_passing() {
            error.kind = Kind::InvalidIdentity;
        }
        error
    })
}

async fn obtain(
    transport: &Transport,
    region: &str,
    action: &'static str,
    parameters: &Parameters,
    own: Option<&Credentials>,
) -> Result<Credentials> {
    let request = Request::form(Service::Sts, VERSION, action, parameters);
    let answer = document(action, &transport.send(&request, region, own).await?)?;
    let fields = answer.at(&format!("{action}Result/Credentials"));
    let issued = Issued {
        access_key_id: fields.text_at("AccessKeyId"),
        secret_access_key: fields.text_at("SecretAccessKey"),
        token: Some(fields.text_at("SessionToken")),
        expiration: Some(fields.text_at("Expiration")),
    };
    issued.into_credentials(action)
}
