#!/bin/bash
# Gives each claim of the default StorageClass a folder on the node, /var/lib/volumes/<claim's uid>.
set -u

fields='{.metadata.uid} {.metadata.namespace} {.metadata.name} {.status.phase} {.spec.storageClassName}'
fields+=' {.spec.resources.requests.storage} {.spec.accessModes}{"\n"}'

while sleep 0.2; do
  kubectl get pvc --all-namespaces --watch -o jsonpath="$fields" |
    while read -r uid namespace name phase class size modes; do
      [ "$phase/$class" = Pending/standard ] || continue
      install -d -m 777 "/var/lib/volumes/$uid"
      kubectl apply -f - <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: pvc-$uid}
spec:
  storageClassName: standard
  capacity: {storage: "$size"}
  accessModes: $modes
  claimRef: {namespace: "$namespace", name: "$name", uid: $uid}
  hostPath: {path: /var/lib/volumes/$uid}
YAML
    done
done
