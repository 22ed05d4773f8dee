-- Privileges: none but those declared above, whatever default privileges were in force.
DO $$
DECLARE
    statements text[];
    statement text;
BEGIN
    PERFORM idgen_private.revoke_all(object, acl, owner)
    FROM pg_depend AS member, LATERAL (
        SELECT format('ROUTINE %s', oid::regprocedure), coalesce(proacl, acldefault('f', proowner)),
               proowner
        FROM pg_proc WHERE (tableoid, oid) = (member.classid, member.objid)
        UNION ALL
        SELECT format('TABLE %s', oid::regclass), relacl, relowner
        FROM pg_class WHERE (tableoid, oid) = (member.classid, member.objid)
        UNION ALL
        SELECT format('SCHEMA %I', nspname), nspacl, nspowner
        FROM pg_namespace WHERE (tableoid, oid) = (member.classid, member.objid)
    ) AS found (object, acl, owner)
    WHERE member.deptype = 'e' AND member.refclassid = 'pg_extension'::regclass
      AND member.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen')
      AND (member.classid, member.objid) NOT IN (TABLE idgen_private.earlier);

    -- Users may have revoked what an earlier release granted on its public objects.
    DELETE FROM idgen_private.allowed
    WHERE split_part(split_part(object, ' ', 2), '(', 1) IN (
        SELECT (pg_identify_object_as_address(classid, objid, 0)).object_names[2]
        FROM idgen_private.earlier
        WHERE (pg_identify_object(classid, objid, 0)).schema <> 'idgen_private');

    statements := ARRAY(
        SELECT format('GRANT %s ON %s TO %s',
                      CASE WHEN object LIKE 'TABLE %' THEN 'SELECT' ELSE 'EXECUTE' END, object, role)
        FROM idgen_private.allowed
        JOIN (VALUES ('everyone', 'PUBLIC'),
                     ('manager', 'pg_database_owner WITH GRANT OPTION'),
                     ('monitor', 'pg_database_owner WITH GRANT OPTION'),
                     ('monitor', 'pg_monitor')) AS roles (audience, role) USING (audience));

    -- The declarations name objects in the extension's schema without it.
    SET LOCAL search_path = @extschema@, pg_temp;
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

DROP PROCEDURE idgen_private.allow;
DROP TABLE idgen_private.allowed, idgen_private.earlier;

-- Functions that run with their caller's rights have helpers there.
GRANT USAGE ON SCHEMA idgen_private TO PUBLIC;

-- What the database's owner needs for pg_dump and pg_restore.
GRANT SELECT ON idgen_private.snowflake_mark, idgen_private.snowflake_layout TO pg_database_owner;
GRANT SELECT, INSERT ON idgen_private.tag, idgen_private.skip_owed, idgen_private.drawn, idgen_private.series,
    idgen_private.series_counter TO pg_database_owner;
GRANT INSERT ON idgen_private.mask_key, idgen_private.served TO pg_database_owner;

-- A GRANT in an update records every privilege on that object as the extension's own, which dumps
-- leave out. So those that users had granted are taken off that record again.
SET LOCAL search_path = pg_catalog, pg_temp;
UPDATE pg_init_privs SET initprivs = ARRAY(
    SELECT item FROM unnest(initprivs) item
    WHERE EXISTS (SELECT FROM aclexplode(ARRAY[item])
        WHERE grantee IN (c.relowner, 'pg_database_owner'::regrole, 'pg_monitor'::regrole)))
FROM pg_class c
WHERE (classoid, objoid, objsubid) = (c.tableoid, c.oid, 0)
    AND c.relnamespace = 'idgen_private'::regnamespace AND c.relkind IN ('r', 'S');
