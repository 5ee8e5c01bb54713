# What a plan keeps from the objects that exist, and what it learns from the guest's operators.
extends: routes
controlPlane:
  status:
    ready: true
    initialized: true
    conditions: [{type: Available, status: "True"}, {type: EtcdAvailable, status: "True"}]
configMaps:
  service-serving-ca: {service-ca.crt: x}
  openshift-controller-manager-config: {config.yaml: "controllers: ['*', -one]"}
  kube-scheduler:
    config.json: |
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      clientConnection: {kubeconfig: /etc/kubernetes/kubeconfig/kubeconfig, qps: 0, burst: 0, contentType: ""}
      leaderElection: {leaderElect: true, leaseDuration: 2m17s, renewDeadline: 1m47s, retryPeriod: 26s}
  observed-config-project:
    config: "spec: {projectRequestMessage: Ask us, projectRequestTemplate: {name: template}}"
  observed-config-build:
    config: |
      spec:
        buildDefaults:
          env: [{name: A, value: b}]
          imageLabels: [{name: c, value: d}]
          resources: {limits: {cpu: "1"}}
          gitProxy: {httpProxy: "http://git.test"}
          defaultProxy: {httpProxy: "http://all.test", noProxy: a.test}
        buildOverrides: {forcePull: false, nodeSelector: {role: ""}, tolerations: [{operator: Exists}]}
secrets:
  pprof-cert: {tls.crt: certificate, tls.key: key}
objects:
  Secret:
    kubeadmin-password: {metadata: {annotations: {hypershift.openshift.io/kubeadmin-secret-hash: hash}}}
  ServiceAccount:
    default: {imagePullSecrets: [{name: default-dockercfg}]}
    machine-approver: {imagePullSecrets: [{name: pull-secret}, {name: approver-dockercfg}]}
  Service:
    hook: {metadata: {labels: {hypershift.openshift.io/allow-guest-webhooks: "true"}}}
    node-tuning-operator: {metadata: {annotations: {service.beta.openshift.io/serving-cert-secret-name: a}}}
    network-node-identity: {metadata: {annotations: {service.alpha.openshift.io/serving-cert-secret-name: b}}}
  Route:
    oauth:
      metadata: {labels: {hypershift.openshift.io/hosted-control-plane: clusters-demo}}
      spec: {host: kept.demo.test}
    konnectivity-server:
      spec: {host: tunnel.demo.test}
      status: {ingress: [{routerName: router}, {routerName: default, host: tunnel.demo.test, other: kept}]}
  ControlPlaneComponent:
    dns-operator: {status: {resources: [{group: "", kind: ConfigMap, name: former}]}}
  StatefulSet:
    etcd:
      spec:
        podManagementPolicy: OrderedReady
        volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 4Gi}}}}]
  Deployment:
    kube-scheduler:
      spec:
        selector: {matchLabels: {app: kube-scheduler, older: label}}
        template: {spec: {containers: [{name: kube-scheduler, resources: {requests: {cpu: "1"}, limits: {memory: 1Gi}}}]}}
    machine-approver:
      spec:
        template:
          spec:
            volumes: [{name: tmp-dir}, {name: kubeconfig}, {name: config}]
            containers: [{name: machine-approver, volumeMounts: [{name: tmp-dir, mountPath: /tmp}, {name: kubeconfig, mountPath: /etc/kubernetes/kubeconfig}]}]
    redhat-operators-catalog:
      spec: {template: {spec: {containers: [{name: registry, image: "images.test/index@sha256:2"}]}}}
    csi-snapshot-controller:
      spec: {template: {spec: {containers: [{name: snapshot-controller, image: older}]}}}
