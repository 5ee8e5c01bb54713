//! The keys that encrypt Secrets in etcd.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{Empty, LocalReference, ManagedIdentity};
use crate::field::is_default;
use crate::schema::bare;
use crate::words::words;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SecretEncryption {
    /// aescbc, or for OpenShift also kms.
    #[serde(rename = "type")]
    pub method: EncryptionMethod,
    /// For aescbc.
    #[serde(skip_serializing_if = "is_default")]
    pub aescbc: Option<AesCbc>,
    /// OpenShift: keys in a cloud's key service.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub kms: Option<Kms>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EncryptionMethod {
    Kms,
    AesCbc,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AesCbc {
    /// A Secret whose entry "key" encrypts what is written.
    pub active_key: LocalReference,
    /// A Secret with the key that was active before, to read what it encrypted.
    #[serde(skip_serializing_if = "is_default")]
    pub backup_key: Option<LocalReference>,
}

/// `spec.secretEncryption.kms`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Kms {
    /// AWS, Azure or IBMCloud.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: KmsProvider,
    /// For AWS.
    #[serde(skip_serializing_if = "is_default")]
    pub aws: Option<AwsKms>,
    /// For Azure.
    #[serde(skip_serializing_if = "is_default")]
    pub azure: Option<AzureKms>,
    /// For IBM Cloud.
    #[serde(skip_serializing_if = "is_default")]
    pub ibmcloud: Option<IbmCloudKms>,
}

words! {
    /// `spec.secretEncryption.kms.provider`.
    KmsProvider {
        Aws = "AWS",
        Azure = "Azure",
        IbmCloud = "IBMCloud",
    }
}

/// `spec.secretEncryption.kms.aws`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsKms {
    /// Encrypts what is written.
    #[serde(skip_serializing_if = "is_default")]
    pub active_key: Option<AwsKmsKey>,
    /// How the plug-in signs in.
    #[serde(skip_serializing_if = "is_default")]
    pub auth: Option<AwsKmsAuth>,
    /// The key that was active before.
    #[serde(skip_serializing_if = "is_default")]
    pub backup_key: Option<AwsKmsKey>,
    /// Where the keys are.
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
}

/// `spec.secretEncryption.kms.aws.activeKey`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsKmsKey {
    /// The key's ARN.
    #[serde(skip_serializing_if = "is_default")]
    pub arn: String,
}

/// `spec.secretEncryption.kms.aws.auth`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsKmsAuth {
    /// The ARN of its role.
    #[serde(skip_serializing_if = "is_default")]
    pub aws_kms: String,
}

/// `spec.secretEncryption.kms.azure`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureKms {
    /// Encrypts what is written.
    #[serde(skip_serializing_if = "is_default")]
    pub active_key: Option<AzureKmsKey>,
    /// The key that was active before.
    #[serde(skip_serializing_if = "is_default")]
    pub backup_key: Option<AzureKmsKey>,
    /// Public or Private: how the vault is reached.
    #[serde(skip_serializing_if = "is_default")]
    pub key_vault_access: KeyVaultAccess,
    /// The plug-in's identity.
    #[serde(skip_serializing_if = "is_default")]
    pub kms: Option<ManagedIdentity>,
}

/// `spec.secretEncryption.kms.azure.activeKey`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureKmsKey {
    /// The key's name.
    #[serde(skip_serializing_if = "is_default")]
    pub key_name: String,
    /// The vault that holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub key_vault_name: String,
    /// Its version.
    #[serde(skip_serializing_if = "is_default")]
    pub key_version: String,
}

words! {
    /// `spec.secretEncryption.kms.azure.keyVaultAccess`.
    KeyVaultAccess {
        Public = "Public",
        Private = "Private",
    }
}

/// `spec.secretEncryption.kms.ibmcloud`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IbmCloudKms {
    /// How the plug-in signs in.
    #[serde(skip_serializing_if = "is_default")]
    pub auth: Option<IbmCloudKmsAuth>,
    /// Every key that is in use.
    #[serde(skip_serializing_if = "is_default")]
    pub key_list: Vec<IbmCloudKmsKey>,
    /// Where the keys are.
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
}

/// `spec.secretEncryption.kms.ibmcloud.auth`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IbmCloudKmsAuth {
    /// Managed or Unmanaged.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: IbmCloudKmsAuthType,
    /// IBM Cloud supplies the credentials.
    #[serde(skip_serializing_if = "is_default")]
    pub managed: Option<Empty>,
    /// You supply them.
    #[serde(skip_serializing_if = "is_default")]
    pub unmanaged: Option<IbmCloudKmsCredentials>,
}

words! {
    /// `spec.secretEncryption.kms.ibmcloud.auth.type`.
    IbmCloudKmsAuthType {
        Managed = "Managed",
        Unmanaged = "Unmanaged",
    }
}

/// `spec.secretEncryption.kms.ibmcloud.auth.unmanaged`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IbmCloudKmsCredentials {
    /// A Secret with the entry "iam_apikey".
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: Option<LocalReference>,
}

/// `spec.secretEncryption.kms.ibmcloud.keyList[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IbmCloudKmsKey {
    /// Marks the key's requests in the service's records.
    #[serde(rename = "correlationID", skip_serializing_if = "is_default")]
    pub correlation_id: String,
    /// The root key.
    #[serde(rename = "crkID", skip_serializing_if = "is_default")]
    pub crk_id: String,
    /// The instance of Key Protect.
    #[serde(rename = "instanceID", skip_serializing_if = "is_default")]
    pub instance_id: String,
    /// The highest one encrypts.
    #[serde(skip_serializing_if = "is_default")]
    pub key_version: Option<i64>,
    /// The address of that instance.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
}
