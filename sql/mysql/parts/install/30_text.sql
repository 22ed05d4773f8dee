-- Functions that write SQL, and that find idgen's calls in defaults, triggers and comments.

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
            '(?i)', field, ':?=\\s*((IF|IFNULL|COALESCE)\\s*[(][^;=]*?', field, ',\\s*)?`?', pattern));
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

CREATE OR REPLACE FUNCTION idgen.is_guarded(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64))
RETURNS BOOLEAN READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: does a CHECK refuse the value that the column gets without its trigger?'
RETURN EXISTS (
@mariadb     SELECT 1 FROM information_schema.check_constraints
@mysql     SELECT 1 FROM information_schema.check_constraints
@mysql     JOIN information_schema.table_constraints USING (constraint_schema, constraint_name)
    WHERE constraint_schema = db AND table_name = tbl
        AND LOCATE(CONCAT(idgen.quoted(col), ' <> '), check_clause) IN (1, 2))//
DELIMITER ;
