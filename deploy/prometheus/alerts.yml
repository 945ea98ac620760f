# Alerts for a Hermes cluster. They expect every node to be scraped, in a job called sharesd.
#
# One fault raises one alert, however many keys it touches. A `for` on such an alert would add up the brief troubles of
# different keys, so each key is first judged over time by itself. The `offset` beside that spares a key that is new.
groups:
  # Nodes that have lost a key say nothing of it. These two renew themselves, and so outlast any outage of the nodes.
  # Their range is how long Prometheus itself may be down.
  - name: hermes-memory
    interval: 1m
    rules:
      - record: key:sharesd_roster_version:last
        expr: >
          max by (key, id) (sharesd_key_roster_version)
          or max by (key, id) (last_over_time(key:sharesd_roster_version:last[14d]))

      - record: id:sharesd_deletion_version:last
        expr: max by (id) (sharesd_key_deletion_version or last_over_time(id:sharesd_deletion_version:last[14d]))

  - name: hermes
    rules:
      # A key that is split again after its deletion has a later roster.
      - record: key:sharesd_deleted:version
        expr: >
          key:sharesd_roster_version:last
          <= on (id) group_left max by (id) (sharesd_key_deletion_version or id:sharesd_deletion_version:last)

      # A node that cannot write, or cannot reach its peers, goes on holding a share that is of no use.
      - record: instance_key:sharesd_left_behind:timestamp
        expr: >
          sharesd_key_epoch_timestamp_seconds < on (id) group_left max by (id) (sharesd_key_epoch_timestamp_seconds)
          and changes(sharesd_key_epoch_timestamp_seconds[5m]) == 0

      - record: instance_key:sharesd_holds_share:bool
        expr: >
          (0 * instance_key:sharesd_left_behind:timestamp or sharesd_key_share_held)
          unless on (key, id) key:sharesd_deleted:version

      # Counted from the nodes that answer now. The nodes' own count lags by up to a refresh period.
      - record: key:sharesd_spare_nodes:sum
        expr: sum by (key, id) (instance_key:sharesd_holds_share:bool) - max by (key, id) (sharesd_key_threshold)

      - record: key:sharesd_cannot_sign:bool
        expr: >
          key:sharesd_spare_nodes:sum < bool 0
          or key:sharesd_roster_version:last > bool 0
            unless on (id) sharesd_key_threshold unless key:sharesd_deleted:version

      # Not for a key that needs all of its nodes, nor where HermesSeatLost tells the whole story.
      - record: key:sharesd_no_spare:bool
        expr: >
          (key:sharesd_spare_nodes:sum == bool 0)
          * (max by (key, id) (sharesd_key_members - sharesd_key_threshold)
            > bool sum by (key, id) (sharesd_key_seat_lost * ignoring (node) (1 - sharesd_key_share_held)))

      - record: key:sharesd_unseen_members:count
        expr: max by (key, id) (sharesd_key_members) - count by (key, id) (instance_key:sharesd_holds_share:bool)

      # A member that is silent may have gone down before the last commit reached it.
      - record: key:sharesd_old_shares_at_large:bool
        expr: >
          (max by (key, id) (sharesd_key_members - sharesd_key_threshold)
            >= bool count by (key, id) (sharesd_key_share_held unless instance_key:sharesd_left_behind:timestamp))
          * (max by (key, id) (sharesd_key_epoch) > bool 0)
          * (key:sharesd_spare_nodes:sum >= bool 0)

      - record: key:sharesd_epoch_age_periods:max
        expr: >
          max by (key, id) (sharesd_key_epoch_age_seconds / sharesd_key_refresh_period_seconds)
          unless key:sharesd_deleted:version

      # When a node first reported an address. A client asks only k nodes, so a thief may find others that have never
      # seen it: the last part finds an address that came late, and is the first for a second node.
      - record: client_address:sharesd_new:timestamp
        expr: >
          min by (client, credential, address) (sharesd_client_new_address_timestamp_seconds{address!="others"})
          or max by (client, credential, address) (sharesd_client_new_address_timestamp_seconds{address="others"})
          or max by (client, credential, address) (
            bottomk by (credential, address) (2, sharesd_client_first_address_timestamp_seconds))
            and on (credential, address)
              count by (credential, address) (sharesd_client_first_address_timestamp_seconds) > 1
            and on (credential, address)
              min by (credential, address) (sharesd_client_first_address_timestamp_seconds)
              > on (credential) group_left min by (credential) (sharesd_client_first_address_timestamp_seconds) + 60

      - record: client_address:sharesd_new_in_last_hour:timestamp
        expr: client_address:sharesd_new:timestamp > scalar(min_over_time(vector(time())[60m:1m]))

      - alert: HermesNoNodeAnswers
        expr: absent(up{job="sharesd"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node answers Prometheus.

      # It does not start beside HermesNoNodeAnswers, but once it fires it stays.
      - alert: HermesKeyCannotSign
        expr: >
          count(min_over_time(key:sharesd_cannot_sign:bool[1m]) == 1
            and key:sharesd_cannot_sign:bool offset 1m == 1 and key:sharesd_cannot_sign:bool)
          unless on () (absent(up{job="sharesd"} == 1) unless on () ALERTS{alertname="HermesKeyCannotSign"})
        labels: {severity: critical}
        annotations:
          summary: >-
            Too few nodes hold {{ $value }} key(s), so handshakes fail:
            {{- range $i, $each := query "key:sharesd_cannot_sign:bool == 1" | sortByLabel "key" }}
            {{- if lt $i 10 }} {{ $each.Labels.key }}{{ end }}{{ end }}

      # The same node may have stopped another key, which is the graver news.
      - alert: HermesNoSpareNode
        expr: >
          count(min_over_time(key:sharesd_no_spare:bool[2m]) == 1
            and key:sharesd_no_spare:bool offset 2m == 1 and key:sharesd_no_spare:bool)
          unless on () (ALERTS{alertname="HermesKeyCannotSign"} and on () key:sharesd_spare_nodes:sum < 0)
        labels: {severity: critical}
        annotations:
          summary: >-
            Signing stops for {{ $value }} key(s) if one more node fails:
            {{- range $i, $each := query "key:sharesd_no_spare:bool == 1" | sortByLabel "key" }}
            {{- if lt $i 10 }} {{ $each.Labels.key }}{{ end }}{{ end }}

      - alert: HermesNodeDown
        expr: up{job="sharesd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} does not answer Prometheus.

      - alert: HermesShareMissing
        expr: >
          count without (key, id) (max_over_time(instance_key:sharesd_holds_share:bool[10m]) == 0
            and instance_key:sharesd_holds_share:bool offset 10m and instance_key:sharesd_holds_share:bool)
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} has no current share of {{ $value }} key(s).

      - alert: HermesMemberUnseen
        expr: >
          count(min_over_time(key:sharesd_unseen_members:count[10m]) > 0
            and key:sharesd_unseen_members:count offset 10m and key:sharesd_unseen_members:count)
          unless on () up{job="sharesd"} == 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A member of {{ $value }} key(s) has come back empty, or is not scraped:
            {{- range $i, $each := query "key:sharesd_unseen_members:count > 0" | sortByLabel "key" }}
            {{- if lt $i 10 }} {{ $each.Labels.key }}{{ end }}{{ end }}

      - alert: HermesRefreshStalled
        expr: count(min_over_time(key:sharesd_epoch_age_periods:max[5m]) > 3 and key:sharesd_epoch_age_periods:max)
        labels: {severity: warning}
        annotations:
          summary: >-
            The shares of {{ $value }} key(s) are not being refreshed on every node:
            {{- range $i, $each := query "key:sharesd_epoch_age_periods:max > 3" | sortByLabel "key" }}
            {{- if lt $i 10 }} {{ $each.Labels.key }}{{ end }}{{ end }}

      - alert: HermesOldSharesAtLarge
        expr: >
          count(min_over_time(key:sharesd_old_shares_at_large:bool[10m]) == 1
            and key:sharesd_old_shares_at_large:bool offset 10m and key:sharesd_old_shares_at_large:bool)
        labels: {severity: critical}
        annotations:
          summary: >-
            Enough nodes may have missed a refresh that their old shares give {{ $value }} key(s):
            {{- range $i, $each := query "key:sharesd_old_shares_at_large:bool == 1" | sortByLabel "key" }}
            {{- if lt $i 10 }} {{ $each.Labels.key }}{{ end }}{{ end }}

      - alert: HermesGrantExpiring
        expr: min by (client) (max by (id, client) (sharesd_grant_expiry_timestamp_seconds) - time() > 0) < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: A grant of client {{ $labels.client }} expires in {{ $value | humanizeDuration }}.

      - alert: HermesGrantExpired
        expr: count by (client) (max by (id, client) (sharesd_grant_expiry_timestamp_seconds) <= time())
        labels: {severity: critical}
        annotations:
          summary: The grants of {{ $value }} key(s) to client {{ $labels.client }} have expired.

      - alert: HermesNewClientAddress
        expr: count by (client) (client_address:sharesd_new_in_last_hour:timestamp)
        labels: {severity: warning}
        annotations:
          summary: >-
            The key file of client {{ $labels.client }} is in use at a new address, and may be stolen:
            {{- range printf "count by (address) (client_address:sharesd_new_in_last_hour:timestamp{client=%q})"
            $labels.client | query | sortByLabel "address" }} {{ .Labels.address }}{{ end }}

      - alert: HermesDenials
        expr: sum by (reason) (increase(sharesd_denials_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Nodes refuse requests ({{ $labels.reason }}). Their audit logs say whose.

      - alert: HermesStorageFailing
        expr: increase(sharesd_failed_writes_total[10m]) > 0 or max without (key, id) (sharesd_key_storage_failing) == 1
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} cannot write to its state folder.

      - alert: HermesStorageSlow
        expr: sharesd_storage_slow == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The disk of node {{ $labels.instance }} is too slow for it to take part in refreshes.

      - alert: HermesNodeUnhealthy
        expr: sharesd_healthy == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} is unhealthy. Its /health page says why.

      # The causes that need somebody at once have critical alerts of their own.
      - alert: HermesFaultyPeer
        expr: increase(sharesd_alarms_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} has seen a faulty or lying peer or admin, or lost its seat. See its log.

      - alert: HermesSeatLost
        expr: max without (key, id) (sharesd_key_seat_lost) == 1
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} was restored, emptied or copied, and gets no shares until an admin acts.

      # One node's word is no proof, so these two name the accusers as well.
      - alert: HermesWrongDealer
        expr: max by (node) (sharesd_key_member_faulty) == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            Node {{ $labels.node }} has dealt a wrong sub-share, according to:
            {{- range printf "max by (instance) (sharesd_key_member_faulty{node=%q})" $labels.node
            | query | sortByLabel "instance" }} {{ .Labels.instance }}{{ end }}

      - alert: HermesSuspectedNode
        expr: max by (node) (sharesd_key_member_suspected) == 1 unless on (node) sharesd_key_member_faulty
        labels: {severity: warning}
        annotations:
          summary: >-
            Node {{ $labels.node }} may be disturbing refreshes or signatures, according to:
            {{- range printf "max by (instance) (sharesd_key_member_suspected{node=%q})" $labels.node
            | query | sortByLabel "instance" }} {{ .Labels.instance }}{{ end }}

      - alert: HermesOverloaded
        expr: sum without (reason) (rate(sharesd_shed_total{reason=~"overload|deadline"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} turns requests away.

      - alert: HermesSlowOperations
        expr: histogram_quantile(0.99, rate(sharesd_operation_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One operation in a hundred takes over 250 ms on node {{ $labels.instance }}.

      - alert: HermesAuditLinesLost
        expr: increase(sharesd_audit_dropped_lines_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} signs without writing its audit log.

      - alert: HermesMemoryNotLocked
        expr: sharesd_memory_locked == 0
        labels: {severity: warning}
        annotations:
          summary: Shares on node {{ $labels.instance }} may reach swap.

  # What `hermes probe` sees from each server, in any job. These are silent about faults that the nodes report too.
  - name: hermes-servers
    rules:
      # What a probe wrote before it stopped is no news.
      - record: instance_file:hermes_cannot_sign:bool
        expr: >
          (1 - hermes_key_can_sign) and on (job, instance) time() - hermes_probe_timestamp_seconds <= 600
          unless on (key) key:sharesd_cannot_sign:bool == 1

      - record: instance_file:hermes_no_spare:bool
        expr: >
          (hermes_key_nodes_ready == bool hermes_key_threshold) * (hermes_key_nodes > bool hermes_key_threshold)
          * hermes_key_can_sign and on (job, instance) time() - hermes_probe_timestamp_seconds <= 600
          unless on (key) key:sharesd_spare_nodes:sum <= 0

      # Renewal is due with a sixth of the lifetime left at the latest.
      - record: instance_file:hermes_certificate_expiring:seconds
        expr: >
          hermes_certificate_expiry_timestamp_seconds - time() > 0 < clamp_max(
            (hermes_certificate_expiry_timestamp_seconds - hermes_certificate_issued_timestamp_seconds) / 7, 14 * 86400)

      # Renewal runs every six hours, so two runs have failed.
      - record: instance_file:hermes_renewal_failing:bool
        expr: hermes_renewal_failing == 1 and time() - hermes_renewal_success_timestamp_seconds > 13 * 3600

      - alert: HermesKeyCannotSignFromServer
        expr: >
          count by (job, instance) (min_over_time(instance_file:hermes_cannot_sign:bool[2m]) == 1
            and instance_file:hermes_cannot_sign:bool offset 2m == 1 and instance_file:hermes_cannot_sign:bool)
        labels: {severity: critical}
        annotations:
          summary: >-
            Server {{ $labels.instance }} cannot sign with {{ $value }} key file(s), so handshakes fail:
            {{- range $i, $each := printf "instance_file:hermes_cannot_sign:bool{instance=%q} == 1" $labels.instance
            | query | sortByLabel "file" }}{{ if lt $i 10 }} {{ $each.Labels.file }}{{ end }}{{ end }}

      - alert: HermesFewNodesInReach
        expr: >
          count by (job, instance) (min_over_time(instance_file:hermes_no_spare:bool[5m]) == 1
            and instance_file:hermes_no_spare:bool offset 5m == 1 and instance_file:hermes_no_spare:bool)
        labels: {severity: warning}
        annotations:
          summary: >-
            Server {{ $labels.instance }} has no spare node for {{ $value }} key file(s). It cannot use:
            {{- range printf "min by (node) (hermes_node_ready{instance=%q}) == 0" $labels.instance
            | query | sortByLabel "node" }} {{ .Labels.node }}{{ end }}

      - alert: HermesCertificateExpiring
        expr: count by (job, instance) (instance_file:hermes_certificate_expiring:seconds)
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} certificate(s) on {{ $labels.instance }} should have been renewed, and expire soon:
            {{- range $i, $each := printf "instance_file:hermes_certificate_expiring:seconds{instance=%q}"
            $labels.instance | query | sortByLabel "file" }}{{ if lt $i 10 }} {{ $each.Labels.file }}{{ end }}{{ end }}

      - alert: HermesCertificateExpired
        expr: count by (job, instance) (hermes_certificate_expiry_timestamp_seconds <= time())
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} certificate(s) on {{ $labels.instance }} have expired:
            {{- range $i, $each := printf "hermes_certificate_expiry_timestamp_seconds{instance=%q} <= time()"
            $labels.instance | query | sortByLabel "file" }}{{ if lt $i 10 }} {{ $each.Labels.file }}{{ end }}{{ end }}

      # A run that is still at work may be about to replace it.
      - alert: HermesCertificateRevoked
        expr: count by (job, instance) (hermes_certificate_revoked == 1 and hermes_renewal_failing == 1)
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} certificate(s) on {{ $labels.instance }} are revoked, and could not be replaced:
            {{- range $i, $each := printf "hermes_certificate_revoked{instance=%q} == 1" $labels.instance
            | query | sortByLabel "file" }}{{ if lt $i 10 }} {{ $each.Labels.file }}{{ end }}{{ end }}

      - alert: HermesRenewalFailing
        expr: count by (job, instance) (instance_file:hermes_renewal_failing:bool)
        labels: {severity: warning}
        annotations:
          summary: >-
            Renewal fails for {{ $value }} certificate(s) on {{ $labels.instance }}:
            {{- range $i, $each := printf "instance_file:hermes_renewal_failing:bool{instance=%q}" $labels.instance
            | query | sortByLabel "file" }}{{ if lt $i 10 }} {{ $each.Labels.file }}{{ end }}{{ end }}

      # It waits, so that a new server has had its first run.
      - alert: HermesRenewalNotRunning
        expr: >
          count by (job, instance) (
            time() - hermes_renewal_success_timestamp_seconds > 13 * 3600 and hermes_renewal_failing == 0)
        for: 13h
        labels: {severity: warning}
        annotations:
          summary: Nothing renews {{ $value }} certificate(s) on {{ $labels.instance }}. Is hermes-renew.timer enabled?

      # Also if the metrics have vanished, unless the server has been taken out of Prometheus's targets. Only the label
      # tells of a server that has never reported, or not for a day.
      - alert: HermesProbeStale
        expr: >
          time() - max_over_time(hermes_probe_timestamp_seconds[1d]) > 600 and on (job, instance) up
          or (up{hermes="server"} and up offset 10m
            unless on (job, instance) max_over_time(hermes_probe_timestamp_seconds[1d]))
        labels: {severity: warning}
        annotations:
          summary: The probe on server {{ $labels.instance }} does not report.
