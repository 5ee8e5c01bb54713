# A bare control plane for standalone/: one replica of everything, on a node port.
apiVersion: v1
kind: Secret
metadata:
  name: pull-secret
  namespace: clusters-example
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{}}'
---
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedControlPlane
metadata:
  name: example
  namespace: clusters-example
spec:
  releaseImage: registry.k8s.io/kube-apiserver:v1.34.3
  controllerAvailabilityPolicy: SingleReplica
  infraID: example
  issuerURL: https://kubernetes.default.svc
  dns:
    baseDomain: example.com
  platform:
    type: None
  pullSecret:
    name: pull-secret
  sshKey: {}
  etcd:
    managementType: Managed
    managed:
      storage:
        type: PersistentVolume
  services:
    - service: APIServer
      servicePublishingStrategy:
        type: NodePort
        nodePort:
          address: 127.0.0.1
          port: 30443
    - service: Konnectivity
      servicePublishingStrategy:
        type: NodePort
        nodePort:
          address: 127.0.0.1
    - service: Ignition
      servicePublishingStrategy:
        type: NodePort
        nodePort:
          address: 127.0.0.1
    # HyperShift's CRD demands four entries. Ours does not.
    - { service: OAuthServer, servicePublishingStrategy: { type: None } }
