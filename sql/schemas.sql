-- idgen in a schema of the user's choice, among default privileges and names that shadow its own.
SET client_min_messages = error;
DROP EXTENSION IF EXISTS idgen;
\pset tuples_only on
\pset format unaligned
CREATE ROLE regress_idgen_app;
CREATE SCHEMA "My IDs";
GRANT USAGE ON SCHEMA "My IDs" TO regress_idgen_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_idgen_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO regress_idgen_app, PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO regress_idgen_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO regress_idgen_app;

-- Every function and operator of pg_catalog that takes the types of idgen's arguments, made to fail.
CREATE SCHEMA shadow;
DO $$
DECLARE
    f record;
BEGIN
    FOR f IN
        SELECT oid, proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype AS result
        FROM pg_proc
        WHERE pronamespace = 'pg_catalog'::regnamespace AND prokind = 'f'
            AND proargtypes::oid[] || prorettype <@
                '{text,name,bool,int4,int8,float4,oid,regclass,bytea,jsonb}'::regtype[]::oid[]
    LOOP
        EXECUTE format($f$CREATE FUNCTION shadow.%I(%s) RETURNS %s LANGUAGE plpgsql
            AS 'BEGIN RAISE EXCEPTION ''redirected''; END'$f$, f.proname, f.arguments, f.result);
    END LOOP;
    FOR f IN
        SELECT oprname, oprleft::regtype, oprright::regtype, proname
        FROM pg_operator JOIN pg_proc p ON p.oid = oprcode
        WHERE oprkind = 'b'
            AND to_regprocedure(format('shadow.%I(%s)', proname, oidvectortypes(proargtypes))) IS NOT NULL
    LOOP
        EXECUTE format('CREATE OPERATOR shadow.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = shadow.%I)',
            f.oprname, f.oprleft, f.oprright, f.proname);
    END LOOP;
END $$;
CREATE TEMP TABLE tag ();
CREATE TEMP TABLE pg_class ();
CREATE TEMP TABLE pg_roles ();
CREATE TEMP TABLE idgen_segments ();
SET search_path = shadow, pg_catalog;
\set VERBOSITY terse
SELECT 1 = 1;
\set VERBOSITY default

CREATE EXTENSION idgen SCHEMA "My IDs";
SELECT "My IDs".idgen_create_segment('order', step => 5, prefetch => 1);
SELECT "My IDs".idgen_segment('order'), "My IDs".idgen_currval('order');
SELECT "My IDs".idgen_alter_segment('order', increment => 2);
SELECT "My IDs".idgen_advance_segment('order', 100);
SELECT "My IDs".idgen_segment_reserve('order', 3);
SELECT "My IDs".idgen_grant_segment('order', 'regress_idgen_app');
SELECT "My IDs".idgen_revoke_segment('order', 'regress_idgen_app');
SELECT tag, max_id FROM "My IDs".idgen_segments;
SELECT "My IDs".idgen_advance_snowflake("My IDs".idgen_snowflake());
SELECT layout IS NOT NULL FROM "My IDs".idgen_status;
SELECT "My IDs".idgen_create_segment('brief'), "My IDs".idgen_drop_segment('brief');
SELECT "My IDs".idgen_create_mask_key('key');
SELECT "My IDs".idgen_unmask("My IDs".idgen_mask(7, 'key'), 'key');
SELECT "My IDs".idgen_drop_mask_key('key');
SELECT "My IDs".idgen_import_state("My IDs".idgen_export_state()) IS NULL AS imported \gset
CREATE TABLE public.adopted (id bigserial);
SELECT count(*) AS steps FROM "My IDs".idgen_adopt('public.adopted', 'id', 'segment', 'order') \gset
INSERT INTO public.adopted DEFAULT VALUES RETURNING id;
SELECT count(*) AS findings FROM "My IDs".idgen_check() \gset
DROP TABLE public.adopted;
-- Adopting gave the tag to those who could use the old sequence.
SELECT "My IDs".idgen_revoke_segment('order', 'regress_idgen_app'),
    "My IDs".idgen_revoke_segment('order', 'public');
RESET search_path;
DISCARD TEMP;

-- Default privileges reached nothing.
SELECT pg_describe_object(classid, objid, 0) FROM pg_shdepend
WHERE refobjid = 'regress_idgen_app'::regrole AND classid <> 'pg_default_acl'::regclass
    AND pg_describe_object(classid, objid, 0) !~ 'shadow|^schema My IDs$';

-- Nor do grants on a whole schema reach the state.
GRANT ALL ON ALL TABLES IN SCHEMA public, "My IDs" TO regress_idgen_app;
GRANT ALL ON ALL SEQUENCES IN SCHEMA public, "My IDs" TO regress_idgen_app;
SET ROLE regress_idgen_app;
SELECT "My IDs".idgen_snowflake() > 0;
SELECT "My IDs".idgen_segment('order');
SELECT "My IDs".idgen_segment('absent');
SELECT "My IDs".idgen_drop_segment('order');
\set VERBOSITY sqlstate
DELETE FROM idgen_private.tag;
RESET ROLE;
SELECT tag, max_id FROM "My IDs".idgen_segments;

ALTER EXTENSION idgen SET SCHEMA public;
DROP EXTENSION idgen;
SET ROLE regress_idgen_app;
CREATE EXTENSION idgen;
RESET ROLE;

ALTER DEFAULT PRIVILEGES REVOKE ALL ON SEQUENCES FROM PUBLIC;
DROP SCHEMA shadow, "My IDs" CASCADE;
DROP OWNED BY regress_idgen_app;
DROP ROLE regress_idgen_app;
