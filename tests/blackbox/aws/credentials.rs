use std::fs;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::gate::{Answer, Call};
use super::*;
use crate::support::process::tool;
use crate::support::{assert_contains, project_file, stdout_of};

const REDEEM: &str = "AssumeRoleWithWebIdentity";
const KEY: &str = "ValidAWSKMSConfig";

#[test]
fn the_identity_follows_the_token_that_the_parent_operator_mounts() {
    let (cluster, folder) = (Cluster::new(&json!({})), tempfile::tempdir().unwrap());
    let (file, token) = (
        folder.path().join("credentials"),
        folder.path().join("token"),
    );
    let profile = format!(
        "role_arn = {}\nweb_identity_token_file = {}",
        cluster.role("operator"),
        token.display()
    );
    fs::write(
        &file,
        format!("[default]\n{profile}\nsts_regional_endpoints = regional\n"),
    )
    .unwrap();
    let operator = cluster.start_with(|command| command.env("AWS_SHARED_CREDENTIALS_FILE", &file));
    cluster.expect_condition(IDENTITY, "Unknown/StatusUnknown", "API server");
    cluster.expect_condition(KEY, "Unknown/StatusUnknown", "No AWS KMS");

    cluster.run_api_server();
    cluster.expect_condition(IDENTITY, "False/InvalidIdentityProvider", "cannot read");
    assert!(cluster.gate.calls().is_empty());
    fs::write(&token, "first-token\n").unwrap();
    cluster.expect_condition(CREATED, "True", "");
    // One for the check, and one for all the calls about the group.
    let tokens = || {
        cluster
            .gate
            .calls_of(REDEEM)
            .iter()
            .map(|call| call.parameter("WebIdentityToken").unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(tokens(), ["first-token"; 2]);

    fs::write(&token, "second-token").unwrap();
    cluster
        .gate
        .refuse("DescribeVpcEndpoints", 403, "UnauthorizedOperation");
    cluster.change(&with_aws(json!({ "resourceTags": null })));
    cluster.expect_condition(
        IDENTITY,
        "Unknown/AWSError",
        "DescribeVpcEndpoints: UnauthorizedOperation",
    );
    assert_eq!(tokens().last().unwrap(), "second-token");

    // Such a fault does not cancel the guest's cleanup, during which the checks go on.
    cluster.delete(kinds::CONTROL_PLANE, "example");
    cluster.expect_condition("CVOScaledDown", "True", "");
    cluster.expect_condition("AWSDefaultSecurityGroupDeleted", "True", "");
    cluster.gate.open();
    cluster.expect_condition(IDENTITY, "True", "");
    drop(operator);
    cluster.gate.refuse(REDEEM, 400, "InvalidIdentityToken");
    let operator = cluster.start_with(|command| command.env("AWS_SHARED_CREDENTIALS_FILE", &file));
    cluster.expect_gone(kinds::CONTROL_PLANE, "example");
    let log = operator.process.output();
    assert!(
        log.contains("AssumeRoleWithWebIdentity: InvalidIdentityToken")
            && !log.contains("second-token")
    );
}

#[test]
fn the_key_is_tried_with_the_token_of_the_plugin() {
    let cluster =
        Cluster::new(&json!({ "spec": { "kubeconfig": { "name": "chosen", "key": "value" } } }));
    let kms = |action: &str, body: Value| {
        let headers = format!(
            "content-type: application/x-amz-json-1.1\r\nx-amz-target: TrentService.{action}"
        );
        serde_json::from_str::<Value>(&cluster.account.call(
            "kms",
            "POST",
            "/",
            (&headers, &body.to_string()),
        ))
        .unwrap()
    };
    let key = kms("CreateKey", json!({}))["KeyMetadata"]["Arn"].take();
    let choose = |key: &Value| {
        let aws = json!({ "region": REGION, "activeKey": { "arn": key }, "auth": { "awsKms": cluster.role("kms") } });
        cluster.change(&json!({ "spec": { "secretEncryption": { "type": "kms", "kms": { "provider": "AWS", "aws": aws } } } }));
    };
    choose(&key);
    cluster.run_api_server();
    let _operator = cluster.start();
    cluster.expect_condition(
        KEY,
        "Unknown",
        "waiting for the entry value of Secret chosen",
    );

    // The management cluster plays the guest.
    cluster.api.create(
        "/api/v1/namespaces/kube-system/serviceaccounts",
        &json!({ "metadata": { "name": "kms-provider" } }),
    );
    cluster.put_secret(
        "chosen",
        &[(
            "value",
            &fs::read(&cluster.server.admin_kubeconfig).unwrap(),
        )],
    );
    cluster.expect_condition(KEY, "True/AsExpected", "");
    let redeemed = cluster.gate.calls_of(REDEEM).remove(0);
    let claims = BASE64_URL_SAFE_NO_PAD.decode(
        redeemed
            .parameter("WebIdentityToken")
            .unwrap()
            .split('.')
            .nth(1)
            .unwrap(),
    );
    let claims: Value = serde_json::from_slice(&claims.unwrap()).unwrap();
    assert_eq!(
        (claims["sub"].text(), &claims["aud"]),
        (
            "system:serviceaccount:kube-system:kms-provider",
            &json!(["openshift"])
        )
    );
    assert_eq!(redeemed.parameter("RoleArn"), Some(cluster.role("kms")));
    assert_ne!(cluster.gate.calls_of("Encrypt")[0].access_key(), "own");

    let absent = format!(
        "arn:aws:kms:{REGION}:{}:key/00000000-0000-4000-8000-000000000000",
        cluster.account.id
    );
    choose(&json!(absent));
    cluster.expect_condition(
        KEY,
        "False/AWSError",
        &format!("cannot use {absent}: Encrypt: NotFoundException"),
    );
    cluster.gate.refuse(REDEEM, 403, "AccessDenied");
    choose(&key);
    cluster.expect_condition(
        KEY,
        "False/InvalidIAMRole",
        "AssumeRoleWithWebIdentity: AccessDenied",
    );
}

/// Plays the metadata service and a container's agent. The agent's credentials are always about to end.
fn metadata(call: &Call, forward: &dyn Fn(&Call) -> Answer) -> Answer {
    let keys = |id: &str, end: &str| {
        json!({ "AccessKeyId": id, "SecretAccessKey": "s", "Token": "t", "Expiration": end })
            .to_string()
    };
    let proof = [
        call.header("x-aws-ec2-metadata-token"),
        call.header("authorization"),
    ]
    .concat();
    let body = match (call.method.as_str(), call.action.as_str(), proof.as_str()) {
        ("PUT", "/latest/api/token", _) => "session".into(),
        ("GET", "/latest/meta-data/iam/security-credentials/", "session") => "node\n".into(),
        ("GET", "/latest/meta-data/iam/security-credentials/node", "session") => {
            keys("instance", "2999-01-01T00:00:00Z")
        }
        ("GET", "/agent", "password") => keys("container", &jiff::Timestamp::now().to_string()),
        _ => return forward(call),
    };
    Answer::Text(200, body)
}

#[test]
fn an_instance_or_a_container_lends_its_credentials() {
    let (cluster, agent) = (Cluster::new(&json!({})), "/agent");
    cluster.gate.set(metadata);
    cluster.run_api_server();
    let url = &cluster.gate.url;
    let operator = cluster.start_with(|command| {
        command
            .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
            .env("AWS_EC2_METADATA_DISABLED", "false")
    });
    cluster.expect_condition(CREATED, "True", "");
    let creation = cluster.gate.calls_of("CreateSecurityGroup").remove(0);
    assert_eq!(
        (
            creation.access_key(),
            creation.header("x-amz-security-token")
        ),
        ("instance", "t")
    );
    assert_eq!(cluster.gate.calls_of("/latest/api/token").len(), 2);

    drop(operator);
    cluster.gate.forget_calls();
    cluster.delete_control_plane();
    let _operator = cluster.start_with(|command| {
        command.env(
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            format!("{url}{agent}"),
        );
        command.env("AWS_CONTAINER_AUTHORIZATION_TOKEN", "password")
    });
    cluster.expect_gone(kinds::CONTROL_PLANE, "example");
    assert_eq!(
        cluster.gate.calls_of("DeleteSecurityGroup")[0].access_key(),
        "container"
    );
    let calls = cluster.gate.calls();
    let signed = calls
        .iter()
        .filter(|call| call.access_key() == "container")
        .count();
    assert!(calls.iter().filter(|call| call.action == agent).count() >= signed);
}

#[test]
fn botocore_agrees_with_each_signature_and_the_manual_lists_each_action() {
    let cluster = Cluster::new(&json!({}));
    let account = &cluster.account;
    account.new_zone(&account.new_vpc());
    account.new_zone(&account.vpc);
    cluster.offer(
        ROUTER,
        &[&account.new_subnet('a', 1), &account.new_subnet('b', 2)],
    );
    cluster.run_api_server();
    let _operator = cluster.start_with(|command| {
        command
            .env("AWS_ACCESS_KEY_ID", "own")
            .env("AWS_SECRET_ACCESS_KEY", "hush")
            .env("AWS_SESSION_TOKEN", "a/b+c=")
    });
    cluster.expect_link(ROUTER, "True", "");
    cluster.expect_condition(CREATED, "True", "");
    cluster.delete(LINK, ROUTER);
    cluster.expect_gone(LINK, ROUTER);

    let (calls, manual) = (
        cluster.gate.calls(),
        fs::read_to_string(project_file("docs/reference/aws.md")).unwrap(),
    );
    calls
        .iter()
        .for_each(|call| assert_contains(&manual, &format!(":{}`", call.action)));
    let describe = |Call {
                        method,
                        target,
                        headers,
                        body,
                        ..
                    }: &Call| json!({ "method": method, "url": format!("{}{target}", cluster.gate.url), "headers": headers, "body": body });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        calls.iter().map(describe).collect::<Value>().to_string(),
    )
    .unwrap();
    // moto's own check mistakes the parameters of a GET for its body.
    let python = fs::canonicalize(tool("moto_server").get_program())
        .unwrap()
        .with_file_name("python3");
    let differing = |secret: &str| {
        let script = project_file("tests/blackbox/aws/check_signatures.py");
        stdout_of(
            Command::new(&python)
                .arg(script)
                .arg(file.path())
                .arg(secret),
        )
    };
    assert_eq!(differing("hush"), "");
    assert_eq!(differing("another").lines().count(), calls.len());
}
