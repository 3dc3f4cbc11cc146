# The job rules read gauges that come from the database, so they hold across restarts
# and for a job of any interval. Absorbed ticks never alert.
groups:
  - name: singletond
    rules:
      - alert: SingletondJobFailing
        expr: max by (job_name) (singletond_job_failing{state!="lost"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} has failed, and not succeeded since"
          runbook: docs/runbooks.md#singletondjobfailing

      - alert: SingletondJobOverdue
        expr: max by (job_name) (singletond_job_overdue_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: "No replica is taking {{ $labels.job_name }}"
          runbook: docs/runbooks.md#singletondjoboverdue

      # These two fire for half an hour, and then until the job next succeeds.
      - alert: SingletondTicksMissed
        expr: |
          max by (job_name) (singletond_job_last_missed_timestamp_seconds)
            > clamp_max(max by (job_name) (singletond_job_last_success_timestamp_seconds), time() - 1800)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has missed ticks"
          runbook: docs/runbooks.md#singletondticksmissed

      - alert: SingletondRunLost
        expr: |
          max by (job_name) (singletond_job_last_lost_timestamp_seconds)
            > clamp_max(max by (job_name) (singletond_job_last_success_timestamp_seconds), time() - 1800)
          unless on (job_name) singletond_job_always
        labels: {severity: critical}
        annotations:
          summary: "A run of {{ $labels.job_name }} was lost, and its outcome is unknown"
          runbook: docs/runbooks.md#singletondrunlost

      # The six hours cover a first month end, for which there is no record yet.
      - alert: SingletondJobOverrunning
        expr: |
          max by (job_name) (singletond_job_run_seconds * singletond_job_running) > 6 * 3600
          unless max by (job_name) (singletond_job_run_seconds) <= 2 * max by (job_name) (singletond_job_longest_success_seconds)
          unless on (job_name) singletond_job_always
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has run for over six hours, and twice as long as any good run"
          runbook: docs/runbooks.md#singletondjoboverrunning

      - alert: SingletondDatabaseDown
        expr: max by (instance) (singletond_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use the database"
          runbook: docs/runbooks.md#singletonddatabasedown

      - alert: SingletondReloadFailed
        expr: max by (instance) (singletond_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has refused its new configuration"
          runbook: docs/runbooks.md#singletondreloadfailed

      - alert: SingletondConfigsDiffer
        expr: max(singletond_configs_differ) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The replicas disagree on their jobs
          runbook: docs/runbooks.md#singletondconfigsdiffer

      - alert: SingletondNoReplicaUp
        expr: absent(singletond_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica is up, so nothing runs
          runbook: docs/runbooks.md#singletondnoreplicaup
