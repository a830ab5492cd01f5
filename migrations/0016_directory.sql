-- What a company's directory says of people and groups, over SCIM.

ALTER TABLE keys DROP CONSTRAINT keys_kind_check, ADD CONSTRAINT keys_kind_check
    CHECK (kind IN ('person', 'sign_in', 'invitation', 'launcher', 'directory'));

-- The role that the directory last gave. It may take that back even after the file has stopped mapping it.
ALTER TABLE people ADD COLUMN given_role text;
-- A directory brings back only those whom nobody but itself has offboarded.
ALTER TABLE people ADD COLUMN offboarded_by_hand boolean NOT NULL DEFAULT false;
GRANT UPDATE (given_role, offboarded_by_hand) ON people TO :"service";

-- Names are folded into a column, since row-level security keeps a query from using an index on lower(name).
CREATE TABLE directory_profiles (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    person_id       uuid NOT NULL,
    folded_name     text NOT NULL,
    external_id     text,
    attributes      jsonb NOT NULL,
    deleted         boolean NOT NULL,
    modified_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (organization_id, person_id),
    FOREIGN KEY (organization_id, person_id) REFERENCES people
);
CREATE INDEX directory_profiles_by_name ON directory_profiles (folded_name, organization_id);
CREATE INDEX directory_profiles_by_external_id ON directory_profiles (external_id, organization_id);
CALL wall_off('directory_profiles');
GRANT SELECT, INSERT, UPDATE (folded_name, external_id, attributes, deleted, modified_at) ON directory_profiles
TO :"service";

CREATE TABLE directory_groups (
    organization_id uuid NOT NULL DEFAULT current_organization() REFERENCES organizations,
    id              uuid NOT NULL DEFAULT new_id(),
    name            text NOT NULL,
    folded_name     text NOT NULL,
    external_id     text,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    modified_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (organization_id, id),
    UNIQUE (folded_name, organization_id)
);
CALL wall_off('directory_groups');
GRANT SELECT, INSERT, UPDATE (name, folded_name, external_id, modified_at), DELETE ON directory_groups TO :"service";

CREATE TABLE directory_members (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    group_id        uuid NOT NULL,
    person_id       uuid NOT NULL,
    PRIMARY KEY (organization_id, group_id, person_id),
    FOREIGN KEY (organization_id, group_id) REFERENCES directory_groups,
    FOREIGN KEY (organization_id, person_id) REFERENCES people
);
CREATE INDEX directory_members_by_person ON directory_members (person_id, organization_id);
CALL wall_off('directory_members');
GRANT SELECT, INSERT, DELETE ON directory_members TO :"service";

CREATE INDEX leavers_by_email ON people (email, organization_id) WHERE offboarded_at IS NOT NULL;
