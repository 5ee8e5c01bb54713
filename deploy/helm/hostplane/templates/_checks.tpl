{{/* Fails where two operators would fight over a cluster, or a cluster would be left without one or unguarded. */}}
{{- define "hostplane.checkNeighbours" }}
  {{- $scope := default "" .Values.scope }}

  {{- $theirs := lookup "apps/v1" "Deployment" "hypershift" "operator" }}
  {{- if and (dig "spec" "replicas" 0 $theirs) (not $scope) }}
    {{- fail "HyperShift's operator runs in namespace hypershift, and both would take the same clusters; set scope" }}
  {{- end }}

  {{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "").items }}
    {{- if and (regexMatch "^hostplane-operator(-|$)" .metadata.name) .subjects }}
      {{- $namespace := default "" (first .subjects).namespace }}
      {{- with lookup "apps/v1" "Deployment" $namespace "operator" }}
        {{- $its := include "hostplane.scopeOf" . }}
        {{- if eq $namespace $.Release.Namespace }}
          {{- if ne $its $scope }}{{ include "hostplane.checkNoneAbandoned" $its }}{{ end }}
        {{- else if and .spec.replicas (eq $its $scope) }}
          {{- fail (printf "the operator in namespace %s takes the same clusters; set another scope" $namespace) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}

  {{- if and (not .Values.shared.enabled) (include "hostplane.seesCluster" .) }}
    {{- if not (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicyBinding" "" "hostplane-privileges-clusters") }}
      {{- fail "shared.enabled is false, but no other installation has brought the admission policies" }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* Takes an operator's Deployment. */}}
{{- define "hostplane.scopeOf" }}
  {{- $line := join " " (default list (first .spec.template.spec.containers).args) }}
  {{- regexFind "--scope[= ][a-z0-9-]*" $line | trimPrefix "--scope" | trimAll "= " }}
{{- end }}

{{/* Takes the scope that the operator is about to give up. */}}
{{- define "hostplane.checkNoneAbandoned" }}
  {{- range (lookup "hypershift.openshift.io/v1beta1" "HostedCluster" "" "").items }}
    {{- if eq (dig "metadata" "annotations" "hypershift.openshift.io/scope" "" .) $ }}
      {{- fail (printf "with another scope than %q, the operator would abandon HostedCluster %s/%s" $ .metadata.namespace .metadata.name) }}
    {{- end }}
  {{- end }}
{{- end }}
