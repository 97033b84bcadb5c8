{{/* The rights to patch and delete pods exist only while an uninstall runs. */}}
{{- define "podcost.cleanupClusterRules" }}
- {apiGroups: [""], resources: [pods], verbs: [list, patch, delete]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [podcost], verbs: [delete]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], resourceNames: [v1beta2.custom.metrics.k8s.io], verbs: [get, delete]}
{{- end }}
{{- define "podcost.cleanupRules" }}
- {apiGroups: [apps], resources: [daemonsets], resourceNames: [podcost-agent], verbs: [delete]}
- {apiGroups: [""], resources: [secrets], resourceNames: [podcost-hub-gate, podcost-hub-tls], verbs: [delete]}
{{- end }}
{{- if .Values.cleanup.enabled }}
{{- $rules := dict "cluster" (include "podcost.cleanupClusterRules" .) "namespaced" (include "podcost.cleanupRules" .) }}
{{- $hook := include "podcost.hook" (list "pre-delete" "PreDelete" -1) }}
{{- include "podcost.account" (merge (dict "root" . "name" "podcost-cleanup" "hook" $hook) $rules) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podcost.metadata" (list . "podcost-cleanup") | nindent 2 }}
  {{- include "podcost.hook" (list "pre-delete" "PreDelete" 0) | nindent 2 }}
spec:
  {{- include "podcost.job" (list . "cleanup" "cleanup" (dict "uninstall" true "costAnnotation" .Values.costAnnotation)) | nindent 2 }}
{{- end }}
