//! The programs that only the management node runs.

use hostplane_objects::rbac;
use serde_json::{Value, json};

use super::pki::{AUTHORITY, Pki, TOKEN_SIGNER, certificate_path, key_path, public_key_path};
use super::{ADDRESS, API_SERVER, KUBERNETES_SERVICE, SERVICE_NETWORK};
use crate::network::{DOMAIN, REGISTRY};
use crate::node::{Gate, Node, Service, inside};
use crate::state_dir;
use crate::tools::{self, Tool};

/// On the node's own loopback, which neither pods nor the host can reach.
const ETCD_URL: &str = "http://127.0.0.1:2379";

pub fn api_ready() -> String {
    format!("https://{API_SERVER}/readyz")
}

/// Writes their configuration, and returns how to run them.
pub fn configure(node: &Node, pki: &Pki) -> anyhow::Result<Vec<Service>> {
    let after_api = |service: Service| service.after(Gate::Url(api_ready()));
    let controller_flags = [
        &format!("--root-ca-file={}", certificate_path(AUTHORITY)),
        &format!(
            "--service-account-private-key-file={}",
            key_path(TOKEN_SIGNER)
        ),
        "--use-service-account-credentials",
        // Each controller first makes its own account, which at the default rate takes seconds.
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        // etcd 3.4 cannot serve streaming lists, and each attempt would log an error.
        "--feature-gates=WatchListClient=false",
        // The default is a folder of the host, which the program would create.
        "--flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins",
    ];
    Ok(vec![
        etcd(),
        api_server(pki)?.after(Gate::Url(format!("{ETCD_URL}/health"))),
        after_api(sole_controller(
            node,
            pki,
            tools::CONTROLLER_MANAGER,
            &controller_flags,
        )?),
        after_api(sole_controller(node, pki, tools::SCHEDULER, &[])?),
        after_api(dns(node, pki)?),
        registry(node)?,
        Service::new(tools::HOSTPLANE, &["local", "mirror"]).named("mirror"),
    ])
}

fn etcd() -> Service {
    Service::new(
        tools::ETCD,
        &[
            &format!("--data-dir={}", inside(state_dir::ETCD)),
            &format!("--listen-client-urls={ETCD_URL}"),
            &format!("--advertise-client-urls={ETCD_URL}"),
            "--listen-peer-urls=http://127.0.0.1:2380",
            "--initial-advertise-peer-urls=http://127.0.0.1:2380",
            "--initial-cluster=default=http://127.0.0.1:2380",
        ],
    )
}

fn api_server(pki: &Pki) -> anyhow::Result<Service> {
    let (serving, kubelet_client) = ("kube-apiserver", "kubelet-client");
    pki.superuser(kubelet_client)?;
    pki.server(
        serving,
        [
            "127.0.0.1",
            &ADDRESS.to_string(),
            &KUBERNETES_SERVICE.to_string(),
            "localhost",
            "kubernetes",
            "kubernetes.default",
            "kubernetes.default.svc",
            "kubernetes.default.svc.cluster.local",
        ],
    )?;
    Ok(Service::new(
        tools::API_SERVER,
        &[
            &format!("--etcd-servers={ETCD_URL}"),
            &format!("--advertise-address={ADDRESS}"),
            &format!("--secure-port={}", API_SERVER.port()),
            &format!("--service-cluster-ip-range={SERVICE_NETWORK}"),
            &format!("--tls-cert-file={}", certificate_path(serving)),
            &format!("--tls-private-key-file={}", key_path(serving)),
            &format!("--client-ca-file={}", certificate_path(AUTHORITY)),
            &format!(
                "--kubelet-certificate-authority={}",
                certificate_path(AUTHORITY)
            ),
            &format!(
                "--kubelet-client-certificate={}",
                certificate_path(kubelet_client)
            ),
            &format!("--kubelet-client-key={}", key_path(kubelet_client)),
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-issuer=https://kubernetes.default.svc",
            &format!(
                "--service-account-key-file={}",
                public_key_path(TOKEN_SIGNER)
            ),
            &format!(
                "--service-account-signing-key-file={}",
                key_path(TOKEN_SIGNER)
            ),
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
        ],
    ))
}

/// There is only one of each, so a restart need not wait for its predecessor's lease.
fn sole_controller(node: &Node, pki: &Pki, tool: Tool, flags: &[&str]) -> anyhow::Result<Service> {
    let kubeconfig = format!("--kubeconfig={}", write_kubeconfig(node, pki, tool)?);
    Ok(Service::new(
        tool,
        &[
            &[&kubeconfig, "--leader-elect=false", "--secure-port=0"],
            flags,
        ]
        .concat(),
    ))
}

fn write_kubeconfig(node: &Node, pki: &Pki, tool: Tool) -> anyhow::Result<String> {
    node.configure(
        &format!("{}.kubeconfig", tool.name()),
        &pki.component_kubeconfig(tool.name())?,
    )
}

fn dns(node: &Node, pki: &Pki) -> anyhow::Result<Service> {
    let kubeconfig = write_kubeconfig(node, pki, tools::COREDNS)?;
    let corefile = format!(
        "cluster.local in-addr.arpa ip6.arpa {{
    bind {ADDRESS}
    errors
    kubernetes {{
        kubeconfig {kubeconfig} admin
        pods insecure
        ttl 1
    }}
}}
{DOMAIN} {{
    bind {ADDRESS}
    template IN A {{
        answer \"{{{{ .Name }}}} 60 IN A {ADDRESS}\"
    }}
    template ANY ANY {{
        rcode NOERROR
    }}
}}
# No other name exists here. Saying so spares clients their retries.
. {{
    bind {ADDRESS}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"
    );
    Ok(Service::new(
        tools::COREDNS,
        &["-conf", &node.configure("Corefile", &corefile)?],
    ))
}

pub fn dns_permissions() -> [Value; 2] {
    let name = format!("system:{}", tools::COREDNS.name());
    let rules = rbac::rules(&[
        ("", "endpoints namespaces services", "list watch"),
        ("discovery.k8s.io", "endpointslices", "list watch"),
    ]);
    let binding = rbac::cluster_role_binding(&name, &name, rbac::user(&name));
    [rbac::cluster_role(&name, &rules).body, binding.body]
}

fn registry(node: &Node) -> anyhow::Result<Service> {
    let config = json!({
        "version": "0.1",
        "log": { "level": "warn" },
        "http": { "addr": REGISTRY },
        "storage": {
            "filesystem": { "rootdirectory": inside(state_dir::REGISTRY) },
            // Pods can reach it, and it asks for no password.
            "maintenance": { "readonly": { "enabled": true }, "uploadpurging": { "enabled": false } },
        },
    });
    Ok(Service::new(
        tools::REGISTRY,
        &[
            "serve",
            &node.configure("registry.json", &format!("{config:#}"))?,
        ],
    ))
}
