-- The weak role that the gateway serves as, and the wall between organizations.
--
-- Roles belong to the whole server, so each database gets one under a name of its own. Later migrations
-- write :"service" for that name, as psql would.

CREATE TABLE service_login (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    role_name text NOT NULL,
    password  text NOT NULL
);
COMMENT ON TABLE service_login IS 'For the owner alone: it is granted to nobody.';

INSERT INTO service_login (role_name, password)
VALUES (
    'remit_service_' || left(gen_random_uuid()::text, 8),
    replace(gen_random_uuid()::text || gen_random_uuid() || gen_random_uuid(), '-', '')
);

DO $$
DECLARE
    login   service_login := (SELECT s FROM service_login s);
    setting text;
BEGIN
    EXECUTE format('CREATE ROLE %I LOGIN NOINHERIT PASSWORD %L', login.role_name, login.password);
    FOREACH setting IN ARRAY ARRAY[
        $s$search_path = remit$s$,
        $s$timezone = 'UTC'$s$,
        -- The gate re-reads after it has the lock, which needs a new snapshot for each statement.
        $s$default_transaction_isolation = 'read committed'$s$,
        $s$synchronous_commit = on$s$,
        -- A frozen gateway must not keep an organization's lock.
        $s$idle_in_transaction_session_timeout = '3s'$s$,
        $s$lock_timeout = '4s'$s$,
        -- A query that the gateway has given up on must not run on.
        $s$client_connection_check_interval = '2s'$s$,
        $s$jit = off$s$
    ] LOOP
        EXECUTE format('ALTER ROLE %I SET %s', login.role_name, setting);
    END LOOP;
    EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), login.role_name);
    EXECUTE format('GRANT USAGE ON SCHEMA remit TO %I', login.role_name);
    EXECUTE format('GRANT SELECT ON migrations TO %I', login.role_name);
END $$;

-- Set for one transaction at a time. On a connection that has had one, an unset value reads as ''.
CREATE FUNCTION current_organization() RETURNS uuid
LANGUAGE sql STABLE
RETURN nullif(current_setting('remit.organization', true), '')::uuid;

-- Holds every role but the owner to the current organization's rows.
CREATE PROCEDURE wall_off(tenant_table regclass, organization_column name DEFAULT 'organization_id')
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', tenant_table);
    EXECUTE format(
        'CREATE POLICY one_organization ON %s USING (%I = (SELECT remit.current_organization()))',
        tenant_table, organization_column
    );
    -- FORCE binds an owner who is no superuser too, and the look-ups that run as the owner would see nothing.
    EXECUTE format('CREATE POLICY owner ON %s TO CURRENT_USER USING (true)', tenant_table);
END $$;
REVOKE ALL ON PROCEDURE wall_off FROM PUBLIC;

-- The gate holds this lock shared while it commits. Whoever narrows authority holds it alone.
CREATE FUNCTION lock_organization(alone boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    key bigint := hashtextextended('remit ' || remit.current_organization(), 0);
BEGIN
    IF alone THEN
        PERFORM pg_advisory_xact_lock(key);
    ELSE
        PERFORM pg_advisory_xact_lock_shared(key);
    END IF;
END $$;

-- A UUIDv7 that holds the microsecond too, so that ids sort by time.
CREATE FUNCTION new_id(at timestamptz DEFAULT clock_timestamp()) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    micros bigint := extract(epoch FROM at) * 1000000;
BEGIN
    RETURN encode(
        int8send((micros / 1000) << 16 | x'7000'::bigint | (micros % 1000 * 4096 / 1000))
            || substring(uuid_send(gen_random_uuid()) FROM 9),
        'hex'
    );
END $$;
