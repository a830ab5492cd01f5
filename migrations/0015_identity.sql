-- Who each person is at the organization's OpenID provider.

CREATE TABLE identities (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    issuer          text NOT NULL,
    subject         text NOT NULL,
    person_id       uuid NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- When the provider last told their groups. It is not in `people`, where each update outdates calls under way.
    groups_as_of    timestamptz,
    PRIMARY KEY (organization_id, issuer, subject),
    UNIQUE (organization_id, person_id),
    FOREIGN KEY (organization_id, person_id) REFERENCES people
);
CALL wall_off('identities');
-- No DELETE: the link outlives an offboarding, which is how the subject stays out.
GRANT SELECT, INSERT, UPDATE (person_id, groups_as_of) ON identities TO :"service";

-- When a person's role was last set. An access token from before then has no say in it.
ALTER TABLE people ADD COLUMN role_set_at timestamptz NOT NULL DEFAULT clock_timestamp();
CREATE FUNCTION date_role() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    NEW.role_set_at := clock_timestamp();
    RETURN NEW;
END $$;
CREATE TRIGGER date_role BEFORE UPDATE OF role ON people FOR EACH ROW
    WHEN (NEW.role <> OLD.role) EXECUTE FUNCTION date_role();

-- What was held, at the time, by whoever chose this person's password or saw their invitation.
ALTER TABLE people ADD COLUMN sponsor_permissions text[];
GRANT UPDATE (sponsor_permissions) ON people TO :"service";
