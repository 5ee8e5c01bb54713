//! A cluster to import: etcd and kube-apiserver on loopback, with the keys and objects that the real kubeadm makes.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hostplane_pki::Credential;
use serde_json::json;
use tempfile::TempDir;

use super::api::Api;
use super::process::{Process, free_port, tool};
use super::{stdout_of, wait_until};

/// It is in the certificates and the configuration, and nothing dials it.
pub const HOST: &str = "api.old.example";
pub const POD_NETWORK: &str = "10.200.0.0/16";
pub const SERVICE_NETWORK: &str = "10.112.0.0/12";
const VERSION: &str = "v1.34.3";
const ENCRYPTION: &str = "\
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - aescbc: { keys: [{ name: key1, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY= }] }
      - identity: {}
";

pub struct OldCluster {
    /// It has `pki/`, kubeadm's kubeconfigs, and `encryption.yaml`.
    pub folder: TempDir,
    pub api: Api,
    etcd_url: String,
    etcd: Process,
    api_server: Option<Process>,
}

impl OldCluster {
    pub fn start(api_server_flags: &[&str]) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let here = |name: &str| folder.path().join(name);
        let in_folder = |program: &str, words: &str| {
            let mut command = tool(program);
            command
                .env_clear()
                .current_dir(&folder)
                .args(words.split_whitespace());
            command
        };
        let api_version = "kubeadm.k8s.io/v1beta4";
        let node = json!({
            "apiVersion": api_version,
            "kind": "InitConfiguration",
            "localAPIEndpoint": { "advertiseAddress": "192.0.2.1" },
            "nodeRegistration": { "name": "old-node", "criSocket": format!("unix://{}", here("none.sock").display()) },
        });
        let cluster = json!({
            "apiVersion": api_version,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": VERSION,
            "certificatesDir": here("pki"),
            "controlPlaneEndpoint": format!("{HOST}:6443"),
            "apiServer": { "certSANs": ["127.0.0.1"] },
            "networking": { "podSubnet": POD_NETWORK, "serviceSubnet": SERVICE_NETWORK },
        });
        let documents = hostplane_runtime::yaml::to_stream([&node, &cluster]).unwrap();
        fs::write(here("kubeadm.yaml"), documents).unwrap();
        fs::write(here("encryption.yaml"), ENCRYPTION).unwrap();
        let phase = |words: &str| {
            stdout_of(&mut in_folder(
                "kubeadm",
                &format!("init phase {words} --config=kubeadm.yaml"),
            ))
        };
        phase("certs all");
        for user in ["super-admin", "kubelet"] {
            phase(&format!("kubeconfig {user} --kubeconfig-dir=."));
        }
        let admin = fs::read_to_string(here("super-admin.conf")).unwrap();
        let on_loopback = admin.replace(&format!("{HOST}:6443"), &format!("127.0.0.1:{port}"));
        assert_ne!(admin, on_loopback);
        fs::write(here("loopback.conf"), on_loopback).unwrap();

        let etcd_url = format!("https://127.0.0.1:{}", free_port());
        let etcd = Process::start(&mut in_folder(
            "etcd",
            &format!(
                "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd_url} --advertise-client-urls={etcd_url}
                 --listen-peer-urls=http://127.0.0.1:{} --client-cert-auth --trusted-ca-file=pki/etcd/ca.crt
                 --cert-file=pki/etcd/server.crt --key-file=pki/etcd/server.key",
                free_port()
            ),
        ));
        let flags = format!(
            "--bind-address=127.0.0.1 --secure-port={port} --advertise-address=192.0.2.1 --authorization-mode=Node,RBAC
             --allow-privileged --service-cluster-ip-range={SERVICE_NETWORK} --client-ca-file=pki/ca.crt
             --tls-cert-file=pki/apiserver.crt --tls-private-key-file=pki/apiserver.key
             --service-account-issuer=https://kubernetes.default.svc.cluster.local
             --service-account-key-file=pki/sa.pub --service-account-signing-key-file=pki/sa.key
             --etcd-servers={etcd_url} --etcd-cafile=pki/etcd/ca.crt
             --etcd-certfile=pki/apiserver-etcd-client.crt --etcd-keyfile=pki/apiserver-etcd-client.key"
        );
        let api_server = Process::start(in_folder("kube-apiserver", &flags).args(api_server_flags));
        let api = Api::new(&here("loopback.conf"));
        wait_until("the old API server", || api.is_ready());
        for objects in ["upload-config kubeadm", "addon all"] {
            phase(&format!("{objects} --kubeconfig=loopback.conf"));
        }
        // No controller manager runs, which would publish this.
        let data = json!({ "ca.crt": fs::read_to_string(here("pki/ca.crt")).unwrap() });
        let trusted = json!({ "metadata": { "name": "kube-root-ca.crt" }, "data": data });
        api.create("/api/v1/namespaces/kube-system/configmaps", &trusted);
        Self {
            folder,
            api,
            etcd_url,
            etcd,
            api_server: Some(api_server),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The client certificate in one of kubeadm's kubeconfigs.
    pub fn credential(&self, kubeconfig: &str) -> Credential {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let user = &super::documents(&self.path(kubeconfig))[0]["users"][0]["user"];
        let text = |field: &str| {
            String::from_utf8(
                BASE64_STANDARD
                    .decode(user[field].as_str().unwrap())
                    .unwrap(),
            )
            .unwrap()
        };
        Credential {
            certificate: text("client-certificate-data"),
            key: text("client-key-data"),
        }
    }

    /// `words` are split at spaces.
    pub fn etcdctl(&self, words: &str) -> Command {
        let mut command = tool("etcdctl");
        command.env_clear().current_dir(&self.folder);
        command.args(["--endpoints", &self.etcd_url, "--cacert=pki/etcd/ca.crt"]);
        command.args(["--cert=pki/etcd/server.crt", "--key=pki/etcd/server.key"]);
        command.args(words.split(' '));
        command
    }

    /// Stops the API server, saves `snapshot.db`, and stops etcd.
    pub fn shut_down(&mut self) {
        drop(self.api_server.take());
        stdout_of(&mut self.etcdctl("snapshot save snapshot.db"));
        self.etcd.end(rustix::process::Signal::KILL);
    }
}
