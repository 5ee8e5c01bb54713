extends: aws_kms
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/aws-kms-provider-image: images.test/kms:1
secrets:
  kas-secret-encryption-config:
    config.yaml: '{"resources": [{"providers": [{"kms": {"name": "awskmskey-446531994"}}]}]}'
