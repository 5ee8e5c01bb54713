controlPlane:
  spec:
    configuration:
      authentication:
        type: OIDC
        oauthMetadata: {name: metadata}
        oidcProviders:
        - name: full
          issuer: {issuerURL: "https://one.test", audiences: [a, b], issuerCertificateAuthority: {name: provider-ca}}
          claimMappings:
            username: {claim: name, prefixPolicy: Prefix, prefix: {prefixString: "one:"}}
            groups: {claim: groups, prefix: "g:"}
            uid: {expression: claims.id}
            extra: [{key: demo.test/team, valueExpression: claims.team}]
          claimValidationRules: [{type: RequiredClaim, requiredClaim: {claim: tier, requiredValue: gold}}]
        - name: bare
          issuer: {issuerURL: "https://two.test", audiences: [a]}
          claimMappings: {username: {claim: sub}}
        - name: mail
          issuer: {issuerURL: "https://three.test", audiences: [a]}
          claimMappings: {username: {claim: email}, uid: {claim: oid}}
configMaps:
  metadata: {oauthMetadata: '{"issuer": "https://one.test"}'}
  provider-ca:
    ca-bundle.crt: |
      -----BEGIN CERTIFICATE-----
      MIIBezCCASGgAwIBAgIUHo0vOgLou2r58KliD0uTtdl0kFowCgYIKoZIzj0EAwIw
      EjEQMA4GA1UEAwwHZXhhbXBsZTAgFw0yNjEyMzExODE0NTZaGA8yMTI2MTIwNzE4
      MTQ1NlowEjEQMA4GA1UEAwwHZXhhbXBsZTBZMBMGByqGSM49AgEGCCqGSM49AwEH
      A0IABLM4Wyy6TR0A3/22xb+JjuPpv4LjZPL4r6ws0z4vPC0e2VtgtSMGKNASQpRN
      jt0T2tXgHFCyCza7ijTkyM6Y6YyjUzBRMB0GA1UdDgQWBBRGJjD+1xkb4R/Apz6W
      6i+2YqaGHzAfBgNVHSMEGDAWgBRGJjD+1xkb4R/Apz6W6i+2YqaGHzAPBgNVHRMB
      Af8EBTADAQH/MAoGCCqGSM49BAMCA0gAMEUCIDHRnOuVQxzbomeA96pRNX80V75+
      AkNq/yICOvhB2SrdAiEAl/lDPLX2JU9yus47eY2Cjc6Z9zLRF5EXs2EyBxKWgsE=
      -----END CERTIFICATE-----
