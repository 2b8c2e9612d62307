# Set the image to the one that you built from the Dockerfile here. The secret berth-kube has the keys `server` and
# `bridge.token`. A second replica would stand by.
apiVersion: apps/v1
kind: Deployment
metadata: { name: berth-kube, namespace: berth-system }
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: berth-kube }
  template:
    metadata:
      labels: { app.kubernetes.io/name: berth-kube }
    spec:
      serviceAccountName: berth-kube
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: bridge
          image: registry.example.org/berth:0.1.0
          args:
            - kube
            - --server=$(SERVER)
            - --token-file=/etc/berth/bridge.token
            - --scheduler-name=berth
            - --job-namespace=berth-jobs
          env:
            - name: SERVER
              valueFrom:
                secretKeyRef: { name: berth-kube, key: server }
          resources:
            requests: { cpu: 200m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: token, mountPath: /etc/berth, readOnly: true }
      volumes:
        - name: token
          secret: { secretName: berth-kube }
