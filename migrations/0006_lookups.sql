-- The only ways past the wall between organizations. Each runs as the owner, for use before the
-- organization is known, and gives little more than the organization.

CREATE FUNCTION find_credentials(prefixes text[], hashes bytea[])
RETURNS TABLE (hash bytea, organization_id uuid, organization text, agent_id uuid, credential_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
    SELECT shown.hash, o.id, o.name, c.workload_id, c.id
    FROM unnest(prefixes, hashes) AS shown (prefix, hash)
    CROSS JOIN LATERAL (SELECT * FROM credentials WHERE prefix = shown.prefix LIMIT 1) c
    JOIN organizations o ON o.id = c.organization_id
    WHERE shown.hash IN (c.secret_hash, c.previous_hash)
$$;

CREATE FUNCTION organization_of_key(hash bytea) RETURNS TABLE (id uuid, name text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
    SELECT o.id, o.name FROM keys k JOIN organizations o ON o.id = k.organization_id WHERE k.secret_hash = hash
$$;

CREATE FUNCTION organizations_of_email(address text) RETURNS TABLE (id uuid, name text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
    SELECT o.id, o.name
    FROM people p JOIN organizations o ON o.id = p.organization_id
    WHERE p.email = address AND p.offboarded_at IS NULL
    ORDER BY o.created_at
$$;

CREATE FUNCTION all_organizations() RETURNS TABLE (id uuid, name text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
    SELECT id, name FROM organizations ORDER BY created_at
$$;

CREATE FUNCTION gauges(OUT approvals_pending bigint, OUT oldest_approval_seconds float8, OUT agents_quarantined bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, remit, pg_temp AS $$
    SELECT count(*), greatest(extract(epoch FROM now() - min(created_at)), 0)::float8,
           (SELECT count(*) FROM workloads WHERE quarantined_at IS NOT NULL AND revoked_at IS NULL)
    FROM approvals WHERE status = 'pending' AND expires_at > now()
$$;

REVOKE ALL ON FUNCTION find_credentials, organization_of_key, organizations_of_email, all_organizations, gauges
FROM PUBLIC;
GRANT EXECUTE ON FUNCTION find_credentials, organization_of_key, organizations_of_email, all_organizations, gauges
TO :"service";
