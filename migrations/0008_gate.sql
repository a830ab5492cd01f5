-- The gate's two calls: read the facts for a batch, and commit its decisions if those facts still hold.
--
-- Each is one statement in autocommit. A gateway that freezes between them holds no lock.

-- All rows that a call's authority rests on. The stamp differs once any of them has changed.
-- Every row is found by its key; LIMIT keeps the planner from trading that for a scan while tables are small.
CREATE FUNCTION standing(credential uuid)
RETURNS TABLE (c credentials, w workloads, p people, r roles, stamp text)
LANGUAGE sql STABLE AS $$
    SELECT c.found, w.found, p.found, r.found, concat_ws(' ', c.version, w.version, p.version, r.version)
    FROM (SELECT x AS found, x.version, x.workload_id FROM credentials x WHERE id = credential LIMIT 1) c
    CROSS JOIN LATERAL (
        SELECT x AS found, x.version, x.delegator_id FROM workloads x WHERE id = c.workload_id LIMIT 1
    ) w
    LEFT JOIN LATERAL (SELECT x AS found, x.version, x.role FROM people x WHERE id = w.delegator_id LIMIT 1) p ON true
    LEFT JOIN LATERAL (SELECT x AS found, x.version FROM roles x WHERE name = p.role LIMIT 1) r ON true
$$;

-- The one that is named, if it is this agent's. If none is named, the credential's newest.
CREATE FUNCTION session_for(agent uuid, credential uuid, named uuid) RETURNS SETOF sessions
LANGUAGE sql STABLE AS $$
    (SELECT * FROM sessions WHERE named IS NOT NULL AND id = named AND workload_id = agent)
    UNION ALL
    (SELECT * FROM sessions WHERE credential_id = credential AND named IS NULL ORDER BY created_at DESC LIMIT 1)
    LIMIT 1
$$;

-- The JSON that these functions build is what `Facts` in gateway/core/model.py describes.
CREATE FUNCTION person_fact(p people, r roles) RETURNS json
LANGUAGE sql STABLE
RETURN CASE WHEN p.id IS NOT NULL THEN json_build_object(
    'id', p.id, 'email', p.email, 'role', p.role, 'permissions', r.permissions,
    'offboarded', p.offboarded_at IS NOT NULL
) END;

-- The approvals that could bear on a call, and how many of the agent's are open.
CREATE TYPE approval_query AS (tool text, resource text, digest text, token_hash bytea, awaited uuid);

CREATE FUNCTION approval_facts(agent uuid, q approval_query) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(json_build_object(
            'id', a.id, 'status', status_now(a.status, a.expires_at), 'tool', a.tool, 'resource', a.resource,
            'digest', a.digest, 'expires_at', a.expires_at, 'proof', a.proof, 'note', a.note,
            'named', coalesce(a.token_hash = q.token_hash OR a.id = q.awaited, false),
            'approver', (
                SELECT person_fact(p, r) FROM people p JOIN roles r ON r.name = p.role WHERE p.id = a.answered_by
            ),
            'first_approver', (
                SELECT person_fact(p, r) FROM people p JOIN roles r ON r.name = p.role WHERE p.id = a.first_approver
            ),
            'first_proof', a.first_proof
        ) ORDER BY a.id), '[]')
        FROM approvals a
        WHERE a.workload_id = agent AND a.id = ANY (q.awaited || ARRAY(
            SELECT id FROM approvals WHERE token_hash = q.token_hash
            UNION ALL
            -- One that lapsed within the hour is included, so that the agent can be told.
            (SELECT id FROM approvals
             WHERE workload_id = agent AND expires_at > now() - interval '1 hour'
               AND status IN ('pending', 'approved', 'denied')
               AND tool = q.tool AND resource = q.resource AND (digest IS NULL OR digest = q.digest)
             ORDER BY status = 'denied' AND expires_at > now() DESC, expires_at DESC LIMIT 100)
        ))
    );
END $$;

CREATE FUNCTION open_approvals(agent uuid) RETURNS bigint
LANGUAGE sql VOLATILE
RETURN (SELECT count(*) FROM approvals WHERE workload_id = agent AND expires_at > now() AND status = 'pending');

-- Allowed calls to tools with limits, numbered without gaps: one row for each batch. Any window is two look-ups.
CREATE TABLE uses (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    counted_for     uuid NOT NULL,  -- an agent or a session
    tool            text NOT NULL,
    at              timestamptz NOT NULL,
    before          bigint NOT NULL,
    after           bigint NOT NULL,
    PRIMARY KEY (counted_for, tool, at, organization_id)
);
CALL wall_off('uses');
GRANT SELECT, INSERT, DELETE ON uses TO :"service";

CREATE FUNCTION last_use(who uuid, what text) RETURNS SETOF uses
LANGUAGE sql STABLE AS $$
    SELECT * FROM uses WHERE counted_for = who AND tool = what ORDER BY at DESC LIMIT 1
$$;

-- No row if there was none.
CREATE FUNCTION uses_since(who uuid, what text, since timestamptz) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT (SELECT after FROM last_use(who, what)) - before
    FROM uses WHERE counted_for = who AND tool = what AND at > since ORDER BY at LIMIT 1
$$;

CREATE TYPE limit_query AS (seconds integer, per_session boolean);

CREATE TYPE facts_query AS (
    credential uuid, secret_hash bytea, session uuid, tools_named_like text, tool text, path text,
    approvals approval_query, limits limit_query[]
);

-- One row for each query, in order.
CREATE FUNCTION gate_read(organization uuid, queries facts_query[])
RETURNS TABLE (facts json, stamp text, approvals_stamp text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
BEGIN
    PERFORM set_config('remit.organization', organization::text, true);
    RETURN QUERY
    SELECT json_build_object(
               'now', moment,
               'credential', json_build_object(
                   'prefix', (t.c).prefix, 'kind', (t.c).kind, 'writes_enabled', (t.c).writes_enabled,
                   'expires_at', least((t.c).expires_at, secret.until),
                   'revoked', (t.c).revoked_at IS NOT NULL OR coalesce(secret.until <= moment, false)
               ),
               'agent', json_build_object(
                   'id', (t.w).id, 'key', (t.w).agent_key, 'delegation', (t.w).delegation,
                   'suspended', (t.w).status <> 'active', 'quarantined', (t.w).quarantined_at IS NOT NULL,
                   'revoked', (t.w).revoked_at IS NOT NULL
               ),
               'delegator', person_fact(t.p, t.r),
               'session', CASE WHEN s.id IS NOT NULL THEN json_build_object(
                   'id', s.id, 'purpose', s.purpose, 'expires_at', s.expires_at,
                   'ended', s.ended_at IS NOT NULL
               ) END,
               -- A declared tool needs only its own declaration. Any other call needs its upstream's.
               'declarations', coalesce(own.declaration, (
                   SELECT json_agg(json_build_object(
                       'tool', d.tool, 'disabled', d.disabled, 'withdrawn_at', d.withdrawn_at, 'routes', d.routes
                   ))
                   FROM declared_tools d
                   WHERE d.workload_id = (t.w).id AND starts_with(d.tool, q.tools_named_like)
               ), '[]'),
               'redirected', own.declaration IS NULL AND (
                   SELECT count(*) > 0 FROM redirects
                   WHERE workload_id = (t.w).id AND target_hash = sha256(convert_to(q.path, 'UTF8'))
                     AND expires_at > moment
               ),
               'usage', CASE WHEN q.limits IS NULL THEN '[]' ELSE (
                   SELECT json_agg(coalesce(used, 0) ORDER BY l.ordinality)
                   FROM unnest(q.limits) WITH ORDINALITY l
                   LEFT JOIN LATERAL uses_since(
                       CASE WHEN l.per_session THEN s.id ELSE (t.w).id END, q.tool, moment - l.seconds * interval '1 s'
                   ) used ON true
               ) END,
               'approvals', coalesce(approvals.found, '[]'),
               'open_approvals', CASE WHEN approvals.found IS NULL THEN 0 ELSE open_approvals((t.w).id) END
           ),
           t.stamp, encode(sha256(convert_to(approvals.found::text, 'UTF8')), 'hex')
    FROM unnest(queries) WITH ORDINALITY q
    CROSS JOIN LATERAL standing(q.credential) t
    LEFT JOIN LATERAL session_for((t.w).id, q.credential, q.session) s ON true
    CROSS JOIN LATERAL (
        SELECT CASE q.secret_hash WHEN (t.c).secret_hash THEN NULL
                                  WHEN (t.c).previous_hash THEN (t.c).previous_until
                                  ELSE moment END AS until
    ) secret
    LEFT JOIN LATERAL (
        SELECT json_build_array(json_build_object('tool', d.tool, 'disabled', d.disabled)) AS declaration
        FROM declared_tools d
        WHERE d.workload_id = (t.w).id AND d.tool = q.tool AND d.withdrawn_at IS NULL LIMIT 1
    ) own ON true
    LEFT JOIN LATERAL (
        SELECT approval_facts((t.w).id, q.approvals) AS found WHERE (q.approvals).tool IS NOT NULL
    ) approvals ON true
    ORDER BY q.ordinality;
END $$;

CREATE TYPE trail_entry AS (
    id uuid, at timestamptz, agent_id uuid, kind text, tool text, verdict text, reason text, detail json
);

-- What a decision rests on, and until when.
CREATE TYPE premise AS (
    agent_id uuid, credential uuid, stamp text, live_session uuid, until timestamptz, is_newest_session boolean
);

-- What a decision does besides being recorded: 'quarantine', 'revoke', 'spend', or 'ask' a human.
CREATE TYPE consequence AS (
    action text, agent_id uuid, decision_id uuid, approvals approval_query, approvals_stamp text,
    approval_id uuid, permission text, purpose text, expires_at timestamptz, most_open integer
);

-- For each limit of a tool, a batch's allowed calls up to the last that was held to it. A reload can make them differ.
CREATE TYPE use AS (agent_id uuid, counted_for uuid, tool text, calls integer, seconds integer, most integer);

-- Returns the agents whose facts no longer hold. None of their decisions is committed, because a later one
-- in the batch may rest on an earlier one. `late` entries rest on nothing, and may have been sent before.
CREATE FUNCTION gate_write(
    organization uuid, premises premise[], decisions trail_entry[], consequences consequence[], late trail_entry[],
    used use[]
) RETURNS text[]
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    stale  uuid[];
    todo   consequence;
    moment timestamptz;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE EXCEPTION 'the gate needs READ COMMITTED';
    END IF;
    PERFORM set_config('remit.organization', organization::text, true);
    -- Alone from the start if anything is to change: upgrading the lock would deadlock.
    PERFORM lock_organization(alone => cardinality(consequences) > 0);
    -- Batches that count calls of the same agent take turns, on any node. In one order, so that none deadlocks.
    IF cardinality(used) > 0 THEN
        PERFORM pg_advisory_xact_lock(hashtext('remit uses'), turn)
        FROM (SELECT DISTINCT uuid_hash(agent_id) AS turn FROM unnest(used) ORDER BY 1) turns;
    END IF;

    -- A statement of its own, so that its snapshot is taken after the lock was.
    stale := ARRAY(
        SELECT was.agent_id FROM unnest(premises) was
        LEFT JOIN LATERAL standing(was.credential) t ON true
        WHERE t.stamp IS DISTINCT FROM was.stamp
           OR was.until <= clock_timestamp()
           OR was.live_session IS NOT NULL AND (
               SELECT id = was.live_session AND ended_at IS NULL AND expires_at > clock_timestamp()
               FROM session_for(
                   was.agent_id, was.credential, CASE WHEN NOT was.is_newest_session THEN was.live_session END
               )
           ) IS NOT TRUE
    );
    IF cardinality(consequences) > 0 THEN
        stale := stale || ARRAY(
            SELECT x.agent_id FROM unnest(consequences) x
            WHERE x.action IN ('spend', 'ask') AND (
                encode(sha256(convert_to(approval_facts(x.agent_id, x.approvals)::text, 'UTF8')), 'hex')
                    <> x.approvals_stamp
                OR open_approvals(x.agent_id) > x.most_open
            )
        );
    END IF;

    IF cardinality(used) > 0 THEN
        moment := clock_timestamp();
        stale := stale || ARRAY(
            SELECT u.agent_id FROM unnest(used) u
            LEFT JOIN LATERAL uses_since(u.counted_for, u.tool, moment - u.seconds * interval '1 s') so_far ON true
            WHERE coalesce(so_far, 0) + u.calls > u.most
        );
        INSERT INTO uses (counted_for, tool, at, before, after)
        SELECT u.counted_for, u.tool, greatest(moment, last.at + interval '1 microsecond'),
               coalesce(last.after, 0), coalesce(last.after, 0) + u.calls
        FROM (
            SELECT counted_for, tool, max(calls) AS calls FROM unnest(used)
            WHERE agent_id <> ALL (stale) GROUP BY counted_for, tool
        ) u
        LEFT JOIN LATERAL last_use(u.counted_for, u.tool) last ON true;
    END IF;

    FOREACH todo IN ARRAY consequences LOOP
        CONTINUE WHEN todo.agent_id = ANY (stale);
        CASE todo.action
        WHEN 'quarantine' THEN
            PERFORM quarantine_workload(todo.agent_id, todo.decision_id);
        WHEN 'revoke' THEN
            PERFORM revoke_workload(todo.agent_id);
        WHEN 'spend' THEN
            UPDATE approvals
            SET status = 'spent', spent_by = todo.decision_id, spent_digest = (todo.approvals).digest
            WHERE id = todo.approval_id AND status = 'approved';
            IF NOT FOUND THEN
                RAISE EXCEPTION 'the approval was taken meanwhile' USING ERRCODE = 'serialization_failure';
            END IF;
        WHEN 'ask' THEN
            INSERT INTO approvals (id, workload_id, tool, resource, digest, permission, purpose, status, expires_at)
            VALUES (
                todo.approval_id, todo.agent_id, (todo.approvals).tool, (todo.approvals).resource,
                (todo.approvals).digest, todo.permission, todo.purpose, 'pending', todo.expires_at
            );
        END CASE;
    END LOOP;

    INSERT INTO trail (id, at, agent_id, kind, tool, verdict, reason, detail)
    SELECT * FROM unnest(decisions) WHERE agent_id <> ALL (stale);
    IF cardinality(late) > 0 THEN
        INSERT INTO trail (id, at, agent_id, kind, tool, verdict, reason, detail)
        SELECT * FROM unnest(late) ON CONFLICT DO NOTHING;
    END IF;
    RETURN stale;
END $$;
