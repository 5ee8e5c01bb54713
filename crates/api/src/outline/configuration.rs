//! `spec.configuration`.

use super::Shape::{self, Flag, Integer, Labels, Text};
use super::{REFERENCE, SELECTOR, TOLERATION};

pub const CONFIGURATION: Shape = shape!({
    apiServer "The API server." API_SERVER,
    authentication "How people sign in." AUTHENTICATION,
    featureGate "Features to turn on or off." {},
    image "The registries from which workers pull." {
        allowedRegistriesForImport "OpenShift: where users may import image streams from." [{
            domainName "The registry." Text,
            insecure "Its certificate is not checked." Flag,
        }],
        externalRegistryHostnames "OpenShift: the public names of its own registry." [Text],
        registrySources "How workers treat each registry." {
            containerRuntimeSearchRegistries "OpenShift: where an image without a registry is looked for." [Text],
        },
    },
    ingress "OpenShift: its routes." INGRESS,
    network "OpenShift: its network." NETWORK,
    oauth "OpenShift: its OAuth server." OAUTH,
    operatorhub "OpenShift: its operator catalogs." {
        disableAllDefaultSources "Leaves out all that sources does not turn on." Flag,
        sources "Single catalogs." [{ name "Which one." Text, disabled "Leaves it out." Flag }],
    },
    proxy "The proxy through which workers reach other networks." {
        readinessEndpoints "OpenShift: URLs by which it checks the proxy." [Text],
    },
    scheduler "OpenShift: its scheduler." {
        defaultNodeSelector "For the pods of namespaces that have none." Text,
        mastersSchedulable "It has no effect where the control plane is hosted." Flag,
        policy "A ConfigMap with a policy, which no scheduler reads any more." REFERENCE,
        profile "LowNodeUtilization, HighNodeUtilization or NoScoring." Text,
        profileCustomizations "Changes to that profile." {
            dynamicResourceAllocation "Enabled or Disabled." Text,
        },
    },
});

const API_SERVER: Shape = shape!({
    additionalCORSAllowedOrigins "OpenShift: patterns of further origins whose scripts may call it." [Text],
    audit "What goes into the audit log." {
        customRules "Other profiles for some groups." [{
            group "A group of users." Text,
            profile "The profile for its requests." Text,
        }],
    },
    clientCA "OpenShift: a ConfigMap with further authorities of client certificates." REFERENCE,
    encryption "It has no effect; see spec.secretEncryption." { type "The cipher." Text },
    servingCerts "Certificates of your own." {
        namedCertificates "Each is served to the clients that ask for one of its names." [{}],
    },
    tlsSecurityProfile "The versions and ciphers of TLS that the control plane's servers accept." {
        type "Old, Intermediate, Modern or Custom. Modern is TLS 1.3 alone." Text,
        old "Empty, for the type Old." {},
        intermediate "Empty, for the type Intermediate." {},
        modern "Empty, for the type Modern." {},
        custom "For the type Custom." {
            ciphers "By OpenSSL's names. Those of TLS 1.3 are always on." [Text],
            minTLSVersion "VersionTLS10 to VersionTLS13." Text,
        },
    },
});

const WEBHOOK: Shape =
    shape!({ kubeConfig "A Secret whose entry \"kubeConfig\" leads to it." REFERENCE });

const AUTHENTICATION: Shape = shape!({
    type "OIDC trusts the tokens of oidcProviders. For OpenShift the default is IntegratedOAuth." Text,
    oauthMetadata "OpenShift: a ConfigMap with the OAuth metadata that the API server publishes." REFERENCE,
    oidcProviders "The issuers whose tokens the API server accepts." [{
        name "Tells the providers apart." Text,
        issuer "Who signs the tokens." {
            issuerURL "An https URL, as the tokens have it in iss." Text,
            audiences "A token must be meant for one of these." [Text],
            issuerCertificateAuthority "A ConfigMap whose entry \"ca-bundle.crt\" vouches for its server. The default is the system's authorities." REFERENCE,
        },
        claimMappings "From a token's claims to a user." {
            username "The user's name." {
                claim "The claim that holds it." Text,
                prefixPolicy "Prefix or NoPrefix. Without it, a claim other than email gets the issuer's URL and # before it." Text,
                prefix "For Prefix." { prefixString "Goes before the name." Text },
            },
            groups "The user's groups." {
                claim "The claim that holds them." Text,
                prefix "Goes before each." Text,
            },
            uid "The user's ID. The default is the claim sub." {
                claim "The claim that holds it." Text,
                expression "In place of a claim: CEL over the variable claims." Text,
            },
            extra "Further attributes of the user." [{
                key "A domain and a path, such as example.com/team." Text,
                valueExpression "CEL over the variable claims." Text,
            }],
        },
        claimValidationRules "What a token must also meet." [{
            type "RequiredClaim." Text,
            requiredClaim "A claim that must have one value." {
                claim "Its name." Text,
                requiredValue "That value." Text,
            },
        }],
        oidcClients "OpenShift: how its console and its CLI sign users in there." [{
            clientID "As the issuer knows the client." Text,
            clientSecret "A Secret with the entry \"clientSecret\"." REFERENCE,
            componentName "console or cli." Text,
            componentNamespace "The component's namespace in the guest." Text,
            extraScopes "Further scopes to ask for." [Text],
        }],
    }],
    serviceAccountIssuer "It has no effect; see spec.issuerURL." Text,
    webhookTokenAuthenticator "OpenShift: a server that checks tokens." WEBHOOK,
    webhookTokenAuthenticators "It has no effect." [WEBHOOK],
});

const INGRESS: Shape = shape!({
    appsDomain "The domain of users' routes, in place of domain." Text,
    domain "The domain of routes." Text,
    componentRoutes "Other names and certificates for OpenShift's own routes." [{
        hostname "The route's name in DNS." Text,
        name "Which route." Text,
        namespace "Its namespace in the guest." Text,
        servingCertKeyPairSecret "A Secret with tls.crt and tls.key." REFERENCE,
    }],
    loadBalancer "The default for the routers' load balancers." {
        platform "By cloud." {
            type "Which cloud." Text,
            aws "For AWS." { type "Classic or NLB." Text },
        },
    },
    requiredHSTSPolicies "The HSTS header that routes must have. The first match counts." [{
        domainPatterns "The host names that it is for." [Text],
        namespaceSelector "The namespaces that it is for." SELECTOR,
        includeSubDomainsPolicy "RequireIncludeSubDomains, RequireNoIncludeSubDomains or NoOpinion." Text,
        preloadPolicy "RequirePreload, RequireNoPreload or NoOpinion." Text,
        maxAge "The range of its max-age, in seconds." {
            largestMaxAge "The most." Integer,
            smallestMaxAge "The least." Integer,
        },
    }],
});

const PLACEMENT: Shape = shape!({
    nodeSelector "The nodes on which they may run." Labels,
    tolerations "The taints that they tolerate." [TOLERATION],
});

const NETWORK: Shape = shape!({
    clusterNetwork "See spec.networking." [{
        cidr "A range." Text,
        hostPrefix "The prefix length of each node's share." Integer,
    }],
    networkType "See spec.networking." Text,
    serviceNetwork "See spec.networking." [Text],
    externalIP "The externalIPs that Services may have." {
        autoAssignCIDRs "Ranges from which they are handed out." [Text],
        policy "Those that users may choose." {
            allowedCIDRs "These ranges." [Text],
            rejectedCIDRs "But not these." [Text],
        },
    },
    networkDiagnostics "The pods that check the network." {
        mode "All or Disabled." Text,
        sourcePlacement "Those that connect." PLACEMENT,
        targetPlacement "Those that answer." PLACEMENT,
    },
    serviceNodePortRange "Such as 30000-32767." Text,
});

const OAUTH: Shape = shape!({
    identityProviders "Where users sign in." [PROVIDER],
    templates "Secrets with pages of your own." {
        error "With the entry \"errors.html\"." REFERENCE,
        login "With the entry \"login.html\"." REFERENCE,
        providerSelection "With the entry \"providers.html\"." REFERENCE,
    },
    tokenConfig "How long tokens last." {
        accessTokenInactivityTimeout "Without use, such as 10m." Text,
        accessTokenInactivityTimeoutSeconds "It has no effect." Integer,
        accessTokenMaxAgeSeconds "In all." Integer,
    },
});

const PROVIDER: Shape = shape!({
    name "Goes before the names of its identities." Text,
    type "Which of the blocks below counts, such as HTPasswd or OpenID." Text,
    mappingMethod "How an identity becomes a user: claim, lookup or add." Text,
    basicAuth "A server that checks passwords." {
        url "Its address." Text,
        ca "A ConfigMap whose entry \"ca.crt\" vouches for it." REFERENCE,
        tlsClientCert "A Secret with tls.crt." REFERENCE,
        tlsClientKey "A Secret with tls.key." REFERENCE,
    },
    github "GitHub." {
        hostname "For GitHub Enterprise." Text,
        ca "A ConfigMap whose entry \"ca.crt\" vouches for that host." REFERENCE,
        clientID "The OAuth application." Text,
        clientSecret "A Secret with the entry \"clientSecret\"." REFERENCE,
        organizations "Only their members may sign in." [Text],
        teams "The same, as ORGANIZATION/TEAM." [Text],
    },
    gitlab "GitLab." {
        url "Its address." Text,
        ca "A ConfigMap whose entry \"ca.crt\" vouches for it." REFERENCE,
        clientID "The OAuth application." Text,
        clientSecret "A Secret with the entry \"clientSecret\"." REFERENCE,
    },
    google "Google." {
        hostedDomain "Only accounts of this domain may sign in." Text,
        clientID "The OAuth application." Text,
        clientSecret "A Secret with the entry \"clientSecret\"." REFERENCE,
    },
    htpasswd "A file of passwords." { fileData "A Secret with the entry \"htpasswd\"." REFERENCE },
    keystone "OpenStack's Keystone." {
        url "Its address." Text,
        domainName "The domain of the users." Text,
        ca "A ConfigMap whose entry \"ca.crt\" vouches for it." REFERENCE,
        tlsClientCert "A Secret with tls.crt." REFERENCE,
        tlsClientKey "A Secret with tls.key." REFERENCE,
    },
    ldap "An LDAP directory." {
        url "The server and the search." Text,
        bindDN "Who searches." Text,
        bindPassword "A Secret with the entry \"bindPassword\"." REFERENCE,
        ca "A ConfigMap whose entry \"ca.crt\" vouches for the server." REFERENCE,
        insecure "Without TLS." Flag,
        attributes "Where an entry has each fact. The first that is set counts." {
            id "The user's ID." [Text],
            email "The address." [Text],
            name "The name to show." [Text],
            preferredUsername "The user's name." [Text],
        },
    },
    openID "An OpenID Connect issuer." {
        issuer "Its https URL." Text,
        ca "A ConfigMap whose entry \"ca.crt\" vouches for it." REFERENCE,
        clientID "As the issuer knows the client." Text,
        clientSecret "A Secret with the entry \"clientSecret\"." REFERENCE,
        extraAuthorizeParameters "Added to each request for a login." Labels,
        extraScopes "Further scopes to ask for." [Text],
        claims "Where a token has each fact." {
            email "The address." [Text],
            groups "The groups." [Text],
            name "The name to show." [Text],
            preferredUsername "The user's name." [Text],
        },
    },
    requestHeader "A proxy that signs users in, and names them in headers." {
        ca "A ConfigMap whose entry \"ca.crt\" vouches for the proxy." REFERENCE,
        clientCommonNames "The names that its certificate may have." [Text],
        challengeURL "Where programs are sent to sign in." Text,
        loginURL "Where browsers are sent." Text,
        headers "Those with the user's ID." [Text],
        emailHeaders "Those with the address." [Text],
        nameHeaders "Those with the name to show." [Text],
        preferredUsernameHeaders "Those with the user's name." [Text],
    },
});
