-- Personal agents, which a person's own JWT stands for.

-- A credential that stands for a JWT was drawn with no key.
ALTER TABLE credentials ALTER COLUMN minted_by DROP NOT NULL;

-- Under any other owner, one person's JWT would carry another's authority.
ALTER TABLE workloads ADD CONSTRAINT personal_agent_is_its_persons
CHECK (NOT starts_with(agent_key, 'user:') OR agent_key IS NOT DISTINCT FROM 'user:' || delegator_id::text);
