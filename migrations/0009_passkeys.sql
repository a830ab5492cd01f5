-- Passkeys, and the challenges that they sign.

ALTER TABLE organizations ADD COLUMN require_passkeys boolean NOT NULL DEFAULT false;
GRANT UPDATE (require_passkeys) ON organizations TO :"service";

CREATE TABLE passkeys (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    id              uuid NOT NULL DEFAULT new_id(),
    person_id       uuid NOT NULL,
    name            text NOT NULL,
    credential_id   bytea NOT NULL,
    public_key      bytea NOT NULL,
    sign_count      bigint NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    last_used_at    timestamptz,
    PRIMARY KEY (organization_id, id),
    UNIQUE (person_id, credential_id, organization_id),
    FOREIGN KEY (organization_id, person_id) REFERENCES people
);
CALL wall_off('passkeys');
GRANT SELECT, INSERT, UPDATE (sign_count, last_used_at), DELETE ON passkeys TO :"service";

-- Not a tenant table: someone who is signing in has named no organization. A row says only that the gateway
-- issued a statement with this hash, and that nobody has used it yet.
CREATE TABLE challenges (
    hash       bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
GRANT SELECT, INSERT, DELETE ON challenges TO :"service";
