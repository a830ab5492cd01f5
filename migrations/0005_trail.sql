-- The trail: append-only by grants and by triggers, in one partition a month.
--
-- Ids are UUIDv7, so a range of ids is a range of time. A decision's id is even, and its outcome's is the
-- next one up: an outcome is found without an index, and there can be only one.

CREATE SEQUENCE trail_order CACHE 1;
GRANT USAGE ON SEQUENCE trail_order TO :"service";

CREATE TABLE trail (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    id              uuid NOT NULL,
    -- Drawn under the organization's lock, so it orders each allow against each narrowing.
    seq             bigint NOT NULL DEFAULT nextval('trail_order'),
    at              timestamptz NOT NULL,
    agent_id        uuid,
    kind            text NOT NULL,
    tool            text,
    verdict         text,
    reason          text,
    -- json, not jsonb: the bytes stay as they were written, numbers included.
    detail          json NOT NULL,
    PRIMARY KEY (organization_id, id)
) PARTITION BY RANGE (id);
CREATE INDEX trail_by_agent ON trail (agent_id, id) WHERE kind = 'decision';
CREATE INDEX trail_by_tool ON trail (tool, organization_id, verdict, id) WHERE tool IS NOT NULL;
-- Without it, learning that a busy agent never called a busy tool takes reading all the calls of one of them.
CREATE INDEX trail_by_agent_and_tool ON trail (agent_id, tool, verdict, id) WHERE tool IS NOT NULL;
CREATE INDEX trail_refusals ON trail (verdict, organization_id, id) WHERE verdict <> 'allow';
CREATE INDEX trail_refusals_by_agent ON trail (agent_id, verdict, id) WHERE verdict <> 'allow';
CREATE INDEX trail_events ON trail (organization_id, id) WHERE kind = 'event';
CREATE INDEX trail_events_by_agent ON trail (agent_id, id) WHERE kind = 'event';
CREATE INDEX trail_repeats ON trail (agent_id, id) WHERE kind = 'repeats';
CALL wall_off('trail');
GRANT SELECT, INSERT (id, at, agent_id, kind, tool, verdict, reason, detail) ON trail TO :"service";

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON trail
FOR EACH ROW EXECUTE FUNCTION refuse_change('the trail is append-only');
CREATE TRIGGER never_truncated BEFORE TRUNCATE ON trail
EXECUTE FUNCTION refuse_change('the trail is append-only');

-- No id that was made at `at` or later sorts before this one.
CREATE FUNCTION first_id(at timestamptz) RETURNS uuid
LANGUAGE sql IMMUTABLE
RETURN encode(
    int8send(greatest(floor(extract(epoch FROM at) * 1000), 0)::bigint << 16) || int8send(0), 'hex'
)::uuid;

CREATE FUNCTION outcome_id(decision_id uuid) RETURNS uuid
LANGUAGE sql IMMUTABLE
RETURN encode(set_bit(uuid_send(decision_id), 120, 1), 'hex')::uuid;

-- Makes the partition of the month that `moment` is in, unless there is one.
CREATE FUNCTION add_trail_month(moment timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, remit, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    month     timestamptz := date_trunc('month', moment);
    partition text := 'remit.trail_' || to_char(month, 'YYYY_MM');
BEGIN
    IF to_regclass(partition) IS NOT NULL THEN
        RETURN;
    END IF;
    -- PARTITION OF would block inserts behind any long reader; ATTACH does not.
    EXECUTE format('CREATE TABLE %s (LIKE trail)', partition);
    -- Addressed directly, a partition has neither its parent's policies nor its TRUNCATE trigger.
    CALL wall_off(partition::regclass);
    EXECUTE format(
        'CREATE TRIGGER never_truncated BEFORE TRUNCATE ON %s EXECUTE FUNCTION refuse_change(%L)',
        partition, 'the trail is append-only'
    );
    EXECUTE format(
        'ALTER TABLE trail ATTACH PARTITION %s FOR VALUES FROM (%L) TO (%L)',
        partition, first_id(month), first_id(month + interval '1 month')
    );
END $$;
REVOKE ALL ON FUNCTION add_trail_month FROM PUBLIC;

-- Makes this month's partition and the next two.
CREATE FUNCTION extend_trail() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp SET timezone = 'UTC' AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('remit partitions', 0));
    FOR ahead IN 0..2 LOOP
        PERFORM add_trail_month(now() + make_interval(months => ahead));
    END LOOP;
END $$;
REVOKE ALL ON FUNCTION extend_trail FROM PUBLIC;
GRANT EXECUTE ON FUNCTION extend_trail TO :"service";

SELECT extend_trail();
