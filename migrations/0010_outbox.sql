-- Notifications that wait to be sent. One is added in the transaction that causes it, so none is lost
-- and no call waits for a receiver. The gateway then copies it once for each destination in its file.

CREATE TABLE outbox (
    organization_id uuid NOT NULL DEFAULT current_organization() REFERENCES organizations,
    id              uuid NOT NULL DEFAULT new_id(),
    -- A fingerprint, never a URL. Empty in the row that is added first.
    destination     text NOT NULL DEFAULT '',
    kind            text NOT NULL,
    -- All that a notification may say. No foreign keys: copying a row must lock nothing that the gate locks.
    agent_key       text,
    approval_id     uuid,
    tool            text,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    attempts        integer NOT NULL DEFAULT 0,
    -- The next attempt, or the end of the present one's lease. Null once there is no more to do.
    due_at          timestamptz DEFAULT clock_timestamp(),
    outcome         text CHECK (outcome IN ('addressed', 'sent', 'dropped', 'abandoned')),
    PRIMARY KEY (id, destination, organization_id),
    CONSTRAINT due_until_settled CHECK ((due_at IS NULL) = (outcome IS NOT NULL))
);
CREATE INDEX outbox_due ON outbox (organization_id, destination, due_at) WHERE due_at IS NOT NULL;
CALL wall_off('outbox');
GRANT SELECT, INSERT (id, destination, kind, agent_key, approval_id, tool, created_at),
    UPDATE (attempts, due_at, outcome), DELETE
ON outbox TO :"service";

-- These two run as the owner and take the organization from the row, so a change made in plain SQL counts too.
CREATE FUNCTION announce_approval() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
BEGIN
    INSERT INTO outbox (organization_id, kind, agent_key, approval_id, tool)
    SELECT a.organization_id, 'approval', w.agent_key, a.id, a.tool
    FROM approvals a JOIN workloads w ON (w.organization_id, w.id) = (a.organization_id, a.workload_id)
    WHERE (a.organization_id, a.id) = (NEW.organization_id, NEW.id) AND a.status = 'pending';
    RETURN NULL;
END $$;

-- Deferred to the commit: an approval issued ahead is pending only inside its own transaction.
CREATE CONSTRAINT TRIGGER announce AFTER INSERT ON approvals DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION announce_approval();

CREATE FUNCTION announce_quarantine() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
BEGIN
    INSERT INTO outbox (organization_id, kind, agent_key) VALUES (NEW.organization_id, 'quarantine', NEW.agent_key);
    RETURN NULL;
END $$;

CREATE TRIGGER announce AFTER UPDATE OF quarantined_at ON workloads FOR EACH ROW
WHEN (OLD.quarantined_at IS NULL AND NEW.quarantined_at IS NOT NULL)
EXECUTE FUNCTION announce_quarantine();

-- A look-up past the wall, so that an idle gateway asks one question however many organizations it serves.
CREATE FUNCTION organizations_to_notify(names text[]) RETURNS TABLE (id uuid, name text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
    SELECT o.id, o.name FROM organizations o
    WHERE o.name = ANY (names) AND EXISTS (SELECT FROM outbox WHERE organization_id = o.id AND due_at <= now())
$$;

REVOKE ALL ON FUNCTION announce_approval, announce_quarantine, organizations_to_notify FROM PUBLIC;
GRANT EXECUTE ON FUNCTION organizations_to_notify TO :"service";
