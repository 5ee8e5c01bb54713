# The first document is the usual cluster. Each other one says how it differs: by a merge patch of the
# control plane, by objects beside that (`home`), and by objects in the guest.
controlPlane:
  metadata: {name: demo, namespace: clusters-demo, uid: u1}
  spec:
    releaseImage: images.test/release:4.21.3
    clusterID: 00000000-0000-4000-8000-000000000001
    infraID: demo-x1
    issuerURL: https://issuer.test
    pullSecret: {name: pull-secret}
    sshKey: {}
    dns: {baseDomain: demo.test}
    platform: {type: None}
    controllerAvailabilityPolicy: SingleReplica
    networking:
      networkType: OVNKubernetes
      clusterNetwork: [{cidr: 10.128.0.0/14}]
      serviceNetwork: [{cidr: 172.30.0.0/16}]
    etcd: {managementType: Managed}
    services: []
home:
  - {kind: Secret, metadata: {name: pull-secret}, type: kubernetes.io/dockerconfigjson, data: {.dockerconfigjson: e30=}}
  - {kind: Secret, metadata: {name: root-ca}, data: {ca.crt: cm9vdA==}}
  - {kind: Secret, metadata: {name: ingress-crt}, data: {tls.crt: Y3J0, tls.key: a2V5, ca.crt: Y2E=}}
  - {kind: Secret, metadata: {name: konnectivity-agent}, type: Opaque, data: {tls.crt: Y3J0, tls.key: a2V5}}
  - {kind: ConfigMap, metadata: {name: konnectivity-ca-bundle}, data: {ca.crt: tunnel}}
  - {kind: ConfigMap, metadata: {name: oauth-master-ca-bundle}, data: {ca.crt: oauth}}
  - {kind: ConfigMap, metadata: {name: azure-cloud-config}, data: {cloud.conf: azure}}
  - {kind: ConfigMap, metadata: {name: openstack-cloud-config}, data: {cloud.conf: whole, ca-bundle.pem: pem}}
  - {kind: ConfigMap, metadata: {name: openshift-controller-manager-config}, data: {config.yaml: "kind: Config"}}
  - {kind: Secret, metadata: {name: own}, data: {clouds.yaml: Y2xvdWRz, cloud.conf: dGhlaXJz, ibmcloud_api_key: a2V5, clientSecret: a2V5}}
  - {kind: ConfigMap, metadata: {name: own}, data: {ca-bundle.crt: own}}
  - {kind: Service, metadata: {name: openshift-apiserver}, spec: {clusterIP: 10.0.0.1}}
  - {kind: Service, metadata: {name: packageserver}, spec: {clusterIP: 10.0.0.2}}
  - {kind: Service, metadata: {name: openshift-oauth-apiserver}, spec: {clusterIP: 10.0.0.3}}
---
case: nothing else is there yet
early: true
controlPlane: {spec: {olmCatalogPlacement: guest, platform: {type: KubeVirt, kubevirt: {baseDomainPassthrough: true}}}}
---
case: AWS
controlPlane:
  spec:
    dns: {publicZoneID: public, privateZoneID: private}
    platform:
      type: AWS
      aws:
        region: north
        resourceTags: [{key: team, value: a}, {key: kubernetes.io/x, value: b}]
        rolesRef: {ingressARN: ingress, imageRegistryARN: registry, storageARN: storage}
---
case: private AWS with a network load balancer, and without a role
controlPlane:
  spec:
    platform: {type: AWS, aws: {region: north, endpointAccess: Private, rolesRef: {ingressARN: ingress}}}
    configuration: {ingress: {loadBalancer: {platform: {type: AWS, aws: {type: NLB}}}}}
---
case: Azure
controlPlane:
  spec:
    platform:
      type: Azure
      azure:
        location: north
        resourceGroup: group
        subscriptionID: s
        tenantID: t
        azureAuthenticationConfig:
          workloadIdentities: {ingress: {clientID: a}, imageRegistry: {clientID: b}, disk: {clientID: c}, file: {clientID: d}}
---
case: managed Azure with a client secret of the guest's
managedAzure: true
controlPlane:
  spec:
    platform:
      type: Azure
      azure:
        location: north
        azureAuthenticationConfig:
          managedIdentities: {dataPlane: {imageRegistryMSIClientID: b, diskMSIClientID: c, fileMSIClientID: d}}
    configuration:
      authentication: {type: OIDC, oidcProviders: [{name: a, oidcClients: [{clientSecret: {name: theirs}}]}]}
home:
  - {kind: Secret, metadata: {name: theirs, annotations: {hypershift.openshift.io/hosted-cluster-sourced: "true"}}}
---
case: managed Azure without identities
managedAzure: true
controlPlane: {spec: {platform: {type: Azure, azure: {}}}}
---
case: OpenStack
controlPlane: {spec: {platform: {type: OpenStack, openstack: {identityRef: {name: own, cloudName: c}, ingressFloatingIP: 192.0.2.9}}}}
---
case: PowerVS
controlPlane:
  spec:
    platform:
      type: PowerVS
      powervs:
        region: north
        ingressOperatorCloudCreds: {name: own}
        imageRegistryOperatorCloudCreds: {name: own}
        storageOperatorCloudCreds: {name: own}
---
case: IBM Cloud, with a blank storage of the registry
controlPlane:
  metadata: {annotations: {hypershift.openshift.io/ingress-controller-load-balancer-scope: Internal}}
  spec: {platform: {type: IBMCloud}}
guest:
  - {kind: Config, metadata: {name: cluster}, spec: {replicas: 2, httpSecret: s, storage: {ibmcos: {}}}}
---
case: IBM Cloud with the user's nodes
controlPlane: {spec: {platform: {type: IBMCloud, ibmcloud: {providerType: UPI}}, networking: {apiServer: {port: 443}}}}
---
case: KubeVirt
controlPlane: {spec: {platform: {type: KubeVirt, kubevirt: {baseDomainPassthrough: true, generateID: x}}}}
guest:
  - {kind: Network, group: operator.openshift.io, metadata: {name: cluster}, spec: {defaultNetwork: {ovnKubernetesConfig: {mtu: 1300}}}}
---
case: KubeVirt elsewhere, with mapped classes
controlPlane:
  spec:
    networking: {networkType: OpenShiftSDN}
    platform:
      type: KubeVirt
      kubevirt:
        baseDomainPassthrough: true
        credentials: {infraNamespace: machines}
        storageDriver:
          type: Manual
          manual:
            storageClassMapping: [{guestStorageClassName: fast, infraStorageClassName: ssd}]
            volumeSnapshotClassMapping: [{guestVolumeSnapshotClassName: quick, infraVolumeSnapshotClassName: outer}]
---
case: KubeVirt without volumes
controlPlane: {spec: {platform: {type: KubeVirt, kubevirt: {storageDriver: {type: None}}}}}
---
case: Agent, highly available on IPv6, with a channel and mirrors
controlPlane:
  spec:
    platform: {type: Agent}
    infrastructureAvailabilityPolicy: HighlyAvailable
    channel: stable
    updateService: https://updates.test
    imageContentSources: [{source: a.test, mirrors: [b.test]}]
    networking: {clusterNetwork: [{cidr: "fd01::/48"}], serviceNetwork: [{cidr: "fd02::/112"}], machineNetwork: [{cidr: "fd03::/64"}]}
---
case: without capabilities and catalogs
controlPlane:
  spec:
    capabilities: {disabled: [Ingress, ImageRegistry]}
    configuration: {operatorhub: {disableAllDefaultSources: true}}
---
case: catalogs in the guest
controlPlane: {spec: {olmCatalogPlacement: guest}}
---
case: catalogs in the guest, switched off there
controlPlane: {spec: {olmCatalogPlacement: guest, configuration: {operatorhub: {}}}}
guest:
  - {kind: OperatorHub, metadata: {name: cluster}, spec: {disableAllDefaultSources: true}}
---
case: external OIDC
controlPlane:
  spec:
    configuration:
      authentication:
        type: OIDC
        oidcProviders:
          - name: a
            issuer: {issuerURL: https://a.test, audiences: [b], issuerCertificateAuthority: {name: own}}
            oidcClients: [{clientID: c, clientSecret: {name: own}}, {clientID: d, clientSecret: {name: absent}}, {clientID: e}]
---
case: every section of the configuration
controlPlane:
  spec:
    additionalTrustBundle: {name: any}
    configuration:
      apiServer: {audit: {profile: Default}, clientCA: {name: ""}}
      image: {additionalTrustedCA: {name: absent}, imageStreamImportMode: "", externalRegistryHostnames: [a.test]}
      ingress: {appsDomain: apps.test, domain: own.test}
      network: {externalIP: {policy: {}}}
      proxy: {httpProxy: http://p.test, trustedCA: {name: own}}
      operatorhub: {}
    operatorConfiguration:
      clusterNetworkOperator: {disableMultiNetwork: true, ovnKubernetesConfig: {ipv4: {internalJoinSubnet: 100.99.0.0/16}}}
      ingressOperator: {endpointPublishingStrategy: {type: HostNetwork, hostNetwork: {httpPort: 81}}}
home:
  - {kind: ConfigMap, metadata: {name: user-ca-bundle}, data: {ca-bundle.crt: user}}
guest:
  - {kind: Network, metadata: {name: cluster}, spec: {externalIP: {policy: {allowedCIDRs: [10.0.0.0/8]}}, serviceNodePortRange: 1-2}}
  - {kind: Proxy, metadata: {name: cluster}, spec: {trustedCA: {name: former}}, status: {httpProxy: http://p.test, noProxy: a.test}}
---
case: annotations
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/private-ingress-controller: "true"
      hypershift.openshift.io/ensureexists-pullsecret-reconcile: ""
      hypershift.openshift.io/konnectivity-agent-image: own.test/agent
      hypershift.openshift.io/restart-date: today
---
case: a guest that has lived
home:
  - {kind: ConfigMap, metadata: {name: kubelet, labels: {hypershift.openshift.io/kubeletconfig-config: "true", hypershift.openshift.io/nodePool: a}}, data: {config: new}}
guest:
  - {kind: ConfigMap, metadata: {name: kubelet, labels: {hypershift.openshift.io/kubeletconfig-config: "true"}}, data: {config: old}}
  - {kind: Proxy, metadata: {name: cluster, annotations: {hypershift.io/hosted-cluster-proxy-config: "true"}}}
  - {kind: Build, metadata: {name: cluster}, spec: {buildDefaults: {env: [{name: A}]}}}
  - {kind: Project, metadata: {name: cluster}}
  - {kind: Config, metadata: {name: cluster}, spec: {managementState: Removed}}
  - {kind: DaemonSet, metadata: {name: konnectivity-agent}, spec: {selector: {matchLabels: {app: konnectivity-agent, old: label}}}}
  - {kind: ClusterOperator, metadata: {name: kube-scheduler}, status: {conditions: [{type: Available, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}
