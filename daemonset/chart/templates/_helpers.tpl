{{/* The labels by which pods are found. Takes the component's name. */}}
{{- define "podcost.selector" -}}
app.kubernetes.io/name: podcost
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The metadata of a cluster-scoped object. Takes (list $ NAME). */}}
{{- define "podcost.clusterMetadata" -}}
name: {{ index . 1 }}
labels:
  app.kubernetes.io/name: podcost
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in podcost's namespace; it ends in the labels. Takes (list $ NAME). */}}
{{- define "podcost.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "podcost.clusterMetadata" . }}
{{- end }}

{{/* The port of a listen address. */}}
{{- define "podcost.port" -}}
{{ splitList ":" . | last }}
{{- end }}

{{/* The whole seconds of a duration such as 1m30s. Helm 3 parses a duration only to add it to a date. */}}
{{- define "podcost.seconds" -}}
{{ mustToDate "2006-01-02Z07:00" "1970-01-01Z" | mustDateModify . | unixEpoch }}
{{- end }}

{{/* Not empty if deletions are held. */}}
{{- define "podcost.holds" -}}
{{ if and .Values.hold.enabled (not .Values.agent.dryRun) }}true{{ end }}
{{- end }}

{{/* Not empty if agents hand held pods over and delete them. They get those rights only where a policy confines them. */}}
{{- define "podcost.handsOver" -}}
{{ if and (include "podcost.holds" .) .Values.admissionPolicy.enabled }}true{{ end }}
{{- end }}

{{/* The namespaces in which no deletion is gated or held, as a list in JSON, and so in YAML and CEL too. */}}
{{- define "podcost.excludedNamespaces" -}}
{{ concat (list "kube-system" .Release.Namespace) .Values.webhook.excludedNamespaces | uniq | toJson }}
{{- end }}

{{/* Values as arguments: fooBar becomes --foo-bar. What is false or empty is left out. */}}
{{- define "podcost.flags" -}}
{{- $arguments := list }}
{{- range $key, $value := . }}
{{- $flag := printf "--%s" (kebabcase $key) }}
{{- if kindIs "bool" $value }}
{{- if $value }}{{ $arguments = append $arguments $flag }}{{ end }}
{{- else if or (kindIs "string" $value) (kindIs "slice" $value) }}
{{- if $value }}{{ $arguments = append $arguments (printf "%s=%s" $flag (join "," $value)) }}{{ end }}
{{- else }}
{{- $arguments = append $arguments (printf "%s=%s" $flag (toJson $value)) }}
{{- end }}
{{- end }}
{{- toYaml $arguments }}
{{- end }}

{{/* A component's values without those that podcost.pod and podcost.container take, as JSON. */}}
{{- define "podcost.withoutPodValues" -}}
{{ omit . "hostNetwork" "resources" "priorityClassName" "nodeSelector" "tolerations" "affinity" "podLabels" "podAnnotations" "podSecurityContext" "securityContext" "extraEnv" | toJson }}
{{- end }}

{{/* What all pod templates share; it ends in the spec. Takes (list $ COMPONENT VALUES). */}}
{{- define "podcost.pod" -}}
{{- $root := first . }}{{ $component := index . 1 }}{{ $values := index . 2 }}
{{- $labels := include "podcost.selector" $component | fromYaml }}
{{- $noSidecar := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" -}}
metadata:
  labels:
    {{- merge $labels $values.podLabels $noSidecar | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict) $values.podAnnotations (dict "linkerd.io/inject" "disabled") | toYaml | nindent 4 }}
spec:
  serviceAccountName: podcost-{{ $component }}
  enableServiceLinks: false
  {{- $context := $values.podSecurityContext }}
  {{- if $root.Values.openShift.enabled }}{{ $context = omit $context "runAsUser" "runAsGroup" }}{{ end }}
  securityContext:
    {{- toYaml $context | nindent 4 }}
  {{- if $values.hostNetwork }}
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- with $root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key := list "hostNetwork" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- if get $values $key }}
  {{- pick $values $key | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* What all containers share. Takes (list $ COMMAND VALUES FLAGS), and then any arguments to pass as they are. */}}
{{- define "podcost.container" -}}
{{- $root := first . }}{{ $image := $root.Values.image }}
{{- $version := printf ":%s" ($image.tag | default $root.Chart.AppVersion | toString) }}
{{- if $image.digest }}{{ $version = printf "@%s" $image.digest }}{{ end }}
{{- $log := dict "logFormat" $root.Values.log.format "logLevel" $root.Values.log.level -}}
name: {{ index . 1 }}
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
args:
  - {{ index . 1 }}
  {{- include "podcost.flags" (merge (index . 3) $log) | nindent 2 }}
  {{- range slice . 4 }}
  - {{ quote . }}
  {{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- (index . 2).securityContext | toYaml | nindent 2 }}
{{- with (index . 2).extraEnv }}
env:
  {{- toYaml . | nindent 2 }}
{{- end }}
resources:
  {{- (index . 2).resources | toYaml | nindent 2 }}
{{- end }}

{{/* The kubelet's probes of an agent or a hub. Takes the timing of the readiness probe. */}}
{{- define "podcost.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: http}
  {{- toYaml . | nindent 2 }}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 20
  timeoutSeconds: 10
{{- end }}

{{/* Marks an object as a hook, for Helm and Argo CD. Takes (list HELM_EVENTS ARGO_PHASE WEIGHT). An uninstall always shows its log. */}}
{{- define "podcost.hook" -}}
annotations:
  helm.sh/hook: {{ index . 0 }}
  helm.sh/hook-weight: {{ index . 2 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  helm.sh/hook-output-log-policy: hook-failed{{ if eq (index . 0) "pre-delete" }},hook-succeeded{{ end }}
  argocd.argoproj.io/hook: {{ index . 1 }}
  argocd.argoproj.io/sync-wave: {{ index . 2 | quote }}
  argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
{{- end }}

{{/*
A service account and its rights. Takes a dict: root, name, and optionally cluster and namespaced (rules as YAML) and
hook (from podcost.hook).
*/}}
{{- define "podcost.account" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podcost.metadata" (list .root .name) | nindent 2 }}
  {{- with .hook }}{{ . | nindent 2 }}{{ end }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" .name "namespace" .root.Release.Namespace) }}
{{ include "podcost.roles" (merge (dict "subjects" $subjects) .) }}
{{- end }}

{{/* A ClusterRole and a Role of one name, each bound to the subjects, if any. Takes podcost.account's dict and subjects. */}}
{{- define "podcost.roles" -}}
{{- range $kind, $rules := dict "ClusterRole" .cluster "Role" .namespaced }}
{{- if $rules }}
{{- $metadata := include (eq $kind "Role" | ternary "podcost.metadata" "podcost.clusterMetadata") (list $.root $.name) }}
{{- with $.hook }}{{ $metadata = printf "%s\n%s" $metadata . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- trim $rules | nindent 2 }}
{{- with $.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The spec of a Job that runs one command. Takes (list $ COMPONENT COMMAND FLAGS). */}}
{{- define "podcost.job" -}}
{{- $root := first . -}}
{{- /* A refusal by the first Job should fail the install soon. */ -}}
backoffLimit: {{ hasKey (index . 3) "prepare" | ternary 1 4 }}
activeDeadlineSeconds: 900
template:
  {{- include "podcost.pod" (list $root (index . 1) $root.Values.jobs) | nindent 2 }}
    restartPolicy: Never
    containers:
      - {{ include "podcost.container" (list $root (index . 2) $root.Values.jobs (index . 3)) | indent 8 | trim }}
{{- end }}
