{{- /*
Every object of files/install/, which is a generated copy of deploy/, fitted as `hostplane install` fits it.
They are templates and not in crds/, because Helm never upgrades what is there.
*/}}
{{- include "hostplane.checkNeighbours" . }}
{{- $role := include "hostplane.role" . }}
{{- $clusterWide := list "CustomResourceDefinition" "PriorityClass" "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" "ClusterRole" "ClusterRoleBinding" }}
{{- range $path, $_ := .Files.Glob "files/install/**" }}
  {{- range $text := regexSplit "(?m)^---\\s*$" ($.Files.Get $path) -1 }}
    {{- $object := fromYaml $text }}
    {{- with $object.Error }}{{ fail (printf "%s: %s" $path .) }}{{ end }}
    {{- $isWanted := true }}

    {{- if or (not $object) (eq $object.kind "Namespace") }}
      {{- $isWanted = false }}
    {{- else if not (has $object.kind $clusterWide) }}
      {{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
      {{- if eq $object.kind "Deployment" }}
        {{- include "hostplane.fitDeployment" (list $ $object) }}
      {{- end }}
    {{- else if eq $object.metadata.name "hostplane-operator" }}
      {{- $_ := set $object.metadata "name" $role }}
      {{- if eq $object.kind "ClusterRoleBinding" }}
        {{- $_ := set $object.roleRef "name" $role }}
        {{- $_ := set (first $object.subjects) "namespace" $.Release.Namespace }}
      {{- end }}
    {{- else }}
      {{- /*
      Clusters outlive the release, and so must all that guards them. What an owner wrote while the
      policies were away would be carried out by the next operator.
      */}}
      {{- $isWanted = and $.Values.shared.enabled (not (include "hostplane.isForeign" (list $ $object))) }}
      {{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
      {{- $_ := set $object.metadata "annotations" (merge $kept (default dict $object.metadata.annotations)) }}
    {{- end }}

    {{- if $isWanted }}
---
{{ toYaml $object }}
    {{- end }}
  {{- end }}
{{- end }}
