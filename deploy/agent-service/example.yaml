apiVersion: agent-install.openshift.io/v1beta1
kind: AgentServiceConfig
metadata:
  name: agent
spec:
  databaseStorage:
    accessModes: [ReadWriteOnce]
    resources:
      requests: { storage: 10Gi }
  filesystemStorage:
    accessModes: [ReadWriteOnce]
    resources:
      requests: { storage: 20Gi }
  imageStorage:
    accessModes: [ReadWriteOnce]
    resources:
      requests: { storage: 10Gi }
  # One live ISO for each version and architecture that you will boot.
  osImages:
    - openshiftVersion: "4.21"
      cpuArchitecture: x86_64
      version: BUILD
      url: https://mirror.example/rhcos-live.x86_64.iso
  # Plain Kubernetes only.
  ingress:
    assistedServiceHostname: assisted.example
    imageServiceHostname: images.assisted.example
