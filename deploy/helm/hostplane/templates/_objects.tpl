{{/* The name of the operator's ClusterRole and its binding. A second operator must not change the first one's rights. */}}
{{- define "hostplane.role" -}}
hostplane-operator{{ if ne .Release.Namespace "hostplane" }}-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "hostplane.image" -}}
  {{- $image := .Values.image }}
  {{- $tag := toJson (default "" $image.tag) | trimAll "\"" }}
  {{- required "image.repository is required: name the registry that has Hostplane's image" $image.repository }}
  {{- with $tag | default (ternary .Chart.AppVersion "" (empty $image.digest)) }}:{{ . }}{{ end }}
  {{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Takes the root and the Deployment, and changes that in place. */}}
{{- define "hostplane.fitDeployment" }}
  {{- $root := first . }}
  {{- $values := $root.Values }}
  {{- $spec := (last .).spec }}
  {{- $pod := $spec.template.spec }}
  {{- $container := first $pod.containers }}

  {{- $arguments := list }}
  {{- with $values.scope }}
    {{- $arguments = append $arguments (printf "--scope=%s" .) }}
  {{- end }}
  {{- with $values.pullSecret }}
    {{- $arguments = append $arguments (printf "--pull-secret=%s" .) }}
    {{- $_ := set $pod "imagePullSecrets" (list (dict "name" .)) }}
  {{- end }}
  {{- range $values.extraArgs }}
    {{- if regexMatch "^--(scope|pull-secret)(=|$)" . }}
      {{- fail "extraArgs: use the values scope and pullSecret for those two flags" }}
    {{- end }}
    {{- $arguments = append $arguments . }}
  {{- end }}
  {{- with $arguments }}{{ $_ := set $container "args" . }}{{ end }}

  {{- $_ := set $spec "replicas" $values.replicas }}
  {{- $_ := set $container "image" (include "hostplane.image" $root) }}
  {{- $_ := set $container "imagePullPolicy" $values.image.pullPolicy }}
  {{- $_ := set $container "env" (concat $container.env (default list $values.extraEnv)) }}
  {{- $_ := mergeOverwrite $container.resources (default dict $values.resources) }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
    {{- with get $values $field }}{{ $_ := set $pod $field . }}{{ end }}
  {{- end }}
  {{- $_ := merge $spec.template.metadata.labels (default dict $values.podLabels) }}
  {{- with $values.podAnnotations }}{{ $_ := set $spec.template.metadata "annotations" . }}{{ end }}
{{- end }}

{{/*
Takes the root and a shared object, and prints something if the cluster has another party's in its place.
Argo CD renders without `lookup`, but passes the cluster's APIs, and HyperShift has one that we lack.
*/}}
{{- define "hostplane.isForeign" }}
  {{- $root := first . }}
  {{- $object := last . }}
  {{- $hasHyperShift := $root.Capabilities.APIVersions.Has "certificates.hypershift.openshift.io/v1alpha1" }}
  {{- $isSuspected := and $hasHyperShift (not (include "hostplane.seesCluster" $root)) }}

  {{- if eq $object.kind "PriorityClass" }}
    {{- $live := lookup $object.apiVersion $object.kind "" $object.metadata.name }}
    {{- $isOurs := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $root.Release.Name }}
    {{- if or $isSuspected (and $live (not $isOurs)) }}yes{{ end }}
  {{- else if eq (dig "spec" "group" "" $object) "hypershift.openshift.io" }}
    {{- if or $isSuspected (not $root.Values.shared.hypershiftCRDs) }}yes{{ end }}
    {{- with lookup $object.apiVersion $object.kind "" $object.metadata.name }}
      {{- /* Unlike ours, HyperShift's drop the unknown fields of a status. */}}
      {{- if not (dig "schema" "openAPIV3Schema" "properties" "status" "x-kubernetes-preserve-unknown-fields" false (first .spec.versions)) }}yes{{ end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* Prints something unless `lookup` finds nothing at all, as under `helm template`. */}}
{{- define "hostplane.seesCluster" }}
  {{- if lookup "v1" "Namespace" "" "kube-system" }}yes{{ end }}
{{- end }}
