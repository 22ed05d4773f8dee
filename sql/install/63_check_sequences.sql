-- What the health check finds in columns on idgen_nextval, and in the rights on the sequences behind
-- defaults.

CREATE FUNCTION idgen_private.sequence_findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH searched AS MATERIALIZED (SELECT * FROM idgen_private.unissued_sequence_values(full_scan)),
    fed AS MATERIALIZED (
        SELECT f.tbl, f.col, f.seq, f.direct, s.* FROM idgen_private.fed_columns() f, LATERAL (
            SELECT seqstart, seqincrement, seqmax, CASE
                WHEN seqincrement < 0 THEN 'counts downward'
                WHEN seqcycle THEN 'cycles'
                WHEN relpersistence = 'u' THEN 'is unlogged'
                WHEN relpersistence = 't' THEN 'is temporary' END AS oddity
            FROM pg_sequence JOIN pg_class c ON c.oid = f.seq WHERE seqrelid = f.seq OFFSET 0) s
        WHERE NOT f.inherited)
    SELECT 'error', 'sequence_behind', seq::text,
        format('%s holds %s, which the sequence has yet to issue%s', idgen_private.column_name(tbl, col),
            top, '; ' || obstacle),
        CASE WHEN obstacle IS NULL THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM searched WHERE top IS NOT NULL
    UNION ALL
    SELECT f.* FROM searched, idgen_private.unchecked_column(tbl, col) f WHERE NOT complete
    UNION ALL
    SELECT 'warning', 'plain_sequence', seq::text,
        format('the sequence %s, so idgen_nextval is plain nextval for %s, without idgen''s promises',
            oddity, idgen_private.column_name(tbl, col)),
        CASE WHEN direct THEN
            format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT nextval(%L)', tbl, col, seq) END
    FROM fed WHERE oddity IS NOT NULL
    UNION ALL
    SELECT DISTINCT CASE WHEN ids_left = 0 THEN 'error' ELSE 'warning' END, 'sequence_near_end', seq::text,
        format('the sequence has %s values left up to %s; idgen_adopt with widen => true lifts that limit',
            ids_left, seqmax), NULL
    FROM fed, coalesce(div(seqmax::numeric - idgen_private.next_value(seq), seqincrement) + 1, 0) ids_left
    WHERE oddity IS NULL AND ids_left * seqincrement < (seqmax::numeric - seqstart + 1) / 5
    UNION ALL
    SELECT DISTINCT ON (n.label)
        CASE WHEN idgen_private.next_value(seq) > n.id_limit THEN 'error' ELSE 'warning' END,
        'column_too_narrow', n.label,
        format('type %s holds IDs up to %s, and sequence %s goes up to %s', n.type, n.id_limit, seq, seqmax),
        n.widen_sql
    FROM fed, idgen_private.narrow_columns(tbl, col, seqmax) n WHERE direct
$$;
COMMENT ON FUNCTION idgen_private.sequence_findings IS
    'what idgen_check finds in the columns on idgen_nextval';

-- A group that cannot log in needs no right of its own if all of its members have one.
CREATE FUNCTION idgen_private.may_draw(role name, counter regclass, rights text) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT has_sequence_privilege(role, counter, rights) OR coalesce((
        SELECT bool_and(has_sequence_privilege(m.member, counter, rights))
        FROM pg_roles r JOIN pg_auth_members m ON m.roleid = r.oid
        WHERE r.rolname = role AND NOT r.rolcanlogin), false)
$$;
COMMENT ON FUNCTION idgen_private.may_draw IS 'whether a role has one of these rights on a sequence';

CREATE FUNCTION idgen_private.privilege_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'warning', 'cannot_draw', coalesce(f.tag, f.seq::text),
        format('role "%s" may insert into %s, but may not draw the IDs of its default%s', role,
            min(f.tbl::text), '; ' || idgen_private.stranger_note(f.tbl, f.counter)),
        CASE WHEN idgen_private.stranger_note(f.tbl, f.counter) IS NOT NULL THEN NULL
            WHEN f.tag IS NULL THEN format('GRANT USAGE ON SEQUENCE %s TO %I', f.seq, role)
            ELSE format('SELECT @extschema@.idgen_grant_segment(%L, %L)', f.tag, role) END
    FROM (SELECT *, coalesce(seq, idgen_private.tag_sequence(tag)) AS counter
            FROM idgen_private.fed_columns() WHERE tag IS NOT NULL OR seq IS NOT NULL OFFSET 0) f,
        idgen_private.inserters(f.tbl, '{}') role
    WHERE NOT f.inherited AND f.counter IS NOT NULL AND NOT idgen_private.may_draw(role, f.counter,
        CASE WHEN f.tag IS NULL THEN 'USAGE, UPDATE' ELSE 'USAGE' END)
    GROUP BY f.tag, f.seq, role, idgen_private.stranger_note(f.tbl, f.counter)
$$;
COMMENT ON FUNCTION idgen_private.privilege_findings IS 'the roles that may insert but not draw';
