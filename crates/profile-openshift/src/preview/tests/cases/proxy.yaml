extends: aws
operator:
  variables: {HTTP_PROXY: "http://outer.test:3128", HTTPS_PROXY: "http://a$b@outer.test:3129", NO_PROXY: ".inner.test,10.1.0.0/16"}
controlPlane:
  spec:
    additionalTrustBundle: {name: users-ca}
    configuration:
      proxy: {httpProxy: "http://proxy.test:3128", httpsProxy: "https://proxy.test:3129", noProxy: "a.test,b.test", trustedCA: {name: proxy-ca}}
configMaps:
  users-ca: {ca-bundle.crt: the user's}
  proxy-ca: {ca-bundle.crt: the proxy's}
