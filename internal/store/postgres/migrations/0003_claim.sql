-- One row of a claim's reply. Its kind is 'tick' for a ledger row written, 'lost'
-- for a run found dead, 'clock' for the time, or else why an ask came to nothing.
CREATE TYPE singletond.verdict AS (
    kind text, job integer, at timestamptz, source text, outcome text, count bigint, run bigint,
    absorbed bigint, token bigint, for_tick timestamptz, last_success timestamptz, previous text
);

CREATE FUNCTION singletond.remark(p_kind text, p_job integer, p_at timestamptz) RETURNS singletond.verdict
LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(p_kind, p_job, p_at, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)::singletond.verdict
$$;

CREATE FUNCTION singletond.report(p_kind text, p_ids bigint[]) RETURNS SETOF singletond.verdict
LANGUAGE sql STABLE AS $$
    SELECT p_kind, l.job_id, l.at, l.source, l.outcome, l.count, l.run_id,
           l.absorbed, l.token, l.for_tick, j.last_success_tick, j.last_state
    FROM unnest(p_ids) AS wanted (id)
    JOIN singletond.ledger l ON l.id = wanted.id JOIN singletond.jobs j ON j.id = l.job_id
$$;

-- Adds ticks to the tally of the latest run of a locked job, and returns the total.
CREATE FUNCTION singletond.absorb(j singletond.jobs, p_count bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    v_total bigint;
BEGIN
    UPDATE singletond.ledger SET absorbed = absorbed + p_count WHERE id = j.run_id RETURNING absorbed INTO v_total;
    -- The run ended believing that it had absorbed nothing.
    IF j.follow_up AND j.holder IS NULL AND v_total = p_count THEN
        INSERT INTO singletond.ledger (job_id, at, source, outcome)
        VALUES (j.id, clock_timestamp(), 'follow_up', 'pending');
        PERFORM pg_notify('singletond_jobs', '');
    END IF;
    RETURN v_total;
END $$;

-- Decides the pending kick-offs of a locked job, oldest first, and starts an
-- @always job. It returns the rows decided, and whether it started a run or would
-- have if p_may_start.
CREATE FUNCTION singletond.decide_kickoffs(
    p_holder bigint, p_replica text, p_job integer, p_ttl interval, p_remote boolean, p_waits boolean,
    p_may_start boolean, p_limit integer, OUT decided bigint[], OUT runnable boolean
) LANGUAGE plpgsql AS $$
DECLARE
    j          singletond.jobs;
    k          singletond.ledger;
    v_now      timestamptz := clock_timestamp();
    v_total    bigint;
    v_absorbed bigint := 0;
    v_paused   bigint := 0;
BEGIN
    decided := '{}';
    runnable := false;
    SELECT * INTO j FROM singletond.jobs WHERE id = p_job;
    IF p_ttl = '0' THEN
        -- Not this replica's job. If it is nobody's, its kick-offs are held like those of a paused job.
        IF NOT j.retired OR j.config IN (SELECT config FROM singletond.live_replicas) THEN
            RETURN;
        END IF;
        j.paused_by_file := true;
    END IF;

    IF j.always AND j.holder IS NULL AND p_may_start AND NOT j.paused_by_file
       AND coalesce(greatest(j.paused_until, j.restart_at) <= v_now, true)
       AND NOT EXISTS (SELECT FROM singletond.ledger WHERE job_id = p_job AND outcome = 'pending') THEN
        INSERT INTO singletond.ledger (job_id, at, source, outcome) VALUES (p_job, v_now, 'always', 'pending');
    END IF;

    FOR k IN SELECT * FROM singletond.ledger WHERE job_id = p_job AND outcome = 'pending' ORDER BY at, id LIMIT p_limit
    LOOP
        IF j.paused_by_file OR k.at < j.paused_until THEN
            UPDATE singletond.ledger SET outcome = 'paused', replica = p_replica, decided_at = v_now WHERE id = k.id;
            v_paused := v_paused + 1;
        -- A kick-off from SQL may have committed long after its time, and a lost run
        -- may have died long before its end: then only a live lease absorbs.
        ELSIF j.holder IS NOT NULL OR (k.at < j.ended_at AND k.source <> 'sql' AND j.last_state <> 'lost') THEN
            v_total := singletond.absorb(j, 1);
            v_absorbed := v_absorbed + 1;
            UPDATE singletond.ledger
            SET outcome = 'absorbed', replica = p_replica, decided_at = v_now, run_id = j.run_id, absorbed = v_total
            WHERE id = k.id;
            j.last_kickoff := greatest(j.last_kickoff, CASE WHEN k.source = 'sql' THEN v_now ELSE k.at END);
        ELSE
            runnable := true;
            EXIT WHEN NOT p_may_start;
            UPDATE singletond.jobs
            SET holder = p_holder, token = token + 1, run_id = k.id, lease_expires = v_now + p_ttl,
                remote = p_remote, cancel_requested = false
            WHERE id = p_job RETURNING * INTO j;
            UPDATE singletond.ledger
            SET outcome = 'ran', replica = p_replica, decided_at = v_now, run_id = id, token = j.token, absorbed = 0,
                attempts = 1, state = CASE WHEN p_waits THEN 'waiting' ELSE 'running' END
            WHERE id = k.id;
        END IF;
        decided := decided || k.id;
    END LOOP;
    IF v_absorbed + v_paused > 0 THEN
        UPDATE singletond.jobs
        SET last_kickoff = j.last_kickoff, absorbed_ticks = absorbed_ticks + v_absorbed, paused_ticks = paused_ticks + v_paused
        WHERE id = p_job;
    END IF;
END $$;

-- Decides a batch of asks, whose parts come in parallel arrays. A replica that
-- finds its ticks already decided locks and writes nothing.
CREATE FUNCTION singletond.claim(
    p_holder bigint, p_replica text, p_number bigint, p_capacity integer, p_kickoff_limit integer,
    p_jobs integer[], p_first timestamptz[], p_last timestamptz[], p_counts bigint[], p_expires timestamptz[],
    p_kickoffs boolean[], p_ttls interval[], p_remote boolean[], p_waits boolean[]
) RETURNS SETOF singletond.verdict
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
DECLARE
    j          record;
    v_now      timestamptz;
    v_unseen   boolean[] := array_fill(true, ARRAY[cardinality(p_jobs)]);
    v_starting integer[] := '{}';
    v_runs     bigint[] := '{}';
    v_kicked   integer[] := '{}';
    v_others   bigint[] := '{}';
    v_lost     bigint[] := '{}';
    v_outcome  text;
    v_id       bigint;
    v_total    bigint;
    v_ask      integer;
    v_kickoffs record;
BEGIN
    -- Held until commit, so that recover and abandon see all of this claim or none.
    IF NOT pg_try_advisory_xact_lock(p_holder) THEN
        RAISE EXCEPTION 'claim % has been withdrawn', p_number;
    END IF;
    PERFORM FROM singletond.receipts WHERE holder = p_holder AND claim < p_number;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'claim % has been withdrawn', p_number;
    END IF;

    FOR j IN
        SELECT i, id, holder, lease_expires, token, run_id, ended_at, paused_until, paused_by_file,
               decided_through, last_success_tick, last_state
        FROM generate_subscripts(p_jobs, 1) i JOIN singletond.jobs ON id = p_jobs[i]
        WHERE p_kickoffs[i] OR decided_through IS NULL OR decided_through < p_first[i]
        FOR NO KEY UPDATE OF jobs SKIP LOCKED
    LOOP
        v_now := clock_timestamp();
        v_ask := j.i;
        v_unseen[v_ask] := false;

        IF j.lease_expires <= v_now THEN
            PERFORM FROM singletond.finish(j.holder, true, ARRAY[j.id], ARRAY[j.run_id], ARRAY[j.token], '{lost}',
                ARRAY[j.lease_expires], '{NULL}', '{NULL}', '{its replica vanished}');
            v_lost := v_lost || j.run_id;
            SELECT holder, ended_at, paused_until, last_state
            INTO j.holder, j.ended_at, j.paused_until, j.last_state FROM singletond.jobs WHERE id = j.id;
        END IF;
        IF p_kickoffs[v_ask] THEN
            v_kicked := v_kicked || v_ask;
        END IF;
        CONTINUE WHEN p_counts[v_ask] = 0;

        v_outcome := CASE
            WHEN p_first[v_ask] <= j.decided_through THEN 'decided'
            WHEN p_last[v_ask] > v_now THEN 'early'
            WHEN j.paused_by_file OR p_last[v_ask] < j.paused_until THEN 'paused'
            WHEN p_first[v_ask] < j.paused_until THEN 'straddles'
            WHEN j.holder IS NOT NULL OR p_last[v_ask] < j.ended_at THEN 'absorbed'
            WHEN p_first[v_ask] < j.ended_at THEN 'straddles'
            WHEN p_counts[v_ask] > 1 OR p_expires[v_ask] <= v_now THEN 'missed'
            WHEN p_capacity = 0 THEN 'full'
            ELSE 'ran' END;

        IF v_outcome = 'ran' THEN
            v_id := nextval('singletond.ledger_id_seq');
            v_starting := array_append(v_starting, v_ask);
            v_runs := array_append(v_runs, v_id);
            p_capacity := p_capacity - 1;
            RETURN NEXT ROW('tick', j.id, p_first[v_ask], 'schedule', 'ran', 1, v_id, 0, j.token + 1, NULL,
                            j.last_success_tick, j.last_state)::singletond.verdict;
        ELSIF v_outcome IN ('paused', 'absorbed', 'missed') THEN
            v_total := NULL;
            IF v_outcome = 'absorbed' THEN
                SELECT singletond.absorb(jobs, p_counts[v_ask]) INTO v_total FROM singletond.jobs WHERE id = j.id;
            END IF;
            UPDATE singletond.jobs
            SET decided_through = p_last[v_ask], missed_at = CASE WHEN v_outcome = 'missed' THEN v_now ELSE missed_at END,
                absorbed_ticks = absorbed_ticks + p_counts[v_ask] * (v_outcome = 'absorbed')::integer,
                paused_ticks   = paused_ticks + p_counts[v_ask] * (v_outcome = 'paused')::integer,
                missed_ticks   = missed_ticks + p_counts[v_ask] * (v_outcome = 'missed')::integer
            WHERE id = j.id;
            INSERT INTO singletond.ledger (job_id, at, last_at, count, source, outcome, replica, decided_at, run_id, absorbed)
            VALUES (j.id, p_first[v_ask], nullif(p_last[v_ask], p_first[v_ask]), p_counts[v_ask], 'schedule', v_outcome,
                    p_replica, v_now, CASE WHEN v_outcome = 'absorbed' THEN j.run_id END, v_total)
            RETURNING id INTO v_id;
            v_others := v_others || v_id;
        ELSE
            RETURN NEXT singletond.remark(v_outcome, j.id, CASE
                WHEN v_outcome = 'decided' THEN j.decided_through
                WHEN p_first[v_ask] < j.paused_until THEN j.paused_until ELSE j.ended_at END);
        END IF;
    END LOOP;

    -- Starts come by the thousand, so they are written together.
    IF cardinality(v_starting) > 0 THEN
        WITH leased AS (
            UPDATE singletond.jobs
            SET holder = p_holder, token = token + 1, run_id = s.run, lease_expires = v_now + p_ttls[s.i],
                remote = p_remote[s.i], cancel_requested = false, decided_through = p_first[s.i]
            FROM unnest(v_starting, v_runs) AS s (i, run) WHERE id = p_jobs[s.i]
            RETURNING s.i, id, run_id, token)
        INSERT INTO singletond.ledger (id, run_id, job_id, at, source, outcome, replica, decided_at, token, absorbed, attempts, state)
        SELECT run_id, run_id, id, p_first[i], 'schedule', 'ran', p_replica, v_now, token, 0, 1,
               CASE WHEN p_waits[i] THEN 'waiting' ELSE 'running' END
        FROM leased;
    END IF;

    FOREACH v_ask IN ARRAY v_kicked LOOP
        v_kickoffs := singletond.decide_kickoffs(p_holder, p_replica, p_jobs[v_ask], p_ttls[v_ask], p_remote[v_ask],
                                                 p_waits[v_ask], p_capacity > 0, p_kickoff_limit);
        v_others := v_others || v_kickoffs.decided;
        p_kickoff_limit := p_kickoff_limit - cardinality(v_kickoffs.decided);
        IF v_kickoffs.runnable AND p_capacity > 0 THEN
            p_capacity := p_capacity - 1;
        ELSIF v_kickoffs.runnable THEN
            RETURN NEXT singletond.remark('full', p_jobs[v_ask], NULL);
        END IF;
        IF p_kickoff_limit = 0 THEN
            RETURN NEXT singletond.remark('locked', p_jobs[v_ask], NULL); -- there may be more: ask again
        END IF;
    END LOOP;

    IF true = ANY (v_unseen) THEN
        RETURN QUERY
            SELECT r.* FROM generate_subscripts(p_jobs, 1) i JOIN singletond.jobs ON id = p_jobs[i],
                 singletond.remark(CASE WHEN NOT p_kickoffs[i] AND p_first[i] <= decided_through
                                        THEN 'decided' ELSE 'locked' END, id, decided_through) r
            WHERE v_unseen[i];
    END IF;
    IF cardinality(v_others) + cardinality(v_lost) > 0 THEN
        RETURN QUERY SELECT * FROM singletond.report('lost', v_lost) UNION ALL SELECT * FROM singletond.report('tick', v_others);
    END IF;
    IF cardinality(v_runs) + cardinality(v_others) + cardinality(v_lost) > 0 THEN
        UPDATE singletond.receipts SET claim = p_number, decided = v_runs || v_others, lost = v_lost WHERE holder = p_holder;
    END IF;
    RETURN NEXT singletond.remark('clock', 0, clock_timestamp());
END $$;

CREATE FUNCTION singletond.recover(p_holder bigint, p_number bigint) RETURNS SETOF singletond.verdict
LANGUAGE plpgsql AS $$
DECLARE
    v_receipt singletond.receipts;
BEGIN
    PERFORM pg_advisory_xact_lock(p_holder);
    UPDATE singletond.receipts SET claim = p_number, decided = '{}', lost = '{}' WHERE holder = p_holder AND claim < p_number;
    SELECT * INTO v_receipt FROM singletond.receipts WHERE holder = p_holder AND claim = p_number;
    RETURN QUERY SELECT * FROM singletond.report('lost', v_receipt.lost)
       UNION ALL SELECT * FROM singletond.report('tick', v_receipt.decided);
    RETURN NEXT singletond.remark('clock', 0, clock_timestamp());
END $$;
