-- Signals, and what they are computed with. The gate reads none of these tables, and none has a foreign key
-- to a workload: writing them must lock nothing that the gate locks.

ALTER TABLE workloads ADD COLUMN schedule text;
GRANT UPDATE (schedule) ON workloads TO :"service";

ALTER TABLE outbox ADD COLUMN signal text;
GRANT INSERT (signal) ON outbox TO :"service";

-- How far an organization's trail has been read, and which gateway reads on.
CREATE TABLE signal_cursors (
    organization_id uuid PRIMARY KEY DEFAULT current_organization() REFERENCES organizations,
    seq             bigint NOT NULL DEFAULT 0,
    -- The latest time among the records last read.
    at              timestamptz NOT NULL DEFAULT clock_timestamp(),
    holder          uuid,
    held_until      timestamptz NOT NULL DEFAULT '-infinity'
);
CALL wall_off('signal_cursors');
GRANT SELECT, INSERT (holder, held_until), UPDATE (seq, at, holder, held_until) ON signal_cursors TO :"service";

-- What is in the trail already is no news.
INSERT INTO signal_cursors (organization_id, seq)
SELECT o.id, coalesce((SELECT max(seq) FROM trail WHERE organization_id = o.id), 0) FROM organizations o;

CREATE TABLE signals (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    id              uuid NOT NULL DEFAULT new_id(),
    agent_id        uuid NOT NULL,
    kind            text NOT NULL,
    -- The tool, network or schedule that tells signals of one kind apart.
    subject         text NOT NULL,
    at              timestamptz NOT NULL,
    last_seen_at    timestamptz NOT NULL,
    evidence        jsonb NOT NULL,
    reviewed_at     timestamptz,
    reviewed_by     text,
    note            text,
    PRIMARY KEY (organization_id, id),
    CONSTRAINT reviews_are_signed CHECK ((reviewed_at IS NULL) = (reviewed_by IS NULL))
);
CREATE INDEX signals_by_agent ON signals (agent_id, id);
CREATE INDEX signals_lately ON signals (agent_id, at);
CREATE INDEX signals_unreviewed ON signals (organization_id, last_seen_at) WHERE reviewed_at IS NULL;
CALL wall_off('signals');
GRANT SELECT, INSERT (agent_id, kind, subject, at, last_seen_at, evidence),
    UPDATE (last_seen_at, evidence, reviewed_at, reviewed_by, note)
ON signals TO :"service";

-- Allowed calls, in buckets of ten minutes. The spare room lets a count be updated in place. An index by
-- time would tempt the planner to read every agent's buckets for each agent.
CREATE TABLE activity (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    agent_id        uuid NOT NULL,
    bucket          timestamptz NOT NULL,
    calls           integer NOT NULL,
    PRIMARY KEY (agent_id, bucket, organization_id)
) WITH (fillfactor = 90);
CALL wall_off('activity');
GRANT SELECT, INSERT, UPDATE (calls), DELETE ON activity TO :"service";

CREATE TABLE networks (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    agent_id        uuid NOT NULL,
    network         text NOT NULL,
    last_seen_at    timestamptz NOT NULL,
    PRIMARY KEY (agent_id, network, organization_id)
);
CALL wall_off('networks');
GRANT SELECT, INSERT, UPDATE (last_seen_at), DELETE ON networks TO :"service";
