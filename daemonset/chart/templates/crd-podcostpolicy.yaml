{{/* Takes (list LEAST MOST). */}}
{{- define "podcost.durationSchema" -}}
type: string
maxLength: 32
pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
x-kubernetes-validations:
  - rule: duration(self) >= duration('{{ first . }}') && duration(self) <= duration('{{ last . }}')
    message: must be from {{ first . }} to {{ last . }}
{{- end }}

{{- define "podcost.pathSchema" -}}
type: string
maxLength: 1024
pattern: ^/[!-~]*$
{{- end }}

{{- define "podcost.quantityPattern" -}}
[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?
{{- end }}

{{- define "podcost.resizeSchema" -}}
{{- $quantity := include "podcost.quantityPattern" . }}
{{- range $name, $example := dict "resizeMemory" "128Mi..2Gi" "resizeCpu" "100m..2" }}
{{ $name }}:
  description: Resize in place. One quantity only raises, up to that; two, as in {{ $example }}, also give back.
  type: string
  maxLength: 48
  {{- $isWellFormed := printf "self.matches(r'^(%s\\.\\.)?%s$')" $quantity $quantity }}
  x-kubernetes-validations:
    - rule: {{ quote $isWellFormed }}
      message: expected an upper bound such as {{ splitList ".." $example | last }}, or a range such as {{ $example }}
    - rule: {{ printf "!%s || !self.contains('..') || quantity(self.split('..')[0]).compareTo(quantity(self.split('..')[1])) <= 0" $isWellFormed | quote }}
      message: the lower bound must not be above the upper bound
    {{- if eq $name "resizeMemory" }}
    - rule: "!self.matches('[0-9]m')"
      message: m is a thousandth of a byte; for megabytes write Mi, as in 512Mi
    {{- end }}
{{- end }}
{{- end }}

{{- define "podcost.selectorSchema" -}}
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
{{- end }}

{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "podcost.clusterMetadata" (list . "podcostpolicies.podcost.dev") | nindent 2 }}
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
                  {{- include "podcost.selectorSchema" . | nindent 18 }}
                selector:
                  description: The pods that it applies to. Left out, all.
                  {{- include "podcost.selectorSchema" . | nindent 18 }}
                multiplier:
                  description: The cost is the expression's value, else the default cost, times this. Left out, 1.
                  type: number
                limits:
                  description: What a pod's own annotations are held within.
                  type: object
                  properties:
                    protectFor:
                      description: The longest protection.
                      {{- include "podcost.durationSchema" (list "1s" "8760h") | nindent 22 }}
                    holdFor:
                      description: The longest hold. 0s allows none.
                      {{- include "podcost.durationSchema" (list "0s" "8760h") | nindent 22 }}
                    interval:
                      description: The shortest probe interval.
                      {{- include "podcost.durationSchema" (list "1s" "24h") | nindent 22 }}
                    {{- range list "memory" "cpu" }}
                    {{ . }}:
                      description: The highest bound of a {{ . }} resize.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maxLength: 24
                      pattern: ^{{ include "podcost.quantityPattern" . }}$
                    {{- end }}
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
                      {{- include "podcost.pathSchema" . | nindent 22 }}
                    scheme:
                      description: Left out, http.
                      type: string
                      enum: [http, https, HTTP, HTTPS]
                    interval:
                      description: How often to probe. Left out, 5s.
                      {{- include "podcost.durationSchema" (list "1s" "24h") | nindent 22 }}
                    timeout:
                      description: How long a probe may take. Left out, 2s.
                      {{- include "podcost.durationSchema" (list "10ms" "1m") | nindent 22 }}
                    headers:
                      description: Headers for the probe, such as Host, by name. Whoever can read policies can read them.
                      type: object
                      maxProperties: 16
                      additionalProperties: {type: string, maxLength: 4096}
                    keepAlive:
                      description: Keep the probe's connection open. Left out, false.
                      type: boolean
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
                    tieBreak:
                      description: Among equal costs, SpreadZones keeps zones level, and EmptyNodes takes from the nodes nearest to empty.
                      type: string
                      enum: [SpreadZones, EmptyNodes]
                    holdFor:
                      description: Put off the pod's deletion while its value is above 0, for at most so long. Needs the chart's hold.enabled.
                      {{- include "podcost.durationSchema" (list "0s" "8760h") | nindent 22 }}
                    drain:
                      description: The program stops taking work when a probe has the header Podcost-Drain. Left out, false.
                      type: boolean
                    drainPath:
                      description: Where to POST as a drain begins, for a program with a route of its own.
                      {{- include "podcost.pathSchema" . | nindent 22 }}
                    resumePath:
                      description: Where to POST if the drain is called off.
                      {{- include "podcost.pathSchema" . | nindent 22 }}
                    protectAbove:
                      description: While the value, before the multiplier, is above this, node autoscalers are asked to leave the pod be.
                      type: number
                    protectFor:
                      description: The longest protection at a stretch. Left out, 6h.
                      {{- include "podcost.durationSchema" (list "1s" "8760h") | nindent 22 }}
                    metrics:
                      description: Expressions served to HPAs, by the custom metric's name.
                      type: object
                      maxProperties: 16
                      additionalProperties: {type: string, minLength: 1, maxLength: 1024}
                      x-kubernetes-validations:
                        - {rule: "!('cost' in self)", message: the metric cost is the pod's cost; choose another name}
                    {{- include "podcost.resizeSchema" . | trim | nindent 20 }}
                    containers:
                      description: Resize bounds by container name, for pods with several containers.
                      type: object
                      maxProperties: 32
                      additionalProperties:
                        type: object
                        properties:
                          {{- include "podcost.resizeSchema" . | trim | nindent 26 }}
{{- end }}
