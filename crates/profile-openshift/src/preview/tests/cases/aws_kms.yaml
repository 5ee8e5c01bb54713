extends: aws
controlPlane:
  spec:
    secretEncryption:
      type: kms
      kms:
        provider: AWS
        aws:
          region: eu-west-1
          activeKey: {arn: "arn:aws:kms:eu-west-1:1:key/new"}
          backupKey: {arn: "arn:aws:kms:eu-west-1:1:key/old"}
          auth: {awsKms: "arn:aws:iam::1:role/kms"}
secrets:
  kms-creds: {credentials: x}
