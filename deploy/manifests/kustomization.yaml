apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - lastcall.yaml
  - admission-policy.yaml # Needs Kubernetes 1.30.
images:
  - name: lastcall
    newName: lastcall # Where you pushed the image.
