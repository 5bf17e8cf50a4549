apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Apply crds.yaml by itself. If it were listed here, `kubectl delete -k` would delete the history.
resources:
  - namespace.yaml
  - lastcall.yaml
  - admission-policy.yaml # Needs Kubernetes 1.30.
images:
  - name: lastcall
    newName: lastcall # Where you pushed the image.
