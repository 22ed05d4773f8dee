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
    DECLARE has_tags, has_local_tags, has_shard_tags, has_other_writers, names_server BOOLEAN;
    DECLARE leaf TEXT DEFAULT REGEXP_REPLACE(@@global.@setting@leaf_table, '[` ]', '');

    SELECT COUNT(*) > 0, COUNT(*) > COUNT(shared_as), IFNULL(MAX(increment), 1) > 1
    INTO has_tags, has_local_tags, has_shard_tags FROM idgen.segments;
    IF idgen_status('node_source') = 'random' AND NOT @@global.read_only THEN
        SELECT COUNT(*) > 0 INTO has_other_writers FROM idgen.snowflake_mark
        WHERE server_id <> @@global.server_id AND mark > idgen_snowflake_floor(UNIX_TIMESTAMP());
    END IF;
    CALL idgen.note(findings, idgen_status('setting_error') IS NOT NULL,
        'error', 'invalid_setting', 'settings', idgen_status('setting_error'), NULL);
    CALL idgen.note(findings, idgen_status('node_source') = 'random' AND (has_shard_tags OR has_other_writers),
        'warning', 'default_node_id', '@setting@node_id',
        'this server seems to be one of several that issue IDs, and has drawn its node id at random, which '
        'another may do too; give each server its own @setting@node_id, or set @setting@coordinator', NULL);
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
@mariadb     CALL idgen.note(findings, has_tags AND @@global.innodb_flush_log_at_trx_commit = 0,
@mariadb         'error', 'unsafe_setting', 'innodb_flush_log_at_trx_commit',
@mariadb         'a crash can undo a reservation, so segments are refused; change the option file too',
@mariadb         'SET GLOBAL innodb_flush_log_at_trx_commit = 1');
    CALL idgen.note(findings, has_local_tags AND @@global.@setting@failover_margin = 0,
        'warning', 'unsafe_setting', '@setting@failover_margin',
        'tags do not jump, so a promoted replica or a restored backup repeats their IDs; change the option file too',
        'SET GLOBAL @setting@failover_margin = DEFAULT');

    SELECT COUNT(*) > 0 INTO names_server FROM information_schema.triggers
    WHERE event_object_schema = SUBSTRING_INDEX(leaf, '.', 1) AND event_object_table = SUBSTRING_INDEX(leaf, '.', -1)
        AND action_statement LIKE '%incarnation%';
    CALL idgen.note(findings, leaf = 'idgen.leaf_alloc' AND NOT names_server, 'error', 'outdated_tables', 'idgen',
        'the tables come from a dump of an earlier release, or lack their triggers, so even a new tag jumps; run install.sql', NULL);
    CALL idgen.note(findings, leaf <> 'idgen.leaf_alloc' AND has_local_tags AND NOT names_server,
        'warning', 'no_failover_margin', leaf,
        'the table cannot tell which server wrote a row: without the column last_reservation a copy repeats IDs, '
        'and without its trigger every new tag jumps; run the fix on the server that the tags belong to',
        CONCAT('LOCK TABLES ', @@global.@setting@leaf_table, ' WRITE; ',
            IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE column_name = 'last_reservation'
                    AND table_schema = SUBSTRING_INDEX(leaf, '.', 1) AND table_name = SUBSTRING_INDEX(leaf, '.', -1)),
                '', CONCAT('ALTER TABLE ', @@global.@setting@leaf_table, ' ADD last_reservation VARCHAR(400); ')),
            'UPDATE ', @@global.@setting@leaf_table,
            ' SET last_reservation = CONCAT(@first_reservation_quoted@) WHERE last_reservation IS NULL; ',
            'CREATE TRIGGER ', idgen.quoted(SUBSTRING_INDEX(leaf, '.', 1)), '.idgen_name_incarnation BEFORE INSERT ON ',
            @@global.@setting@leaf_table, ' FOR EACH ROW SET NEW.last_reservation = ',
            'IFNULL(NEW.last_reservation, CONCAT(@first_reservation_quoted@)); UNLOCK TABLES'));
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

-- Reading the process list can fail in a strict statement, as its columns are too short for some
-- threads of Group Replication. A SELECT into a variable is not strict.
CREATE OR REPLACE PROCEDURE idgen.find_replication(OUT has_replica BOOLEAN, OUT is_cut_off BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: does a replica read from this server? Is it a replica that receives nothing?'
BEGIN
    SELECT COUNT(*) > 0 INTO has_replica FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%';
    SELECT @@global.read_only AND COUNT(*) = 0 INTO is_cut_off
@mariadb     FROM information_schema.processlist WHERE command = 'Slave_IO' AND state NOT RLIKE '(?i)connect|relay log space';
@mysql     FROM performance_schema.replication_connection_status WHERE service_state = 'ON';
END//

-- `is_narrow` tells whether the tag's least jump is so small that a replica could lag by more.
CREATE OR REPLACE PROCEDURE idgen.check_jump(
    INOUT findings LONGTEXT, name TEXT, batch BIGINT, has_replica BOOLEAN, OUT is_narrow BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the jumps of a tag that is not shared'
BEGIN
    DECLARE answer TEXT DEFAULT CONVERT(idgen_tag_status(name, 'jump') USING utf8mb4);
    DECLARE least_jump BIGINT DEFAULT SUBSTRING_INDEX(answer, ' ', 1);
    DECLARE safe_lag BIGINT DEFAULT CAST(idgen_tag_status(name, 'safe_lag') AS SIGNED);

    -- On a replica every row is the primary's.
    CALL idgen.note(findings, answer LIKE '% due' AND NOT @@global.read_only, 'warning', 'jump_due', name,
        CONCAT('the tag is a copy, so its next draw jumps by at least ', least_jump, ' IDs; if its origin has '
            'stopped and has issued nothing since, SELECT idgen_confirm_origin_stopped() waives that'), NULL);
    CALL idgen.note(findings, answer LIKE '% inherited', 'warning', 'inherited_counter', name,
        'the tag has jumped away from a server that may still draw from it, and may catch up; if both are to go '
        'on, share the tag, and if that server has stopped, run the fix',
        CONCAT('UPDATE ', @@global.@setting@leaf_table, ' SET last_reservation = ',
            'REPLACE(last_reservation, '' inherited '', '' '') WHERE biz_tag = ', idgen.literal(name)));
    CALL idgen.note(findings, @@global.log_bin AND @@global.@setting@failover_margin BETWEEN 1 AND 2 * batch - 1,
        'warning', 'batch_near_margin', name,
        CONCAT('a batch has ', batch, ' IDs, so a replica that misses two reservations repeats IDs when it is '
            'promoted; lower the tag''s max_step, or unset the margin here and in the option file'),
        'SET GLOBAL @setting@failover_margin = DEFAULT');

    -- By default a replica takes a minute to notice that its primary is silent.
    CALL idgen.note(findings, has_replica AND safe_lag < 60000, 'warning', 'margin_used', name,
        CONCAT('the least jump, ', least_jump, ' IDs, covers only the last ', safe_lag, ' ms of this tag, so a replica '
            'that lags by more repeats IDs when it is promoted; if this lasts, widen the tag or share it'), NULL);
    SET is_narrow = least_jump < 1 << 32;
END//

CREATE OR REPLACE PROCEDURE idgen.check_tags(INOUT findings LONGTEXT, INOUT answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the tags'
BEGIN
    DECLARE name, counter, failure TEXT;
    DECLARE remaining, waits, larger, batch BIGINT;
    DECLARE is_shared, is_ending, is_stalling, has_replica, is_cut_off, is_narrow BOOLEAN;
    DECLARE tags CURSOR FOR
        SELECT tag, shared_as IS NOT NULL, ids_left,
            CAST(ids_left AS DECIMAL(20)) * increment < (CAST(max_value AS DECIMAL(20)) - `start` + 1) / 5,
            stalls, prefetch < 1 AND stalls >= 20 AND stalls > prefetches / 10,
            LEAST(GREATEST(step, current_step) * 10, 1000000000), last_error, current_step
        FROM idgen.segments;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    CALL idgen.find_replication(has_replica, is_cut_off);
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
        IF NOT is_shared THEN
            CALL idgen.check_jump(findings, name, batch, has_replica, is_narrow);

            -- A primary cannot see a replica that is cut off, so the replica says so itself, once.
            CALL idgen.note(findings, is_narrow AND is_cut_off, 'warning', 'replica_cut_off', 'replication',
                'this read-only server receives nothing from a primary, so a narrow tag can be further behind than it '
                'jumps; if you must promote it, first advance each tag above the IDs that the primary has issued', NULL);
            SET is_cut_off = is_cut_off AND is_narrow IS NOT TRUE;
        ELSEIF answers THEN
            SET counter = idgen_tag_status(name, 'counter');
            SET answers = IFNULL(counter, '') NOT LIKE 'coordinator_error %';
            CALL idgen.note(findings, counter NOT LIKE 'last %', 'error', SUBSTRING_INDEX(counter, ' ', 1),
                name, SUBSTRING(counter, LOCATE(' ', counter) + 1), NULL);
        END IF;
    END LOOP;
END//
DELIMITER ;
