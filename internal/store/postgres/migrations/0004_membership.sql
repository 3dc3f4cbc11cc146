-- Stores job definitions, given as a JSON array. Rows that need no change are not
-- locked; those that need one and are locked are left out of the reply.
CREATE FUNCTION singletond.register(p_program text, p_config text, p_definitions jsonb)
RETURNS TABLE (job_name text, job integer, ticks_after timestamptz)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
DECLARE
    d     record;
    j     record;
    v_now timestamptz := clock_timestamp();
BEGIN
    -- In name order, so that replicas adding the same jobs cannot deadlock.
    FOR d IN SELECT * FROM jsonb_to_recordset(p_definitions) AS (
        name text, description text, kind text, schedule text, always boolean, follow_up boolean,
        paused boolean, on_lost text, after text[]) ORDER BY name COLLATE "C"
    LOOP
        job_name := d.name;
        SELECT id, greatest(decided_through, schedule_since) AS since, config = p_config AND NOT retired AS current
        INTO j FROM singletond.jobs WHERE name = d.name;
        IF NOT FOUND THEN
            INSERT INTO singletond.jobs (name, description, kind, schedule, schedule_since, always, follow_up,
                                         paused_by_file, on_lost, program, config)
            VALUES (d.name, d.description, d.kind, d.schedule, v_now, d.always, d.follow_up,
                    d.paused, d.on_lost, p_program, p_config)
            ON CONFLICT DO NOTHING RETURNING id, schedule_since INTO job, ticks_after;
            CONTINUE WHEN NOT FOUND;
        ELSIF j.current THEN
            job := j.id;
            ticks_after := j.since;
            RETURN NEXT;
            CONTINUE;
        ELSE
            UPDATE singletond.jobs
            SET description = d.description, kind = d.kind, schedule = d.schedule, always = d.always,
                follow_up = d.follow_up, paused_by_file = d.paused, on_lost = d.on_lost,
                program = p_program, config = p_config, retired = false,
                -- A changed schedule has missed nothing, nor has a job that was taken out for a time.
                schedule_since = CASE
                    WHEN schedule <> d.schedule OR (retired AND config NOT IN (SELECT config FROM singletond.live_replicas))
                    THEN v_now ELSE schedule_since END,
                paused_until = greatest(paused_until, CASE WHEN paused_by_file AND NOT d.paused THEN v_now END)
            WHERE id = (SELECT id FROM singletond.jobs WHERE id = j.id FOR NO KEY UPDATE SKIP LOCKED)
            RETURNING id, greatest(decided_through, schedule_since) INTO job, ticks_after;
            CONTINUE WHEN NOT FOUND;
            DELETE FROM singletond.followers WHERE job_id = job;
        END IF;
        IF d.after IS NOT NULL THEN
            INSERT INTO singletond.followers SELECT DISTINCT job, unnest(d.after);
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;

-- A replica's heartbeat, and all that it cannot learn from its timers. It scans the
-- jobs: an index on their leases would cost every start and every renewal more.
CREATE FUNCTION singletond.poll(
    p_holder bigint, p_draining boolean,
    OUT clock timestamptz, OUT wanted integer[], OUT strays integer[], OUT stray_names text[],
    OUT cancelled bigint[], OUT place bigint, OUT peers bigint, OUT outdated boolean
) LANGUAGE plpgsql SET jit = off SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    me    singletond.replicas;
    j     record;
BEGIN
    SELECT * INTO me FROM singletond.replicas WHERE holder = p_holder;
    IF me.draining <> p_draining OR me.last_seen NOT BETWEEN v_now - interval '4.5 seconds' AND v_now THEN
        UPDATE singletond.replicas SET last_seen = v_now, draining = p_draining WHERE holder = p_holder;
    END IF;
    SELECT count(*) FILTER (WHERE holder < p_holder), count(*) INTO place, peers
    FROM singletond.live_replicas WHERE config = me.config AND NOT draining;
    outdated := me.holder IS NULL OR NOT EXISTS (
        SELECT FROM singletond.live_replicas WHERE config = (
            SELECT config FROM singletond.replicas WHERE program = me.program ORDER BY joined_at DESC LIMIT 1));

    FOR j IN
        SELECT id, name, run_id, CASE WHEN lease_expires <= v_now THEN 'stray'
                                      WHEN holder IS NULL THEN 'wanted' ELSE 'cancelled' END AS news
        FROM singletond.jobs
        WHERE lease_expires <= v_now OR (cancel_requested AND holder = p_holder)
           OR (always AND holder IS NULL AND NOT paused_by_file AND coalesce(greatest(paused_until, restart_at) <= v_now, true))
        UNION ALL
        SELECT id, name, NULL, CASE WHEN NOT retired OR config IN (SELECT config FROM singletond.live_replicas)
                                    THEN 'wanted' ELSE 'stray' END
        FROM singletond.jobs WHERE id = ANY (ARRAY(SELECT DISTINCT job_id FROM singletond.pending_jobs()))
    LOOP
        CASE j.news
            WHEN 'wanted' THEN wanted := array_append(wanted, j.id);
            WHEN 'cancelled' THEN cancelled := array_append(cancelled, j.run_id);
            ELSE strays := array_append(strays, j.id); stray_names := array_append(stray_names, j.name);
        END CASE;
    END LOOP;
    clock := clock_timestamp();
END $$;

-- Always by index, whatever the statistics say: a plain index scan also marks the
-- entries of decided kick-offs as dead, so that the next poll passes them by.
CREATE FUNCTION singletond.pending_jobs() RETURNS TABLE (job_id integer)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
    RETURN QUERY SELECT l.job_id FROM singletond.ledger l WHERE l.outcome = 'pending' ORDER BY l.at;
END $$;

-- Kicks a job off if the caller's transaction commits, and returns the ledger row's
-- id. A role needs only USAGE on the schema and EXECUTE on this function.
CREATE FUNCTION singletond.trigger(job text, key text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v_key text := nullif(key, '');
    v_job integer;
    v_id  bigint;
BEGIN
    IF octet_length(v_key) > 512 THEN
        RAISE EXCEPTION 'the key has % bytes, and the limit is 512', octet_length(v_key) USING ERRCODE = 'invalid_parameter_value';
    END IF;
    SELECT j.id INTO v_job FROM singletond.jobs j
    WHERE j.name = job COLLATE "C" AND (NOT j.retired OR j.config IN (SELECT config FROM singletond.live_replicas));
    IF NOT FOUND THEN
        RAISE EXCEPTION 'no such job: "%"', job
        USING ERRCODE = 'undefined_object', HINT = 'A job is known once a replica has started with it.';
    END IF;
    INSERT INTO singletond.ledger (job_id, at, source, outcome, key)
    VALUES (v_job, clock_timestamp(), 'sql', 'pending', v_key) ON CONFLICT DO NOTHING RETURNING id INTO v_id;
    IF NOT FOUND THEN
        RETURN (SELECT l.id FROM singletond.ledger l WHERE l.job_id = v_job AND l.key = v_key);
    END IF;
    PERFORM pg_notify('singletond_jobs', '');
    RETURN v_id;
END $$;
REVOKE EXECUTE ON FUNCTION singletond.trigger FROM PUBLIC;
