-- The planner settings on these functions pin one plan of index look-ups, however
-- small the tables were when a connection first planned them.

-- Records how runs ended, frees their leases and writes the kick-offs that follow.
-- A run that a claim marked lost takes its holder's real result when that arrives.
CREATE FUNCTION singletond.finish(
    p_holder bigint, p_swept boolean, p_jobs integer[], p_runs bigint[], p_tokens bigint[], p_states text[],
    p_ends timestamptz[], p_attempts integer[], p_exit_codes integer[], p_errors text[]
) RETURNS TABLE (run bigint, final_state text, absorbed_ticks bigint, was_swept boolean)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
DECLARE
    v_locked integer[];
    v_now    timestamptz;
    v_ended  record;
BEGIN
    SELECT array_agg(i) INTO v_locked FROM (
        SELECT i FROM generate_subscripts(p_jobs, 1) i JOIN singletond.jobs j ON j.id = p_jobs[i]
        FOR NO KEY UPDATE OF j SKIP LOCKED) locked;
    v_now := clock_timestamp();

    FOR v_ended IN
        WITH recorded AS (
            UPDATE singletond.ledger l
            SET state = p_states[i], attempts = coalesce(p_attempts[i], l.attempts),
                exit_code = p_exit_codes[i], error = nullif(p_errors[i], ''),
                finished_at = greatest(l.decided_at, least(p_ends[i], v_now, l.finished_at)),
                swept = coalesce(l.swept, nullif(p_swept, false))
            FROM unnest(v_locked) i
            WHERE l.id = p_runs[i] AND l.token = p_tokens[i] AND l.job_id + 0 = p_jobs[i]
              AND CASE WHEN l.finished_at IS NULL
                       THEN (SELECT holder FROM singletond.jobs WHERE id = p_jobs[i]) = p_holder
                       ELSE l.swept AND l.state = 'lost' AND p_states[i] <> 'lost' END
            RETURNING l.id, l.job_id, l.state, l.decided_at, l.finished_at, l.absorbed, l.source, l.for_tick,
                      coalesce(l.for_tick, l.at) AS tick,
                      l.for_tick IS NOT NULL AND l.source <> 'retry' AS backfill,
                      l.swept IS NOT NULL AND NOT p_swept AS late,
                      l.state <> 'cancelled' AND l.finished_at < l.decided_at + interval '10 seconds' AS quick
        ), freed AS (
            UPDATE singletond.jobs j
            SET holder        = CASE WHEN r.late THEN j.holder END,
                lease_expires = CASE WHEN r.late THEN j.lease_expires END,
                ended_at      = CASE WHEN r.late THEN j.ended_at ELSE r.finished_at END,
                last_state    = CASE WHEN j.run_id = r.id THEN r.state ELSE j.last_state END,
                last_success_at   = greatest(j.last_success_at, CASE WHEN r.state = 'succeeded' THEN r.finished_at END),
                last_success_tick = greatest(j.last_success_tick,
                                             CASE WHEN r.state = 'succeeded' AND NOT r.backfill THEN r.tick END),
                failed_runs = j.failed_runs + (NOT r.late AND r.state NOT IN ('succeeded', 'cancelled'))::integer,
                lost_at     = CASE WHEN r.state = 'lost' THEN v_now ELSE j.lost_at END,
                longest_success = greatest(j.longest_success, CASE WHEN r.state = 'succeeded'
                                           THEN floor(date_part('epoch', r.finished_at - r.decided_at))::bigint END),
                quick_exits = CASE WHEN j.always AND r.quick THEN least(j.quick_exits + 1, 10) ELSE 0 END,
                restart_at  = CASE WHEN j.always AND r.quick AND r.state <> 'lost'
                                   THEN v_now + least(2 ^ j.quick_exits / 2, 60) * interval '1 second' END
            FROM recorded r WHERE j.id = r.job_id
            RETURNING r.*, j.name, j.always,
                      CASE WHEN r.state = 'lost' THEN j.on_lost ELSE 'continue' END AS policy,
                      -- A kick-off absorbed after the true end was never seen by the run.
                      NOT r.late AND NOT j.always AND coalesce(
                          j.follow_up AND r.absorbed > 0 OR j.last_kickoff > r.finished_at, false) AS follow_up,
                      r.state = 'succeeded'
                          AND (SELECT true FROM singletond.followers WHERE upstream = j.name LIMIT 1) AS followed
        )
        SELECT * FROM freed WHERE always OR follow_up OR followed OR policy <> 'continue'
    LOOP
        IF v_ended.policy = 'hold' THEN
            UPDATE singletond.jobs
            SET paused_until = '9999-01-01 00:00:00+00', pause_reason = format('run %s was lost', v_ended.id)
            WHERE id = v_ended.job_id;
            INSERT INTO singletond.audit (at, actor, action, job, detail)
            VALUES (v_now, 'on_lost', 'pause', v_ended.name, format('run %s was lost', v_ended.id));
        ELSIF v_ended.policy = 'retry' THEN
            -- A backfill keeps its source, which is what marks it as one.
            INSERT INTO singletond.ledger (job_id, at, source, outcome, for_tick)
            VALUES (v_ended.job_id, v_now, CASE WHEN v_ended.backfill THEN v_ended.source ELSE 'retry' END,
                    'pending', v_ended.tick);
        ELSIF v_ended.follow_up THEN
            INSERT INTO singletond.ledger (job_id, at, source, outcome)
            VALUES (v_ended.job_id, v_now, 'follow_up', 'pending');
        END IF;
        IF v_ended.followed THEN
            INSERT INTO singletond.ledger (job_id, at, source, outcome)
            SELECT j.id, v_now, 'after', 'pending'
            FROM singletond.followers f JOIN singletond.jobs j ON j.id = f.job_id
            WHERE f.upstream = v_ended.name
              AND (NOT j.retired OR j.config IN (SELECT config FROM singletond.live_replicas));
        END IF;
        PERFORM pg_notify('singletond_jobs', '');
    END LOOP;

    RETURN QUERY
        SELECT p_runs[i], coalesce(l.state, 'lost'), coalesce(l.absorbed, 0), coalesce(l.swept, false)
        FROM unnest(v_locked) i
        LEFT JOIN singletond.ledger l ON l.id = p_runs[i] AND l.token = p_tokens[i] AND l.finished_at IS NOT NULL;
END $$;

-- The last statement of a sql job's own transaction: its effects commit only
-- together with its recorded success.
CREATE FUNCTION singletond.seal(p_holder bigint, p_job integer, p_run bigint, p_token bigint, p_attempt integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_expires timestamptz;
BEGIN
    SELECT lease_expires INTO v_expires FROM singletond.jobs
    WHERE id = p_job AND holder = p_holder AND token = p_token FOR NO KEY UPDATE;
    PERFORM FROM singletond.ledger WHERE id = p_run AND attempts = p_attempt AND finished_at IS NULL FOR NO KEY UPDATE;
    IF NOT FOUND OR v_expires IS NULL OR v_expires <= clock_timestamp() THEN
        RAISE EXCEPTION 'run % no longer holds its lease, so its work is rolled back', p_run;
    END IF;
    PERFORM FROM singletond.finish(p_holder, false, ARRAY[p_job], ARRAY[p_run], ARRAY[p_token], '{succeeded}',
                                   ARRAY[clock_timestamp()], ARRAY[p_attempt], '{NULL}', '{NULL}');
END $$;

CREATE FUNCTION singletond.renew(p_holder bigint, p_jobs integer[], p_tokens bigint[], p_ttls interval[])
RETURNS TABLE (place integer, renewed boolean)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
BEGIN
    RETURN QUERY
        WITH locked AS MATERIALIZED (
            SELECT i, j.id FROM generate_subscripts(p_jobs, 1) i JOIN singletond.jobs j ON j.id = p_jobs[i]
            WHERE j.holder = p_holder AND j.token = p_tokens[i] AND j.lease_expires > clock_timestamp()
            FOR NO KEY UPDATE OF j SKIP LOCKED)
        UPDATE singletond.jobs j SET lease_expires = greatest(j.lease_expires, clock_timestamp() + p_ttls[locked.i])
        FROM locked WHERE j.id = locked.id
        RETURNING locked.i, true;
    RETURN QUERY
        SELECT i, false FROM generate_subscripts(p_jobs, 1) i
        WHERE NOT EXISTS (SELECT FROM singletond.jobs j WHERE j.id = p_jobs[i]
            AND j.holder = p_holder AND j.token = p_tokens[i] AND j.lease_expires > clock_timestamp());
END $$;

-- Returns whether every lease that it should end has ended.
CREATE FUNCTION singletond.abandon(p_holder bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(p_holder); -- waits for a claim in progress
    UPDATE singletond.receipts SET claim = 9223372036854775807 WHERE holder = p_holder;
    UPDATE singletond.replicas SET stopped = true WHERE holder = p_holder;
    UPDATE singletond.jobs SET lease_expires = least(lease_expires, clock_timestamp())
    WHERE id IN (SELECT id FROM singletond.jobs WHERE holder = p_holder AND NOT remote FOR NO KEY UPDATE SKIP LOCKED);
    PERFORM pg_notify('singletond_jobs', '');
    RETURN NOT EXISTS (
        SELECT FROM singletond.jobs WHERE holder = p_holder AND NOT remote AND lease_expires > clock_timestamp());
END $$;
