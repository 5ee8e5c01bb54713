# Three etcd members and API servers in three zones, behind a load balancer, with dual stack.
# Create the Secrets pull-secret and encryption-key (32 random bytes in the entry "key") first.
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedControlPlane
metadata:
  name: production
  namespace: clusters-example
  annotations:
    hostplane.dev/kube-apiserver-flags: |
      --max-requests-inflight=1000
      --goaway-chance=0.001
    hostplane.dev/etcd-flags: --quota-backend-bytes=8589934592
    resource-request-override.hypershift.openshift.io/kube-apiserver.kube-apiserver: cpu=500m,memory=2Gi
spec:
  releaseImage: registry.k8s.io/kube-apiserver:v1.36.6
  controllerAvailabilityPolicy: HighlyAvailable
  infraID: production
  issuerURL: https://kubernetes.default.svc
  dns:
    baseDomain: example.com
  platform:
    type: None
  pullSecret:
    name: pull-secret
  sshKey: {}
  networking:
    clusterNetwork:
      - cidr: 10.132.0.0/14
      - cidr: fd01::/48
    serviceNetwork:
      - cidr: 172.31.0.0/16
      - cidr: fd02::/112
    apiServer:
      allowedCIDRBlocks: [192.0.2.0/24]
  etcd:
    managementType: Managed
    managed:
      storage:
        type: PersistentVolume
        persistentVolume:
          size: 20Gi
  secretEncryption:
    type: aescbc
    aescbc:
      activeKey:
        name: encryption-key
  configuration:
    apiServer:
      audit:
        profile: WriteRequestBodies
  nodeSelector:
    kubernetes.io/os: linux
  services:
    - service: APIServer
      servicePublishingStrategy:
        type: LoadBalancer
        loadBalancer:
          hostname: api.production.example.com
    - service: Konnectivity
      servicePublishingStrategy:
        type: LoadBalancer
    # HyperShift's CRD demands four entries. Ours does not.
    - { service: OAuthServer, servicePublishingStrategy: { type: None } }
    - { service: Ignition, servicePublishingStrategy: { type: None } }
