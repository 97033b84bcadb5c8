{{- $hub := deepCopy .Values.hub }}
{{- $name := dict "name" "POD_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name")) }}
{{- $_ := set $hub "extraEnv" (prepend ($hub.extraEnv | default list) $name) }}
{{- if and $hub.customMetrics (not $hub.enabled) }}
{{- fail "hub.customMetrics needs hub.enabled=true" }}
{{- end }}
{{- if and .Values.hold.enabled (not $hub.enabled) }}
{{- fail "hold.enabled needs hub.enabled=true: the hub answers the hold's webhook" }}
{{- end }}
{{- if $hub.enabled }}
{{- $flags := omit (include "podcost.withoutPodValues" $hub | fromJson) "enabled" "replicas" "readinessProbe" }}
{{- $flags = merge $flags (dict "costAnnotation" .Values.costAnnotation "tlsDir" "/run/podcost/tls") }}
{{- $flags = merge $flags (dict "holdLongest" .Values.hold.longest) }}
{{- $flags = merge $flags (dict "gateSecretFile" "/run/podcost/gate/secret" "agentTokenFile" "/run/podcost/agents/token") }}
{{- $container := list . "hub" $hub $flags }}
{{- /* An empty list is passed too, or the hub would use its defaults. */}}
{{- $container = append $container (print "--hold-termination-taints=" (join "," .Values.hold.terminationTaints)) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podcost.metadata" (list . "podcost-hub") | nindent 2 }}
    app.kubernetes.io/component: hub
spec:
  replicas: {{ $hub.replicas }}
  selector:
    matchLabels:
      {{- include "podcost.selector" "hub" | nindent 6 }}
  strategy:
    # On the host's network a new pod needs the old one's ports.
    rollingUpdate: {maxUnavailable: {{ $hub.hostNetwork | ternary 1 0 }}, maxSurge: {{ $hub.hostNetwork | ternary 0 1 }}}
  template:
    {{- include "podcost.pod" (list . "hub" $hub) | nindent 4 }}
      {{- /* The stop delay, the longest that the API server waits for a reply, and 5 s to exit. */}}
      {{- $reply := max .Values.webhook.timeoutSeconds (include "podcost.holdTimeoutSeconds" .) }}
      terminationGracePeriodSeconds: {{ add (include "podcost.seconds" $hub.stopDelay) $reply 5 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "podcost.selector" "hub" | nindent 14 }}
      containers:
        - {{ include "podcost.container" $container | indent 10 | trim }}
          ports:
            - {name: http, containerPort: {{ include "podcost.port" $hub.listen }}}
            - {name: https, containerPort: {{ include "podcost.port" $hub.tlsListen }}}
          {{- include "podcost.probes" $hub.readinessProbe | nindent 10 }}
          volumeMounts:
            - {name: tls, mountPath: /run/podcost/tls, readOnly: true}
            - {name: gate, mountPath: /run/podcost/gate, readOnly: true}
            - {name: agents, mountPath: /run/podcost/agents, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: podcost-hub-tls
            # Not the CA's key.
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        - name: gate
          secret: {secretName: podcost-hub-gate}
        - name: agents
          projected:
            sources:
              - serviceAccountToken: {audience: podcost, expirationSeconds: 600, path: token}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "podcost.metadata" (list . "podcost-hub") | nindent 2 }}
spec:
  selector:
    {{- include "podcost.selector" "hub" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: {{ include "podcost.port" $hub.tlsListen }}}
    - {name: http, port: 9754, targetPort: {{ include "podcost.port" $hub.listen }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "podcost.metadata" (list . "podcost-hub") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "podcost.selector" "hub" | nindent 6 }}
{{- end }}
