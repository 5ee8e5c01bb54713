# A ClusterClass with our control plane, and workers that get kubeadm as a plain Debian image would.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: { name: local }
spec:
  controlPlane:
    templateRef: { apiVersion: controlplane.cluster.x-k8s.io/v1alpha1, kind: HostplaneControlPlaneTemplate, name: local }
  infrastructure:
    templateRef: { apiVersion: capi-provider.agent-install.openshift.io/v1beta1, kind: AgentClusterTemplate, name: local }
  workers:
    machineDeployments:
      - class: workers
        bootstrap:
          templateRef: { apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: local }
        infrastructure:
          templateRef: { apiVersion: capi-provider.agent-install.openshift.io/v1beta1, kind: AgentMachineTemplate, name: local }
  patches:
    - name: versions
      definitions:
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources: { machineDeploymentClass: { names: [workers] } }
          jsonPatches:
            - op: add
              path: /spec/template/spec/preKubeadmCommands
              valueFrom:
                template: '["bash /root/install.sh {{ .builtin.machineDeployment.version }}"]'
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
            kind: HostplaneControlPlaneTemplate
            matchResources: { controlPlane: true }
          jsonPatches:
            - op: add
              path: /spec/template/spec/hostedCluster/spec/labels
              valueFrom:
                template: '{ "of-cluster": "{{ .builtin.cluster.name }}" }'
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: HostplaneControlPlaneTemplate
metadata: { name: local }
spec:
  template:
    spec:
      imageRepository: 10.250.0.1:5000
      hostedCluster:
        spec:
          controllerAvailabilityPolicy: SingleReplica
          services:
            - { service: APIServer, servicePublishingStrategy: { type: NodePort, nodePort: { address: 10.250.0.1 } } }
            - { service: Konnectivity, servicePublishingStrategy: { type: NodePort, nodePort: { address: 10.250.0.1 } } }
            - { service: Ignition, servicePublishingStrategy: { type: None } }
---
apiVersion: capi-provider.agent-install.openshift.io/v1beta1
kind: AgentClusterTemplate
metadata: { name: local }
spec: { template: { spec: { place: local } } }
---
apiVersion: capi-provider.agent-install.openshift.io/v1beta1
kind: AgentMachineTemplate
metadata: { name: local }
spec: { template: { spec: { place: local } } }
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: { name: local }
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          # That check judges the host's kernel and its version of cgroups.
          ignorePreflightErrors: [SystemVerification]
          kubeletExtraArgs: [{ name: config-dir, value: /etc/kubernetes/kubelet.conf.d }]
      files:
        - path: /root/install.sh
          content: |
            set -euo pipefail
            apt-get update
            apt-get install --yes --no-install-recommends --option Dpkg::Options::=--force-confold containerd
            mirror=http://10.250.0.1:8000 arch=$(dpkg --print-architecture)
            for program in kubelet kubeadm; do
                curl -fsS --output /usr/bin/$program $mirror/kubernetes/$1/bin/linux/$arch/$program
                chmod 755 /usr/bin/$program
            done
            mkdir -p /opt/cni/bin /etc/kubernetes/manifests
            curl -fsS $mirror/cni-plugins/any/cni-plugins-linux-$arch-any.tgz | tar -xzC /opt/cni/bin
            systemctl enable --now containerd
            systemctl enable kubelet
        - path: /etc/containerd/config.toml
          content: |
            version = 2
            [plugins."io.containerd.grpc.v1.cri"]
            cni.bin_dir = "/opt/cni/bin"
            registry.config_path = "/etc/containerd/certs.d"
            containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
            containerd.runtimes.runc.options.SystemdCgroup = true
        - path: /etc/systemd/system/kubelet.service
          content: |
            [Service]
            EnvironmentFile=/var/lib/kubelet/kubeadm-flags.env
            ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
                --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
            Restart=always
            RestartSec=5
            [Install]
            WantedBy=multi-user.target
