extends: kubevirt
controlPlane:
  spec:
    platform:
      kubevirt:
        credentials: {infraNamespace: machines, infraKubeConfigSecret: {name: infra, key: kubeconfig}}
        storageDriver:
          type: Manual
          manual:
            storageClassMapping:
            - {infraStorageClassName: slow, guestStorageClassName: b, group: one}
            - {infraStorageClassName: fast, guestStorageClassName: a}
            volumeSnapshotClassMapping:
            - {infraVolumeSnapshotClassName: snap, guestVolumeSnapshotClassName: c, group: one}
            - {infraVolumeSnapshotClassName: alone, guestVolumeSnapshotClassName: d, group: another}
secrets:
  kubevirt-infra-credentials: {kubeconfig: x}
