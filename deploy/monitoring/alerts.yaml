apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hostplane
spec:
  groups:
    - name: hostplane
      rules:
        - alert: HostplaneOperatorDown
          expr: absent(leader_election_master_status{name=~"hostplane-operator.*"} == 1)
          for: 10m
          labels: { severity: critical }
          annotations:
            summary: No Hostplane operator leads. Clusters run on, but nothing is renewed and no other alert can fire.
        - alert: HostplaneControlPlaneUnavailable
          expr: |
            hostplane_control_plane_condition{type="Available"} == 0
            unless on (control_plane) hostplane_control_plane_condition{type="Hibernated"} == 1
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: "{{ $labels.control_plane }} does not serve."
        - alert: HostplaneEtcdWithoutQuorum
          expr: |
            hostplane_control_plane_condition{type="EtcdAvailable"} == 0
            unless on (control_plane) hostplane_control_plane_condition{type="Hibernated"} == 1
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: "The etcd of {{ $labels.control_plane }} has no quorum."
        - alert: HostplaneEtcdFull
          expr: hostplane_control_plane_condition{type="EtcdWritable"} == 0
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: "The etcd of {{ $labels.control_plane }} is full, and takes no writes."
        - alert: HostplaneEtcdAlmostFull
          expr: hostplane_control_plane_condition{type="EtcdHasRoom"} == 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "The etcd of {{ $labels.control_plane }} is running out of quota or of room on its volume."
        - alert: HostplaneEtcdMembersDiffer
          expr: hostplane_control_plane_condition{type="EtcdConsistent"} == 0
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: "Two etcd members of {{ $labels.control_plane }} hold different data."
        - alert: HostplaneEtcdClaimBeingDeleted
          expr: hostplane_control_plane_condition{type="EtcdVolumesKept"} == 0
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: "A volume of {{ $labels.control_plane }} lasts only as long as its pod."
        - alert: HostplaneKeysUnavailable
          expr: hostplane_control_plane_condition{type="KeysAvailable"} == 0
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: "{{ $labels.control_plane }} has lost a key, or an authority expires within 90 days."
        - alert: HostplaneControlPlaneDegraded
          expr: hostplane_control_plane_condition{type="Degraded"} == 1
          for: 30m
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.control_plane }} is short of replicas, or its data is in danger."
        - alert: HostplaneReconciliationFailing
          expr: hostplane_control_plane_condition{type=~"ReconciliationSucceeded|Valid.*"} == 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.type }} is False for {{ $labels.control_plane }}, so its certificates may not be renewed."
        - alert: HostplaneRolloutStuck
          expr: |
            hostplane_control_plane_condition{type="RolloutComplete"} == 0
            unless on (control_plane) hostplane_control_plane_condition{type="Hibernated"} == 1
          for: 1h
          labels: { severity: warning }
          annotations:
            summary: "A rollout in {{ $labels.control_plane }} has not ended for an hour."
        - alert: HostplaneUpdateWaiting
          expr: hostplane_control_plane_condition{type="UpToDate"} == 0
          for: 7d
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.control_plane }} has waited a week for `hostplane repin`."
        # A leaf is renewed 30 days ahead. Lower this if CERTIFICATE_VALIDITY is under six weeks.
        - alert: HostplaneCertificateExpiring
          expr: hostplane_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          for: 1h
          labels: { severity: critical }
          annotations:
            summary: "Secret {{ $labels.secret }} of {{ $labels.control_plane }} expires in {{ $value | humanizeDuration }}."
        # Raise this if a schedule is less than daily.
        - alert: HostplaneBackupStale
          expr: |
            time() - hostplane_backup_last_success_timestamp_seconds > 26 * 3600
            unless on (control_plane) hostplane_control_plane_condition{type="Hibernated"} == 1
          for: 1h
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.control_plane }} has had no backup for {{ $value | humanizeDuration }}."
        - alert: HostplaneBackupInterrupted
          expr: hostplane_backup_continuous == 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "The latest changes of {{ $labels.control_plane }} are not backed up."
        - alert: HostplaneEtcdRecovered
          expr: hostplane_control_plane_condition{type="EtcdDataComplete"} == 0
          for: 1m
          labels: { severity: warning }
          annotations:
            summary: "The etcd of {{ $labels.control_plane }} has lost its data, and the last writes may be gone."
        - alert: HostplaneBackupKeyNotSaved
          expr: hostplane_backup_key_saved == 0
          for: 1h
          labels: { severity: warning }
          annotations:
            summary: "Nobody is known to have the key of the backups of {{ $labels.control_plane }}."
        - alert: HostplaneSpecInvalid
          expr: hostplane_hosted_cluster_invalid == 1
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.type }} is False for the HostedCluster of {{ $labels.control_plane }}, so no change of it is applied."
    # From the ServiceMonitors of the control planes.
    - name: hostplane-hosted-api
      rules:
        - alert: HostplaneHostedAPIErrors
          expr: |
            sum by (namespace) (rate(apiserver_request_total{job="kube-apiserver", code=~"5.."}[5m]))
            / sum by (namespace) (rate(apiserver_request_total{job="kube-apiserver"}[5m])) > 0.05
            and on (namespace) label_replace(hostplane_control_plane_condition{type="Available"}, "namespace", "$1", "control_plane", "(.*)")
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: "The API server in {{ $labels.namespace }} fails {{ $value | humanizePercentage }} of its requests."
        - alert: HostplaneHostedAPISlow
          expr: |
            1 - sum by (namespace) (rate(apiserver_request_sli_duration_seconds_bucket{job="kube-apiserver", le=~"1|1.0", verb!~"LIST|WATCH|CONNECT"}[5m]))
            / sum by (namespace) (rate(apiserver_request_sli_duration_seconds_count{job="kube-apiserver", verb!~"LIST|WATCH|CONNECT"}[5m])) > 0.01
            and on (namespace) label_replace(hostplane_control_plane_condition{type="Available"}, "namespace", "$1", "control_plane", "(.*)")
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "The API server in {{ $labels.namespace }} takes over a second for {{ $value | humanizePercentage }} of its requests."
