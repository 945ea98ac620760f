# Alerts for a Hermes cluster. They expect every node to be scraped, in a job called sharesd.
groups:
  - name: hermes
    rules:
      # Counted from the nodes that answer now. The nodes' own count lags by up to a refresh period.
      - record: key:sharesd_spare_nodes:sum
        expr: sum by (key, id) (sharesd_key_share_held) - max by (key, id) (sharesd_key_threshold)

      - alert: HermesNoNodeAnswers
        expr: absent(up{job="sharesd"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node answers Prometheus.

      - alert: HermesKeyCannotSign
        expr: key:sharesd_spare_nodes:sum < 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Too few nodes hold key {{ $labels.key }}, so handshakes fail.

      # A key that needs all of its nodes never has a spare one.
      - alert: HermesNoSpareNode
        expr: >
          key:sharesd_spare_nodes:sum == 0
          and max by (key, id) (sharesd_key_members - sharesd_key_threshold) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Key {{ $labels.key }} stops signing if one more node fails.

      - alert: HermesNodeDown
        expr: up{job="sharesd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} does not answer Prometheus.

      - alert: HermesShareMissing
        expr: sharesd_key_share_held == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} has no current share of key {{ $labels.key }}.

      - alert: HermesRefreshStalled
        expr: max by (key, id) (sharesd_key_epoch_age_seconds / sharesd_key_refresh_period_seconds) > 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The shares of key {{ $labels.key }} are not being refreshed on every node.

      - alert: HermesOldSharesAtLarge
        expr: max by (key, id) (sharesd_key_unerased_members - sharesd_key_threshold) >= 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Enough nodes have missed a refresh that their old shares may give key {{ $labels.key }}.

      - alert: HermesGrantExpiring
        expr: max by (key, client) (sharesd_grant_expiry_timestamp_seconds) - time() > 0 < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: Client {{ $labels.client }} loses key {{ $labels.key }} in {{ $value | humanizeDuration }}.

      - alert: HermesGrantExpired
        expr: max by (key, client) (sharesd_grant_expiry_timestamp_seconds) <= time()
        labels: {severity: critical}
        annotations:
          summary: The grant of key {{ $labels.key }} to client {{ $labels.client }} has expired.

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

      - alert: HermesFaultyPeer
        expr: increase(sharesd_alarms_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.instance }} has seen a faulty or lying peer or admin, or lost its seat. See its log.

      - alert: HermesSeatLost
        expr: max without (key, id) (sharesd_key_seat_lost) == 1
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} was restored, emptied or copied, and gets no shares until an admin acts.

      # One node's word is no proof, so these two name the accuser as well.
      - alert: HermesWrongDealer
        expr: max without (key, id) (sharesd_key_member_faulty) == 1
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} has dealt a wrong sub-share, according to {{ $labels.instance }}.

      - alert: HermesSuspectedNode
        expr: max without (key, id) (sharesd_key_member_suspected) == 1
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} may be disturbing refreshes, according to {{ $labels.instance }}.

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
