extends: azure_managed
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/swift-pod-network-instance: swift
      resource-request-override.hypershift.openshift.io/router.router: aro.openshift.io/swift-nic=1
  spec:
    secretEncryption:
      type: kms
      kms:
        provider: Azure
        azure:
          activeKey: {keyVaultName: Keys, keyName: etcd, keyVersion: "2"}
          backupKey: {keyVaultName: Keys, keyName: etcd, keyVersion: "1"}
          kms: {credentialsSecretName: for-kms, objectEncoding: utf-8}
          keyVaultAccess: Private
secrets:
  azure-kms-config: {cloud.conf: x}
