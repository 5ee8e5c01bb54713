extends: named_routes
controlPlane:
  spec:
    controllerAvailabilityPolicy: HighlyAvailable
    infrastructureAvailabilityPolicy: HighlyAvailable
    etcd: {managed: {storage: {type: PersistentVolume, persistentVolume: {size: 16Gi, storageClassName: fast}}}}
