//! The table of authorities, trust bundles and leaves. The names are HyperShift's.

use hostplane_engine::{ObjectId, kinds};
use hostplane_pki::Usage::{self, Client, ClientAndServer, Server};

/// The entries of a Secret that hold a certificate and its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entries {
    pub certificate: &'static str,
    pub key: &'static str,
}

pub const CA: Entries = Entries {
    certificate: "ca.crt",
    key: "ca.key",
};
pub const TLS: Entries = Entries {
    certificate: "tls.crt",
    key: "tls.key",
};
pub const ETCD_CLIENT_CA_ENTRY: &str = "etcd-client-ca.crt";
pub const ETCD_CLIENT_ENTRIES: [&str; 3] = [
    ETCD_CLIENT.entries.certificate,
    ETCD_CLIENT.entries.key,
    ETCD_CLIENT_CA_ENTRY,
];

#[derive(Clone, Copy)]
pub struct Signer {
    pub secret: &'static str,
    pub common_name: &'static str,
    /// Its organizational unit in HyperShift's style.
    pub unit: &'static str,
    /// With `CA`, the Secret has a copy in `TLS` too.
    pub entries: Entries,
}

const fn signer(secret: &'static str, common_name: &'static str) -> Signer {
    Signer {
        secret,
        common_name,
        unit: "openshift",
        entries: CA,
    }
}

pub const ROOT: Signer = signer("root-ca", "root-ca");
pub const ETCD_SIGNER: Signer = signer("etcd-signer", "etcd-signer");
pub const AGGREGATOR_SIGNER: Signer = signer("kas-aggregator-client-signer", "aggregator-signer");
pub const CONTROL_PLANE_SIGNER: Signer =
    signer("kube-control-plane-signer", "kube-control-plane-signer");
pub const KUBELET_SIGNER: Signer = signer(
    "kube-apiserver-to-kubelet-signer",
    "kube-apiserver-to-kubelet-signer",
);
pub const ADMIN_SIGNER: Signer = signer("system-admin-signer", "admin-kubeconfig-signer");
/// Signs the cluster's CertificateSigningRequests.
pub const CLUSTER_SIGNER: Signer = signer("cluster-signer-ca", "kube-csr-signer");

pub const TUNNEL_SIGNER: Signer = Signer {
    unit: "kubernetes",
    ..signer("konnectivity-signer", "konnectivity-signer")
};

/// Only the OpenShift profile has these two.
pub const ETCD_METRICS_SIGNER: Signer = signer("etcd-metrics-signer", "etcd-metrics-signer");
pub const GUEST_CONFIG_SIGNER: Signer = signer("hcco-signer", "hcco-signer");

/// User data trusts it, and nothing else does.
pub const IGNITION_SIGNER: Signer = signer("ignition-server-ca-cert", "ignition-root-ca");

/// Only the APIService of metrics-server trusts it, since its leaf's key goes into the guest.
pub const METRICS_SERVER_SIGNER: Signer = signer("metrics-server-signer", "metrics-server-signer");

/// Those that every control plane has.
pub const KUBERNETES_SIGNERS: [Signer; 6] = [
    ROOT,
    AGGREGATOR_SIGNER,
    CONTROL_PLANE_SIGNER,
    KUBELET_SIGNER,
    ADMIN_SIGNER,
    CLUSTER_SIGNER,
];

/// A ConfigMap with the certificates of some authorities.
#[derive(Clone, Copy)]
pub struct Bundle {
    pub config_map: &'static str,
    pub signers: &'static [Signer],
}

pub const ROOT_BUNDLE: Bundle = Bundle {
    config_map: "root-ca",
    signers: &[ROOT],
};
/// What a Kubernetes guest's pods get as `ca.crt`: they verify the API server and kubelets with it.
pub const POD_BUNDLE: Bundle = Bundle {
    config_map: "guest-pod-ca-bundle",
    signers: &[ROOT, CLUSTER_SIGNER],
};
/// kubeadm gives a kubelet one file, for its server and for its clients. The first of these signs
/// only servers and the second only the API server as a client, and no worker gets a key from either.
pub const DISCOVERY_BUNDLE: Bundle = Bundle {
    config_map: "kubeadm-discovery-ca-bundle",
    signers: &[ROOT, KUBELET_SIGNER],
};
pub const ETCD_BUNDLE: Bundle = Bundle {
    config_map: "etcd-ca",
    signers: &[ETCD_SIGNER],
};
pub const AGGREGATOR_BUNDLE: Bundle = Bundle {
    config_map: "aggregator-client-ca",
    signers: &[AGGREGATOR_SIGNER],
};
pub const KUBELET_BUNDLE: Bundle = Bundle {
    config_map: "kubelet-client-ca",
    signers: &[KUBELET_SIGNER, CLUSTER_SIGNER],
};
pub const TUNNEL_BUNDLE: Bundle = Bundle {
    config_map: "konnectivity-ca-bundle",
    signers: &[TUNNEL_SIGNER],
};
pub const CLIENT_BUNDLE: Bundle = Bundle {
    config_map: "client-ca",
    signers: &[
        CONTROL_PLANE_SIGNER,
        KUBELET_SIGNER,
        ADMIN_SIGNER,
        CLUSTER_SIGNER,
    ],
};

#[derive(Clone, Copy)]
pub struct Certificate {
    pub secret: &'static str,
    pub signer: Signer,
    pub common_name: &'static str,
    pub organizations: &'static [&'static str],
    pub usage: Usage,
    pub entries: Entries,
}

pub const fn leaf(
    secret: &'static str,
    signer: Signer,
    common_name: &'static str,
    usage: Usage,
) -> Certificate {
    Certificate {
        secret,
        signer,
        common_name,
        organizations: &["kubernetes"],
        usage,
        entries: TLS,
    }
}

pub const API_SERVER: Certificate = leaf("kas-server-crt", ROOT, "kubernetes", Server);
pub const API_SERVER_PRIVATE: Certificate =
    leaf("kas-server-private-crt", ROOT, "kubernetes-private", Server);
pub const AGGREGATOR_CLIENT: Certificate = leaf(
    "kas-aggregator-crt",
    AGGREGATOR_SIGNER,
    "system:openshift-aggregator",
    Client,
);
pub const KUBELET_CLIENT: Certificate = leaf(
    "kas-kubelet-client-crt",
    KUBELET_SIGNER,
    "system:kube-apiserver",
    Client,
);
pub const CONTROLLER_MANAGER_CLIENT: Certificate = leaf(
    "kube-controller-manager",
    CONTROL_PLANE_SIGNER,
    "system:kube-controller-manager",
    Client,
);
pub const SCHEDULER_CLIENT: Certificate = leaf(
    "kube-scheduler-client",
    CONTROL_PLANE_SIGNER,
    "system:kube-scheduler",
    Client,
);
pub const CONTROLLER_MANAGER_SERVER: Certificate =
    leaf("kcm-server", ROOT, "kube-controller-manager", Server);
pub const SCHEDULER_SERVER: Certificate = leaf("scheduler-server", ROOT, "kube-scheduler", Server);
pub const ADMIN_CLIENT: Certificate = Certificate {
    organizations: &["system:masters"],
    ..leaf("system-admin-client", ADMIN_SIGNER, "system:admin", Client)
};
/// Kubernetes lets this group read metrics, and nothing else.
pub const METRICS_CLIENT: Certificate = Certificate {
    organizations: &["system:monitoring"],
    ..leaf(
        "metrics-client",
        CLUSTER_SIGNER,
        "system:serviceaccount:hypershift:prometheus",
        Client,
    )
};
pub const ETCD_SERVER: Certificate = Certificate {
    entries: Entries {
        certificate: "server.crt",
        key: "server.key",
    },
    ..leaf(
        "etcd-server-tls",
        ETCD_SIGNER,
        "etcd-server",
        ClientAndServer,
    )
};
pub const ETCD_PEER: Certificate = Certificate {
    entries: Entries {
        certificate: "peer.crt",
        key: "peer.key",
    },
    ..leaf(
        "etcd-peer-tls",
        ETCD_SIGNER,
        "etcd-discovery",
        ClientAndServer,
    )
};
pub const ETCD_CLIENT: Certificate = Certificate {
    entries: Entries {
        certificate: "etcd-client.crt",
        key: "etcd-client.key",
    },
    ..leaf("etcd-client-tls", ETCD_SIGNER, "etcd-client", Client)
};

/// What the konnectivity server shows to the API server and the proxies.
pub const TUNNEL_SERVER: Certificate = leaf(
    "konnectivity-server",
    TUNNEL_SIGNER,
    "konnectivity-server-local",
    Server,
);
/// What it shows to agents.
pub const TUNNEL_CLUSTER: Certificate = leaf(
    "konnectivity-cluster",
    TUNNEL_SIGNER,
    "konnectivity-server",
    Server,
);
pub const TUNNEL_CLIENT: Certificate = leaf(
    "konnectivity-client",
    TUNNEL_SIGNER,
    "konnectivity-client",
    Client,
);
pub const TUNNEL_AGENT: Certificate = leaf(
    "konnectivity-agent",
    TUNNEL_SIGNER,
    "konnectivity-agent",
    Client,
);

pub const METRICS_SERVER: Certificate = leaf(
    "metrics-server-serving-cert",
    METRICS_SERVER_SIGNER,
    "metrics-server",
    Server,
);
pub const IGNITION_SERVER: Certificate = leaf(
    "ignition-server-serving-cert",
    IGNITION_SIGNER,
    "ignition-server",
    Server,
);
/// With it a new kubelet asks for a certificate of its own.
pub const BOOTSTRAP_CLIENT: Certificate = Certificate {
    organizations: &["system:bootstrappers"],
    ..leaf(
        "kas-bootstrap-client",
        CLUSTER_SIGNER,
        "system:bootstrap:node",
        Client,
    )
};
pub const GUEST_CONFIG_CLIENT: Certificate = Certificate {
    organizations: &["system:masters"],
    ..leaf(
        "hcco-client",
        CONTROL_PLANE_SIGNER,
        "system:hosted-cluster-config",
        Client,
    )
};

impl Signer {
    pub fn id(&self) -> ObjectId {
        kinds::SECRET.named(self.secret)
    }
}

impl Bundle {
    pub fn id(&self) -> ObjectId {
        kinds::CONFIG_MAP.named(self.config_map)
    }
}

impl Certificate {
    pub fn id(&self) -> ObjectId {
        kinds::SECRET.named(self.secret)
    }
}
