extends: azure
operator:
  variables: {MANAGED_SERVICE: ARO-HCP, ARO_HCP_KEY_VAULT_USER_CLIENT_ID: vault-user}
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/azure-load-balancer-health-probe-mode: servicenodeport
  spec:
    platform:
      azure:
        azureAuthenticationConfig:
          azureAuthenticationConfigType: ManagedIdentities
          workloadIdentities: null
          managedIdentities:
            controlPlane:
              managedIdentitiesKeyVault: {name: vault, tenantID: vault-tenant}
              cloudProvider: {credentialsSecretName: for-cloudProvider, objectEncoding: utf-8}
              disk: {credentialsSecretName: for-disk, objectEncoding: utf-8}
              file: {credentialsSecretName: for-file, objectEncoding: utf-8}
              imageRegistry: {credentialsSecretName: for-imageRegistry, objectEncoding: utf-8}
              ingress: {credentialsSecretName: for-ingress, objectEncoding: utf-8}
              network: {credentialsSecretName: for-network, objectEncoding: utf-8}
    services:
    - {service: APIServer, servicePublishingStrategy: {type: Route, route: {hostname: api.demo.test}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: Route, route: {hostname: oauth.demo.test}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: Route, route: {hostname: tunnel.demo.test}}}
    - {service: Ignition, servicePublishingStrategy: {type: Route, route: {hostname: ignition.demo.test}}}
