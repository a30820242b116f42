# Starling on four pods. It needs an image that holds the binary, a volume that all pods can
# write to, and:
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
  backoffLimit: 20
  template:
    spec:
      subdomain: starling
      restartPolicy: OnFailure
      terminationGracePeriodSeconds: 120 # time to drain to a checkpoint
      containers:
        - name: starling
          image: starling:latest
          command: [starling, run, /config/run.toml, --out, /runs/my-run, --resume]
          args:
            - --set=cluster.machines=starling-0.starling:7000,starling-1.starling:7000,starling-2.starling:7000,starling-3.starling:7000
            - --set=cluster.listen=0.0.0.0
            - --set=cluster.secret_file=/secret/cluster.secret
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: secret, mountPath: /secret}
            - {name: runs, mountPath: /runs}
      volumes:
        - {name: config, configMap: {name: starling}}
        - {name: secret, secret: {secretName: starling}}
        - {name: runs, persistentVolumeClaim: {claimName: starling-runs}}
