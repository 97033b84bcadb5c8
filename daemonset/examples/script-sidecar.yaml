# For a worker with no HTTP server: a sidecar runs a script for each probe and serves what it prints.
# A script that fails is a failed probe, and never a cost of 0. While a deletion waits, the sidecar keeps a file
# fresh in /drain, and the worker takes no new job.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: batch-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: batch-worker}
  template:
    metadata:
      labels: {app: batch-worker}
      annotations:
        podcost.dev/port: cost
        podcost.dev/path: /cgi-bin/cost
        podcost.dev/hold-for: 5m # with the chart's hold.enabled
        podcost.dev/drain: "true"
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
      containers:
        # Your worker. This one keeps a file in /jobs: empty while it fetches, and not empty while it works.
        - name: worker
          image: busybox:1.37
          env:
            # Prints a job, or fails after a few seconds if there is none.
            - {name: FETCH, value: sleep 2; echo 120}
            - {name: RUN, value: sleep "$JOB"}
          command:
            - /bin/sh
            - -ec
            - |
              draining() { [ -n "$(find /drain -type f -mmin -1)" ]; } # a drain lapses after a minute
              while :; do
                rm -f /jobs/current
                while draining; do sleep 1; done
                # Make the file, then look again: either the sidecar counts it, or this sees the drain.
                touch /jobs/current
                if ! draining && job=$(sh -c "$FETCH"); then
                  echo "$job" >/jobs/current
                  JOB=$job sh -c "$RUN" || echo "the job $job failed" >&2
                fi
              done
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: jobs, mountPath: /jobs}
            - {name: drain, mountPath: /drain, readOnly: true}

        - name: cost
          image: busybox:1.37
          workingDir: /www
          env:
            # Your script. It prints a number, JSON or Prometheus text. With DRAINING set, a fetch counts too.
            - name: COST_SCRIPT
              value: if [ "$DRAINING" ]; then ls /jobs; else find /jobs -type f -size +0; fi | wc -l
            - {name: PORT, value: "8081"}
          command:
            - /bin/sh
            - -ec
            - |
              mkdir -p cgi-bin
              cat >cgi-bin/cost <<'END'
              #!/bin/sh
              steer() {
                export DRAINING=
                if [ "$HTTP_PODCOST_DRAIN" = true ]; then DRAINING=true && touch /drain/on; else rm -f /drain/on; fi
              }
              if steer && reply=$(busybox sh -e -o pipefail -c "$COST_SCRIPT"); then
                printf 'Content-Type: text/plain\r\n\r\n%s\n' "$reply"
              else
                printf 'Status: 500 Internal Server Error\r\n\r\n'
              fi
              END
              chmod +x cgi-bin/cost
              trap 'exit 0' TERM
              httpd -f -p "$PORT" &
              wait $!
          ports:
            - {name: cost, containerPort: 8081}
          resources:
            requests: {cpu: 5m, memory: 8Mi}
            limits: {memory: 32Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: jobs, mountPath: /jobs, readOnly: true}
            - {name: drain, mountPath: /drain}
            - {name: www, mountPath: /www}
      volumes:
        - {name: jobs, emptyDir: {}}
        - {name: drain, emptyDir: {}}
        - {name: www, emptyDir: {}}
