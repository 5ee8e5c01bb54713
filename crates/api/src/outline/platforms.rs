//! A cluster's `spec.platform`.

use super::REFERENCE;
use super::Shape::{self, Flag, Integer, Text};

pub const PLATFORM: Shape = shape!({
    type "Which of the blocks below counts. With None, you boot the workers yourself." Text,
    agent "Machines of the assisted installer." { agentNamespace "Where its Agents are." Text },
    aws "Amazon Web Services." AWS,
    azure "Microsoft Azure." AZURE,
    gcp "Google Cloud, which is not implemented." GCP,
    ibmcloud "IBM Cloud." IBM_CLOUD,
    kubevirt "Virtual machines in a Kubernetes cluster." KUBEVIRT,
    openstack "OpenStack." OPENSTACK,
    powervs "IBM Power Virtual Server." POWERVS,
});

pub const IBM_CLOUD: Shape =
    shape!({ providerType "Classic, VPC, or UPI if you boot the workers yourself." Text });

pub const TAG: Shape = shape!({ key "Its key." Text, value "Its value." Text });

pub const AWS_RESOURCE: Shape = shape!({
    id "By its ID." Text,
    filters "Or by EC2's filters." [{ name "The filter." Text, values "Any of these." [Text] }],
});

const AWS: Shape = shape!({
    additionalAllowedPrincipals "Further ARNs that may connect to the private endpoint." [Text],
    cloudProviderConfig "Where the cluster is." {
        vpc "The VPC's ID." Text,
        subnet "OpenShift: the subnet for its cloud controller." AWS_RESOURCE,
        zone "OpenShift: that subnet's zone." Text,
    },
    endpointAccess "Public, or for OpenShift also PublicAndPrivate or Private." Text,
    multiArch "It has no effect." Flag,
    region "Such as eu-west-1." Text,
    resourceTags "Put on all that is made there." [TAG],
    rolesRef "OpenShift: the ARN of each program's role." {
        controlPlaneOperatorARN "The control plane's operator." Text,
        imageRegistryARN "The image registry." Text,
        ingressARN "The ingress operator." Text,
        kubeCloudControllerARN "The cloud controller." Text,
        networkARN "The network operator." Text,
        nodePoolManagementARN "The provider that makes machines." Text,
        storageARN "The EBS driver." Text,
    },
    serviceEndpoints "OpenShift: other addresses for AWS's services." [{
        name "The service, such as ec2." Text,
        url "Its https URL." Text,
    }],
    sharedVPC "OpenShift: the VPC is another account's." {
        localZoneID "That account's zone for hypershift.local." Text,
        rolesRef "The ARNs of roles in that account." {
            controlPlaneARN "For the control plane's operator." Text,
            ingressARN "For the ingress operator." Text,
        },
    },
});

pub const AZURE_MANAGED_IDENTITY: Shape = shape!({
    clientID "The identity's client ID." Text,
    credentialsSecretName "The name of its credentials in the key vault." Text,
    objectEncoding "How they are stored there: utf-8, hex or base64." Text,
});
const WORKLOAD_IDENTITY: Shape = shape!({ clientID "The identity's client ID." Text });

const AZURE: Shape = shape!({
    cloud "Such as AzurePublicCloud." Text,
    location "The region." Text,
    resourceGroup "Where the machines are made." Text,
    securityGroupID "The ID of the subnet's network security group." Text,
    subnetID "The ID of the workers' subnet." Text,
    subscriptionID "The subscription." Text,
    tenantID "The tenant of the identities." Text,
    vnetID "The ID of the virtual network." Text,
    azureAuthenticationConfig "Under which identity each program acts." {
        azureAuthenticationConfigType "ManagedIdentities or WorkloadIdentities." Text,
        managedIdentities "For Azure's managed OpenShift." {
            controlPlane "Those of the control plane." {
                managedIdentitiesKeyVault "The vault with their credentials." {
                    name "Its name." Text,
                    tenantID "Its tenant." Text,
                },
                cloudProvider "The cloud controller." AZURE_MANAGED_IDENTITY,
                controlPlaneOperator "The control plane's operator." AZURE_MANAGED_IDENTITY,
                disk "The disk driver." AZURE_MANAGED_IDENTITY,
                file "The file driver." AZURE_MANAGED_IDENTITY,
                imageRegistry "The image registry." AZURE_MANAGED_IDENTITY,
                ingress "The ingress operator." AZURE_MANAGED_IDENTITY,
                network "The network operator." AZURE_MANAGED_IDENTITY,
                nodePoolManagement "The provider that makes machines." AZURE_MANAGED_IDENTITY,
            },
            dataPlane "The client IDs of those on the workers." {
                diskMSIClientID "The disk driver." Text,
                fileMSIClientID "The file driver." Text,
                imageRegistryMSIClientID "The image registry." Text,
            },
        },
        workloadIdentities "For all other clusters." {
            cloudProvider "The cloud controller." WORKLOAD_IDENTITY,
            disk "The disk driver." WORKLOAD_IDENTITY,
            file "The file driver." WORKLOAD_IDENTITY,
            imageRegistry "The image registry." WORKLOAD_IDENTITY,
            ingress "The ingress operator." WORKLOAD_IDENTITY,
            network "The network operator." WORKLOAD_IDENTITY,
            nodePoolManagement "The provider that makes machines." WORKLOAD_IDENTITY,
        },
    },
});

const GCP: Shape = shape!({
    endpointAccess "Who reaches the API server." Text,
    project "The project." Text,
    region "The region." Text,
    resourceLabels "Put on all that is made there." [TAG],
    networkConfig "Where the cluster is." {
        network "The VPC." { name "Its name." Text },
        privateServiceConnectSubnet "The subnet of the private endpoint." { name "Its name." Text },
    },
    workloadIdentity "How programs sign in." {
        poolID "The pool of identities." Text,
        projectNumber "Its project." Text,
        providerID "The provider in that pool." Text,
        serviceAccountsEmails "The accounts under which they act." {
            controlPlane "The control plane's operator." Text,
            nodePool "The provider that makes machines." Text,
        },
    },
});

const KUBEVIRT: Shape = shape!({
    baseDomainPassthrough "OpenShift: the guest's routes pass through the management cluster's router." Flag,
    generateID "Tells this cluster's objects from those of others in one namespace." Text,
    credentials "The machines run in another cluster." {
        infraKubeConfigSecret "The kubeconfig of that cluster." {
            name "A Secret." Text,
            key "Its entry." Text,
        },
        infraNamespace "The namespace there." Text,
    },
    storageDriver "OpenShift: how the guest gets volumes from that cluster." {
        type "Default, Manual or None." Text,
        manual "For Manual." {
            storageClassMapping "The StorageClasses that the guest gets." [{
                infraStorageClassName "Its name outside." Text,
                guestStorageClassName "Its name in the guest." Text,
                group "Joins it with the snapshot classes of this group." Text,
            }],
            volumeSnapshotClassMapping "The same for VolumeSnapshotClasses." [{
                infraVolumeSnapshotClassName "Its name outside." Text,
                guestVolumeSnapshotClassName "Its name in the guest." Text,
                group "Joins it with the StorageClasses of this group." Text,
            }],
        },
    },
});

pub const NEUTRON_RESOURCE: Shape = shape!({
    id "By its ID." Text,
    filter "Or by what it has." {
        name "Its name." Text,
        description "Its description." Text,
        projectID "Its project." Text,
        tags "All of these tags." [Text],
        tagsAny "One of these tags." [Text],
        notTags "Not all of these tags." [Text],
        notTagsAny "None of these tags." [Text],
    },
});

const OPENSTACK: Shape = shape!({
    identityRef "The credentials." {
        name "A Secret with the entry \"clouds.yaml\"." Text,
        cloudName "The cloud in that file." Text,
    },
    disableExternalNetwork "The workers' network leads to no other." Flag,
    externalNetwork "The network to which it leads." NEUTRON_RESOURCE,
    ingressFloatingIP "OpenShift: the address of the guest's router." Text,
    network "A network that exists, in place of a new one." NEUTRON_RESOURCE,
    networkMTU "The MTU of a new network." Integer,
    router "A router that exists." NEUTRON_RESOURCE,
    tags "Put on all that is made there." [Text],
    managedSubnets "The subnet of a new network." [{
        dnsNameservers "Its name servers." [Text],
        allocationPools "The addresses that machines get." [{ start "The first." Text, end "The last." Text }],
    }],
    subnets "Subnets that exist." [{
        id "By its ID." Text,
        filter "Or by what it has." {
            name "Its name." Text,
            description "Its description." Text,
            projectID "Its project." Text,
            cidr "Its range." Text,
            gatewayIP "Its gateway." Text,
            ipVersion "4 or 6." Integer,
            ipv6AddressMode "How machines get IPv6 addresses in it." Text,
            ipv6RAMode "How its router advertises itself." Text,
            tags "All of these tags." [Text],
            tagsAny "One of these tags." [Text],
            notTags "Not all of these tags." [Text],
            notTagsAny "None of these tags." [Text],
        },
    }],
});

pub const POWERVS_RESOURCE: Shape = shape!({ id "By its ID." Text, name "Or by its name." Text });

const POWERVS: Shape = shape!({
    accountID "The account." Text,
    cisInstanceCRN "The instance of Cloud Internet Services that holds the domain." Text,
    region "The region." Text,
    zone "The zone." Text,
    resourceGroup "The resource group." Text,
    serviceInstanceID "The workspace in which machines are made." Text,
    subnet "The workers' subnet." POWERVS_RESOURCE,
    vpc "The VPC of the load balancers." {
        name "Its name." Text,
        region "Its region." Text,
        zone "Their zone." Text,
        subnet "Their subnet." Text,
    },
    imageRegistryOperatorCloudCreds "A Secret with the image registry's API key." REFERENCE,
    ingressOperatorCloudCreds "The same for the ingress operator." REFERENCE,
    kubeCloudControllerCreds "The same for the cloud controller." REFERENCE,
    nodePoolManagementCreds "The same for the provider that makes machines." REFERENCE,
    storageOperatorCloudCreds "The same for the storage driver." REFERENCE,
});
