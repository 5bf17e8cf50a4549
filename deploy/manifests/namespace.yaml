apiVersion: v1
kind: Namespace
metadata:
  name: lastcall
  labels:
    pod-security.kubernetes.io/enforce: restricted
