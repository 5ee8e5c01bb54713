//! What the specs of HostedCluster and HostedControlPlane share.

use super::Shape::{self, Flag, Integer, Labels, Text};
use super::configuration::CONFIGURATION;
use super::platforms::{AZURE_MANAGED_IDENTITY, PLATFORM};
use super::{REFERENCE, TOLERATION};

pub const CLUSTER: Shape = shape!({
    additionalTrustBundle "A ConfigMap whose entry \"ca-bundle.crt\" holds further authorities for workers to trust." REFERENCE,
    autoNode "OpenShift: lets Karpenter make the workers. It takes HyperShift's parent operator." {
        provisionerConfig "The program that makes them." {
            name "Karpenter." Text,
            karpenter "Its settings." {
                platform "AWS." Text,
                aws "Those for AWS." { roleARN "The role under which it acts." Text },
            },
        },
    },
    autoscaling "OpenShift: the settings of the cluster autoscaler." AUTOSCALING,
    capabilities "Optional parts of OpenShift." {
        enabled "Those to add to the usual ones." [Text],
        disabled "Those to leave out, such as ImageRegistry or Ingress." [Text],
    },
    channel "OpenShift: the channel in which the cluster looks for updates." Text,
    configuration "Settings of the cluster's own components." CONFIGURATION,
    dns "OpenShift: where the cluster's names are." {
        baseDomain "The domain under which they lie." Text,
        baseDomainPrefix "Goes before that domain. The default is the cluster's name." Text,
        privateZoneID "The cloud's zone for names within the network." Text,
        publicZoneID "The cloud's zone for public names." Text,
    },
    etcd "Where the cluster keeps its data." {
        managementType "Managed runs etcd beside the API server. Unmanaged uses one of yours." Text,
        managed "For Managed." {
            storage "Where its members keep their files." {
                type "PersistentVolume." Text,
                persistentVolume "Each member's volume." {
                    storageClassName "The default is the management cluster's." Text,
                },
                restoreSnapshotURL "One HTTP or HTTPS URL of a snapshot from which a new etcd starts." [Text],
            },
        },
        unmanaged "For Unmanaged." { tls "How the API server signs in there." {} },
    },
    fips "OpenShift: workers use validated cryptography only." Flag,
    imageContentSources "Mirrors from which workers pull images." [{
        source "A registry, or a repository in one." Text,
        mirrors "Where the same images are. They are tried in order, and the source last." [Text],
    }],
    kubeAPIServerDNSName "A further name of the API server, which gets a kubeconfig of its own." Text,
    labels "Added to every pod of the control plane." Labels,
    networking "The cluster's address ranges, and the way to its API server." {
        apiServer "The way to the API server." {},
        clusterNetwork "The addresses of pods." [RANGE],
        machineNetwork "The addresses of workers." [RANGE],
        serviceNetwork "The addresses of Services." [RANGE],
    },
    nodeSelector "The nodes on which the control plane's pods may run." Labels,
    operatorConfiguration "OpenShift: settings of its operators." OPERATORS,
    platform "The infrastructure on which the workers run." PLATFORM,
    secretEncryption "The keys that encrypt Secrets in etcd." {
        type "aescbc, or for OpenShift also kms." Text,
        aescbc "For aescbc." {},
        kms "OpenShift: keys in a cloud's key service." KMS,
    },
    services "How each service is published." [{
        service "Which one. Plain Kubernetes has APIServer, Konnectivity and Ignition." Text,
        servicePublishingStrategy "How clients reach it." {
            type "LoadBalancer, NodePort or Route. None leaves it out." Text,
            loadBalancer "For LoadBalancer." HOSTNAME,
            nodePort "For NodePort." {},
            route "For Route." HOSTNAME,
        },
    }],
    tolerations "Added to every pod of the control plane." [TOLERATION],
    updateService "OpenShift: the URL of the service that recommends updates." Text,
});

const RANGE: Shape = shape!({ cidr "A range, such as 10.0.0.0/16." Text });
const HOSTNAME: Shape = shape!({ hostname "The name that clients use. You put it into DNS." Text });

const AUTOSCALING: Shape = shape!({
    balancingIgnoredLabels "Labels that do not count when pools are compared." [Text],
    expanders "How a pool is chosen: LeastWaste, Priority or Random, in order." [Text],
    maxFreeDifferenceRatioPercent "How far the free resources of like pools may differ." Integer,
    maxNodeProvisionTime "How long a new node may take, such as 15m." Text,
    maxNodesTotal "The most nodes in the cluster." Integer,
    maxPodGracePeriod "Seconds that a pod gets to end when its node is removed." Integer,
    podPriorityThreshold "Pods of a lower priority cause no new node." Integer,
    scaleDown "When nodes are removed." {
        delayAfterAddSeconds "The wait after a node was added." Integer,
        delayAfterDeleteSeconds "The wait after a node was removed." Integer,
        delayAfterFailureSeconds "The wait after a removal failed." Integer,
        unneededDurationSeconds "How long a node must have been unneeded." Integer,
        utilizationThresholdPercent "Below this share of requests, a node is unneeded." Integer,
    },
    scaling "ScaleUpOnly or ScaleUpAndScaleDown." Text,
});

const AWS_KEY: Shape = shape!({ arn "The key's ARN." Text });
const AZURE_KEY: Shape = shape!({
    keyName "The key's name." Text,
    keyVaultName "The vault that holds it." Text,
    keyVersion "Its version." Text,
});

const KMS: Shape = shape!({
    provider "AWS, Azure or IBMCloud." Text,
    aws "For AWS." {
        activeKey "Encrypts what is written." AWS_KEY,
        auth "How the plug-in signs in." { awsKms "The ARN of its role." Text },
        backupKey "The key that was active before." AWS_KEY,
        region "Where the keys are." Text,
    },
    azure "For Azure." {
        activeKey "Encrypts what is written." AZURE_KEY,
        backupKey "The key that was active before." AZURE_KEY,
        keyVaultAccess "Public or Private: how the vault is reached." Text,
        kms "The plug-in's identity." AZURE_MANAGED_IDENTITY,
    },
    ibmcloud "For IBM Cloud." {
        auth "How the plug-in signs in." {
            type "Managed or Unmanaged." Text,
            managed "IBM Cloud supplies the credentials." {},
            unmanaged "You supply them." { credentials "A Secret with the entry \"iam_apikey\"." REFERENCE },
        },
        keyList "Every key that is in use." [{
            correlationID "Marks the key's requests in the service's records." Text,
            crkID "The root key." Text,
            instanceID "The instance of Key Protect." Text,
            keyVersion "The highest one encrypts." Integer,
            url "The address of that instance." Text,
        }],
        region "Where the keys are." Text,
    },
});

const SUBNETS: Shape = shape!({ ids "By their IDs." [Text], names "By their names." [Text] });
const PROTOCOL: Shape = shape!({ protocol "TCP, or PROXY to keep the client's address." Text });

const OPERATORS: Shape = shape!({
    clusterNetworkOperator "The network operator." {
        disableMultiNetwork "Leaves Multus out." Flag,
        ovnKubernetesConfig "For the network type OVNKubernetes." {
            ipv4 "Its own ranges, which no other network may overlap." {
                internalJoinSubnet "Between its routers." Text,
                internalTransitSwitchSubnet "Between the nodes." Text,
            },
        },
    },
    clusterVersionOperator "The version operator." {
        operatorLogLevel "Normal, Debug, Trace or TraceAll." Text,
    },
    ingressOperator "The ingress operator." {
        endpointPublishingStrategy "How the guest's default router is published." {
            type "LoadBalancerService, HostNetwork, NodePortService or Private." Text,
            hostNetwork "On the workers' own ports." {
                httpPort "The port for HTTP." Integer,
                httpsPort "The port for HTTPS." Integer,
                protocol "TCP, or PROXY to keep the client's address." Text,
                statsPort "The port for its statistics and health." Integer,
            },
            loadBalancer "Behind a load balancer." {
                allowedSourceRanges "The only sources that it lets through." [Text],
                dnsManagementPolicy "Managed, or Unmanaged if you make the DNS record." Text,
                scope "Internal or External." Text,
                providerParameters "Settings of one cloud." {
                    type "Which cloud." Text,
                    aws "For AWS." {
                        type "Classic or NLB." Text,
                        classicLoadBalancer "For Classic." {
                            connectionIdleTimeout "How long a silent connection is kept." Text,
                            subnets "Where it is." SUBNETS,
                        },
                        networkLoadBalancer "For NLB." {
                            eipAllocations "Its Elastic IPs, one for each subnet." [Text],
                            subnets "Where it is." SUBNETS,
                        },
                    },
                    gcp "For Google Cloud." { clientAccess "Global or Local." Text },
                    ibm "For IBM Cloud." PROTOCOL,
                    openstack "For OpenStack." { floatingIP "Its address." Text },
                },
            },
            nodePort "On node ports." PROTOCOL,
            private "Within the cluster only." PROTOCOL,
        },
    },
});
