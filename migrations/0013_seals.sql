-- Following the trail in the order of `seq`, and the seals that are made by doing so.

CREATE INDEX trail_in_order ON trail (organization_id, seq);

-- Apart from the organization's own lock, because an unconfirmed stop writes its record without that one.
CREATE FUNCTION trail_order_lock() RETURNS bigint
LANGUAGE sql STABLE
RETURN hashtextextended('remit trail order ' || current_organization(), 0);

CREATE FUNCTION share_trail_order() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(remit.trail_order_lock());
    RETURN NULL;
END $$;

-- For each statement, so that the lock is held before any row draws its `seq`.
CREATE TRIGGER share_trail_order BEFORE INSERT ON trail
FOR EACH STATEMENT EXECUTE FUNCTION share_trail_order();

-- The highest `seq` at or below which nothing can still commit. Writers queue behind this while it waits, so it
-- gives up soon; and it is called in autocommit, so that a frozen gateway cannot keep the lock.
CREATE FUNCTION settled_seq(organization uuid, after bigint) RETURNS bigint
LANGUAGE plpgsql SET lock_timeout = '100ms' SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
    PERFORM set_config('remit.organization', organization::text, true);
    IF NOT EXISTS (SELECT FROM trail WHERE organization_id = organization AND seq > after) THEN
        RETURN after;
    END IF;
    PERFORM pg_advisory_xact_lock(trail_order_lock());
    RETURN (SELECT seq FROM trail WHERE organization_id = organization AND seq > after ORDER BY seq DESC LIMIT 1);
EXCEPTION WHEN lock_not_available THEN
    RETURN NULL;
END $$;

-- `line` is the signed seal as an export holds it. The other columns only find it, and are never believed.
CREATE TABLE seals (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    number          bigint NOT NULL,
    last_seq        bigint NOT NULL,
    at              timestamptz NOT NULL,
    line            text NOT NULL,
    PRIMARY KEY (organization_id, number)
);
CREATE INDEX seals_by_time ON seals (organization_id, at);
CALL wall_off('seals');
GRANT SELECT, INSERT (number, last_seq, at, line) ON seals TO :"service";

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON seals
FOR EACH ROW EXECUTE FUNCTION refuse_change('seals are append-only');
CREATE TRIGGER never_truncated BEFORE TRUNCATE ON seals
EXECUTE FUNCTION refuse_change('seals are append-only');

-- For each month that the owner has archived, the signed statement that says so. It is not only a record of the
-- trail, because that record's own month may be archived in turn.
CREATE TABLE archived_months (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    month           text NOT NULL,
    line            text NOT NULL,
    PRIMARY KEY (organization_id, month)
);
CALL wall_off('archived_months');
GRANT SELECT ON archived_months TO :"service";

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON archived_months
FOR EACH ROW EXECUTE FUNCTION refuse_change('statements of archiving are append-only');
CREATE TRIGGER never_truncated BEFORE TRUNCATE ON archived_months
EXECUTE FUNCTION refuse_change('statements of archiving are append-only');
