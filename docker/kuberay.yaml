# A RayJob that runs sweeps on GPU workers, which it adds on demand. docs/clusters.md explains it.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: writerid-bench
spec:
  entrypoint: writerid-bench run /mnt/data/sweeps --address auto --workspace /var/workspace
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {runAsNonRoot: true, fsGroup: 1000}
          containers:
            - name: ray-head
              image: registry.example.com/writerid-bench:kuberay
              env:
                # Ray does not tell a job what its autoscaler can add. Keep this like the group below.
                - name: WRITERID_AUTOSCALED_NODES
                  value: '[{"count": 4, "cpus": 8, "gpus": 1, "memory_gb": 32}]'
                - {name: HF_HOME, value: /var/workspace/cache/hub}
                - {name: XDG_CONFIG_HOME, value: /var/workspace/config}
              resources:
                limits: {cpu: "2", memory: 16Gi}
              volumeMounts:
                - {name: data, mountPath: /mnt/data, readOnly: true}
                - {name: workspace, mountPath: /var/workspace}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: writerid-data, readOnly: true}
            - name: workspace
              persistentVolumeClaim: {claimName: writerid-workspace}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true}
            containers:
              - name: ray-worker
                image: registry.example.com/writerid-bench:kuberay
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
