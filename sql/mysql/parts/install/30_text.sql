-- Functions that write SQL, and that find idgen's calls in defaults, triggers, comments and notes.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.quoted(name TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: an identifier in backquotes'
RETURN CONCAT('`', REPLACE(name, '`', '``'), '`')//

CREATE OR REPLACE FUNCTION idgen.literal(content TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: a string that every sql_mode and character set reads alike'
RETURN CASE WHEN content IS NULL THEN 'NULL'
            WHEN content NOT RLIKE '(?-i)[^A-Za-z0-9_.:-]' THEN CONCAT('''', content, '''')
            ELSE CONCAT('_utf8mb4 X''', HEX(content), '''') END//

-- With a column, this finds only a call whose result a trigger's body stores there unchanged.
-- MariaDB shows an argument in a default with an alias: idgen_segment('order' AS `'order'`).
CREATE OR REPLACE FUNCTION idgen.call_in(source LONGTEXT, col TEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the first call of a generator in a text, or NULL'
BEGIN
    DECLARE pattern TEXT DEFAULT CONCAT(
        'idgen_(snowflake|segment|ulid|uuid(_v4)?(_bin)?)`?\\s*[(]\\s*(_\\w+ ?)?',
        '(X''[0-9a-f]*''|0x[0-9a-f]+|''([^''\\\\]|\\\\.|'''')*''|"[^"]*")?( AS `([^`]|``)*`)?\\s*[)]');
    DECLARE field TEXT DEFAULT CONCAT('NEW[.]`?', REGEXP_REPLACE(col, '\\W', '..?'), '`?\\s*');

    IF col IS NOT NULL THEN
        SET source = REGEXP_SUBSTR(source, CONCAT(
            '(?i)', field, ':?=\\s*((IF|IFNULL|COALESCE)\\s*[(][^;=]*?', field, ',\\s*)?(CONVERT[(])?`?', pattern));
    END IF;
    RETURN NULLIF(REGEXP_SUBSTR(source, CONCAT('(?i)', pattern)), '');
END//

CREATE OR REPLACE FUNCTION idgen.generator_of(draw TEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the generator that a result of call_in names'
RETURN LOWER(SUBSTRING(REGEXP_SUBSTR(draw, '^\\w+'), LENGTH('idgen_') + 1))//

CREATE OR REPLACE FUNCTION idgen.tag_of(draw TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the tag that a result of call_in names, or NULL'
BEGIN
    DECLARE argument TEXT DEFAULT
        REGEXP_REPLACE(draw, '^[^(]*[(]\\s*(_[[:alnum:]]+ ?)?|( AS `([^`]|``)*`)?\\s*[)]$', '');

    IF argument RLIKE '(?i)^(X|0x)' THEN
        RETURN CONVERT(UNHEX(REGEXP_REPLACE(argument, '(?i)^0?X|''', '')) USING utf8mb4);
    END IF;
    SET argument = REPLACE(SUBSTRING(argument, 2, CHAR_LENGTH(argument) - 2), '''''', '''');
@mariadb     RETURN NULLIF(REGEXP_REPLACE(argument, '\\\\(.)', '\\1'), '');
@mysql     RETURN NULLIF(REGEXP_REPLACE(argument, '\\\\(.)', '$1'), '');
END//

CREATE OR REPLACE FUNCTION idgen.largest(column_type TEXT) RETURNS BIGINT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the largest ID that a type of integer holds, or NULL for another type'
RETURN LEAST(9223372036854775807, ~0 >> (65 - (column_type LIKE '%unsigned%') -
    CASE REGEXP_SUBSTR(column_type, '^\\w+')
        WHEN 'tinyint' THEN 8 WHEN 'smallint' THEN 16 WHEN 'mediumint' THEN 24
        WHEN 'int' THEN 32 WHEN 'bigint' THEN 64 END))//

CREATE OR REPLACE FUNCTION idgen.blank(column_type TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the value that a column of this type gets for "no ID", as SQL'
RETURN CASE WHEN idgen.largest(column_type) IS NOT NULL THEN '0'
            WHEN column_type = 'uuid' THEN '''00000000-0000-0000-0000-000000000000'''
            WHEN column_type LIKE 'binary%' THEN CONCAT('X''',
                REPEAT('00', CONCAT('0', IFNULL(REGEXP_SUBSTR(column_type, '\\d+'), ''))), '''')
            ELSE '''''' END//

CREATE OR REPLACE FUNCTION idgen.is_guard(clause LONGTEXT, col TEXT) RETURNS BOOLEAN
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: is this the CHECK that refuses what a column gets without its trigger?'
RETURN LOCATE(CONCAT(REPLACE(col, '`', ''), ' <> '), REPLACE(clause, '`', '')) IN (1, 2)
    AND SUBSTRING_INDEX(clause, ' <> ', -1) RLIKE '^(_[[:alnum:]]+ ?)?[-0xX\\\\'']+[)]?$'//

CREATE OR REPLACE FUNCTION idgen.checks_of(db VARCHAR(64), tbl VARCHAR(64)) RETURNS LONGTEXT
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: a table''s CHECKs as [[name, clause, whether it is a column''s], ...]'
BEGIN
    DECLARE checks LONGTEXT DEFAULT '[]';
    DECLARE title, clause LONGTEXT;
    DECLARE is_own BOOLEAN;
    DECLARE each_check CURSOR FOR
@mariadb         SELECT constraint_name, check_clause, level = 'Column' FROM information_schema.check_constraints
@mysql         SELECT constraint_name, check_clause, FALSE FROM information_schema.check_constraints
@mysql         JOIN information_schema.table_constraints USING (constraint_schema, constraint_name)
        WHERE constraint_schema = db AND table_name = tbl ORDER BY 1;
    DECLARE EXIT HANDLER FOR NOT FOUND RETURN checks;

    OPEN each_check;
    LOOP
        FETCH each_check INTO title, clause, is_own;
        SET checks = JSON_ARRAY_APPEND(checks, '$', JSON_ARRAY(title, clause, is_own));
    END LOOP;
END//

CREATE OR REPLACE FUNCTION idgen.is_guarded(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64))
RETURNS BOOLEAN READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: does a CHECK refuse the value that the column gets without its trigger?'
BEGIN
    DECLARE checks LONGTEXT DEFAULT idgen.checks_of(db, tbl);

    RETURN EXISTS (
        SELECT 1 FROM JSON_TABLE(checks, '$[*]' COLUMNS (clause LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]')) AS c
        WHERE idgen.is_guard(clause, col));
END//

-- A note marks a table whose AUTO_INCREMENT idgen serves. src/mysql/adopted.h describes it.
CREATE OR REPLACE FUNCTION idgen.note_for(generator TEXT, tag TEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER COMMENT 'internal: the note for a generator'
RETURN CONCAT('[served by idgen: ', CONCAT_WS(' ', generator,
    IF(idgen.literal(tag) LIKE '\\_%', CONCAT('%', HEX(tag)), tag)), ']')//

CREATE OR REPLACE FUNCTION idgen.call_of_note(source LONGTEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the first note in a text, as a call like those of call_in; or NULL'
BEGIN
    DECLARE word TEXT DEFAULT SUBSTRING_INDEX(
        REGEXP_SUBSTR(source, '\\[served by idgen: (snowflake|segment [-\\w.:%]+)'), ' ', -1);

    RETURN CASE WHEN IFNULL(word, '') = '' THEN NULL
                WHEN source LIKE '%[served by idgen: snowflake]%' THEN 'idgen_snowflake()'
                WHEN LEFT(word, 1) = '%' THEN CONCAT('idgen_segment(X''', SUBSTRING(word, 2), ''')')
                ELSE CONCAT('idgen_segment(''', word, ''')') END;
END//

CREATE OR REPLACE FUNCTION idgen.column_of_trigger(body LONGTEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the column that a trigger of adopt_sql fills, in backquotes; NULL for another trigger'
RETURN IF(idgen.call_in(body, NULL) IS NULL, NULL,
    NULLIF(SUBSTRING(REGEXP_SUBSTR(body, '^SET NEW[.]`([^`]|``)+`(?= = IF[(])'), LENGTH('SET NEW.') + 1), ''))//

-- Earlier releases took AUTO_INCREMENT away for such a trigger, and it lets a key that is given by hand pass its tag.
CREATE OR REPLACE FUNCTION idgen.is_former_trigger(body LONGTEXT) RETURNS BOOLEAN
DETERMINISTIC SQL SECURITY INVOKER COMMENT 'internal: is this how idgen 0.1 and 0.2 filled an integer column?'
RETURN body RLIKE '^SET NEW[.]`.*` = IF[(]NEW[.]`.*` <> 0, .* idgen_(segment|snowflake)[(]'//
DELIMITER ;
