-- Triggers that keep the tables of series whole under replication, restores, and tools that treat
-- every table alike, and the one way to delete from them.

-- A series comes by import alone, as its tag does.
CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.ignore_replicated();
ALTER TABLE idgen_private.series ENABLE REPLICA TRIGGER ignore_replicated;

-- A gapless counter commits with the rows that it numbered, so a publication that has its table
-- keeps it exact. Replication never lowers or removes one.
CREATE FUNCTION idgen_private.merge_series_counter() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT pg_replication_origin_session_is_setup() THEN
        RETURN coalesce(NEW, OLD);
    END IF;
    RETURN CASE WHEN NEW.last_value >= OLD.last_value THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.merge_series_counter IS
    'lets logical replication only raise a gapless counter';
CREATE TRIGGER merge_counter BEFORE UPDATE OR DELETE ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.merge_series_counter();
ALTER TABLE idgen_private.series_counter ENABLE REPLICA TRIGGER merge_counter;

-- A restore or a subscription can meet a counter that is here already. One duplicate would fail
-- its whole COPY, and every other counter would start over.
CREATE FUNCTION idgen_private.raise_known_counter() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    UPDATE idgen_private.series_counter SET last_value = greatest(last_value, NEW.last_value)
    WHERE (series, scope, period) = (NEW.series, NEW.scope, NEW.period);
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.raise_known_counter IS
    'turns the insert of a counter that exists into keeping the higher value';
CREATE TRIGGER raise_known BEFORE INSERT ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.raise_known_counter();
ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER raise_known;

-- A data-only restore meets the series that the migrations have made.
CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_row();
ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER skip_known;

-- With its counters gone, a gapless series would start over. The check is made once a statement,
-- since a drop may delete millions of them.
CREATE FUNCTION idgen_private.keep_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('idgen_private.dropping_series', true) = 'on'
        OR NOT EXISTS (SELECT FROM idgen_private.series) THEN
        RETURN NULL;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot empty %s, which holds idgen''s own state', TG_RELID::regclass),
        HINT = 'Have the tool leave out the schema idgen_private. To remove a series, use '
            'idgen_drop_series().';
END
$$;
COMMENT ON FUNCTION idgen_private.keep_series IS
    'refuses TRUNCATE, and any DELETE but that of idgen_drop_series';
CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();
CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series_counter
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();
ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER refuse_emptying;
ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER refuse_emptying;

CREATE FUNCTION idgen_private.delete_series(series_name text) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- An older snapshot would miss counters, which a new series of this name would then continue.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
        AND EXISTS (SELECT FROM idgen_private.series WHERE name = series_name AND gapless)
    THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'a gapless series can be dropped only at READ COMMITTED',
            HINT = 'Begin the transaction with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM set_config('idgen_private.dropping_series', 'on', true);
    DELETE FROM idgen_private.series_counter WHERE series = series_name;
    RETURN QUERY DELETE FROM idgen_private.series WHERE name = series_name RETURNING name;
    PERFORM set_config('idgen_private.dropping_series', '', true);
END
$$;
COMMENT ON FUNCTION idgen_private.delete_series IS
    'deletes a series'' row and its counters, and returns its name if it had a row';
