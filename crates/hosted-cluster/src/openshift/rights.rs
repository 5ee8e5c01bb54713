//! What the operator may do in its namespace.

use hostplane_objects::Right;

/// The operator hands parts of these on to its own components.
pub const RIGHTS: [Right; 13] = [
    ("hostplane.dev", "controlplanerestores", "get list watch"),
    (
        "hypershift.openshift.io certificates.hypershift.openshift.io route.openshift.io image.openshift.io \
         monitoring.coreos.com monitoring.rhobs cluster.x-k8s.io infrastructure.cluster.x-k8s.io \
         capi-provider.agent-install.openshift.io",
        "*",
        "*",
    ),
    (
        "",
        "configmaps configmaps/finalizers endpoints events nodes persistentvolumeclaims pods pods/log secrets serviceaccounts services",
        "*",
    ),
    ("apps", "deployments replicasets statefulsets", "*"),
    ("batch", "cronjobs jobs", "*"),
    ("policy", "poddisruptionbudgets", "*"),
    ("coordination.k8s.io", "leases", "*"),
    (
        "discovery.k8s.io",
        "endpointslices endpointslices/restricted",
        "*",
    ),
    (
        "rbac.authorization.k8s.io",
        "rolebindings roles",
        "get list watch create update patch delete",
    ),
    (
        "apiextensions.k8s.io",
        "customresourcedefinitions",
        "get list watch",
    ),
    (
        "kubevirt.io",
        "virtualmachineinstances virtualmachines virtualmachines/finalizers",
        "*",
    ),
    (
        "cdi.kubevirt.io snapshot.storage.k8s.io",
        "datavolumes volumesnapshots",
        "get create delete",
    ),
    (
        "subresources.kubevirt.io",
        "virtualmachineinstances/addvolume virtualmachineinstances/removevolume virtualmachines/addvolume \
         virtualmachines/removevolume",
        "update",
    ),
];
