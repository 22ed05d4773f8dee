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
