-- From PostgreSQL 19 a subscription can overwrite sequences. The trigger exists on earlier versions
-- too, where it does nothing, because pg_upgrade would not add it.

CREATE FUNCTION idgen_private.subscription_changed() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_subscription_changed';
COMMENT ON FUNCTION idgen_private.subscription_changed IS
    'raises counters to the publisher''s, which a subscription would copy even if they were lower';

CREATE EVENT TRIGGER idgen_subscription_changed ON ddl_command_end
WHEN TAG IN ('CREATE SUBSCRIPTION', 'ALTER SUBSCRIPTION')
EXECUTE FUNCTION idgen_private.subscription_changed();
ALTER EVENT TRIGGER idgen_subscription_changed ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER idgen_subscription_changed IS
    'keeps a subscription FOR ALL SEQUENCES from setting idgen''s counters back';

CREATE FUNCTION idgen_private.subscription_findings() RETURNS SETOF idgen_private.finding
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'subscription_unguarded', 'event_triggers',
        'a subscription copies idgen''s sequences, and with event triggers off a refresh can set '
        'counters back; turn them on, and if one has run meanwhile, call idgen_resync()', NULL
    WHERE current_setting('event_triggers', true) = 'off' AND EXISTS (
        SELECT FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
        WHERE c.relkind = 'S' AND c.relnamespace = 'idgen_private'::regnamespace)
$$;
COMMENT ON FUNCTION idgen_private.subscription_findings IS 'the rows of idgen_check() about subscriptions';

-- No subscriber can be asked, and one that lacks a table stops at its first row.
DO $$
DECLARE
    publications text := (SELECT string_agg(quote_ident(pubname), ', ') FROM pg_publication WHERE puballtables);
BEGIN
    IF publications IS NOT NULL THEN
        RAISE WARNING 'the subscribers of % need this release of idgen too', publications USING
            DETAIL = 'A publication FOR ALL TABLES sends the rows of idgen_private, such as each new tag.',
            HINT = 'Run CREATE EXTENSION idgen, or ALTER EXTENSION idgen UPDATE, on each subscriber. One that '
                'has stopped for lack of idgen_private goes on by itself then.';
    END IF;
END
$$;
