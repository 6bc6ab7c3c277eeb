{{/* These take a dict with root and part. */}}

{{- define "lakegate.selector" -}}
app.kubernetes.io/name: lakegate
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "lakegate.metadata" -}}
name: {{ .root.Release.Name }}-{{ .part }}{{ with .suffix }}-{{ . }}{{ end }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- include "lakegate.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "lakegate.claim" -}}
- metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    {{- with .className }}
    storageClassName: {{ . | quote }}
    {{- end }}
    resources: {requests: {storage: {{ .size }}}}
{{- end }}

{{/* A pod's template. With .args it runs that command to its end, otherwise it runs its part indefinitely. */}}
{{- define "lakegate.pod" -}}
{{- $values := .root.Values }}
{{- $release := .root.Release.Name }}
{{- $gateway := eq .part "gateway" }}
{{- $exports := has .part (list "exporter" "export") }}
{{- $own := get $values (ternary "exporter" .part $exports) }}
{{- $tls := and $gateway (not $values.gateway.tls.atProxy) -}}
metadata:
  labels:
    {{- toYaml (merge (include "lakegate.selector" . | fromYaml) (default dict $own.pod.labels)) | nindent 4 }}
  annotations:
    {{- $sum := print (include "lakegate.config.restarting" .) (toYaml $values.files) | sha256sum }}
    {{- toYaml (merge (dict "checksum/config" $sum) (default dict $own.pod.annotations)) | nindent 4 }}
spec:
  serviceAccountName: {{ $release }}
  automountServiceAccountToken: false
  # Kubernetes would set variables such as LAKEGATE_GATEWAY_PORT.
  enableServiceLinks: false
  securityContext: {{ toJson $values.podSecurityContext }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ . | quote }}
    {{- end }}
  {{- end }}
  {{- with omit $own.pod "labels" "annotations" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if .args }}
  restartPolicy: Never
  {{- end }}
  terminationGracePeriodSeconds: {{ ternary $values.gateway.terminationGracePeriodSeconds 60 $gateway }}
  {{- if not $exports }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "lakegate.selector" . | nindent 10 }}
  {{- end }}
  containers:
    - name: lakegate
      {{- with $values.image }}
      image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ default $.root.Chart.AppVersion .tag }}{{ end }}"
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      {{- $run := concat (list "run" "--only" .part) (ternary (list "--watch-config") list $values.reloadConfig) }}
      args: {{ concat (default $run .args) (list "--config" "/etc/lakegate/lakegate.yaml") | toJson }}
      securityContext: {{ toJson $values.securityContext }}
      resources: {{ toJson $own.resources }}
      terminationMessagePolicy: FallbackToLogsOnError
      env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        {{- if and (dig "limits" "memory" "" $own.resources) (not $values.env.GOMEMLIMIT) }}
        # GOMEMLIMIT is soft, so it must be below the container's limit. Reading that limit's MiB as MB gives 95% of it.
        - name: MEMORY_LIMIT_MIB
          valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}
        - {name: GOMEMLIMIT, value: "$(MEMORY_LIMIT_MIB)000000"}
        {{- end }}
        {{- range $name, $value := $values.env }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
      {{- with concat (default list $values.secrets.env) (default list $own.secrets) }}
      envFrom:
        {{- range . }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
      {{- if not .args }}
      ports:
        - {name: metrics, containerPort: {{ $values.metrics.port }}}
        {{- if $gateway }}
        - {name: gateway, containerPort: 8443}
        {{- end }}
      startupProbe:
        httpGet: {path: /livez, port: metrics}
        periodSeconds: 2
        failureThreshold: 90
      livenessProbe:
        httpGet: {path: /livez, port: metrics}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        {{- if $gateway }}
        # Finished results stay reachable while Trino is down.
        httpGet: {path: "/readyz?exclude=trino", port: gateway, scheme: {{ ternary "HTTPS" "HTTP" $tls }}}
        {{- else }}
        httpGet: {path: /readyz, port: metrics}
        {{- end }}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- end }}
      {{- if $gateway }}
      # The Service needs a moment to stop sending new connections.
      lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
      {{- end }}
      # No mount has a subPath, so that a changed token or certificate reaches a running pod.
      volumeMounts:
        - {name: config, mountPath: /etc/lakegate, readOnly: true}
        - {name: data, mountPath: /var/lib/lakegate}
        - {name: tmp, mountPath: /tmp}
        {{- if $gateway }}
        - {name: tokens, mountPath: /etc/lakegate-tokens, readOnly: true}
        {{- end }}
        {{- if $tls }}
        - {name: tls, mountPath: /etc/lakegate-tls, readOnly: true}
        {{- end }}
        {{- range $n, $name := $values.secrets.files }}
        - {name: secret-{{ $n }}, mountPath: /etc/lakegate-secrets/{{ $name }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ $release }}-{{ .part }}}}
    - {name: tmp, emptyDir: {sizeLimit: {{ $values.tmpSize }}}}
    {{- if eq .part "exporter" }}
    - {name: data, persistentVolumeClaim: {claimName: {{ $release }}-exporter}}
    {{- else if $exports }}
    # An export's state is in the copy's own log.
    - {name: data, emptyDir: {sizeLimit: {{ $own.storage.size }}}}
    {{- end }}
    {{- if $gateway }}
    - name: tokens
      secret: {secretName: {{ default (print $release "-tokens") $values.gateway.tokensSecret | quote }}, optional: true, defaultMode: 288} # 0440
    {{- end }}
    {{- if $tls }}
    - {name: tls, secret: {secretName: {{ quote $values.gateway.tls.secret }}, defaultMode: 288}}
    {{- end }}
    {{- range $n, $name := $values.secrets.files }}
    - {name: secret-{{ $n }}, secret: {secretName: {{ quote $name }}, defaultMode: 288}}
    {{- end }}
{{- end }}
