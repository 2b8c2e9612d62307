# All that `berth kube` may do. It can read no secret, and make, change or delete pods only in berth-jobs.
apiVersion: v1
kind: Namespace
metadata: { name: berth-system }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: berth-kube, namespace: berth-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: berth-kube }
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: berth-kube }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-kube }
subjects: [{ kind: ServiceAccount, name: berth-kube, namespace: berth-system }]
---
# The rest is for running Berth's jobs as pods. With --no-jobs, leave it out.
apiVersion: v1
kind: Namespace
metadata:
  name: berth-jobs
  labels: { pod-security.kubernetes.io/enforce: baseline }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: berth-kube, namespace: berth-jobs }
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: berth-kube, namespace: berth-jobs }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-kube }
subjects: [{ kind: ServiceAccount, name: berth-kube, namespace: berth-system }]
