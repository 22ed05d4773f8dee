-- Helpers of adoption, the check and idgen_resync that are gone, or whose arguments or result have changed.
DO $$
DECLARE
    helper regprocedure;
BEGIN
    FOR helper IN SELECT oid FROM pg_catalog.pg_proc
        WHERE pronamespace = 'idgen_private'::pg_catalog.regnamespace AND proname IN (
            'column_top', 'currval_readers', 'generator_calls', 'kept_sequence', 'kept_sequence_steps',
            'release_identity', 'resync_sequences', 'sequence_findings', 'sequence_grants', 'sequence_steps',
            'stale_readers', 'tag_obstacle', 'unchecked_column',
            'unissued_sequence_values', 'warn_of_losses')
    LOOP
        EXECUTE pg_catalog.format('DROP FUNCTION %s', helper);
    END LOOP;
END
$$;
