-- Agents and CI jobs, with their declared tools, credentials and sessions; and the keys that people hold.

CREATE TABLE workloads (
    organization_id   uuid NOT NULL DEFAULT current_organization() REFERENCES organizations,
    id                uuid NOT NULL DEFAULT new_id(),
    agent_key         text NOT NULL,
    kind              text NOT NULL CHECK (kind IN ('agent', 'ci')),
    display_name      text NOT NULL,
    description       text NOT NULL,
    status            text NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'suspended')),
    delegator_id      uuid,
    delegation        text[] NOT NULL CHECK (strpos(array_to_string(delegation, ' '), '*') = 0),
    -- What an operator took away, which the owner cannot put back.
    withheld          text[] NOT NULL DEFAULT '{}',
    quarantined_at    timestamptz,
    quarantine_record uuid,
    revoked_at        timestamptz,
    created_at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    version           bigint NOT NULL,
    PRIMARY KEY (organization_id, id),
    UNIQUE (agent_key, organization_id),
    FOREIGN KEY (organization_id, delegator_id) REFERENCES people,
    CONSTRAINT unowned_has_no_authority CHECK (delegator_id IS NOT NULL OR delegation = '{}')
);
CREATE INDEX workloads_by_delegator ON workloads (delegator_id, id);
CREATE INDEX workloads_in_quarantine ON workloads (quarantined_at) WHERE quarantined_at IS NOT NULL;
CREATE TRIGGER version BEFORE INSERT OR UPDATE ON workloads FOR EACH ROW EXECUTE FUNCTION draw_version();
CALL wall_off('workloads');
GRANT SELECT, INSERT, UPDATE (
    display_name, description, status, delegator_id, delegation, withheld, quarantined_at, quarantine_record,
    revoked_at, version
) ON workloads TO :"service";

CREATE FUNCTION refuse_change() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%', TG_ARGV[0] USING ERRCODE = 'insufficient_privilege';
END $$;

CREATE TRIGGER revocation_is_permanent BEFORE UPDATE ON workloads FOR EACH ROW
WHEN (OLD.revoked_at IS NOT NULL AND NEW.revoked_at IS DISTINCT FROM OLD.revoked_at)
EXECUTE FUNCTION refuse_change('a revocation is permanent');

CREATE TRIGGER stays_owned BEFORE UPDATE ON workloads FOR EACH ROW
WHEN (OLD.delegator_id IS NOT NULL AND NEW.delegator_id IS NULL)
EXECUTE FUNCTION refuse_change('an owned workload cannot become unowned');

CREATE TABLE declared_tools (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    workload_id     uuid NOT NULL,
    tool            text NOT NULL,
    routes          text[] NOT NULL,
    disabled        boolean NOT NULL DEFAULT false,
    withdrawn_at    timestamptz,
    PRIMARY KEY (workload_id, tool, organization_id),
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads
);
CALL wall_off('declared_tools');
GRANT SELECT, INSERT, UPDATE (routes, disabled, withdrawn_at) ON declared_tools TO :"service";

-- The gate's facts include which tools are *not* declared, so declarations share their workload's version.
CREATE FUNCTION touch_workloads() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE remit.workloads SET version = 0
    WHERE organization_id = ANY (ARRAY(SELECT DISTINCT organization_id FROM changed))
      AND id = ANY (ARRAY(SELECT DISTINCT workload_id FROM changed));
    RETURN NULL;
END $$;
CREATE TRIGGER version_on_insert AFTER INSERT ON declared_tools REFERENCING NEW TABLE AS changed
EXECUTE FUNCTION touch_workloads();
CREATE TRIGGER version_on_update AFTER UPDATE ON declared_tools REFERENCING OLD TABLE AS changed
EXECUTE FUNCTION touch_workloads();
CREATE TRIGGER version_on_delete AFTER DELETE ON declared_tools REFERENCING OLD TABLE AS changed
EXECUTE FUNCTION touch_workloads();

CREATE TABLE credentials (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    id              uuid NOT NULL DEFAULT new_id(),
    workload_id     uuid NOT NULL,
    kind            text NOT NULL CHECK (kind IN ('workload', 'api', 'mcp')),
    prefix          text NOT NULL UNIQUE,
    secret_hash     bytea NOT NULL,
    -- The secret before the last rotation, and when it stopped or stops working.
    previous_hash   bytea,
    previous_until  timestamptz,
    writes_enabled  boolean NOT NULL,
    -- The API token or launcher key that drew its present secret.
    minted_by       uuid NOT NULL,
    created_at      timestamptz NOT NULL,
    expires_at      timestamptz NOT NULL CHECK (expires_at <= created_at + interval '12 hours'),
    revoked_at      timestamptz,
    version         bigint NOT NULL,
    PRIMARY KEY (organization_id, id),
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads
);
CREATE INDEX credentials_by_workload ON credentials (workload_id, id);
CREATE TRIGGER version BEFORE INSERT OR UPDATE ON credentials FOR EACH ROW EXECUTE FUNCTION draw_version();
CREATE TRIGGER revocation_is_permanent BEFORE UPDATE ON credentials FOR EACH ROW
WHEN (OLD.revoked_at IS NOT NULL) EXECUTE FUNCTION refuse_change('a revocation is permanent');
CALL wall_off('credentials');
GRANT SELECT, INSERT, UPDATE (secret_hash, previous_hash, previous_until, minted_by, revoked_at)
ON credentials TO :"service";

CREATE TABLE sessions (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    id              uuid NOT NULL DEFAULT new_id(),
    workload_id     uuid NOT NULL,
    credential_id   uuid NOT NULL,
    purpose         text NOT NULL,
    created_at      timestamptz NOT NULL,
    expires_at      timestamptz NOT NULL CHECK (expires_at <= created_at + interval '4 hours'),
    ended_at        timestamptz,
    PRIMARY KEY (id, organization_id),
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads,
    FOREIGN KEY (organization_id, credential_id) REFERENCES credentials
);
CREATE INDEX sessions_by_credential ON sessions (credential_id, created_at);
CREATE INDEX sessions_by_workload ON sessions (workload_id, id);
CALL wall_off('sessions');
GRANT SELECT, INSERT, UPDATE (ended_at) ON sessions TO :"service";

-- Where the gateway lately told an agent to go. Following a redirect is no reason for quarantine.
CREATE TABLE redirects (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    workload_id     uuid NOT NULL,
    target_hash     bytea NOT NULL,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (workload_id, target_hash, organization_id),
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads
);
CALL wall_off('redirects');
GRANT SELECT, INSERT, UPDATE (expires_at), DELETE ON redirects TO :"service";

-- Whatever a person holds: API tokens, sign-ins, invitations, and launcher keys for one workload.
CREATE TABLE keys (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    id              uuid NOT NULL DEFAULT new_id(),
    kind            text NOT NULL CHECK (kind IN ('person', 'sign_in', 'invitation', 'launcher')),
    person_id       uuid NOT NULL,
    issued_by       uuid,
    workload_id     uuid CHECK ((workload_id IS NOT NULL) = (kind = 'launcher')),
    writes_enabled  boolean NOT NULL,
    prefix          text NOT NULL,
    secret_hash     bytea NOT NULL UNIQUE,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at      timestamptz NOT NULL,
    revoked_at      timestamptz,
    PRIMARY KEY (organization_id, id),
    FOREIGN KEY (organization_id, person_id) REFERENCES people,
    FOREIGN KEY (organization_id, issued_by) REFERENCES people,
    FOREIGN KEY (organization_id, workload_id) REFERENCES workloads
);
CREATE INDEX keys_by_person ON keys (person_id, id);
CREATE INDEX keys_by_workload ON keys (workload_id, id) WHERE workload_id IS NOT NULL;
CALL wall_off('keys');
GRANT SELECT, INSERT, UPDATE (revoked_at) ON keys TO :"service";
