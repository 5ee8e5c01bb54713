controlPlane:
  spec:
    kubeAPIServerDNSName: custom.demo.test
    kubeconfig: {name: own-kubeconfig, key: config}
    serviceAccountSigningKey: {name: signing-key}
    configuration:
      apiServer:
        tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [ECDHE-RSA-AES128-GCM-SHA256]}}
        servingCerts:
          namedCertificates:
          - {names: [custom.demo.test], servingCertificate: {name: first}}
          - {servingCertificate: {name: second}}
secrets:
  first: {tls.crt: x, tls.key: x}
  second: {tls.crt: x, tls.key: x}
