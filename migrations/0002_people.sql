-- Organizations, roles and people.
--
-- Each row that carries authority has a version. A trigger draws it, so a change made in plain SQL counts too.

CREATE SEQUENCE versions;
GRANT USAGE ON SEQUENCE versions TO :"service";

CREATE FUNCTION draw_version() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    NEW.version := nextval('remit.versions');
    RETURN NEW;
END $$;

CREATE TABLE organizations (
    id         uuid PRIMARY KEY,
    name       text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CALL wall_off('organizations', 'id');
GRANT SELECT, INSERT ON organizations TO :"service";

CREATE TABLE roles (
    organization_id uuid NOT NULL DEFAULT current_organization() REFERENCES organizations,
    id              uuid NOT NULL DEFAULT new_id(),
    name            text NOT NULL,
    permissions     text[] NOT NULL,
    version         bigint NOT NULL,
    CONSTRAINT no_access_holds_nothing CHECK (name <> 'no-access' OR permissions = '{}'),
    PRIMARY KEY (organization_id, name)
);
CREATE TRIGGER version BEFORE INSERT OR UPDATE ON roles FOR EACH ROW EXECUTE FUNCTION draw_version();
CALL wall_off('roles');
GRANT SELECT, INSERT, UPDATE (permissions) ON roles TO :"service";

CREATE TABLE people (
    organization_id uuid NOT NULL DEFAULT current_organization(),
    id              uuid NOT NULL DEFAULT new_id(),
    email           text NOT NULL,
    role            text NOT NULL,
    password_hash   text,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    offboarded_at   timestamptz,
    version         bigint NOT NULL,
    PRIMARY KEY (organization_id, id),
    FOREIGN KEY (organization_id, role) REFERENCES roles
);
CREATE UNIQUE INDEX people_by_email ON people (email, organization_id) WHERE offboarded_at IS NULL;
CREATE TRIGGER version BEFORE INSERT OR UPDATE ON people FOR EACH ROW EXECUTE FUNCTION draw_version();
CALL wall_off('people');
GRANT SELECT, INSERT, UPDATE (email, role, password_hash, offboarded_at) ON people TO :"service";

-- Forms that have made a secret, so that sending one again makes no other.
CREATE TABLE used_forms (
    organization_id uuid NOT NULL DEFAULT current_organization() REFERENCES organizations,
    id              uuid NOT NULL,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (organization_id, id)
);
CALL wall_off('used_forms');
GRANT SELECT, INSERT, DELETE ON used_forms TO :"service";

-- Not a tenant table: a guess at sign-in names no organization. A bucket is a hash, and names nobody.
CREATE TABLE password_guesses (
    bucket  bytea PRIMARY KEY,
    guesses integer NOT NULL,
    until   timestamptz NOT NULL
);
GRANT SELECT, INSERT, UPDATE, DELETE ON password_guesses TO :"service";
