apiVersion: v1
kind: Namespace
metadata:
  name: assisted-installer
  labels:
    # The installer's pods have no security context of the kind that `restricted` demands.
    pod-security.kubernetes.io/enforce: baseline
