# An IPv6 cluster behind an OpenShift Route, on an etcd that somebody else runs.
# Create the Secrets pull-secret and external-etcd (etcd-client.crt, etcd-client.key, etcd-client-ca.crt) first.
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedControlPlane
metadata:
  name: edge
  namespace: clusters-example
spec:
  releaseImage: registry.k8s.io/kube-apiserver:v1.36.6
  controllerAvailabilityPolicy: SingleReplica
  infraID: edge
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
      - cidr: fd01::/48
    serviceNetwork:
      - cidr: fd02::/112
  etcd:
    managementType: Unmanaged
    unmanaged:
      endpoint: https://etcd.example.com:2379
      tls:
        clientSecret:
          name: external-etcd
  services:
    - service: APIServer
      servicePublishingStrategy:
        type: Route
        route:
          hostname: api.edge.example.com
    - service: Konnectivity
      servicePublishingStrategy:
        type: Route
    # HyperShift's CRD demands four entries. Ours does not.
    - { service: OAuthServer, servicePublishingStrategy: { type: None } }
    - { service: Ignition, servicePublishingStrategy: { type: None } }
