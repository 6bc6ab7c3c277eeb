{{/* Each of these is "true" if the part runs, and else empty. */}}
{{- define "lakegate.has.bridge" -}}
{{- if or .Values.config.kafka .Values.config.gold }}true{{ end }}
{{- end }}

{{- define "lakegate.has.gateway" -}}
{{- with .Values.config.gateway }}{{ if or .trino .clusters }}true{{ end }}{{ end }}
{{- end }}

{{- define "lakegate.has.exporter" -}}
{{- if .Values.config.exports }}true{{ end }}
{{- end }}

{{/* lakegate.yaml for .part. Only the gateway's has the gateway's sections, so a change there restarts no bridge. */}}
{{- define "lakegate.config" -}}
{{- $values := .root.Values }}
{{- $config := mergeOverwrite (deepCopy $values.config) (include "lakegate.config.common" .root | fromYaml) }}
{{- if eq .part "gateway" }}
{{- $_ := mergeOverwrite $config.gateway (include "lakegate.config.gateway" .root | fromYaml) }}
{{- else }}
{{- $config = omit $config "gateway" "shares" }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The part of that whose change restarts a pod. */}}
{{- define "lakegate.config.restarting" -}}
{{- if .root.Values.reloadConfig }}
{{- omit (include "lakegate.config" . | fromYaml) "tables" "groups" "defaults" "lanes" "workers" "gold" "exports" "shares" "watch" "log" | toYaml }}
{{- else }}
{{- include "lakegate.config" . }}
{{- end }}
{{- end }}

{{/* The pods share no disk, so the status page and `lakegate lag` ask the bridges and the exporter. */}}
{{- define "lakegate.config.common" -}}
{{- $port := int .Values.metrics.port }}
{{- $bridge := include "lakegate.has.bridge" . }}
{{- $exporter := include "lakegate.has.exporter" . -}}
data_dir: /var/lib/lakegate
metrics:
  listen: ":{{ $port }}"
  {{- if or $bridge $exporter }}
  token: ${ENV:LAKEGATE_METRICS_TOKEN}
  peers:
    {{- range $n := until (ternary (int .Values.bridge.replicas) 0 (not (empty $bridge))) }}
    - https://{{ $.Release.Name }}-bridge-{{ $n }}.{{ $.Release.Name }}-bridge.{{ $.Release.Namespace }}.svc:{{ $port }}
    {{- end }}
    {{- if $exporter }}
    - https://{{ .Release.Name }}-exporter.{{ .Release.Namespace }}.svc:{{ $port }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "lakegate.config.gateway" -}}
{{- $gateway := .Values.gateway -}}
listen: ":8443"
auth: token
tokens_file: /etc/lakegate-tokens/tokens.json
{{- if $gateway.tls.atProxy }}
tls: {at_proxy: true}
{{- else }}
tls: {cert: /etc/lakegate-tls/tls.crt, key: /etc/lakegate-tls/tls.key}
{{- if and $gateway.tls.caKey (gt (int $gateway.replicas) 1) }}
replica_ca: /etc/lakegate-tls/{{ $gateway.tls.caKey }}
{{- end }}
{{- end }}
replica: ${ENV:POD_NAME}
replicas:
{{- range $n := until (int $gateway.replicas) }}
  {{- $pod := printf "%s-gateway-%d" $.Release.Name $n }}
  {{ $pod }}: {{ ternary "http" "https" $gateway.tls.atProxy }}://{{ $pod }}.{{ $.Release.Name }}-gateway-peers.{{ $.Release.Namespace }}.svc:8443
{{- end }}
{{- end }}

{{- define "lakegate.configMap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lakegate.metadata" . | nindent 2 }}
data:
  {{- toYaml (merge (dict "lakegate.yaml" (include "lakegate.config" .)) .root.Values.files) | nindent 2 }}
{{- end }}
