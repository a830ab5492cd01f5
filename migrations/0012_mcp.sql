-- What lets any worker take any MCP message. None of it is a record, and all of it is short-lived.

-- A call whose upstream has asked for input. Its token continues that call, once.
CREATE TABLE rounds (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    token_hash      bytea NOT NULL,
    workload_id     uuid NOT NULL,
    credential_id   uuid NOT NULL,
    digest          text NOT NULL,
    decision_id     uuid NOT NULL,
    number          integer NOT NULL,
    asked           text[] NOT NULL,
    -- The upstream's own requestState, which the agent never sees; or where the open call waits.
    state           bytea,
    address         text,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (workload_id, token_hash, organization_id),
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads
);
CALL wall_off('rounds');
GRANT SELECT, INSERT, DELETE ON rounds TO :"service";

-- A round carries on what a human approved, so whatever voids approvals ends it too.
CREATE OR REPLACE FUNCTION void_approvals(agent uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE approvals SET status = 'void'
    WHERE workload_id = agent AND status IN ('pending', 'approved') AND expires_at > now();
    DELETE FROM rounds WHERE workload_id = agent;
END;

-- Messages for a call that another worker holds. They would be of no use after a crash, so they are not logged.
CREATE UNLOGGED TABLE letters (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    credential_id   uuid NOT NULL,
    address         text NOT NULL,
    position        bigint GENERATED ALWAYS AS IDENTITY,
    body            bytea NOT NULL,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (credential_id, address, position, organization_id)
);
CALL wall_off('letters');
GRANT SELECT, INSERT, DELETE ON letters TO :"service";
