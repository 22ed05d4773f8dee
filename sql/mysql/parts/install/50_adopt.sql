-- Moving a column to a generator. A stored program can neither lock a table nor create a trigger,
-- so these routines return the statements that do.
--
-- The column must end up without AUTO_INCREMENT. With it, the server reports the last key of a
-- batch, which drivers take for the first, and its counter takes over if the trigger is lost.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.adoption(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT,
    only_trigger BOOLEAN)
RETURNS LONGTEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: the statements of adopt_sql as a JSON array, without their semicolons'
BEGIN
    DECLARE place TEXT DEFAULT CONCAT(idgen.quoted(db), '.');
    DECLARE target TEXT DEFAULT CONCAT(place, idgen.quoted(tbl));
    DECLARE title TEXT DEFAULT CONCAT('idgen_', tbl, '_', col);
    DECLARE field, kind, full_type, collation_used, extras, remark, own_check, problem TEXT;
    DECLARE draw, blank, old_trigger, old_draw, new_trigger, top TEXT;
    DECLARE size, largest, tag_end BIGINT;
    DECLARE nullable, counts, referenced, is_shared, is_misspelt BOOLEAN;
    DECLARE steps LONGTEXT DEFAULT '[]';

    SET generator = LOWER(TRIM(generator));
    SELECT MAX(column_name), MAX(data_type), MAX(column_type), MAX(character_maximum_length),
        MAX(collation_name), MAX(extra), MAX(column_comment), MAX(is_nullable) = 'YES'
    INTO col, kind, full_type, size, collation_used, extras, remark, nullable
    FROM information_schema.columns
    WHERE table_schema = db AND table_name = tbl AND LOWER(column_name) = LOWER(col);
    SET largest = idgen.largest(full_type), counts = extras LIKE '%auto_increment%';

    SET problem = CASE
        WHEN kind IS NULL THEN 'there is no such column, or you may not see it'
        WHEN EXISTS (SELECT 1 FROM information_schema.tables
                     WHERE table_schema = db AND table_name = tbl AND table_type = 'VIEW')
            THEN 'that is a view; give its table'
        WHEN extras RLIKE '(VIRTUAL|STORED) GENERATED' THEN 'the column is generated'
        WHEN IFNULL(generator, '') NOT IN
            ('snowflake', 'segment', 'uuid', 'uuid_v4', 'uuid_bin', 'uuid_v4_bin', 'ulid')
            THEN 'the generator must be snowflake, segment, uuid, uuid_v4, uuid_bin, uuid_v4_bin or ulid'
        WHEN (generator = 'segment') = (tag IS NULL)
            THEN 'give a tag for a segment, and NULL for any other generator'
        WHEN CHAR_LENGTH(tag) NOT BETWEEN 1 AND 128 THEN 'a tag has 1 to 128 characters'
        WHEN generator = 'snowflake' AND kind <> 'bigint'
            THEN 'the column must be a BIGINT; widen it, and the columns that refer to it'
        WHEN generator = 'segment' AND (largest IS NULL OR only_trigger AND kind <> 'bigint')
            THEN 'the column must be a BIGINT, or for adopt_sql any integer'
        WHEN generator LIKE 'uuid%bin' AND (kind NOT LIKE '%binary' OR size < 16)
            THEN 'the column must be a BINARY(16)'
        WHEN generator IN ('uuid', 'uuid_v4') AND IFNULL(size, 0) < 36
            THEN 'the column must be a CHAR(36)'
        WHEN generator = 'ulid' AND IFNULL(size, 0) < 26 THEN 'the column must be a CHAR(26)'
    END;
    IF problem IS NULL AND generator = 'segment' THEN
        SELECT MAX(s.max_value), MAX(s.shared_as) IS NOT NULL INTO tag_end, is_shared
        FROM idgen.segments s WHERE s.tag = tag;

        -- A slip in the name would give each shard a counter of its own.
        SELECT COUNT(*) > 0 INTO is_misspelt FROM idgen.segments s WHERE LOWER(TRIM(s.tag)) = LOWER(TRIM(tag));
        SET problem = CASE
            WHEN tag_end > largest AND is_shared
                THEN 'the tag goes beyond the column, and a shared counter cannot be narrowed; make the column a BIGINT'
            WHEN tag_end > largest THEN CONCAT('the tag goes beyond the column; make that a BIGINT, ',
                'or UPDATE the tag''s row to max_value = ', largest)
            WHEN tag_end IS NOT NULL THEN NULL
            WHEN @@global.@setting@coordinator <> ''
                THEN 'there is no such tag; on a server with a coordinator, create it first, with or without shared_as'
            WHEN is_misspelt
                THEN 'there is no such tag, but one differs only in letter case or spaces; give that, or create this first'
        END;
    END IF;
    IF problem IS NOT NULL THEN
        SET problem = CONCAT('idgen: ', problem);
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;

    IF CHAR_LENGTH(title) > 64 THEN
        SET title = CONCAT(LEFT(title, 55), '_', LEFT(SHA2(title, 256), 8));
    END IF;
    SET field = CONCAT('NEW.', idgen.quoted(col)),
        draw = CONCAT('idgen_', generator, '(', IF(tag IS NULL, '', idgen.literal(tag)), ')'),
        blank = CASE WHEN largest IS NOT NULL THEN '0'
                     WHEN kind = 'binary' THEN CONCAT('X''', REPEAT('00', size), '''')
                     ELSE '''''' END,
        new_trigger = CONCAT(
            'CREATE TRIGGER ', place, idgen.quoted(title), ' BEFORE INSERT ON ', target,
            ' FOR EACH ROW SET ', field, ' = IF(', field, ' <> ', blank,
            IF(blank = '''''', CONCAT(' AND ', field, ' <> ''0'''), ''), ', ', field, ', ', draw, ')');

    -- A trigger alone will do, unless there is a counter to remove or a tag to advance.
    IF only_trigger AND NOT counts AND generator <> 'segment' THEN
        RETURN JSON_ARRAY(new_trigger);
    END IF;

    SELECT MAX(trigger_name), MAX(idgen.call_in(action_statement, col)) INTO old_trigger, old_draw
    FROM information_schema.triggers
    WHERE event_object_schema = db AND event_object_table = tbl AND event_manipulation = 'INSERT'
        AND idgen.call_in(action_statement, col) IS NOT NULL;
    IF idgen.generator_of(old_draw) = generator AND HEX(idgen.tag_of(old_draw)) <=> HEX(tag) THEN
        SET new_trigger = NULL;
    ELSEIF old_trigger NOT LIKE 'idgen\\_%' THEN
        SET problem = LEFT(CONCAT('idgen: change or drop the trigger that fills the column, ', old_trigger), 128);
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;

    -- The trigger comes last, so that no failure leaves it beside AUTO_INCREMENT. An account that
    -- may not be allowed to create one finds that out here, before anything has changed.
    IF new_trigger IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM information_schema.user_privileges
        WHERE privilege_type = 'SUPER' AND REPLACE(grantee, '''', '') = CURRENT_USER())
    THEN
        SET steps = JSON_ARRAY(
            CONCAT('CREATE TRIGGER ', place, 'idgen_trial BEFORE INSERT ON ', target, ' FOR EACH ROW DO 0'),
            CONCAT('DROP TRIGGER ', place, 'idgen_trial'));
    END IF;

    IF generator = 'segment' THEN
        SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT(
            'INSERT INTO ', @@global.@setting@leaf_table, ' (biz_tag, max_id, step',
            IF(kind = 'bigint', '', ', max_value'), ') VALUES (', idgen.literal(tag), ', 1, ',
            LEAST(1000, largest DIV 100), IF(kind = 'bigint', '', CONCAT(', ', largest)),
            ') ON DUPLICATE KEY UPDATE biz_tag = biz_tag'));
    END IF;

    -- The servers refuse to take AUTO_INCREMENT off a referenced column, though its values stay.
    SET referenced = counts AND EXISTS (
        SELECT 1 FROM information_schema.key_column_usage
        WHERE referenced_table_schema = db AND referenced_table_name = tbl);
    IF referenced THEN
        SET steps = JSON_ARRAY_APPEND(steps, '$', 'SET foreign_key_checks = 0');
    END IF;
@mysql     IF counts THEN
@mysql         SET steps = JSON_ARRAY_APPEND(steps, '$', 'SET information_schema_stats_expiry = 0');
@mysql     END IF;
    SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT('LOCK TABLES ', target, ' WRITE'));

    IF largest IS NOT NULL THEN
        SET top = CONCAT('(SELECT MAX(', idgen.quoted(col), ') FROM ', target, ')');
        IF counts THEN
            SET top = CONCAT('GREATEST(IFNULL(', top, ', 0), (SELECT GREATEST(IFNULL(auto_increment, 1), 1) - 1',
                ' FROM information_schema.tables WHERE table_schema = ', idgen.literal(db),
                ' AND table_name = ', idgen.literal(tbl), '))');
        END IF;

        -- Advancing would declare a lost shared counter mended, so a reservation fails on one first.
        -- If the client goes on after a failure, the read-only session refuses the changes.
        SET steps = JSON_ARRAY_APPEND(steps, '$', 'SET @idgen_advanced = 0', '$', CONCAT(
            'SET @idgen_advanced = ',
            IF(is_shared, CONCAT('idgen_segment_reserve(', idgen.literal(tag), ', 1) AND '), ''),
            'idgen_advance_', generator, '(', IF(tag IS NULL, '', CONCAT(idgen.literal(tag), ', ')),
            'CAST(', top, ' AS DECIMAL(20)))'),
            '$', 'SET SESSION @read_only@ = NOT @idgen_advanced');
    END IF;

    -- Copies of the table keep the CHECK and the comment, but lose the trigger. The CHECK then
    -- refuses rows without a key, and the comment tells the health check what is missing.
    SET remark = REGEXP_REPLACE(remark, ' ?\\[filled by idgen_.*\\]$', '');
    IF CHAR_LENGTH(CONCAT(remark, draw)) < 1000 THEN
        SET remark = LTRIM(CONCAT(remark, ' [filled by ', draw, ']'));
    END IF;
@mariadb     SET own_check = (
@mariadb         SELECT CONCAT(' CHECK (', check_clause, ')') FROM information_schema.check_constraints
@mariadb         WHERE constraint_schema = db AND table_name = tbl AND level = 'Column' AND constraint_name = col);
    SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT(
@mariadb         'SET STATEMENT check_constraint_checks = 0 FOR ',
        'ALTER TABLE ', target, ' MODIFY ', idgen.quoted(col), ' ', full_type,
        IFNULL(CONCAT(' COLLATE ', collation_used), ''), IF(nullable, ' NULL', ' NOT NULL'),
@mariadb         -- The server stores a default as text, and spoils a hexadecimal string in it.
@mariadb         IF(draw NOT LIKE '%(_utf8mb4 %', CONCAT(' DEFAULT ', draw), IF(nullable, '', ' DEFAULT 0')),
@mysql         IF(nullable, '', CONCAT(' DEFAULT ', blank)),
        IF(extras LIKE '%invisible%', ' INVISIBLE', ''),
        ' COMMENT ''', REPLACE(REPLACE(remark, '\\', '\\\\'), '''', ''''''), '''', IFNULL(own_check, ''),
        IF(idgen.is_guarded(db, tbl, col), '', CONCAT(', ADD CHECK (', idgen.quoted(col), ' <> ', blank, ')'))));

    IF new_trigger IS NOT NULL THEN
        IF old_trigger IS NOT NULL THEN
            SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT('DROP TRIGGER ', place, idgen.quoted(old_trigger)));
        END IF;

        -- A table that was renamed away has kept its trigger, and so the name.
        IF EXISTS (SELECT 1 FROM information_schema.triggers
                   WHERE trigger_schema = db AND trigger_name = title AND NOT title <=> old_trigger) THEN
            SET new_trigger = INSERT(new_trigger, CHAR_LENGTH(CONCAT('CREATE TRIGGER ', place)) + 1,
                CHAR_LENGTH(idgen.quoted(title)), idgen.quoted(CONCAT(LEFT(title, 53), '_', UNIX_TIMESTAMP())));
        END IF;
        SET steps = JSON_ARRAY_APPEND(steps, '$', new_trigger);
    END IF;
    SET steps = JSON_ARRAY_APPEND(steps, '$', 'UNLOCK TABLES');
    IF largest IS NOT NULL THEN
        SET steps = JSON_ARRAY_APPEND(steps, '$', 'SET SESSION @read_only@ = 0');
    END IF;
    RETURN IF(referenced, JSON_ARRAY_APPEND(steps, '$', 'SET foreign_key_checks = 1'), steps);
END//

CREATE OR REPLACE PROCEDURE idgen.adopt_sql(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT)
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'returns the statements that move a column to a generator, above its rows and its old counter'
BEGIN
    DECLARE steps LONGTEXT;

    -- Under SET, both would lock the rows that they read.
    SELECT idgen.adoption(db, tbl, col, generator, tag, FALSE) INTO steps;
    CALL idgen.run(CONCAT(
        'SELECT EXISTS (SELECT 1 FROM ', idgen.quoted(db), '.', idgen.quoted(tbl), ' WHERE ',
        idgen.quoted(col), IF(LOWER(TRIM(generator)) IN ('snowflake', 'segment'), ' = 0)', ' = '''')'),
        ' INTO @idgen_found'));
    IF @idgen_found THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'idgen: a row has 0 or an empty text in the column, which means "no ID"; change that row first';
    END IF;
    SELECT CONCAT(step, ';') AS statement
    FROM JSON_TABLE(steps, '$[*]' COLUMNS (place FOR ORDINALITY, step TEXT CHARACTER SET utf8mb4 PATH '$')) AS s
    ORDER BY place;
END//

CREATE OR REPLACE FUNCTION idgen.trigger_sql(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'returns the statement that creates a trigger, or all those of adopt_sql if that alone is unsafe'
BEGIN
    DECLARE steps LONGTEXT DEFAULT idgen.adoption(db, tbl, col, generator, tag, TRUE);
    DECLARE script TEXT;

    WHILE JSON_LENGTH(steps) > 0 DO
        SET script = CONCAT_WS(' ', script, CONCAT(JSON_UNQUOTE(JSON_EXTRACT(steps, '$[0]')), ';')),
            steps = JSON_REMOVE(steps, '$[0]');
    END WHILE;
    RETURN script;
END//
DELIMITER ;
