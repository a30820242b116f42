# Starling on four pods, for Kubernetes 1.29 or later. docs/launchers.md has the details.
# It needs an image that holds the binary, such as the Dockerfile's, a volume that all pods can write to, and:
#
#   starling keygen cluster.secret
#   kubectl create secret generic starling --from-file=cluster.secret
#   kubectl create configmap starling --from-file=run.toml
apiVersion: v1
kind: Service
metadata:
  name: starling
spec:
  clusterIP: None # gives each pod the name starling-<index>.starling
  publishNotReadyAddresses: true
  selector:
    job-name: starling
---
apiVersion: batch/v1
kind: Job
metadata:
  name: starling
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # Failures are counted, and replacements delayed, for each machine apart. With one count for the
  # whole Job, every stop would be four failures, and the second would cost a delay of ten minutes.
  backoffLimitPerIndex: 5
  # A new pod starts only when the old one has saved and gone. Two would claim the same machine's folder.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # An eviction or a preemption is not counted, even if the pod had to be killed.
      - action: Ignore
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
      # When one pod is told to stop, all save a checkpoint and exit with 130.
      - action: Ignore
        onExitCodes: {containerName: starling, operator: In, values: [130]}
      # A bad config or bad data is no better the next time.
      - action: FailJob
        onExitCodes: {containerName: starling, operator: In, values: [2]}
  template:
    spec:
      subdomain: starling
      restartPolicy: Never # podFailurePolicy needs this; the Job makes a new pod instead
      terminationGracePeriodSeconds: 120 # to save a checkpoint; make it longer than two rounds
      containers:
        - name: starling
          image: starling:v1 # your own image; give each build a new tag, so that all pods run the same one
          imagePullPolicy: IfNotPresent
          command: [starling, run, /config/run.toml, --out, /runs/my-run, --resume]
          args:
            - --set=cluster.machines=starling-0.starling:7000,starling-1.starling:7000,starling-2.starling:7000,starling-3.starling:7000
            - --set=cluster.listen=0.0.0.0
            - --set=cluster.start_timeout=15m # longer than the Job's longest delay before a new pod
            - --set=cluster.secret_file=/secret/cluster.secret
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: secret, mountPath: /secret}
            - {name: runs, mountPath: /runs}
      volumes:
        - {name: config, configMap: {name: starling}}
        - {name: secret, secret: {secretName: starling}}
        - {name: runs, persistentVolumeClaim: {claimName: starling-runs}}
