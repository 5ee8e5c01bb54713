# Each document is a cluster: a patch of the example's spec, and one for each of its pools `least` and `most`.
name: aws
spec:
  platform:
    type: AWS
    aws:
      region: eu-west-1
      resourceTags: [{ key: team, value: cluster }]
      rolesRef:
        { controlPlaneOperatorARN: a, imageRegistryARN: a, ingressARN: a, kubeCloudControllerARN: a, networkARN: a,
          nodePoolManagementARN: a, storageARN: a }
pools:
  least:
    platform: { type: AWS, aws: { instanceType: m7i.large, subnet: { id: subnet-1 } } }
  most:
    replicas: null
    autoScaling: { min: 2, max: 5 }
    config: [{ name: extra }]
    nodeLabels: { rack: "1" }
    taints: [{ key: dedicated, value: db, effect: NoSchedule }]
    nodeDrainTimeout: 90s
    nodeVolumeDetachTimeout: 2m
    management:
      autoRepair: true
      replace: { strategy: RollingUpdate, rollingUpdate: { maxSurge: 25%, maxUnavailable: 1 } }
    platform:
      type: AWS
      aws:
        instanceType: p5.48xlarge
        ami: ami-own
        instanceProfile: own
        subnet: { filters: [{ name: "tag:role", values: [node] }] }
        securityGroups: [{ id: sg-own }]
        rootVolume: { size: 120, type: io2, iops: 3000, encrypted: true, encryptionKey: key }
        resourceTags: [{ key: cost, value: "1" }]
        placement: { tenancy: dedicated, capacityReservation: { id: cr-0123456789abcdef0, marketType: OnDemand } }
---
name: azure
spec:
  configuration:
    proxy: { httpProxy: "http://proxy.test:3128", httpsProxy: "http://proxy.test:3128", noProxy: .inside.test }
pools:
  least:
    platform:
      type: Azure
      azure:
        vmSize: Standard_D4s_v5
        subnetID: &subnet /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/group/providers/Microsoft.Network/virtualNetworks/network/subnets/nodes
        image: { type: AzureMarketplace }
        osDisk: { sizeGiB: 120, diskStorageAccountType: Premium_LRS }
  most:
    management: { replace: { strategy: OnDelete } }
    platform:
      type: Azure
      azure:
        vmSize: Standard_D4s_v5
        subnetID: *subnet
        image: { type: ImageID, imageID: /images/own }
        osDisk: { sizeGiB: 64, diskStorageAccountType: Standard_LRS, persistence: Ephemeral }
        availabilityZone: "2"
        encryptionAtHost: Disabled
        diagnostics: { storageAccountType: UserManaged, userManaged: { storageAccountURI: "https://logs.example/" } }
---
name: kubevirt
spec:
  platform: { type: KubeVirt, kubevirt: {} }
pools:
  least:
    platform: { type: KubeVirt, kubevirt: { compute: { cores: 2 } } }
  most:
    platform:
      type: KubeVirt
      kubevirt:
        rootVolume:
          type: Persistent
          persistent: { size: 64Gi, storageClass: fast, accessModes: [ReadWriteMany], volumeMode: Block }
        compute: { cores: 4, memory: 16Gi, qosClass: Guaranteed }
        additionalNetworks: [{ name: nets/one }]
        networkInterfaceMultiqueue: Disable
        hostDevices: [{ deviceName: gpu, count: 2 }]
        nodeSelector: { rack: "1" }
---
name: agent
spec:
  platform: { type: Agent, agent: { agentNamespace: agents } }
  configuration:
    image: { registrySources: { blockedRegistries: [blocked.test] } }
pools:
  least:
    platform: { type: Agent }
  most:
    config: [{ name: extra }]
    nodeLabels: { rack: "1" }
    taints: [{ key: dedicated, effect: NoExecute }]
    management: { upgradeType: InPlace, autoRepair: true, inPlace: { maxUnavailable: 50% } }
    platform: { type: Agent, agent: { agentLabelSelector: { matchLabels: { rack: "1" } } } }
