controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/certified-operators-catalog-image: images.test/certified-operators@sha256:1
      hypershift.openshift.io/community-operators-catalog-image: images.test/community-operators@sha256:1
      hypershift.openshift.io/redhat-operators-catalog-image: images.test/redhat-operators@sha256:1
      hypershift.openshift.io/redhat-marketplace-catalog-image: images.test/redhat-marketplace@sha256:1
