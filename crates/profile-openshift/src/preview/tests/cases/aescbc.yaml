controlPlane:
  spec:
    secretEncryption: {type: aescbc, aescbc: {activeKey: {name: new-key}, backupKey: {name: old-key}}}
secrets:
  new-key: {key: nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn}
  old-key: {key: oooooooooooooooo}
