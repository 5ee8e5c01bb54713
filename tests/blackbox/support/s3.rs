//! SeaweedFS on loopback, with one bucket and one user whose signatures it checks.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::process::{Process, free_port, tool};
use super::{stdout_of, wait_until};

pub const BUCKET: &str = "backups";
const USER: (&str, &str) = ("tester", "a-secret-of-the-tests");

pub struct S3 {
    pub url: String,
    _process: Process,
    _folder: TempDir,
}

impl S3 {
    pub fn start() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let credentials = json!([{ "accessKey": USER.0, "secretKey": USER.1 }]);
        let identity = json!({ "name": USER.0, "credentials": credentials, "actions": ["Admin", "Read", "Write", "List", "Tagging"] });
        fs::write(
            folder.path().join("s3.json"),
            json!({ "identities": [identity] }).to_string(),
        )
        .unwrap();
        let mut weed = tool("weed");
        weed.env_clear().current_dir(&folder).args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            "-s3.config=s3.json",
        ]);
        weed.args([
            "-master.volumeSizeLimitMB=128",
            "-master.telemetry=false",
            "-volume.max=64",
            "-volume.minFreeSpace=0",
            "-s3.port.iceberg=0",
        ]);
        weed.arg(format!("-s3.port={port}"));
        for listener in [
            "master.port",
            "master.port.grpc",
            "volume.port",
            "volume.port.grpc",
            "filer.port",
            "filer.port.grpc",
            "s3.port.grpc",
        ] {
            weed.arg(format!("-{listener}={}", free_port()));
        }
        let s3 = Self {
            url: format!("http://127.0.0.1:{port}"),
            _process: Process::start(&mut weed),
            _folder: folder,
        };
        wait_until("S3 to store an object", || {
            let put = |path, content| {
                s3.curl(path)
                    .args(["--request", "PUT", "--data", content])
                    .output()
                    .unwrap()
                    .status
                    .success()
            };
            put("", "");
            put("/probe", "probe")
        });
        s3
    }

    pub fn reached_by<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("AWS_ENDPOINT_URL", &self.url)
            .env("AWS_EC2_METADATA_DISABLED", "true");
        command
            .env("AWS_ACCESS_KEY_ID", USER.0)
            .env("AWS_SECRET_ACCESS_KEY", USER.1)
    }

    /// curl signs by itself, so the tests do not rest on our own client. `path` follows the bucket's name.
    pub fn curl(&self, path: &str) -> Command {
        let mut curl = tool("curl");
        curl.args([
            "--silent",
            "--show-error",
            "--fail",
            "--noproxy",
            "*",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
        ]);
        curl.args([
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "--user",
            &format!("{}:{}", USER.0, USER.1),
        ]);
        curl.arg(format!("{}/{BUCKET}{path}", self.url));
        curl
    }

    pub fn keys(&self) -> Vec<String> {
        let listing = stdout_of(&mut self.curl("?list-type=2"));
        let keys = listing
            .split("<Key>")
            .skip(1)
            .map(|rest| rest.split_once('<').unwrap().0.to_owned());
        keys.filter(|key| key != "probe").collect()
    }
}
