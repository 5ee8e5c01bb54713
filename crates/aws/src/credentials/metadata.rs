//! Credentials that the surroundings of a container or an instance hand out.

use std::time::Duration;

use hostplane_runtime::http::client::is_loopback;
use url::Url;

use super::{Credentials, Issued, problem, read};
use crate::request::encode;
use crate::service::http_url;
use crate::settings::SettingError;
use crate::transport::{Transport, exchange};
use crate::{Result, Variables};

const INSTANCE: &str = "169.254.169.254";
/// That of ECS, then those of EKS.
const AGENTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"];
const LIMIT: Duration = Duration::from_secs(5);

pub async fn of_container(transport: &Transport) -> Result<Credentials> {
    const ACTION: &str = "asking the container's agent for credentials";
    let variables = &transport.variables;
    let token = match variables.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(path) => Some(read(path).map_err(problem)?),
        None => variables
            .get("AWS_CONTAINER_AUTHORIZATION_TOKEN")
            .map(Into::into),
    };
    let request = transport
        .clients()
        .await?
        .direct()
        .get(agent(variables).map_err(problem)?)
        .timeout(LIMIT);
    let request = token.iter().fold(request, |request, token| {
        request.header("authorization", token.trim())
    });
    parse(ACTION, &exchange(ACTION, request).await?)
}

fn agent(variables: &Variables) -> std::result::Result<Url, SettingError> {
    const FULL: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
    const RELATIVE: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
    if let Some(path) = variables.get(RELATIVE) {
        return http_url(
            RELATIVE,
            &format!("http://{}/{}", AGENTS[0], path.trim_start_matches('/')),
        );
    }
    let url = http_url(FULL, variables.get(FULL).unwrap_or_default())?;
    let is_safe = url.scheme() == "https"
        || is_loopback(&url)
        || AGENTS.contains(&url.host_str().unwrap_or_default());
    is_safe
        .then_some(url)
        .ok_or(SettingError::UnsafeAgent(FULL))
}

/// By version 2 of the protocol, which every instance speaks.
pub async fn of_instance(transport: &Transport) -> Result<Credentials> {
    const ACTION: &str = "asking the instance's metadata service for credentials";
    const ENDPOINT: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT";
    let given = transport
        .variables
        .get(ENDPOINT)
        .map_or_else(|| format!("http://{INSTANCE}"), Into::into);
    let base = http_url(ENDPOINT, &given)
        .map_err(problem)?
        .origin()
        .ascii_serialization();
    let client = transport.clients().await?.direct();
    let opening = client
        .put(format!("{base}/latest/api/token"))
        .timeout(LIMIT);
    let token = exchange(
        ACTION,
        opening.header("x-aws-ec2-metadata-token-ttl-seconds", "60"),
    )
    .await?;
    let get = |role: &str| {
        let url = format!(
            "{base}/latest/meta-data/iam/security-credentials/{}",
            encode(role)
        );
        exchange(
            ACTION,
            client
                .get(url)
                .timeout(LIMIT)
                .header("x-aws-ec2-metadata-token", token.trim()),
        )
    };
    let roles = get("").await?;
    parse(
        ACTION,
        &get(roles.lines().next().unwrap_or_default()).await?,
    )
}

fn parse(action: &'static str, body: &str) -> Result<Credentials> {
    let issued: Issued = serde_json::from_str(body).unwrap_or_default();
    issued.into_credentials(action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_of_a_container_goes_to_no_stranger_in_the_clear() {
        let full = |url| {
            agent(&Variables::of(&[(
                "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                url,
            )]))
            .is_ok()
        };
        assert!(
            full("https://agent.test/")
                && full("http://127.0.0.1:8/")
                && full("http://[fd00:ec2::23]/v1")
        );
        assert!(!full("http://agent.test/") && !full("file:///token"));
        let relative = agent(&Variables::of(&[(
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "@agent.test/",
        )]));
        assert_eq!(relative.unwrap().host_str(), Some(AGENTS[0]));
    }

    #[test]
    fn credentials_are_renewed_before_they_end() {
        let body = r#"{"AccessKeyId":"A","SecretAccessKey":"S","Token":"T","Expiration":"2030-01-01T01:00:00Z"}"#;
        assert_eq!(
            parse("", body).unwrap().renew_at.to_string(),
            "2030-01-01T00:55:00Z"
        );
        assert!(parse("", "[]").is_err());
    }
}
