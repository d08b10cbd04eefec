apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml

# Change newName to wherever you push the image.
images:
  - name: walpost
    newName: walpost
    newTag: 0.1.0

# A change to the file renames the ConfigMap, which rolls the pods.
configMapGenerator:
  - name: walpost
    files:
      - walpost.yaml
