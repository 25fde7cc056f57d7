# Each case has nodes or clusters on both sides of a rule, and lists every alert that fires.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: failures count by their share, and not on a node that is nearly idle
    interval: 1m
    input_series:
      - {series: 'lintel_requests_total{job="lintel",instance="bad",blame="proxy"}', values: 0+30x20}
      - {series: 'lintel_requests_total{job="lintel",instance="bad",blame="origin"}', values: 0+2000x20}
      - {series: 'lintel_requests_total{job="lintel",instance="busy",blame="proxy"}', values: 0+30x20}
      - {series: 'lintel_requests_total{job="lintel",instance="busy",blame="none"}', values: 0+9000x20}
      - {series: 'lintel_requests_total{job="lintel-idle",instance="idle",blame="proxy"}', values: 0+1x20}
      - {series: 'lintel_requests_total{job="lintel-idle",instance="idle",blame="origin"}', values: 0+1x20}
      - {series: 'lintel_shed_requests_total{job="lintel",instance="bad",cause="memory"}', values: 0+120x20}
      - {series: 'lintel_shed_requests_total{job="lintel",instance="busy",cause="memory"}', values: 0+6x20}
    promql_expr_test:
      - expr: &firing count by (alertname, job, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LintelFailsRequests",job="lintel",instance="bad"}', value: 1}
          - {labels: '{alertname="LintelOriginsFail",job="lintel"}', value: 1}
          - {labels: '{alertname="LintelShedsLoad",job="lintel",instance="bad"}', value: 1}

  - name: a restart and a witness are no trouble, and a node that stays broken is
    interval: 1m
    input_series:
      - {series: 'up{job="lintel",instance="gone"}', values: 0x20}
      - {series: 'up{job="lintel",instance="restarted"}', values: 1x19 0}
      - {series: 'up{job="other",instance="gone"}', values: 0x20}
      - {series: 'lintel_workers_up{job="lintel",instance="witness"}', values: 0x20}
      - {series: 'lintel_workers_up{job="lintel",instance="bad"}', values: 0x20}
      - {series: 'lintel_process_resident_memory_bytes{job="lintel",instance="bad",role="master"}', values: 9000x20}
      - {series: 'lintel_master_up{job="lintel",instance="stuck"}', values: 0x20}
      - {series: 'lintel_master_up{job="lintel",instance="witness"}', values: 1x20}
      - {series: 'lintel_process_deaths_total{job="lintel",instance="bad",role="worker"}', values: 0+1x20}
      - {series: 'lintel_process_deaths_total{job="lintel",instance="restarted",role="worker"}', values: 7x10 0x5 1x3}
      - {series: 'lintel_access_log_dropped_lines_total{job="lintel",instance="bad"}', values: 0+5x20}
      - {series: 'lintel_access_log_dropped_lines_total{job="lintel",instance="restarted"}', values: 0x17 5x2}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LintelNodeDown",job="lintel",instance="gone"}', value: 1}
          - {labels: '{alertname="LintelNoWorkers",job="lintel",instance="bad"}', value: 1}
          - {labels: '{alertname="LintelMasterDown",job="lintel",instance="stuck"}', value: 1}
          - {labels: '{alertname="LintelProcessesDie",job="lintel",instance="bad"}', value: 1}
          - {labels: '{alertname="LintelAccessLogDropsLines",job="lintel",instance="bad"}', value: 1}

  - name: a cluster with no leader is one alert, and a node that is cut off is another
    interval: 1m
    input_series:
      - {series: 'lintel_raft_has_leader{job="lintel-lost",instance="a"}', values: 0x20}
      - {series: 'lintel_raft_has_leader{job="lintel-lost",instance="b"}', values: 0x20}
      - {series: 'lintel_raft_has_leader{job="lintel",instance="a"}', values: 1x20}
      - {series: 'lintel_raft_has_leader{job="lintel",instance="b"}', values: 0x20}
      - {series: 'lintel_cluster_nodes{job="lintel-lost",instance="a",status="dead"}', values: 3x20}
      - {series: 'lintel_cluster_nodes{job="lintel-lost",instance="a",status="left"}', values: 0x20}
      - {series: 'lintel_dns_answers_total{job="lintel-lost",instance="a",tier="fallback"}', values: 0+9x20}
      - {series: 'lintel_dns_answers_total{job="lintel",instance="a",tier="primary"}', values: 0+9x20}
      - {series: 'lintel_tenants_quarantined{job="lintel-lost",instance="a",state="convicted"}', values: 1x20}
      - {series: 'lintel_tenants_quarantined{job="lintel",instance="a",state="confined"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LintelNoLeader",job="lintel-lost"}', value: 1}
          - {labels: '{alertname="LintelNodeCutOff",job="lintel",instance="b"}', value: 1}
          - {labels: '{alertname="LintelMemberDead",job="lintel-lost"}', value: 1}
          - {labels: '{alertname="LintelDNSAvoidsPrimaryPool",job="lintel-lost"}', value: 1}
          - {labels: '{alertname="LintelTenantConvicted",job="lintel-lost"}', value: 1}

  - name: what is left undone for days
    interval: 5m
    input_series:
      - {series: 'lintel_build_info{job="lintel-old",instance="a",version="1"}', values: 1x600}
      - {series: 'lintel_build_info{job="lintel-old",instance="b",version="2"}', values: 1x600}
      - {series: 'lintel_build_info{job="lintel",instance="a",version="2"}', values: 1x600}
      - {series: 'lintel_build_info{job="lintel",instance="b",version="2"}', values: 1x600}
      - {series: 'lintel_last_backup_timestamp_seconds{job="lintel-old",instance="a"}', values: 60x600}
      - {series: 'lintel_last_backup_timestamp_seconds{job="lintel",instance="a"}', values: 0+300x600}
      - {series: 'lintel_last_backup_timestamp_seconds{job="lintel-never",instance="a"}', values: 0x600}
      - {series: 'lintel_backup_failures_total{job="lintel-old",instance="a"}', values: 0+1x600}
      - {series: 'lintel_backup_failures_total{job="lintel",instance="a"}', values: 0x597 1x2}
      - {series: 'lintel_acme_hosts{job="lintel-old",instance="a",state="failed"}', values: 1x600}
      - {series: 'lintel_acme_hosts{job="lintel",instance="a",state="failed"}', values: 0x590 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 50h
        exp_samples:
          - {labels: '{alertname="LintelBuildsDiffer",job="lintel-old"}', value: 1}
          - {labels: '{alertname="LintelBackupOld",job="lintel-old"}', value: 1}
          - {labels: '{alertname="LintelBackupsFail",job="lintel-old"}', value: 1}
          - {labels: '{alertname="LintelCertificatesFail",job="lintel-old"}', value: 1}
