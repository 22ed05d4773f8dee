-- What the health check finds in sequences that idgen draws from, and in the rights on those behind
-- defaults.

-- A served column is as wide as its owner made it, so that is only reported near its end.
CREATE FUNCTION idgen_private.sequence_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH fed AS MATERIALIZED (
        SELECT f.*, s.*, idgen_private.oddity(f.seq), idgen_private.next_value(f.seq)
        FROM idgen_private.fed_columns() f,
            LATERAL (SELECT seqstart, seqincrement, seqmax FROM pg_sequence WHERE seqrelid = f.seq OFFSET 0) s
        WHERE NOT f.inherited)
    SELECT 'warning', 'plain_sequence', seq::text,
        format('the sequence %s, so idgen_nextval is plain nextval for %s, without idgen''s promises',
            oddity, idgen_private.column_name(tbl, col)), NULL
    FROM fed WHERE oddity IS NOT NULL
    UNION ALL
    SELECT DISTINCT CASE WHEN ids_left = 0 THEN 'error' ELSE 'warning' END, 'sequence_near_end', seq::text,
        format('the sequence has %s values left up to %s%s; idgen_adopt with widen => true lifts that limit',
            ids_left, last_id, ', which is all that ' || narrowest.label || ' holds'), NULL
    FROM fed LEFT JOIN LATERAL (
            SELECT label, id_limit FROM idgen_private.narrow_columns(tbl, col, seqmax)
            WHERE generator = 'served' AND direct ORDER BY id_limit, label LIMIT 1) narrowest ON true,
        least(seqmax, id_limit) last_id,
        greatest(floor((last_id::numeric - next_value) / seqincrement) + 1, 0) ids_left
    WHERE oddity IS NULL AND ids_left * seqincrement < (last_id::numeric - seqstart + 1) / 5
    UNION ALL
    SELECT DISTINCT ON (n.label) CASE WHEN next_value > n.id_limit THEN 'error' ELSE 'warning' END,
        'column_too_narrow', n.label,
        format('type %s holds IDs up to %s, and sequence %s goes up to %s; %s', n.type, n.id_limit, seq, seqmax,
            idgen_private.widening_note(n.widen_sql)), NULL
    FROM fed, idgen_private.narrow_columns(tbl, col, seqmax) n WHERE direct AND generator = 'sequence'
$$;
COMMENT ON FUNCTION idgen_private.sequence_findings IS
    'what idgen_check finds in the columns that are served, or on idgen_nextval';

CREATE FUNCTION idgen_private.library_names(setting text) RETURNS text[]
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT regexp_replace(btrim(item, ' "'), '^.*/|[.]so$', '', 'g')
        FROM string_to_table(setting, ',') item WHERE btrim(item, ' "') <> '')
$$;
COMMENT ON FUNCTION idgen_private.library_names IS 'the libraries that a setting lists, without their paths';

-- A role's setting hides the database's, which hides the server's.
CREATE FUNCTION idgen_private.serving_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH stored AS MATERIALIZED (
        SELECT DISTINCT ON (setrole) setrole AS role, setdatabase <> 0 AS is_here,
            idgen_private.library_names(substr(item, strpos(item, '=') + 1)) AS libraries
        FROM pg_db_role_setting, unnest(setconfig) item
        WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
            AND starts_with(item, 'session_preload_libraries=')
        ORDER BY setrole, setdatabase DESC
    ), state AS MATERIALIZED (
        SELECT 'idgen' = ANY (idgen_private.library_names(current_setting('shared_preload_libraries'))) AS is_shared,
            (SELECT libraries FROM stored WHERE role = 0 AND is_here)
        WHERE idgen_private.needs_preload()
    )
    SELECT 'error', 'not_served', current_database()::text,
        'new sessions do not load idgen, so adopted sequences are plain ones; a database that was made from '
        'a template lacks its session_preload_libraries', 'SELECT idgen_private.update_preload()'
    FROM state WHERE NOT is_shared AND 'idgen' <> ALL (coalesce(libraries, '{}'))
    UNION ALL
    SELECT 'error', 'not_served', role::regrole::text,
        'the role has a session_preload_libraries of its own, so for it adopted sequences are plain ones; '
        'add idgen to that with ALTER ROLE', NULL
    FROM state, stored WHERE NOT is_shared AND role <> 0 AND 'idgen' <> ALL (stored.libraries)
    UNION ALL
    SELECT 'warning', 'library_hidden', library,
        'the server''s session_preload_libraries has it, but this database has its own, for idgen; add it '
        'there with ALTER DATABASE', NULL
    FROM state, unnest(idgen_private.library_names((SELECT setting FROM pg_file_settings
        WHERE name = 'session_preload_libraries' ORDER BY seqno DESC LIMIT 1))) library
    WHERE libraries IS NOT NULL AND library <> ALL (libraries)
$$;
COMMENT ON FUNCTION idgen_private.serving_findings IS 'the sessions that would not serve adopted sequences';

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
            FROM idgen_private.fed_columns() WHERE tag IS NOT NULL OR generator = 'sequence' OFFSET 0) f,
        idgen_private.inserters(f.tbl, '{}') role
    WHERE NOT f.inherited AND f.counter IS NOT NULL AND NOT idgen_private.may_draw(role, f.counter,
        CASE WHEN f.tag IS NULL THEN 'USAGE, UPDATE' ELSE 'USAGE' END)
    GROUP BY f.tag, f.seq, role, idgen_private.stranger_note(f.tbl, f.counter)
$$;
COMMENT ON FUNCTION idgen_private.privilege_findings IS 'the roles that may insert but not draw';
