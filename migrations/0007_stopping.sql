-- Stopping an agent, for the gate and for humans alike. The caller holds the organization's lock alone.

CREATE FUNCTION void_approvals(agent uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE approvals SET status = 'void'
    WHERE workload_id = agent AND status IN ('pending', 'approved') AND expires_at > now();
END;

-- `cause` is the trail record that says why. A second cause does not replace the first.
CREATE FUNCTION quarantine_workload(agent uuid, cause uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE workloads SET quarantined_at = clock_timestamp(), quarantine_record = cause
    WHERE id = agent AND quarantined_at IS NULL;
    SELECT void_approvals(agent);
END;

-- Takes back all that was handed out for an agent.
CREATE FUNCTION disarm_workload(agent uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE credentials SET revoked_at = clock_timestamp()
    WHERE workload_id = agent AND revoked_at IS NULL AND expires_at > now();
    UPDATE sessions SET ended_at = clock_timestamp()
    WHERE workload_id = agent AND ended_at IS NULL AND expires_at > now();
    UPDATE keys SET revoked_at = clock_timestamp() WHERE workload_id = agent AND revoked_at IS NULL;
    SELECT void_approvals(agent);
END;

CREATE FUNCTION revoke_workload(agent uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE workloads SET revoked_at = clock_timestamp() WHERE id = agent AND revoked_at IS NULL;
    SELECT disarm_workload(agent);
END;
