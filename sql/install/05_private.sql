-- State lives in a schema of its own, out of reach of an ORM's schema push and of
-- GRANT ... ON ALL TABLES.
CREATE SCHEMA idgen_private;
COMMENT ON SCHEMA idgen_private IS 'idgen''s own state: use its functions and views instead';

-- A dump would repeat the extension's comment, which fails in a restore by the database's owner.
COMMENT ON EXTENSION idgen IS NULL;

-- Each part of this script says who may use its objects. The last part takes away every other
-- privilege, default privileges included, and drops these three. The objects that an update finds
-- are "earlier", and keep the privileges that users gave them. The tables are unlogged, since a
-- publication FOR ALL TABLES would send their rows to subscribers that lack them.
CREATE UNLOGGED TABLE idgen_private.earlier AS
SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
  AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen')
  AND to_regclass('idgen_private.tag') IS NOT NULL;

CREATE UNLOGGED TABLE idgen_private.allowed (
    audience text NOT NULL CHECK (audience IN ('everyone', 'manager', 'monitor')),
    object   text NOT NULL
);

CREATE PROCEDURE idgen_private.allow(audience text, object text)
LANGUAGE sql AS 'INSERT INTO idgen_private.allowed VALUES (audience, object)';

-- `object` is as in GRANT, and `acl` is its list of privileges.
CREATE FUNCTION idgen_private.revoke_all(object text, acl aclitem[], owner oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role text;
BEGIN
    FOR role IN
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM aclexplode(acl) WHERE grantee <> owner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', object, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.revoke_all IS 'leaves an object to its owner alone';

-- The bytes are counted first, which takes no time however many there are.
CREATE FUNCTION idgen_private.is_name(name text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN octet_length(name) BETWEEN 1 AND 512 THEN length(name) <= 128 ELSE false END;
COMMENT ON FUNCTION idgen_private.is_name IS 'whether text has 1 to 128 characters, as a tag does';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.is_name');

CREATE FUNCTION idgen_private.library_version() RETURNS text
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_pg_library_version';
COMMENT ON FUNCTION idgen_private.library_version IS
    'the release of the library that this session has loaded';
