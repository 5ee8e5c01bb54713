//! The spec of a NodePool.

use super::SELECTOR;
use super::Shape::{self, Amount, Flag, Integer, Labels, Text};
use super::platforms::{AWS_RESOURCE, IBM_CLOUD, NEUTRON_RESOURCE, POWERVS_RESOURCE, TAG};

pub const POOL: Shape = shape!({
    arch "The workers' processor." Text,
    autoScaling "The range for the cluster autoscaler." {
        min "The fewest machines." Integer,
        max "The most machines." Integer,
    },
    management "How nodes are updated and repaired." {
        inPlace "For the upgradeType InPlace." {},
        replace "For the upgradeType Replace." { rollingUpdate "For the strategy RollingUpdate." {} },
    },
    release "What the workers run." {},
    taints "Put on each Node." [{
        key "Its key." Text,
        value "Its value." Text,
        effect "What it does to pods that do not tolerate it." Text,
    }],
    platform "Where the machines run." {
        type "Which of the blocks below counts. With None, you boot the workers yourself." Text,
        agent "Machines of the assisted installer." { agentLabelSelector "The Agents that it may take." SELECTOR },
        aws "Amazon Web Services." AWS,
        azure "Microsoft Azure." AZURE,
        ibmcloud "IBM Cloud." IBM_CLOUD,
        kubevirt "Virtual machines in a Kubernetes cluster." KUBEVIRT,
        openstack "OpenStack." OPENSTACK,
        powervs "IBM Power Virtual Server." POWERVS,
    },
});

const AWS: Shape = shape!({
    ami "The image. For OpenShift the default is the release's." Text,
    imageType "Linux or Windows." Text,
    instanceProfile "The machines' IAM instance profile." Text,
    instanceType "Such as m6i.large." Text,
    resourceTags "Put on the machines, beside the cluster's." [TAG],
    securityGroups "Those that the machines are in." [AWS_RESOURCE],
    subnet "Where the machines are." AWS_RESOURCE,
    placement "On which hardware they run." {
        tenancy "default, dedicated or host." Text,
        capacityReservation "Capacity that you have reserved." {
            id "The reservation." Text,
            marketType "OnDemand or CapacityBlocks." Text,
            preference "Open, None or CapacityReservationsOnly." Text,
        },
    },
    rootVolume "The disk from which they boot." {
        size "In GiB." Integer,
        type "Such as gp3." Text,
        iops "For the types that take it." Integer,
        encrypted "Whether it is encrypted." Flag,
        encryptionKey "The ID or ARN of a KMS key." Text,
    },
});

const AZURE: Shape = shape!({
    availabilityZone "Such as 1." Text,
    encryptionAtHost "Enabled or Disabled." Text,
    subnetID "The ID of the machines' subnet." Text,
    vmSize "Such as Standard_D4s_v5." Text,
    diagnostics "Where the logs of a boot go." {
        storageAccountType "Managed, UserManaged or Disabled." Text,
        userManaged "For UserManaged." { storageAccountURI "The storage account." Text },
    },
    image "What the machines boot." {
        type "ImageID or AzureMarketplace." Text,
        imageID "For ImageID." Text,
        azureMarketplace "For AzureMarketplace." {
            publisher "Its publisher." Text,
            offer "Its offer." Text,
            sku "Its SKU." Text,
            version "Its version." Text,
            imageGeneration "Gen1 or Gen2, where the release names the image." Text,
        },
    },
    osDisk "The disk from which they boot." {
        sizeGiB "Its size." Integer,
        diskStorageAccountType "Such as Premium_LRS." Text,
        encryptionSetID "The disk encryption set with a key of yours." Text,
        persistence "Persistent or Ephemeral." Text,
    },
});

const KUBEVIRT: Shape = shape!({
    additionalNetworks "Further networks." [{ name "A NetworkAttachmentDefinition, as NAMESPACE/NAME." Text }],
    attachDefaultNetwork "With false, the machines are not in the pod network." Flag,
    networkInterfaceMultiqueue "Enable or Disable." Text,
    nodeSelector "The nodes on which the machines may run." Labels,
    compute "Each machine's size." {
        cores "Its cores." Integer,
        memory "Its memory, such as 8Gi." Amount,
        qosClass "Burstable or Guaranteed." Text,
    },
    hostDevices "Devices of the node that each machine gets." [{
        deviceName "As KubeVirt knows it." Text,
        count "How many." Integer,
    }],
    rootVolume "The disk from which they boot." {
        type "Persistent." Text,
        cacheStrategy "Whether the image is fetched once." { type "None or PVC." Text },
        diskImage "What it holds at first." { containerDiskImage "An image with the disk." Text },
        persistent "Its claim." {
            size "Such as 32Gi." Amount,
            storageClass "Its StorageClass." Text,
            accessModes "ReadWriteMany lets a machine migrate." [Text],
            volumeMode "Filesystem or Block." Text,
        },
    },
});

const OPENSTACK: Shape = shape!({
    flavor "Each machine's size." Text,
    imageName "The image in Glance. For OpenShift the default is the release's." Text,
    availabilityZone "Where the machines run." Text,
    additionalPorts "Further ports of each machine." [{
        network "The port's network." NEUTRON_RESOURCE,
        description "Its description." Text,
        allowedAddressPairs "Further addresses that may send from it." [{ ipAddress "An address or a range." Text }],
        vnicType "Such as normal or direct." Text,
        portSecurityPolicy "Enabled or Disabled. The default is the network's." Text,
    }],
});

const POWERVS: Shape = shape!({
    image "What the machines boot. For OpenShift the default is the release's." POWERVS_RESOURCE,
    imageDeletePolicy "delete or retain: what becomes of an imported image." Text,
    memoryGiB "Each machine's memory." Integer,
    processorType "shared, capped or dedicated." Text,
    processors "How many, such as 0.5." Amount,
    storageType "tier1 or tier3." Text,
    systemType "Such as s922." Text,
});
