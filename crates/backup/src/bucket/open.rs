//! Finding each cloud's address and credentials in the variables.
//!
//! Left to itself, the library falls back to the identity of the machine, which in a backup job is
//! the management cluster's node. Google's and Azure's are therefore never asked for. AWS's is,
//! unless `AWS_EC2_METADATA_DISABLED` is true.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use async_trait::async_trait;
use hostplane_aws::{S3Endpoint, Session, Variables};
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;
use url::Url;

use super::Bucket;
use super::transport::{RETRIES, Transport, explain};
use crate::Storage;

const GOOGLE_KEY: &str = "GOOGLE_SERVICE_ACCOUNT_KEY";
const GOOGLE_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const GOOGLE_ENDPOINT: &str = "GOOGLE_BASE_URL";
/// Where `gcloud auth application-default login` saves them, below the home folder.
const GCLOUD_FILE: &str = ".config/gcloud/application_default_credentials.json";

const AZURE_ACCOUNT: &str = "AZURE_STORAGE_ACCOUNT_NAME";
const AZURE_ENDPOINT: &str = "AZURE_STORAGE_ENDPOINT";
const AZURE_AUTHORITY: &str = "AZURE_AUTHORITY_HOST";
const AZURE_CLIENT: (&str, AzureConfigKey) = ("AZURE_CLIENT_ID", AzureConfigKey::ClientId);
const AZURE_TENANT: (&str, AzureConfigKey) = ("AZURE_TENANT_ID", AzureConfigKey::AuthorityId);
/// The library's name for each kind of credential, and its variables. The first whole set counts.
const AZURE_CREDENTIALS: [(&str, &[(&str, AzureConfigKey)]); 4] = [
    (
        "access_key",
        &[("AZURE_STORAGE_ACCOUNT_KEY", AzureConfigKey::AccessKey)],
    ),
    (
        "sas_token",
        &[("AZURE_STORAGE_SAS_TOKEN", AzureConfigKey::SasKey)],
    ),
    (
        "client_secret",
        &[
            AZURE_CLIENT,
            AZURE_TENANT,
            ("AZURE_CLIENT_SECRET", AzureConfigKey::ClientSecret),
        ],
    ),
    (
        "workload_identity",
        &[
            AZURE_CLIENT,
            AZURE_TENANT,
            (
                "AZURE_FEDERATED_TOKEN_FILE",
                AzureConfigKey::FederatedTokenFile,
            ),
        ],
    ),
];

/// The way to any bucket. Not `Debug`, since the variables are secret.
pub struct Buckets {
    variables: BTreeMap<String, String>,
    aws: Arc<Session>,
    aws_ca_bundle: Option<String>,
    s3_region: String,
}

impl Buckets {
    pub fn new(variables: BTreeMap<String, String>, s3_region: String) -> Self {
        let aws = Variables::from_iter(variables.clone());
        Self {
            variables,
            aws_ca_bundle: aws.ca_bundle().map(String::from),
            aws: Session::new(aws).into(),
            s3_region,
        }
    }

    /// It sends no request.
    pub async fn open(&self, storage: Storage, name: &str) -> anyhow::Result<Bucket> {
        let ca_bundle = self
            .aws_ca_bundle
            .clone()
            .filter(|_| storage == Storage::S3);
        let transport = Transport::new(ca_bundle).await?;
        match storage {
            Storage::S3 => self.s3(name, transport),
            Storage::Google => self.google(name, transport),
            Storage::Azure => self.azure(name, transport),
        }
    }

    fn s3(&self, name: &str, transport: Transport) -> anyhow::Result<Bucket> {
        let S3Endpoint { url, region } = self.aws.client(&self.s3_region).s3_endpoint()?;
        let credentials = AwsCredentials {
            session: self.aws.clone(),
            region: region.clone(),
        };
        let builder = AmazonS3Builder::new()
            .with_bucket_name(name)
            .with_endpoint(url)
            .with_region(region)
            .with_credentials(Arc::new(credentials))
            .with_disable_bulk_delete(true)
            .with_retry(RETRIES)
            .with_http_connector(transport.with_md5());
        Ok(Bucket(Box::new(builder.build().map_err(explain)?)))
    }

    fn google(&self, name: &str, transport: Transport) -> anyhow::Result<Bucket> {
        let mut builder = GoogleCloudStorageBuilder::new()
            .with_bucket_name(name)
            .with_disable_bulk_delete(true)
            .with_retry(RETRIES)
            .with_http_connector(transport);
        if let Some(url) = self.url(GOOGLE_ENDPOINT)? {
            builder = builder.with_base_url(&url);
        }
        let usual = self.get("HOME").map(|home| format!("{home}/{GCLOUD_FILE}"));
        let usual = usual.as_deref().filter(|path| Path::new(path).exists());
        let (builder, source) = match (self.get(GOOGLE_KEY), self.get(GOOGLE_FILE).or(usual)) {
            (Some(key), _) => (builder.with_service_account_key(key), GOOGLE_KEY),
            (None, Some(path)) => (builder.with_application_credentials(path), path),
            (None, None) => bail!("set {GOOGLE_KEY} or {GOOGLE_FILE}"),
        };
        // The library's error could quote the key.
        let unusable = |_| anyhow!("{source} holds no usable key of a service account or a user");
        Ok(Bucket(Box::new(builder.build().map_err(unusable)?)))
    }

    fn azure(&self, name: &str, transport: Transport) -> anyhow::Result<Bucket> {
        let account = self
            .get(AZURE_ACCOUNT)
            .with_context(|| format!("set {AZURE_ACCOUNT}"))?;
        // It becomes part of a host name.
        ensure!(
            account.chars().all(|c| c.is_ascii_alphanumeric()),
            "{AZURE_ACCOUNT} is not the name of an account"
        );
        let (kind, settings) = AZURE_CREDENTIALS
            .into_iter()
            .find(|(_, settings)| settings.iter().all(|(name, _)| self.get(name).is_some()))
            .context(
                "set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN, or else AZURE_CLIENT_ID \
                 and AZURE_TENANT_ID with AZURE_CLIENT_SECRET or AZURE_FEDERATED_TOKEN_FILE",
            )?;
        let mut builder = MicrosoftAzureBuilder::new()
            .with_account(account)
            .with_container_name(name)
            .with_config(AzureConfigKey::CredentialType, kind)
            .with_retry(RETRIES)
            .with_http_connector(transport);
        for (name, key) in settings {
            builder = builder.with_config(*key, self.get(name).unwrap_or_default());
        }
        if let Some(url) = self.url(AZURE_ENDPOINT)? {
            builder = builder.with_endpoint(url);
        }
        if let Some(url) = self.url(AZURE_AUTHORITY)? {
            builder = builder.with_authority_host(url);
        }
        let unusable = |_| anyhow!("the credentials in the variables AZURE_* are malformed");
        Ok(Bucket(Box::new(builder.build().map_err(unusable)?)))
    }

    /// Empty counts as not set. A Secret that was made from a file often ends with a newline.
    fn get(&self, name: &str) -> Option<&str> {
        Some(self.variables.get(name)?.trim()).filter(|value| !value.is_empty())
    }

    /// Without a slash at the end.
    fn url(&self, name: &str) -> anyhow::Result<Option<String>> {
        let Some(text) = self.get(name) else {
            return Ok(None);
        };
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("{name} is not an HTTP or HTTPS URL"))?;
        Ok(Some(url.as_str().trim_end_matches('/').into()))
    }
}

/// The library by itself reads neither profiles nor chains of roles.
struct AwsCredentials {
    session: Arc<Session>,
    region: String,
}

impl fmt::Debug for AwsCredentials {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("AwsCredentials").finish_non_exhaustive()
    }
}

#[async_trait]
impl CredentialProvider for AwsCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let found = self.session.client(&self.region).credentials().await;
        let found = found.map_err(|error| object_store::Error::Generic {
            store: "S3",
            source: error.into(),
        })?;
        Ok(Arc::new(AwsCredential {
            key_id: found.id,
            secret_key: found.secret,
            token: found.token,
        }))
    }
}
