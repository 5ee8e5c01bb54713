//! The images that the storage operator is told of.

use hostplane_api::control_plane::PlatformKind::{self, Aws, Azure, OpenStack};

use crate::components::guest_operators::{ImageVariable, images};
use crate::context::Context;
use crate::release::Release;

const IN_THE_CONTROL_PLANE: [ImageVariable; 7] = [
    ("ATTACHER_IMAGE", "csi-external-attacher"),
    ("HYPERSHIFT_IMAGE", "token-minter"),
    ("KUBE_RBAC_PROXY_CONTROL_PLANE_IMAGE", "kube-rbac-proxy"),
    ("LIVENESS_PROBE_CONTROL_PLANE_IMAGE", "csi-livenessprobe"),
    ("PROVISIONER_IMAGE", "csi-external-provisioner"),
    ("RESIZER_IMAGE", "csi-external-resizer"),
    ("SNAPSHOTTER_IMAGE", "csi-external-snapshotter"),
];
const ON_THE_WORKERS: [ImageVariable; 3] = [
    ("KUBE_RBAC_PROXY_IMAGE", "kube-rbac-proxy"),
    ("LIVENESS_PROBE_IMAGE", "csi-livenessprobe"),
    ("NODE_DRIVER_REGISTRAR_IMAGE", "csi-node-driver-registrar"),
];

/// The start of its variables' names, its tag, and the platform on which a hosted cluster uses it.
const DRIVERS: [(&str, &str, Option<PlatformKind>); 10] = [
    ("AWS_EBS", "aws-ebs-csi-driver", Some(Aws)),
    ("AZURE_DISK", "azure-disk-csi-driver", Some(Azure)),
    ("AZURE_FILE", "azure-file-csi-driver", Some(Azure)),
    ("MANILA", "csi-driver-manila", Some(OpenStack)),
    (
        "OPENSTACK_CINDER",
        "openstack-cinder-csi-driver",
        Some(OpenStack),
    ),
    ("GCP_PD", "gcp-pd-csi-driver", None),
    ("IBM_VPC_BLOCK", "ibm-vpc-block-csi-driver", None),
    ("OVIRT", "ovirt-csi-driver", None),
    ("POWERVS_BLOCK_CSI", "powervs-block-csi-driver", None),
    ("VMWARE_VSPHERE", "vsphere-csi-driver", None),
];

/// A release may lack what the platform does not use. The variable is then left out.
pub fn variables(cx: &Context) -> Vec<(String, String)> {
    let (ours, guests) = (&cx.release, &cx.guest_release);
    let common = images(ours, &IN_THE_CONTROL_PLANE)
        .into_iter()
        .chain(images(guests, &ON_THE_WORKERS));
    let mut variables: Vec<_> = common.map(|(name, image)| (name.into(), image)).collect();
    let mut add = |name: &str, release: &Release, tag: &str, platform: Option<PlatformKind>| {
        let image = if platform == Some(cx.platform) {
            Some(release.image(tag))
        } else {
            release.optional_image(tag)
        };
        variables.extend(image.map(|image| (format!("{name}_IMAGE"), image)));
    };
    for (name, tag, platform) in DRIVERS {
        add(&format!("{name}_DRIVER"), guests, tag, platform);
        add(
            &format!("{name}_DRIVER_OPERATOR"),
            ours,
            &format!("{tag}-operator"),
            platform,
        );
        if platform.is_some() {
            add(&format!("{name}_DRIVER_CONTROL_PLANE"), ours, tag, platform);
        }
    }
    add(
        "MANILA_NFS_DRIVER",
        guests,
        "csi-driver-nfs",
        Some(OpenStack),
    );
    add(
        "CLUSTER_CLOUD_CONTROLLER_MANAGER_OPERATOR",
        guests,
        "cluster-cloud-controller-manager-operator",
        None,
    );
    add("TOOLS", ours, "tools", None);
    add(
        "VMWARE_VSPHERE_SYNCER",
        ours,
        "vsphere-csi-driver-syncer",
        None,
    );
    add(
        "VOLUME_DATA_SOURCE_VALIDATOR",
        ours,
        "volume-data-source-validator",
        None,
    );
    add(
        "VSPHERE_PROBLEM_DETECTOR_OPERATOR",
        ours,
        "vsphere-problem-detector",
        None,
    );
    variables
}
