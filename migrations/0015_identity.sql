-- Who each person is at the organization's OpenID provider.

CREATE TABLE identities (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    issuer          text NOT NULL,
    subject         text NOT NULL,
    person_id       uuid NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (organization_id, issuer, subject),
    UNIQUE (organization_id, person_id),
    FOREIGN KEY (organization_id, person_id) REFERENCES people
);
CALL wall_off('identities');
-- No DELETE: the link outlives an offboarding, which is how the subject stays out.
GRANT SELECT, INSERT, UPDATE (person_id) ON identities TO :"service";
