controlPlane:
  spec:
    etcd: {managed: {storage: {type: PersistentVolume, restoreSnapshotURL: ["https://backups.test/a?sign=$x"]}}}
