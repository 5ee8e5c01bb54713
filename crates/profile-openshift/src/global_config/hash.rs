//! The hash by which a NodePool and the ignition server agree on `spec.configuration`.
//!
//! HyperShift's parent operator hashes the JSON that Go writes for it, so the order of the fields
//! counts, and so does which unset ones are written. That operator also writes the HostedControlPlane,
//! so durations are in Go's spelling already.

use hostplane_engine::hash;
use serde_json::Value;

/// The fields of each type of 4.21, in order, as `NAME` for a string or else `NAME:SHAPE`.
///
/// | Shape | Is | Unset, it is written as |
/// |---|---|---|
/// | `T` | A struct | Its unset fields |
/// | `*T`, `[T` | A pointer to one, a list of them | `null` |
/// | `*`, `[` | The same for plain values | `null` |
/// | `bool` | | `false` |
///
/// With `?` after its name, an empty field is left out.
#[rustfmt::skip]
const TYPES: &[(&str, &str)] = &[
    ("Configuration", "apiServer?:*ApiServer authentication?:*Authentication featureGate?:*Gates image?:*Image \
        ingress?:*Ingress network?:*Network oauth?:*OAuth operatorhub?:*Hub scheduler?:*Scheduler proxy?:*Proxy"),
    ("Ref", "name"),
    ("Type", "type"),
    ("Nothing", ""),
    // The API server
    ("ApiServer", "servingCerts:Certificates clientCA:Ref additionalCORSAllowedOrigins? encryption:Encryption \
        tlsSecurityProfile?:*Tls audit:Audit"),
    ("Certificates", "namedCertificates?:[Certificate"),
    ("Certificate", "names? servingCertificate:Ref"),
    ("Encryption", "type? kms?:*Kms"),
    ("Kms", "type aws?:*AwsKey"),
    ("AwsKey", "keyARN region"),
    ("Tls", "type old?:*Nothing intermediate?:*Nothing modern?:*Nothing custom?:*CustomTls"),
    ("CustomTls", "ciphers:[ minTLSVersion"),
    ("Audit", "profile? customRules?:[AuditRule"),
    ("AuditRule", "group profile"),
    // Authentication
    ("Authentication", "type oauthMetadata:Ref webhookTokenAuthenticators?:[Webhook \
        webhookTokenAuthenticator?:*Webhook serviceAccountIssuer oidcProviders?:[Oidc"),
    ("Webhook", "kubeConfig:Ref"),
    ("Oidc", "name issuer:Issuer oidcClients:[Client claimMappings:Mappings claimValidationRules?:[ClaimRule"),
    ("Issuer", "issuerURL audiences:[ issuerCertificateAuthority:Ref"),
    ("Client", "componentName componentNamespace clientID clientSecret:Ref extraScopes:["),
    ("Mappings", "username:Username groups:Groups uid?:*Uid extra?:[Extra"),
    ("Username", "claim prefixPolicy prefix:*Prefix"),
    ("Prefix", "prefixString"),
    ("Groups", "claim prefix"),
    ("Uid", "claim? expression?"),
    ("Extra", "key valueExpression"),
    ("ClaimRule", "type requiredClaim?:*Claim"),
    ("Claim", "claim requiredValue"),
    // OAuth
    ("OAuth", "identityProviders?:[Provider tokenConfig:Tokens templates:Pages"),
    ("Tokens", "accessTokenMaxAgeSeconds? accessTokenInactivityTimeoutSeconds? accessTokenInactivityTimeout?"),
    ("Pages", "login:Ref providerSelection:Ref error:Ref"),
    ("Provider", "name mappingMethod? type basicAuth?:*Basic github?:*GitHub gitlab?:*GitLab google?:*Google \
        htpasswd?:*Passwords keystone?:*Keystone ldap?:*Ldap openID?:*OpenId requestHeader?:*Header"),
    ("Basic", "url ca:Ref tlsClientCert:Ref tlsClientKey:Ref"),
    ("GitHub", "clientID clientSecret:Ref organizations? teams? hostname ca:Ref"),
    ("GitLab", "clientID clientSecret:Ref url ca:Ref"),
    ("Google", "clientID clientSecret:Ref hostedDomain"),
    ("Passwords", "fileData:Ref"),
    ("Keystone", "url ca:Ref tlsClientCert:Ref tlsClientKey:Ref domainName"),
    ("Ldap", "url bindDN bindPassword:Ref insecure:bool ca:Ref attributes:Attributes"),
    ("Attributes", "id:[ preferredUsername? name? email?"),
    ("OpenId", "clientID clientSecret:Ref ca:Ref extraScopes? extraAuthorizeParameters? issuer claims:Claims"),
    ("Claims", "preferredUsername? name? email? groups?"),
    ("Header", "loginURL challengeURL ca:Ref clientCommonNames? headers:[ preferredUsernameHeaders:[ \
        nameHeaders:[ emailHeaders:["),
    // Ingress
    ("Ingress", "domain appsDomain? componentRoutes?:[Route requiredHSTSPolicies?:[Hsts loadBalancer:Balancer"),
    ("Route", "namespace name hostname servingCertKeyPairSecret:Ref"),
    ("Hsts", "namespaceSelector?:*Selector domainPatterns:[ maxAge:Ages preloadPolicy? includeSubDomainsPolicy?"),
    ("Selector", "matchLabels? matchExpressions?:[Requirement"),
    ("Requirement", "key operator values?"),
    ("Ages", "largestMaxAge?:* smallestMaxAge?:*"),
    ("Balancer", "platform:Platform"),
    ("Platform", "type aws?:*Type"),
    // The network
    ("Network", "clusterNetwork:[Range serviceNetwork:[ networkType externalIP?:*External \
        serviceNodePortRange? networkDiagnostics:Diagnostics"),
    ("Range", "cidr hostPrefix?"),
    ("External", "policy?:*Policy autoAssignCIDRs?"),
    ("Policy", "allowedCIDRs? rejectedCIDRs?"),
    ("Diagnostics", "mode sourcePlacement:Placement targetPlacement:Placement"),
    ("Placement", "nodeSelector:* tolerations:[Toleration"),
    ("Toleration", "key? operator? value? effect? tolerationSeconds?:*"),
    ("Proxy", "httpProxy? httpsProxy? noProxy? readinessEndpoints? trustedCA:Ref"),
    // The rest
    ("Gates", "featureSet? customNoUpgrade?:*CustomGates"),
    ("CustomGates", "enabled? disabled?"),
    ("Image", "allowedRegistriesForImport?:[Location externalRegistryHostnames? additionalTrustedCA:Ref \
        registrySources:Registries imageStreamImportMode?"),
    ("Location", "domainName insecure?"),
    ("Registries", "insecureRegistries? blockedRegistries? allowedRegistries? containerRuntimeSearchRegistries?"),
    ("Hub", "disableAllDefaultSources? sources?:[Source"),
    ("Source", "name disabled:bool"),
    ("Scheduler", "policy:Ref profile? profileCustomizations:Customizations defaultNodeSelector? \
        mastersSchedulable:bool"),
    ("Customizations", "dynamicResourceAllocation"),
];

pub fn configuration_hash(configuration: &Value) -> String {
    let mut text = spelled(configuration, "*Configuration");
    for special in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        text = text.replace(special, &format!("\\u{:04x}", u32::from(special)));
    }
    hash::of_text(without_stray_commas(&text))
}

fn spelled(value: &Value, shape: &str) -> String {
    let name = shape.trim_start_matches(['*', '[']);
    let Some((_, fields)) = TYPES.iter().find(|(known, _)| *known == name) else {
        return match (value, shape) {
            (Value::Null, "") => r#""""#.into(),
            (Value::Null, "bool") => "false".into(),
            _ => value.to_string(),
        };
    };
    if value.is_null() && name != shape {
        return "null".into();
    }
    if shape.starts_with('[') {
        return format!(
            "[{}]",
            Vec::from_iter(
                value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|item| spelled(item, name))
            )
            .join(",")
        );
    }
    let entries = fields.split_whitespace().filter_map(|field| {
        let (marked, shape) = field.split_once(':').unwrap_or((field, ""));
        let key = marked.trim_end_matches('?');
        let is_empty = if shape.starts_with('*') {
            value[key].is_null()
        } else {
            is_zero(&value[key])
        };
        (key == marked || !is_empty).then(|| format!(r#""{key}":{}"#, spelled(&value[key], shape)))
    });
    format!("{{{}}}", Vec::from_iter(entries).join(","))
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => value.is_null() || value == "" || *value == false || *value == 0,
    }
}

/// HyperShift drops a comma next to a brace even within a string, such as the pattern `a{2,}`.
fn without_stray_commas(text: &str) -> String {
    let closed = text.split_inclusive('}').map(|piece| {
        let before = piece
            .strip_suffix('}')
            .and_then(|piece| piece.trim_end_matches(' ').strip_suffix(','));
        before.map_or(piece.into(), |before| {
            format!("{}}}", before.trim_end_matches(' '))
        })
    });
    let closed: String = closed.collect();
    let opened = closed.split('{').map(|piece| {
        piece
            .trim_start_matches(' ')
            .strip_prefix(',')
            .map_or(piece, |after| after.trim_start_matches(' '))
    });
    Vec::from_iter(opened).join("{")
}
