-- The health check: settings, the coordinator and the tags. Monitors match on the codes, so they
-- never change. Findings are collected in a JSON array, which writes nothing, even on a replica.
--
-- Read a table with SELECT INTO or a cursor. A subquery of SET, DECLARE or IF locks what it reads.

DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.note(
    INOUT findings LONGTEXT, applies BOOLEAN, severity TEXT, code TEXT, object TEXT, problem TEXT, fix TEXT)
SQL SECURITY INVOKER COMMENT 'internal: adds a finding, if it applies'
IF applies THEN
    SET findings = JSON_ARRAY_APPEND(findings, '$', JSON_ARRAY(severity, code, object, problem, fix));
END IF//

CREATE OR REPLACE PROCEDURE idgen.check_settings(INOUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the settings and the clock'
BEGIN
    DECLARE ends DATETIME DEFAULT IF(
        LENGTH(idgen_status('layout_ends_at')) = 23, LEFT(idgen_status('layout_ends_at'), 19), NULL);
    DECLARE has_tags, has_local_tags BOOLEAN;
    DECLARE leaf TEXT DEFAULT REGEXP_REPLACE(@@global.@setting@leaf_table, '[` ]', '');

    SELECT COUNT(*) > 0, COUNT(*) > COUNT(shared_as) INTO has_tags, has_local_tags FROM idgen.segments;
    CALL idgen.note(findings, idgen_status('setting_error') IS NOT NULL,
        'error', 'invalid_setting', 'settings', idgen_status('setting_error'), NULL);
    CALL idgen.note(findings, idgen_status('node_source') = 'default',
        'warning', 'default_node_id', '@setting@node_id',
        'the node id is unset, so a second server with these settings would issue the same snowflakes; '
        'give each server its own @setting@node_id, or set @setting@coordinator', NULL);
    CALL idgen.note(findings, ends < UTC_TIMESTAMP() + INTERVAL 2 YEAR,
        IF(ends <= UTC_TIMESTAMP(), 'error', 'warning'), 'layout_near_end', '@setting@layout',
        CONCAT('the layout issues no snowflakes from ', ends, ' UTC on'), NULL);

    -- A restart explains 5 seconds, and a burst max_drift.
    CALL idgen.note(findings, CAST(idgen_status('ahead_by') AS SIGNED) > 5000 + @@global.@setting@max_drift,
        'warning', 'clock_behind_mark', 'snowflakes',
        'snowflakes are ahead of the clock, after a step of the clock or an advance; they stay unique. '
        'If the clock is right, wait for it to reach them', NULL);

    CALL idgen.note(findings, @@global.log_bin AND @@global.binlog_format = 'STATEMENT',
        'error', 'unsafe_setting', 'binlog_format',
        'a replica would draw other IDs, so every generator fails; change the option file too',
        'SET GLOBAL binlog_format = ''ROW''');
@mariadb     CALL idgen.note(findings, has_tags AND @@global.innodb_flush_log_at_trx_commit IN (0, 2),
@mariadb         'error', 'unsafe_setting', 'innodb_flush_log_at_trx_commit',
@mariadb         'a power loss can undo a reservation, and its IDs would come again; change the option file too',
@mariadb         'SET GLOBAL innodb_flush_log_at_trx_commit = 1');
@mariadb     CALL idgen.note(findings, has_tags AND @@global.wsrep_on,
@mysql     CALL idgen.note(findings, has_tags AND EXISTS (
@mysql             SELECT 1 FROM performance_schema.global_variables WHERE (variable_name, variable_value)
@mysql             IN (('wsrep_on', 'ON'), ('group_replication_single_primary_mode', 'OFF'))),
        'error', 'unsafe_setting', 'replication',
        'several servers write to the tags, so segments are refused; use snowflakes', NULL);
    CALL idgen.note(findings, has_local_tags AND @@global.log_bin AND @@global.@setting@failover_margin = 0,
        'warning', 'unsafe_setting', '@setting@failover_margin',
        'a replica that lags when it is promoted repeats the IDs of tags; change the option file too',
        'SET GLOBAL @setting@failover_margin = DEFAULT');
    CALL idgen.note(findings, has_local_tags AND @@global.log_bin AND NOT EXISTS (
            SELECT 1 FROM information_schema.columns
            WHERE table_schema = SUBSTRING_INDEX(leaf, '.', 1) AND table_name = SUBSTRING_INDEX(leaf, '.', -1)
                AND column_name = 'last_reservation'),
        'warning', 'no_failover_margin', leaf,
        'the table cannot tell which server last reserved, so a replica that lags when it is promoted '
        'repeats IDs; with the new column, each tag skips the failover margin once',
        CONCAT('ALTER TABLE ', @@global.@setting@leaf_table, ' ADD last_reservation VARCHAR(400)'));

    -- A primary cannot see a replica that is cut off, so the replica says so itself.
    CALL idgen.note(findings, has_local_tags AND @@global.read_only AND NOT EXISTS (
@mariadb             SELECT 1 FROM information_schema.processlist
@mariadb             WHERE command = 'Slave_IO' AND state NOT RLIKE '(?i)connect|relay log space'),
@mysql             SELECT 1 FROM performance_schema.replication_connection_status WHERE service_state = 'ON'),
        'warning', 'replica_cut_off', 'replication',
        'this read-only server receives nothing from a primary, so it can be more than the failover margin '
        'behind; if you must promote it, first advance each tag above the IDs that the primary has issued', NULL);
    CALL idgen.note(findings, NOT EXISTS (
            SELECT 1 FROM information_schema.views WHERE table_schema = 'idgen' AND table_name = 'segments'
                AND LOCATE(CONCAT(leaf, '.biz_tag'), REGEXP_REPLACE(view_definition, '[` ]', ''))),
        'error', 'stale_view', 'idgen.segments',
        'the view, and so this check, reads another table than @setting@leaf_table',
        'CALL idgen.define_segments()');
END//

-- `answers` becomes false if the coordinator is out of reach, so that no tag waits for it again.
CREATE OR REPLACE PROCEDURE idgen.check_coordinator(INOUT findings LONGTEXT, OUT answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds at the coordinator'
BEGIN
    DECLARE risks TEXT DEFAULT idgen_status('coordinator_error');
    DECLARE line TEXT;

    -- A new fleet is ready within seconds.
    SET risks = IF(risks IS NULL OR risks LIKE 'the fleet is being set up%', '', CONCAT('coordinator_error ', risks, '\n'));
    IF risks NOT LIKE '%could not use the coordinator%' THEN
        SET risks = CONCAT(risks, IFNULL(CONVERT(idgen_coordinator_risks() USING utf8mb4), ''));
    END IF;
    SET answers = risks NOT LIKE '%could not use the coordinator%';
    WHILE risks <> '' DO
        SET line = SUBSTRING_INDEX(risks, '\n', 1), risks = SUBSTRING(risks, CHAR_LENGTH(line) + 2);
        CALL idgen.note(findings, TRUE,
            IF(line LIKE 'coordinator_error %' AND idgen_status('node_id') IS NULL, 'error', 'warning'),
            SUBSTRING_INDEX(line, ' ', 1), '@setting@coordinator', SUBSTRING(line, LOCATE(' ', line) + 1), NULL);
    END WHILE;
END//

CREATE OR REPLACE PROCEDURE idgen.check_tags(INOUT findings LONGTEXT, INOUT answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the tags'
BEGIN
    DECLARE name, counter, failure TEXT;
    DECLARE remaining, waits, larger, batch, safe_lag BIGINT;
    DECLARE is_shared, is_ending, is_stalling BOOLEAN;
    DECLARE has_replica BOOLEAN DEFAULT EXISTS (
        SELECT 1 FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%');
    DECLARE tags CURSOR FOR
        SELECT tag, shared_as IS NOT NULL, ids_left,
            CAST(ids_left AS DECIMAL(20)) * increment < (CAST(max_value AS DECIMAL(20)) - `start` + 1) / 5,
            stalls, prefetch < 1 AND stalls >= 20 AND stalls > prefetches / 10,
            LEAST(GREATEST(step, current_step) * 10, 1000000000), last_error, current_step
        FROM idgen.segments;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN tags;
    LOOP
        FETCH tags INTO name, is_shared, remaining, is_ending, waits, is_stalling, larger, failure, batch;
        CALL idgen.note(findings, is_ending, IF(remaining = 0, 'error', 'warning'), 'tag_near_end', name,
            CONCAT('the tag has ', remaining, ' IDs left; widen its columns, then raise its max_value'), NULL);
        CALL idgen.note(findings, is_stalling, 'warning', 'frequent_stalls', name,
            CONCAT(waits, ' calls have waited for a batch', IFNULL(CONCAT('; the last error: ', failure), '')),
            CONCAT('UPDATE ', @@global.@setting@leaf_table, ' SET step = ', larger,
                IF(@@global.@setting@leaf_table = 'idgen.leaf_alloc',
                   CONCAT(', max_step = GREATEST(max_step, ', larger, ')'), ''),
                ' WHERE biz_tag = ', idgen.literal(name)));
        CALL idgen.note(findings,
            NOT is_shared AND @@global.log_bin AND @@global.@setting@failover_margin BETWEEN 1 AND 2 * batch - 1,
            'warning', 'batch_near_margin', name,
            CONCAT('a batch has ', batch, ' IDs, so a replica that misses two reservations repeats IDs when it is '
                'promoted; lower the tag''s max_step, or raise the margin here and in the option file'),
            CONCAT('SET GLOBAL @setting@failover_margin = ', 10 * batch));

        -- By default a replica takes a minute to notice that its primary is silent.
        SET safe_lag = CAST(idgen_tag_status(name, 'safe_lag') AS SIGNED);
        CALL idgen.note(findings, has_replica AND safe_lag < 60000, 'warning', 'margin_used', name,
            CONCAT('the failover margin covers only the last ', safe_lag, ' ms of this tag, so a replica that lags '
                'by more repeats IDs when it is promoted; if this lasts, raise @setting@failover_margin'), NULL);
        IF is_shared AND answers THEN
            SET counter = idgen_tag_status(name, 'counter');
            SET answers = IFNULL(counter, '') NOT LIKE 'coordinator_error %';
            CALL idgen.note(findings, counter NOT LIKE 'last %', 'error', SUBSTRING_INDEX(counter, ' ', 1),
                name, SUBSTRING(counter, LOCATE(' ', counter) + 1), NULL);
        END IF;
    END LOOP;
END//
DELIMITER ;
