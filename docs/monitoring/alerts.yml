# Prometheus rules for Lintel. They take each job for one cluster, and its name to begin with "lintel".
# `promtool test rules alerts_test.yml` tests them.
groups:
  - name: lintel-traffic
    rules:
      - alert: LintelFailsRequests
        expr: |
          sum by (job, instance) (rate(lintel_requests_total{blame="proxy"}[5m]))
            / sum by (job, instance) (rate(lintel_requests_total[5m])) > 0.01
          and sum by (job, instance) (increase(lintel_requests_total{blame="proxy"}[5m])) >= 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Lintel itself fails {{ $value | humanizePercentage }} of the requests on {{ $labels.instance }}"
          description: "GET /v1/requests/ID says why one failed."
      - alert: LintelOriginsFail
        expr: |
          sum by (job) (rate(lintel_requests_total{blame="origin"}[5m]))
            / sum by (job) (rate(lintel_requests_total[5m])) > 0.1
          and sum by (job) (increase(lintel_requests_total{blame="origin"}[5m])) >= 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Origins fail {{ $value | humanizePercentage }} of the requests to {{ $labels.job }}"
          description: "The access log names the tenants and their origins."
      - alert: LintelShedsLoad
        expr: sum by (job, instance, cause) (rate(lintel_shed_requests_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sheds requests for want of {{ $labels.cause }}"
          description: "A tenant is over its fair share of a full worker. Limit it, or add nodes."
      - alert: LintelDNSAvoidsPrimaryPool
        expr: sum by (job, tier) (rate(lintel_dns_answers_total{tier!="primary",tier!="unheard"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "DNS answers for {{ $labels.job }} come from the tier {{ $labels.tier }}"
          description: "GET /v1/dns says why each node is left out."

  - name: lintel-nodes
    rules:
      - alert: LintelNodeDown
        expr: up{job=~"lintel.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "Its workers may still serve, but get no changes."
      - alert: LintelNoWorkers
        expr: lintel_workers_up == 0 and on (job, instance) lintel_process_resident_memory_bytes{role="master"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No worker answers on {{ $labels.instance }}"
          description: "The node's log says why they end or do not start."
      - alert: LintelMasterDown
        expr: lintel_master_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The master on {{ $labels.instance }} does not answer"
          description: "The node takes no changes, and a worker that dies is not replaced."
      - alert: LintelProcessesDie
        expr: increase(lintel_process_deaths_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} processes on {{ $labels.instance }} keep dying"
          description: "The node's log has the causes, and `lintel events` what was done about them."
      - alert: LintelTenantConvicted
        expr: max by (job) (lintel_tenants_quarantined{state="convicted"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps a tenant in quarantine for killing workers"
          description: "`lintel events` names it."
      - alert: LintelAccessLogDropsLines
        expr: rate(lintel_access_log_dropped_lines_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops lines of its access log"
          description: "The disk is full, or the reader is slow or gone."

  - name: lintel-cluster
    rules:
      - alert: LintelNoLeader
        expr: max by (job) (lintel_raft_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader"
          description: "Traffic goes on; changes and purges wait. Bring back the voters, or see `lintel recover`."
      - alert: LintelNodeCutOff
        expr: lintel_raft_has_leader == 0 and on (job) max by (job) (lintel_raft_has_leader) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the leader"
          description: "It serves what it had. Check its cluster port, for TCP and UDP."
      - alert: LintelMemberDead
        expr: min by (job) (lintel_cluster_nodes{status="dead"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has a dead member"
          description: "`lintel doctor` says how much more it can lose. Start the node, or remove it with `lintel leave`."
      - alert: LintelBuildsDiffer
        expr: count by (job) (count by (job, version) (lintel_build_info)) > 1
        for: 2d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has run {{ $value }} builds for two days"
          description: "Finish with `lintel upgrade --cluster`."
      - alert: LintelBackupsFail
        expr: max by (job) (delta(lintel_backup_failures_total[30m])) > 1.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot store its backups"
          description: "GET /v1/backups has the failure."
      - alert: LintelBackupOld
        expr: time() - (max by (job) (lintel_last_backup_timestamp_seconds) > 0) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last backup of {{ $labels.job }} is {{ $value | humanizeDuration }} old"
          description: "GET /v1/backups says when the next is due."
      - alert: LintelCertificatesFail
        expr: max by (job) (lintel_acme_hosts{state="failed"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot get certificates for some hosts"
          description: "The certificate_failed events name them."
