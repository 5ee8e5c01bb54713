extends: routes
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/shared-load-balancer-health-probe-path: /healthz
      hypershift.openshift.io/shared-load-balancer-health-probe-port: "10256"
  spec:
    platform:
      type: Azure
      azure:
        cloud: AzurePublicCloud
        location: westeurope
        resourceGroup: group
        subscriptionID: subscription
        tenantID: tenant
        vnetID: /subscriptions/s/resourceGroups/g1/providers/Microsoft.Network/virtualNetworks/net
        subnetID: /subscriptions/s/resourceGroups/g1/providers/Microsoft.Network/virtualNetworks/net/subnets/sub
        securityGroupID: /subscriptions/s/resourceGroups/g2/providers/Microsoft.Network/networkSecurityGroups/guard
        azureAuthenticationConfig:
          azureAuthenticationConfigType: WorkloadIdentities
          workloadIdentities:
            cloudProvider: {clientID: id-of-cloudProvider}
            disk: {clientID: id-of-disk}
            file: {clientID: id-of-file}
            imageRegistry: {clientID: id-of-imageRegistry}
            ingress: {clientID: id-of-ingress}
            network: {clientID: id-of-network}
