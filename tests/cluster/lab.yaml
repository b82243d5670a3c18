# The tests' namespace, with a researcher who has the rights that docs/running.md lists, and a volume claim.
apiVersion: v1
kind: Namespace
metadata: {name: lab, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gossiplab}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
  - {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gossiplab}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gossiplab}
subjects: [{kind: User, name: researcher}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: saved}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: STORAGE}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: saved}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
