-- All that the catalog says of the extension's objects, as lines that hold no OID.
WITH extension AS (SELECT tableoid, * FROM pg_extension WHERE extname = 'idgen'),
member AS (
    SELECT classid, objid FROM pg_depend, extension
    WHERE deptype = 'e' AND refclassid = extension.tableoid AND refobjid = extension.oid),
relation AS (
    SELECT * FROM pg_class
    WHERE (tableoid, oid) IN (TABLE member) OR relnamespace = 'idgen_private'::regnamespace
        OR reltype IN (SELECT objid FROM member WHERE classid = 'pg_type'::regclass)),
object (classid, objid, facts, acl) AS (
    SELECT tableoid, oid, concat_ws(' ', pg_get_functiondef(oid), proowner::regrole), proacl
    FROM pg_proc WHERE (tableoid, oid) IN (TABLE member) OR pronamespace = 'idgen_private'::regnamespace
    UNION ALL
    SELECT 'pg_class'::regclass, oid, concat_ws(' ', relkind, relpersistence, relreplident, reloptions,
        relrowsecurity, relowner::regrole, pg_get_viewdef(oid), pg_get_indexdef(oid),
        (SELECT to_jsonb(s) - 'seqrelid' FROM pg_sequence s WHERE seqrelid = relation.oid)), relacl
    FROM relation
    UNION ALL
    SELECT tableoid, oid, concat_ws(' ', typtype, typowner::regrole, typbasetype::regtype,
        ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)), typacl
    FROM pg_type t WHERE typnamespace = 'idgen_private'::regnamespace
        OR typrelid IN (SELECT oid FROM relation)
    UNION ALL
    SELECT tableoid, oid, nspowner::regrole::text, nspacl
    FROM pg_namespace WHERE (tableoid, oid) IN (TABLE member)
    UNION ALL
    SELECT tableoid, oid, concat_ws(' ', pg_get_triggerdef(oid), tgenabled), NULL
    FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relation) AND NOT tgisinternal
    UNION ALL
    SELECT tableoid, oid, pg_get_constraintdef(oid), NULL
    FROM pg_constraint WHERE conrelid IN (SELECT oid FROM relation)
    UNION ALL
    SELECT tableoid, oid, concat_ws(' ', pg_get_ruledef(oid), ev_enabled), NULL
    FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM relation)
    UNION ALL
    SELECT tableoid, oid, concat_ws(' ', polcmd, polpermissive, polroles::regrole[],
        pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)), NULL
    FROM pg_policy WHERE polrelid IN (SELECT oid FROM relation)
    UNION ALL
    SELECT tableoid, oid, concat_ws(' ', evtevent, evtfoid::regproc, evtenabled, evttags), NULL
    FROM pg_event_trigger),
fact (classid, objid, objsubid, fact) AS (
    SELECT classid, objid, 0, 'is a member' FROM member
    UNION ALL
    SELECT classid, objid, 0, facts FROM object
    UNION ALL
    SELECT classid, objid, 0, 'grants ' || unnest(acl) FROM object
    UNION ALL
    SELECT classid, objid, 0, 'has default privileges' FROM object WHERE acl IS NULL
    UNION ALL
    SELECT classoid, objoid, objsubid, 'at first granted ' || unnest(initprivs)
    FROM pg_init_privs WHERE privtype = 'e'
    UNION ALL
    SELECT classoid, objoid, objsubid, 'has the comment ' || description
    FROM pg_description WHERE objoid >= 16384
    UNION ALL
    SELECT classid, objid, 0,
        concat_ws(' ', 'depends', deptype, pg_describe_object(refclassid, refobjid, refobjsubid))
    FROM pg_depend JOIN object USING (classid, objid)
    UNION ALL
    SELECT 'pg_class'::regclass, attrelid, attnum, concat_ws(' ', attnum,
        format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attacl,
        pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid IN (SELECT oid FROM relation) AND attnum > 0
    UNION ALL
    SELECT 'pg_class'::regclass, dumped, 0, 'is dumped ' || condition
    FROM extension, unnest(extconfig, extcondition) AS config (dumped, condition))
SELECT pg_describe_object(classid, objid, objsubid) || ': ' || fact FROM fact
