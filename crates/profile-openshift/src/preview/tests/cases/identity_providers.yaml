controlPlane:
  metadata:
    annotations:
      oauth.hypershift.openshift.io/login-url-override: https://login.demo.test
      idpoverrides.hypershift.openshift.io/iam: '{"urls": {"authorize": "https://iam.test/a", "token": "https://iam.test/t"}, "claims": {"id": ["iam_id"], "email": ["email"], "name": null}, "challenge": false}'
  spec:
    configuration:
      oauth:
        tokenConfig: {accessTokenMaxAgeSeconds: 3600, accessTokenInactivityTimeout: 600s}
        templates: {login: {name: pages}, providerSelection: {name: pages}, error: {name: pages}}
        identityProviders:
        - name: basic
          type: BasicAuth
          basicAuth: {url: "https://basic.test", ca: {name: idp-ca}, tlsClientCert: {name: idp}, tlsClientKey: {name: idp}}
        - name: github
          type: GitHub
          mappingMethod: lookup
          github: {clientID: client, clientSecret: {name: idp}, organizations: [a], teams: [a/b], hostname: git.test, ca: {name: idp-ca}}
        - name: bare-github
          type: GitHub
          github: {clientID: client, clientSecret: {name: idp}, organizations: [], hostname: "", ca: {name: ""}}
        - name: gitlab
          type: GitLab
          gitlab: {clientID: client, clientSecret: {name: idp}, url: "https://gitlab.test"}
        - name: google
          type: Google
          google: {clientID: client, clientSecret: {name: idp}, hostedDomain: demo.test}
        - name: broken
          type: HTPasswd
          htpasswd: {fileData: {name: absent}}
        - name: passwords
          type: HTPasswd
          mappingMethod: add
          htpasswd: {fileData: {name: idp}}
        - name: keystone
          type: Keystone
          keystone: {url: "https://keystone.test", domainName: default, ca: {name: idp-ca}, tlsClientCert: {name: idp}, tlsClientKey: {name: idp}}
        - name: ldap
          type: LDAP
          ldap:
            url: ldaps://ldap.test/ou=users?uid
            bindDN: cn=reader
            bindPassword: {name: idp}
            ca: {name: idp-ca}
            attributes: {id: [dn], preferredUsername: [uid], name: [cn], email: [mail]}
        - name: bare-ldap
          type: LDAP
          ldap: {url: "ldap://ldap.test", insecure: true}
        - name: openid
          type: OpenID
          openID:
            issuer: https://openid.test
            clientID: client
            clientSecret: {name: idp}
            ca: {name: idp-ca}
            extraScopes: [email]
            extraAuthorizeParameters: {prompt: login, hint: ""}
            claims: {preferredUsername: [login], name: [name], email: [email], groups: [groups]}
        - name: iam
          type: OpenID
          openID: {issuer: "https://iam.test", clientID: client, clientSecret: {name: idp}}
        - name: header
          type: RequestHeader
          requestHeader:
            loginURL: https://proxy.test/login
            ca: {name: idp-ca}
            clientCommonNames: [proxy]
            headers: [X-User]
            preferredUsernameHeaders: [X-Login]
            nameHeaders: [X-Name]
            emailHeaders: [X-Mail]
secrets:
  pages: {login.html: a, providers.html: b, errors.html: c}
  idp:
    clientSecret: x
    htpasswd: x
    bindPassword: x
    tls.crt: "-----BEGIN CERTIFICATE-----"
    tls.key: "a PRIVATE KEY-----"
configMaps:
  idp-ca: {ca.crt: "-----BEGIN CERTIFICATE-----"}
