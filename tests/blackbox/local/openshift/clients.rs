//! What a machine and a person do with the cluster.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::site::{NAME, Site, holds, secret};
use crate::support::process::tool;
use crate::support::stdout_of;

impl Site {
    /// The name of the pool's user data, which ends in its hash.
    pub fn user_data(&self) -> String {
        let pool = || self.clusters.get(&format!("nodepool {NAME}"));
        self.inside
            .patiently("had a payload", || holds(&pool(), "ValidGeneratedPayload"));
        let hash = hostplane_api::node_pool::CURRENT_CONFIG_VERSION;
        format!("user-data-{NAME}-{}", pool().annotation(hash).unwrap())
    }

    /// As Ignition fetches it: from the address, and with the authority and headers, that the user data has.
    pub fn payload(&self) -> Value {
        let pointer: Value = serde_json::from_str(&self.entry(&self.user_data(), "value")).unwrap();
        let (ignition, source) = (
            &pointer["ignition"],
            &pointer["ignition"]["config"]["merge"][0],
        );
        let authority = ignition["security"]["tls"]["certificateAuthorities"][0]["source"].text();
        let authority = BASE64_STANDARD
            .decode(authority.split_once(',').unwrap().1)
            .unwrap();
        let mut curl = self.curl(
            &String::from_utf8(authority).unwrap(),
            source["source"].text(),
        );
        for header in source["httpHeaders"].items() {
            curl.args([
                "--header",
                &format!("{}: {}", header["name"].text(), header["value"].text()),
            ]);
        }
        let payload = self.output_at_last("served the payload", &mut curl);
        stdout_of(tool("ignition-validate").arg(self.file("payload.ign", &payload)));
        serde_json::from_str(&payload).unwrap()
    }

    /// Replaces `kubeadmin`.
    pub fn add_user(&self, name: &str, hash: &str) {
        self.clusters
            .apply(&secret("users", "htpasswd", &format!("{name}:{hash}\n")));
        let provider = json!({ "name": "file", "type": "HTPasswd", "htpasswd": { "fileData": { "name": "users" } } });
        let patch = json!({ "spec": { "configuration": { "oauth": { "identityProviders": [provider] } } } });
        self.clusters.run(&format!(
            "patch hostedcluster {NAME} --type=merge --patch={patch}"
        ));
    }

    /// Gets a token as `oc login` does.
    pub fn log_in(&self, user: &str, password: &str) -> String {
        let cluster = self.cluster();
        let (server, _) = cluster["status"]["oauthCallbackURLTemplate"]
            .text()
            .split_once("/oauth2callback")
            .unwrap();
        let url = format!(
            "{server}/oauth/authorize?client_id=openshift-challenging-client&response_type=token"
        );
        let mut curl = self.curl(&self.entry("root-ca", "ca.crt"), &url);
        curl.args([
            "--header",
            "X-CSRF-Token: 1",
            "--output",
            "/dev/null",
            "--write-out",
            "%{redirect_url}",
        ])
        .args(["--user", &format!("{user}:{password}")]);
        let redirection = self.output_at_last("accepted the password", &mut curl);
        let (_, token) = redirection.split_once("access_token=").expect(&redirection);
        token.split('&').next().unwrap().to_owned()
    }

    /// The name by which the API server knows the holder of a token.
    pub fn whose(&self, token: &str) -> String {
        let endpoint = self.cluster()["status"]["controlPlaneEndpoint"].take();
        let server = format!("https://{}:{}", endpoint["host"].text(), endpoint["port"]);
        let authority = self.file("guest-ca.crt", &self.entry("root-ca", "ca.crt"));
        let mut whoami = self.kubectl_with(
            "",
            "auth whoami --output=jsonpath={.status.userInfo.username}",
        );
        whoami
            .args([
                "--server",
                &server,
                "--token",
                token,
                "--certificate-authority",
            ])
            .arg(authority);
        self.output_at_last("accepted the token", &mut whoami)
    }

    #[track_caller]
    pub fn output_at_last(&self, what: &str, command: &mut Command) -> String {
        let command = std::cell::RefCell::new(command);
        self.inside.patiently(what, || {
            command.borrow_mut().output().unwrap().status.success()
        });
        stdout_of(command.into_inner())
    }

    fn curl(&self, authority: &str, url: &str) -> Command {
        let mut curl = self.near(tool("curl").get_program());
        curl.args(["-qsS", "--fail", "--max-time", "30", url, "--cacert"])
            .arg(self.file("curl-ca.crt", authority));
        curl
    }
}
