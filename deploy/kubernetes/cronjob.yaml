# Annotates what is new in a volume every night. Put in your own image and claim.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: negscope-nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A retry does only what is missing.
      backoffLimit: 3
      podFailurePolicy:
        rules:
          # Wrong usage (2) and rejected records (3) would only recur, so the job fails at once.
          - action: FailJob
            onExitCodes:
              operator: In
              values: [2, 3]
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            # Otherwise every start would touch every file, and each would be read again to see if it changed.
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: negscope
              image: registry.example.org/negscope:0.2.0
              command: [negscope]
              args: [annotate, /data/notes, -o, /data/negscope, --terms, /data/terms.csv, --workers, "4"]
              resources:
                requests: {cpu: "4", memory: 3Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim:
                claimName: clinical-notes
