-- What the health check finds that would spoil a dump, or that a restore has spoilt.

CREATE FUNCTION idgen_private.backup_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'trigger_disabled', tbl::text,
        'the table''s triggers do not fire as they must, so replication or a tool can damage it', repair
    FROM idgen_private.trigger_repairs()
    UNION ALL
    -- pg_dump keeps a lock on each table and sequence that it has read.
    SELECT 'warning', 'too_many_tags', 'max_locks_per_transaction',
        format('pg_dump needs about %s locks, %s of them for tags, and the server is sure of only %s; '
            'raise max_locks_per_transaction and restart, here and where dumps are restored',
            needed, tags, slots * per_slot),
        format('ALTER SYSTEM SET max_locks_per_transaction = %s', 2 * needed / slots + 1)
    FROM (SELECT count(*) FROM idgen_private.tag) t(tags),
        LATERAL (SELECT count(*) FROM pg_class WHERE relkind IN ('r', 'p', 'S') AND oid >= 16384) r(needed),
        LATERAL (SELECT current_setting('max_connections')::int
                + current_setting('max_prepared_transactions')::int,
            current_setting('max_locks_per_transaction')::int) locks(slots, per_slot)
    WHERE needed > slots * per_slot AND tags > needed / 10
    UNION ALL
    -- A role that may read every future table and sequence, and write to none, is there for backups.
    SELECT 'warning', 'cannot_dump', reader::regrole::text,
        'default privileges let this role read the database, but they do not reach idgen_private, so its '
        'pg_dump fails; if it takes backups, grant it pg_read_all_data, which also shows it mask keys', NULL
    FROM (
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE defaclnamespace = 0 AND defaclobjtype IN ('r', 'S') AND grantee NOT IN (0, defaclrole)
        GROUP BY grantee
        HAVING count(DISTINCT defaclobjtype) = 2 AND bool_and(privilege_type IN ('SELECT', 'USAGE'))
    ) readers(reader)
    WHERE NOT has_table_privilege(reader, 'idgen_private.mask_key', 'SELECT')
$$;
COMMENT ON FUNCTION idgen_private.backup_findings IS
    'what idgen_check finds that would spoil a dump, or that a restore has spoilt';
