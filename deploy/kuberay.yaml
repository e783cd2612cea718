# Push deploy/Dockerfile's image to your registry, and name it in both places below.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rayward-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rayward
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 60}
  headGroupSpec:
    # The head keeps its cores for the supervisor.
    rayStartParams: {num-cpus: "0", dashboard-host: 0.0.0.0}
    template:
      spec:
        securityContext: {fsGroup: 1000}
        containers:
          - name: head
            image: rayward:latest
            ports:
              - {name: gcs, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: page, containerPort: 8266}
              - {name: metrics, containerPort: 8080}
            resources:
              requests: {cpu: "2", memory: 4Gi}
              limits: {cpu: "2", memory: 4Gi}
            volumeMounts:
              - {name: runs, mountPath: /runs}
        volumes:
          - name: runs
            persistentVolumeClaim: {claimName: rayward-runs}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 48
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: rayward:latest
              resources:
                requests: {cpu: "8", memory: 16Gi}
                limits: {cpu: "8", memory: 16Gi}
