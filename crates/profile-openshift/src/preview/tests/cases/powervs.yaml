extends: routes
controlPlane:
  spec:
    platform:
      type: PowerVS
      powervs:
        accountID: account
        cisInstanceCRN: "crn:v1:cis"
        resourceGroup: group
        region: dal
        zone: dal10
        serviceInstanceID: instance
        subnet: {name: machines}
        vpc: {name: vpc, region: us-south, subnet: sub}
        kubeCloudControllerCreds: {name: cloud-key}
secrets:
  cloud-key: {ibmcloud_api_key: x}
