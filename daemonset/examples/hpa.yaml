# One endpoint decides both how many of queue-worker.yaml's pods run and which of them go.
# Needs hub.enabled and hub.customMetrics.
apiVersion: podcost.dev/v1alpha1
kind: PodCostPolicy
metadata:
  name: worker-metrics
spec:
  selector:
    matchLabels: {app: worker}
  settings:
    port: http
    metrics: {jobs: jobs} # the same as the pod annotation podcost.dev/metric.jobs: jobs
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Pods
      pods:
        metric: {name: jobs}
        target: {type: AverageValue, averageValue: 750m} # a quarter of the workers stand ready
