//! The variables are given, and never the process's own. Every address in them is the mock's.

mod mock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use serde_json::json;

use self::mock::{BUCKET, Mock};
use super::*;
use crate::Storage;

const AWS: &[(&str, &str)] = &[
    ("AWS_ACCESS_KEY_ID", "id"),
    ("AWS_SECRET_ACCESS_KEY", "hunter2"),
];
const AZURE_KEY: &[(&str, &str)] = &[("AZURE_STORAGE_ACCOUNT_KEY", "aHVudGVyMg==\n")];

async fn open(
    mock: &Mock,
    storage: Storage,
    credentials: &[(&str, &str)],
) -> anyhow::Result<Bucket> {
    let addresses = [
        "AWS_ENDPOINT_URL",
        "GOOGLE_BASE_URL",
        "AZURE_STORAGE_ENDPOINT",
        "AZURE_AUTHORITY_HOST",
    ]
    .map(|name| (name, mock.url.as_str()));
    let usual = [
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "account"),
    ];
    let all = addresses.iter().chain(&usual).chain(credentials);
    let variables = all
        .map(|&(name, value)| (name.into(), value.into()))
        .collect();
    Buckets::new(variables, String::new())
        .open(storage, BUCKET)
        .await
}

/// Every request of it must begin its `Authorization` so.
async fn round_trip(storage: Storage, credentials: &[(&str, &str)], authorization: &str) -> Mock {
    let mock = Mock::start().await;
    let bucket = open(&mock, storage, credentials).await.unwrap();
    let large = b"0123456".repeat(PART_BYTES as usize / 7 + 100);
    for (key, content) in [
        ("a b/large", &large[..]),
        ("a b/little", b"1"),
        ("a b/other", b"2"),
    ] {
        bucket.put(key, content, &[]).await.unwrap();
        let mut copy = Vec::new();
        bucket.get(key, &mut copy).await.unwrap();
        assert!(copy == content && mock.state.lock().objects[key] == content);
    }
    assert_eq!(
        bucket.list("a b/l").await.unwrap(),
        ["a b/large", "a b/little"]
    );
    bucket.delete("a b/large").await.unwrap();
    assert_eq!(
        bucket.list("a b/").await.unwrap(),
        ["a b/little", "a b/other"]
    );
    let missing = bucket.get("a b/large", Vec::new()).await.unwrap_err();
    assert_eq!(format!("{missing:#}"), "NoSuchKey");
    for request in &mock.state.lock().requests {
        assert!(
            request.headers["authorization"]
                .to_str()
                .unwrap()
                .starts_with(authorization)
        );
    }
    mock
}

#[tokio::test]
async fn s3_gets_the_length_and_the_md5_of_every_part() {
    let mock = round_trip(Storage::S3, AWS, "AWS4-HMAC-SHA256 Credential=id/").await;
    let state = mock.state.lock();
    let puts = state
        .requests
        .iter()
        .filter(|request| request.method == "PUT");
    assert_eq!(
        puts.map(|put| put.headers.contains_key("content-md5"))
            .collect::<Vec<_>>(),
        [true; 4]
    );
}

#[tokio::test]
async fn google_takes_the_key_of_a_service_account() {
    let key = KeyPair::generate(KeySize::Rsa2048)
        .unwrap()
        .as_der()
        .unwrap();
    let key = pem::encode(&pem::Pem::new("PRIVATE KEY", key.as_ref()));
    let key = json!({ "private_key": key, "private_key_id": "1", "client_email": "a@b.test" });
    round_trip(
        Storage::Google,
        &[("GOOGLE_SERVICE_ACCOUNT_KEY", &key.to_string())],
        "Bearer ey",
    )
    .await;
}

#[tokio::test]
async fn azure_takes_the_key_of_an_account() {
    round_trip(Storage::Azure, AZURE_KEY, "SharedKey account:").await;
}

#[tokio::test]
async fn azure_also_takes_a_signature_or_an_application() {
    let (mock, token) = (Mock::start().await, tempfile::NamedTempFile::new().unwrap());
    let last_request = async |credentials: &[(&str, &str)]| {
        let bucket = open(&mock, Storage::Azure, credentials).await.unwrap();
        bucket.put("a", &b"1"[..], &[]).await.unwrap();
        mock.state.lock().requests.pop().unwrap()
    };
    let signed = last_request(&[("AZURE_STORAGE_SAS_TOKEN", "?sv=1&sig=abc")]).await;
    assert_eq!(signed.uri.query(), Some("sv=1&sig=abc"));
    for proof in [
        ("AZURE_CLIENT_SECRET", "hunter2"),
        ("AZURE_FEDERATED_TOKEN_FILE", token.path().to_str().unwrap()),
    ] {
        let request =
            last_request(&[("AZURE_CLIENT_ID", "c"), ("AZURE_TENANT_ID", "t"), proof]).await;
        assert_eq!(request.headers["authorization"], "Bearer issued");
    }
}

#[tokio::test]
async fn no_bucket_opens_without_whole_credentials_and_no_error_quotes_them() {
    let mock = Mock::start().await;
    let cases = [
        (
            Storage::Google,
            ("GOOGLE_SERVICE_ACCOUNT_KEY", ""),
            "set GOOGLE_",
        ),
        (
            Storage::Google,
            ("GOOGLE_SERVICE_ACCOUNT_KEY", "\"hunter2\""),
            "holds no usable key",
        ),
        (
            Storage::Google,
            ("GOOGLE_APPLICATION_CREDENTIALS", "/absent"),
            "/absent holds no",
        ),
        (
            Storage::Google,
            ("GOOGLE_BASE_URL", "hunter2"),
            "is not an HTTP",
        ),
        (
            Storage::Azure,
            ("AZURE_CLIENT_ID", "hunter2"),
            "set AZURE_STORAGE_ACCOUNT_KEY",
        ),
        (
            Storage::Azure,
            ("AZURE_STORAGE_ACCOUNT_KEY", "hunter2!"),
            "malformed",
        ),
        (
            Storage::Azure,
            ("AZURE_STORAGE_ACCOUNT_NAME", "a.test/"),
            "not the name of an account",
        ),
    ];
    for (storage, variable, expected) in cases {
        let error = format!(
            "{:#}",
            open(&mock, storage, &[variable]).await.err().unwrap()
        );
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
    assert!(mock.state.lock().requests.is_empty());
}

#[tokio::test]
async fn only_the_code_of_an_answer_is_told_and_no_redirect_is_followed() {
    let mock = Mock::start().await;
    let bucket = open(&mock, Storage::S3, AWS).await.unwrap();
    let cases = [
        (
            403,
            "<Error><Code>AccessDenied</Code><Token>hunter2</Token></Error>",
            "AccessDenied",
        ),
        (400, "<Code>hunter2 is the password</Code>", "HTTP 400"),
        (307, "hunter2", "HTTP 307"),
        (200, "hunter2", "the answer is malformed"),
    ];
    for (status, body, expected) in cases {
        mock.state.lock().script = vec![Some((status, body))];
        let error = format!("{:#}", bucket.list("a").await.unwrap_err());
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
    assert_eq!(mock.state.lock().requests.len(), cases.len());
}

#[tokio::test]
async fn a_passing_fault_is_retried_and_a_failed_upload_leaves_nothing() {
    let mock = Mock::start().await;
    let bucket = open(&mock, Storage::S3, AWS).await.unwrap();
    mock.state.lock().script = vec![None, Some((503, "")), None, Some((403, ""))];
    let error = bucket
        .put("a", &vec![0; PART_BYTES as usize + 1][..], &[])
        .await
        .unwrap_err();
    assert_eq!(error.to_string(), "HTTP 403");
    let state = mock.state.lock();
    assert!(state.objects.is_empty() && state.parts.is_empty());
}

#[test]
fn a_key_is_used_as_it_is_or_refused() {
    assert_eq!(path("a b/100%#é").unwrap().as_ref(), "a b/100%#é");
    for place in ["s3://b//a", "s3://b/a//c"] {
        assert!(place.parse::<crate::Location>().is_err());
    }
    assert!(["/a", "a//b", "a\n"].iter().all(|key| path(key).is_err()));
}
