---
# Source: podcost/templates/crd-nodeusage.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeusages.podcost.dev
  labels:
    app.kubernetes.io/name: podcost
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: podcost.dev
  scope: Cluster
  names: {kind: NodeUsage, plural: nodeusages, singular: nodeusage, categories: [podcost]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # No status subresource: the first report then takes one write, not two.
      additionalPrinterColumns:
        - {name: Pods, type: integer, jsonPath: .status.node.pods}
        - {name: Cost, type: integer, jsonPath: .status.node.cost}
        - {name: CPU(m), type: integer, jsonPath: .status.node.cpuMillicores}
        - {name: Memory(bytes), type: integer, jsonPath: .status.node.memoryBytes}
        - {name: OOMs, type: integer, jsonPath: .status.node.oomKills}
        - {name: Dropped, type: integer, jsonPath: .status.dropped, priority: 1}
        - {name: Updated, type: date, jsonPath: .status.time}
      schema:
        openAPIV3Schema:
          description: One node's short-term samples, written by its podcost agent and named after it.
          type: object
          properties:
            status:
              type: object
              properties:
                format: {type: integer, format: int64, description: The version of this layout.}
                epoch: {type: string, description: Counts are cumulative while this stays the same.}
                time: {type: string, format: date-time, description: When the report was made.}
                dropped: {type: integer, format: int64, description: Entries left out to keep the object small.}
                node:
                  type: object
                  properties:
                    cpuMillicores: {type: integer, format: int64, description: Smoothed CPU use.}
                    memoryBytes: {type: integer, format: int64, description: Smoothed working set.}
                    cost: {type: integer, format: int64, description: The sum of its pods' costs.}
                    pods: {type: integer, format: int64}
                    oomKills: {type: integer, format: int64}
                workloads:
                  description: One entry for each owner and container name.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [namespace, kind, name, container]
                    properties:
                      namespace: {type: string}
                      kind: {type: string, description: "The kind of the pod's controller, else Pod."}
                      name: {type: string}
                      container: {type: string}
                      since: {type: integer, format: int64, description: Unix milliseconds. With the epoch it identifies this entry's counters.}
                      seen: {type: integer, format: int64, description: Unix seconds of the last sample.}
                      cpuFrom: {type: integer, format: int64, description: The bucket of the first of cpuSeconds.}
                      cpuSeconds:
                        description: Cumulative seconds spent in each bucket. Bucket n starts at 5 * (1.1^n - 1) / 0.1 millicores.
                        type: array
                        items: {type: integer, format: int64}
                      periods: {type: integer, format: int64, description: CPU quota periods.}
                      throttledPeriods: {type: integer, format: int64}
                      cpuStallMs: {type: integer, format: int64, description: Time under CPU pressure.}
                      memoryStallMs: {type: integer, format: int64, description: Time under memory pressure.}
                      peaksFrom: {type: integer, format: int64, description: Unix seconds at which the first of peaksMiB starts.}
                      peaksMiB:
                        description: The memory peak of each five minutes.
                        type: array
                        items: {type: integer, format: int64}
                      oomKills: {type: integer, format: int64}
                      kills:
                        description: The OOM kills of the last hour.
                        type: array
                        items:
                          type: object
                          properties:
                            time: {type: integer, format: int64, description: Unix seconds.}
                            pod: {type: string}
                            id: {type: string, description: Tells one kill from another across reports.}
                            limitBytes: {type: integer, format: int64}
                            usedBytes: {type: integer, format: int64}
---
# Source: podcost/templates/crd-podcostpolicy.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podcostpolicies.podcost.dev
  labels:
    app.kubernetes.io/name: podcost
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: podcost.dev
  scope: Cluster
  names: {kind: PodCostPolicy, plural: podcostpolicies, singular: podcostpolicy, shortNames: [pcp], categories: [podcost]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Priority, type: integer, jsonPath: .spec.priority}
        - {name: Port, type: string, jsonPath: .spec.settings.port}
        - {name: Expression, type: string, jsonPath: .spec.settings.expression}
        - {name: Multiplier, type: number, jsonPath: .spec.multiplier}
        - {name: Publish, type: string, jsonPath: .spec.settings.publish}
        - {name: Namespaces, type: string, jsonPath: .spec.namespaceSelector, priority: 1}
        - {name: Pods, type: string, jsonPath: .spec.selector, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Gives pods podcost's settings with no rollout. Of the policies that match a pod, the one with the highest
            priority, then the first by name, applies.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                priority:
                  description: The highest wins.
                  type: integer
                  format: int32
                  default: 0
                namespaceSelector:
                  description: The namespaces that it applies in. Left out, all.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string, minLength: 1, maxLength: 317}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, maxItems: 256, items: {type: string, maxLength: 63}}
                        x-kubernetes-validations:
                          - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                            message: In and NotIn need values; Exists and DoesNotExist take none
                selector:
                  description: The pods that it applies to. Left out, all.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string, minLength: 1, maxLength: 317}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, maxItems: 256, items: {type: string, maxLength: 63}}
                        x-kubernetes-validations:
                          - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                            message: In and NotIn need values; Exists and DoesNotExist take none
                multiplier:
                  description: The cost is the expression's value, else the default cost, times this. Left out, 1.
                  type: number
                limits:
                  description: What a pod's own annotations are held within.
                  type: object
                  properties:
                    protectFor:
                      description: The longest protection.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          message: must be from 1s to 8760h
                    interval:
                      description: The shortest probe interval.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                          message: must be from 1s to 24h
                    memory:
                      description: The highest bound of a memory resize.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maxLength: 24
                      pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                    cpu:
                      description: The highest bound of a cpu resize.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maxLength: 24
                      pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                settings:
                  description: The podcost.dev annotations, in camelCase. A pod's own annotations win over them.
                  type: object
                  properties:
                    port:
                      description: A number or a container port's name. Turns probing on.
                      x-kubernetes-int-or-string: true
                      maxLength: 15
                      x-kubernetes-validations:
                        - rule: "type(self) == int ? self >= 1 && self <= 65535 : self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')"
                          message: must be a number from 1 to 65535, or a container port's name
                    path:
                      description: The endpoint's path, and its query if any. Left out, /cost.
                      type: string
                      maxLength: 1024
                      pattern: ^/[!-~]*$
                    scheme:
                      description: Left out, http.
                      type: string
                      enum: [http, https, HTTP, HTTPS]
                    interval:
                      description: How often to probe. Left out, 5s.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                          message: must be from 1s to 24h
                    timeout:
                      description: How long a probe may take. Left out, 2s.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('10ms') && duration(self) <= duration('1m')
                          message: must be from 10ms to 1m
                    expression:
                      description: Turns readings into the cost. With only cgroup.* readings it needs no port.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    defaultCost:
                      description: The cost when there is no value. Left out, 0.
                      type: number
                    publish:
                      description: OnScaleDown writes the cost only when the gate or `podcost scale` asks.
                      type: string
                      enum: [Continuous, OnScaleDown]
                    protectAbove:
                      description: While the value, before the multiplier, is above this, node autoscalers are asked to leave the pod be.
                      type: number
                    protectFor:
                      description: The longest protection at a stretch. Left out, 6h.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          message: must be from 1s to 8760h
                    metrics:
                      description: Expressions served to HPAs, by the custom metric's name.
                      type: object
                      maxProperties: 16
                      additionalProperties: {type: string, minLength: 1, maxLength: 1024}
                      x-kubernetes-validations:
                        - {rule: "!('cost' in self)", message: the metric cost is the pod's cost; choose another name}
                    resizeCpu:
                      description: Resize in place. One quantity only raises, up to that; two, as in 100m..2, also give back.
                      type: string
                      maxLength: 48
                      pattern: ^([0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?\.\.)?[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                      x-kubernetes-validations:
                        - rule: "!self.contains('..') || quantity(self.split('..')[0]).compareTo(quantity(self.split('..')[1])) <= 0"
                          message: the lower bound must not be above the upper bound
                    resizeMemory:
                      description: Resize in place. One quantity only raises, up to that; two, as in 128Mi..2Gi, also give back.
                      type: string
                      maxLength: 48
                      pattern: ^([0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?\.\.)?[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                      x-kubernetes-validations:
                        - rule: "!self.contains('..') || quantity(self.split('..')[0]).compareTo(quantity(self.split('..')[1])) <= 0"
                          message: the lower bound must not be above the upper bound
                    containers:
                      description: Resize bounds by container name, for pods with several containers.
                      type: object
                      maxProperties: 32
                      additionalProperties:
                        type: object
                        properties:
                          resizeCpu:
                            description: Resize in place. One quantity only raises, up to that; two, as in 100m..2, also give back.
                            type: string
                            maxLength: 48
                            pattern: ^([0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?\.\.)?[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-validations:
                              - rule: "!self.contains('..') || quantity(self.split('..')[0]).compareTo(quantity(self.split('..')[1])) <= 0"
                                message: the lower bound must not be above the upper bound
                          resizeMemory:
                            description: Resize in place. One quantity only raises, up to that; two, as in 128Mi..2Gi, also give back.
                            type: string
                            maxLength: 48
                            pattern: ^([0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?\.\.)?[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-validations:
                              - rule: "!self.contains('..') || quantity(self.split('..')[0]).compareTo(quantity(self.split('..')[1])) <= 0"
                                message: the lower bound must not be above the upper bound
