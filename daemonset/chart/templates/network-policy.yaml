{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $apiServer := list }}
{{- range $policy.apiServerCIDRs }}{{ $apiServer = append $apiServer (dict "ipBlock" (dict "cidr" .)) }}{{ end }}
{{- $apiPorts := list }}
{{- range $policy.apiServerPorts }}{{ $apiPorts = append $apiPorts (dict "port" .) }}{{ end }}
{{- $toApiServer := dict "ports" $apiPorts }}
{{- with $apiServer }}{{ $_ := set $toApiServer "to" . }}{{ end }}
{{- $egress := list $toApiServer }}
{{- $dnsPorts := list }}
{{- range $policy.dnsPorts }}{{ $dnsPorts = concat $dnsPorts (list (dict "port" . "protocol" "UDP") (dict "port" . "protocol" "TCP")) }}{{ end }}
{{- with $dnsPorts }}{{ $egress = append $egress (dict "ports" .) }}{{ end }}
{{- $agents := dict "matchLabels" (include "podcost.selector" "agent" | fromYaml) }}
{{- $hubs := dict "matchLabels" (include "podcost.selector" "hub" | fromYaml) -}}
# Every pod of podcost may look up and call the API server, and takes no call that is not allowed below.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podcost.metadata" (list . "podcost") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: podcost}
  policyTypes: [Ingress, Egress]
  egress: {{ toJson $egress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podcost.metadata" (list . "podcost-agent") | nindent 2 }}
spec:
  podSelector: {{ toJson $agents }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http}]
      from: {{ concat (list (dict "podSelector" $hubs)) $apiServer $policy.readers | toJson }}
  egress:
    - to: [{namespaceSelector: {}}]
{{- if .Values.hub.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podcost.metadata" (list . "podcost-hub") | nindent 2 }}
spec:
  podSelector: {{ toJson $hubs }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: https}]
      {{- with $apiServer }}
      from: {{ toJson . }}
      {{- end }}
    {{- with $policy.readers }}
    - ports: [{port: http}]
      from: {{ toJson . }}
    {{- end }}
  egress:
    - ports: [{port: {{ include "podcost.port" .Values.agent.listen }}}]
      {{- if not .Values.agent.hostNetwork }}
      to: [{podSelector: {{ toJson $agents }}}]
      {{- end }}
{{- end }}
{{- range $policy.defaultDenyNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  namespace: {{ quote . }}
  {{- include "podcost.clusterMetadata" (list $ "podcost-probes") | nindent 2 }}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector: {{ toJson $agents }}
{{- end }}
{{- end }}
