{{/* restricted-v2 admits all of podcost's pods but those that need something of the host. Each gets just that. */}}
{{- if .Values.openShift.enabled }}
{{- range $component, $values := dict "agent" .Values.agent "hub" (.Values.hub.enabled | ternary .Values.hub dict) }}
{{- if or $values.hostCgroupPath $values.hostNetwork $values.hostPID }}
{{- $name := printf "podcost-%s" $component }}
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  {{- include "podcost.clusterMetadata" (list $ $name) | nindent 2 }}
users: ["system:serviceaccount:{{ $.Release.Namespace }}:{{ $name }}"]
allowHostDirVolumePlugin: {{ not (empty $values.hostCgroupPath) }}
allowHostNetwork: {{ not (empty $values.hostNetwork) }}
allowHostPorts: {{ not (empty $values.hostNetwork) }}
allowHostPID: {{ not (empty $values.hostPID) }}
allowHostIPC: false
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
readOnlyRootFilesystem: false
requiredDropCapabilities: [ALL]
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: {{ $values.podSecurityContext.seLinuxOptions | empty | ternary "MustRunAs" "RunAsAny" }}}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [{{ if $values.hostCgroupPath }}hostPath, {{ end }}projected, secret]
{{- end }}
{{- end }}
{{- end }}
