controlPlane:
  spec:
    olmCatalogPlacement: guest
