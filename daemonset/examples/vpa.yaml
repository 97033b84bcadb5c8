# The hub recommends sizes for queue-worker.yaml from the agents' samples, and VPA's updater applies them.
# Needs hub.enabled, and VPA's CRDs, updater and admission controller.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: worker
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  recommenders:
    - name: podcost
  updatePolicy:
    updateMode: InPlaceOrRecreate
  resourcePolicy:
    containerPolicies:
      - containerName: "*"
        controlledValues: RequestsOnly  # the limits are left to podcost.dev/resize-memory
        maxAllowed: {cpu: "2", memory: 2Gi}
