extends: ibmcloud
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/ibmcloud-kms-provider-image: images.test/key-protect:1
  spec:
    secretEncryption:
      type: kms
      kms:
        provider: IBMCloud
        ibmcloud:
          region: us-south
          auth: {type: Unmanaged, unmanaged: {credentials: {name: api-key}}}
          keyList:
          - {crkID: old, instanceID: i, correlationID: c$1, url: "https://kms.test", keyVersion: 2}
          - {crkID: new, instanceID: i, correlationID: c, url: "https://kms.test", keyVersion: 10}
secrets:
  api-key: {iam_apikey: x}
