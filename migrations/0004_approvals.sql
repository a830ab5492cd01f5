-- Approvals, and the requests that humans read before they answer.

-- Kept apart from the trail, which holds no query or body, and purged after 30 days.
CREATE TABLE stored_requests (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    workload_id     uuid NOT NULL,
    digest          text NOT NULL,
    method          text NOT NULL,
    target          text NOT NULL,
    headers         text[] NOT NULL,
    body            bytea NOT NULL,
    bytes           bigint NOT NULL,  -- of the target, the headers and the body
    stored_at       timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (workload_id, digest, organization_id),
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads
);
CREATE INDEX stored_bytes ON stored_requests (organization_id, workload_id) INCLUDE (bytes);
CALL wall_off('stored_requests');
GRANT SELECT, INSERT, UPDATE (stored_at), DELETE ON stored_requests TO :"service";

CREATE TABLE approvals (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    -- For one that a call asked for, also the id of the decision that asked.
    id              uuid NOT NULL DEFAULT new_id(),
    workload_id     uuid NOT NULL,
    -- Its owner when it asked. A later owner has no claim on it.
    delegator_id    uuid NOT NULL,
    tool            text NOT NULL,
    permission      text,
    resource        text NOT NULL,
    digest          text,
    purpose         text,
    status          text NOT NULL CHECK (status IN ('pending', 'approved', 'denied', 'spent', 'void')),
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Of the present status: the wait for a human, the time to use it, or the time that a denial holds.
    expires_at      timestamptz NOT NULL,
    token_hash      bytea UNIQUE,
    answered_by     uuid,
    answered_at     timestamptz,
    proof           text,
    note            text,
    -- Where a tool asks for two approvers, the first; the approval stays pending.
    first_approver  uuid,
    first_proof     text,
    spent_by        uuid,
    spent_digest    text,
    PRIMARY KEY (organization_id, id),
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads,
    FOREIGN KEY (organization_id, delegator_id) REFERENCES people,
    FOREIGN KEY (organization_id, answered_by) REFERENCES people,
    FOREIGN KEY (organization_id, first_approver) REFERENCES people,
    CONSTRAINT approved_with_presence
        CHECK (status NOT IN ('approved', 'spent') OR (answered_by IS NOT NULL AND proof IS NOT NULL))
);
CREATE INDEX approvals_by_workload ON approvals (workload_id, expires_at);
CREATE INDEX approvals_waiting ON approvals (expires_at) WHERE status = 'pending';
CREATE INDEX approvals_spent ON approvals (workload_id, spent_digest) WHERE status = 'spent';
CALL wall_off('approvals');
GRANT SELECT, INSERT, UPDATE (
    status, expires_at, token_hash, answered_by, answered_at, proof, note, first_approver, first_proof, spent_by,
    spent_digest
) ON approvals TO :"service";

CREATE FUNCTION note_delegator() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    SELECT delegator_id INTO NEW.delegator_id FROM remit.workloads
    WHERE organization_id = NEW.organization_id AND id = NEW.workload_id;
    RETURN NEW;
END $$;
CREATE TRIGGER delegator BEFORE INSERT ON approvals FOR EACH ROW EXECUTE FUNCTION note_delegator();

CREATE TRIGGER legal_transition BEFORE UPDATE ON approvals FOR EACH ROW
WHEN (NEW.status <> OLD.status AND (OLD.status, NEW.status) NOT IN (
    ('pending', 'approved'), ('pending', 'denied'), ('pending', 'void'),
    ('approved', 'spent'), ('approved', 'void')
))
EXECUTE FUNCTION refuse_change('an approval cannot go back to an earlier status');

-- Nothing writes 'expired': it is what the clock makes of an open approval.
CREATE FUNCTION status_now(status text, expires_at timestamptz) RETURNS text
LANGUAGE sql VOLATILE
RETURN CASE WHEN status IN ('pending', 'approved') AND expires_at <= clock_timestamp()
            THEN 'expired' ELSE status END;
