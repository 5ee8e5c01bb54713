# A cluster on node ports, with a pool for machines that you boot yourself.
# `hostplane local up` creates this cluster, with its node's address in place of 192.0.2.10.
apiVersion: v1
kind: Namespace
metadata:
  name: clusters
---
apiVersion: v1
kind: Secret
metadata:
  name: example-pull-secret
  namespace: clusters
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{}}'
---
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata:
  name: example
  namespace: clusters
spec:
  release:
    image: registry.k8s.io/kube-apiserver:v1.36.6
  controllerAvailabilityPolicy: SingleReplica
  dns:
    baseDomain: example.com
  platform:
    type: None
  pullSecret:
    name: example-pull-secret
  services:
    - service: APIServer
      servicePublishingStrategy:
        type: NodePort
        nodePort: { address: 192.0.2.10, port: 30443 }
    - service: Konnectivity
      servicePublishingStrategy:
        type: NodePort
        nodePort: { address: 192.0.2.10, port: 30091 }
    - service: Ignition
      servicePublishingStrategy:
        type: NodePort
        nodePort: { address: 192.0.2.10, port: 30090 }
    # HyperShift's CRD demands four entries. Ours does not.
    - { service: OAuthServer, servicePublishingStrategy: { type: None } }
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata:
  name: example
  namespace: clusters
spec:
  clusterName: example
  release:
    image: registry.k8s.io/kube-apiserver:v1.36.6
  platform:
    type: None
  management:
    upgradeType: Replace
