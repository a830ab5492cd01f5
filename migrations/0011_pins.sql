-- The definition of each MCP tool or prompt that agents are served, and a different one that waits for an operator.

CREATE TABLE pins (
    organization_id uuid NOT NULL DEFAULT current_organization() REFERENCES organizations,
    tool            text NOT NULL,
    -- Canonical JSON. Not jsonb, which would respell numbers and refuses \u0000.
    pinned          text NOT NULL,
    pinned_at       timestamptz NOT NULL DEFAULT clock_timestamp(),
    offered         text CHECK (offered <> pinned),
    offered_at      timestamptz,
    -- These three bound what an upstream that keeps changing can add to the trail and the outbox.
    changes         integer NOT NULL DEFAULT 0,
    counted_since   timestamptz NOT NULL DEFAULT clock_timestamp(),
    announced_at    timestamptz,
    PRIMARY KEY (organization_id, tool),
    CONSTRAINT offers_are_dated CHECK ((offered IS NULL) = (offered_at IS NULL))
);
CALL wall_off('pins');
GRANT SELECT, INSERT (tool, pinned),
    UPDATE (pinned, pinned_at, offered, offered_at, changes, counted_since, announced_at)
ON pins TO :"service";
