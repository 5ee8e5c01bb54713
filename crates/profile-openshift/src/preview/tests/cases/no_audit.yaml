controlPlane:
  spec:
    configuration: {apiServer: {audit: {profile: None}, tlsSecurityProfile: {type: Modern, modern: {}}}}
