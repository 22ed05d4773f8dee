-- How far tags can go. A worker calls this before a jump, so that the jump overflows nothing.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.capacity(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64)) RETURNS BIGINT
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: the largest ID that a column of any type holds, or NULL if it holds all'
BEGIN
    DECLARE largest, digits BIGINT;

    SELECT MAX(IF(data_type = 'float', 1 << 24, idgen.largest(column_type))),
        MAX(IF(data_type = 'decimal', numeric_precision - numeric_scale, character_maximum_length))
    INTO largest, digits
    FROM information_schema.columns WHERE table_schema = db AND table_name = tbl AND column_name = col;
    RETURN IF(digits BETWEEN 1 AND 18, CAST(REPEAT('9', digits) AS SIGNED), largest);
END//

-- A tenant could make the jump of another's tag tiny, with a narrow column that only pretends to draw from it.
CREATE OR REPLACE FUNCTION idgen.is_pretending(db_name VARCHAR(64), tbl VARCHAR(64), name TEXT) RETURNS BOOLEAN
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'for idgen itself: is the table in the hands of accounts that may not draw from the tag?'
BEGIN
    DECLARE entitled, tenants BIGINT;

    SELECT COUNT(*) INTO entitled FROM idgen.adoption a WHERE a.tag = name AND a.db = db_name;
    IF entitled = 0 THEN
        SELECT COUNT(*) INTO entitled FROM information_schema.triggers
        WHERE event_object_schema = db_name AND event_object_table = tbl AND idgen.may_have(definer, 'draw', name);
    END IF;
    IF entitled > 0 OR NOT @@global.@setting@require_privileges THEN
        RETURN FALSE;
    END IF;
    SELECT COUNT(*), SUM(idgen.may_have(account, 'draw', name)) INTO tenants, entitled FROM (
        SELECT DISTINCT REPLACE(grantee, '''', '') AS account FROM information_schema.schema_privileges
        WHERE db_name LIKE CONVERT(table_schema USING utf8mb4) COLLATE utf8mb4_bin) AS accounts;
    RETURN tenants > 0 AND entitled = 0;
END//

-- The result is [[tag, largest], ...]. Any tag's IDs may be masked, so a mask key has '' for its tag.
CREATE OR REPLACE PROCEDURE idgen.find_rooms(OUT rooms LONGTEXT) READS SQL DATA SQL SECURITY INVOKER
COMMENT 'for idgen itself: the largest IDs that columns, their foreign keys and mask keys hold'
BEGIN
    DECLARE filled LONGTEXT;
    DECLARE name TEXT;
    DECLARE largest BIGINT;
    DECLARE ends CURSOR FOR
        WITH RECURSIVE
        links AS (
            SELECT CONVERT(table_schema USING utf8mb4) COLLATE utf8mb4_bin AS db,
                CONVERT(table_name USING utf8mb4) COLLATE utf8mb4_bin AS tbl,
                LOWER(CONVERT(column_name USING utf8mb4)) COLLATE utf8mb4_bin AS col,
                CONVERT(referenced_table_schema USING utf8mb4) COLLATE utf8mb4_bin AS to_db,
                CONVERT(referenced_table_name USING utf8mb4) COLLATE utf8mb4_bin AS to_tbl,
                LOWER(CONVERT(referenced_column_name USING utf8mb4)) COLLATE utf8mb4_bin AS to_col
            FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL),
        holders AS (
            SELECT tag COLLATE @binary@ AS tag, db COLLATE utf8mb4_bin AS db, tbl COLLATE utf8mb4_bin AS tbl,
                LOWER(col) COLLATE utf8mb4_bin AS col
            FROM JSON_TABLE(filled, '$[*]' COLUMNS (
                db VARCHAR(64) CHARACTER SET utf8mb4 PATH '$[0]', tbl VARCHAR(64) CHARACTER SET utf8mb4 PATH '$[1]',
                col VARCHAR(64) CHARACTER SET utf8mb4 PATH '$[2]', generator VARCHAR(64) PATH '$[3]',
                tag VARCHAR(128) CHARACTER SET utf8mb4 PATH '$[4]')) AS f
            WHERE generator = 'segment' AND tag <> ''
            UNION SELECT h.tag, l.db, l.tbl, l.col
            FROM holders h JOIN links l ON (l.to_db, l.to_tbl, l.to_col) = (h.db, h.tbl, h.col))
        SELECT tag, IF(idgen.capacity(db, tbl, col) < 9223372036854775807 AND NOT idgen.is_pretending(db, tbl, tag),
            idgen.capacity(db, tbl, col), NULL) FROM holders
        UNION SELECT '', IF(digits IS NULL, CAST((1 << bits) - 1 AS SIGNED), CAST(REPEAT('9', digits) AS SIGNED))
        FROM idgen.mask_key;
    DECLARE EXIT HANDLER FOR NOT FOUND SET rooms = CONCAT('[', IFNULL(rooms, ''), ']');

    SET SESSION group_concat_max_len = 1048576;
    CALL idgen.find_series_rooms(rooms);
    CALL idgen.find_filled_columns(filled);
    OPEN ends;
    LOOP
        FETCH ends INTO name, largest;
        IF largest < 9223372036854775807 THEN
            SET rooms = CONCAT_WS(',', rooms, JSON_ARRAY(name, largest));
        END IF;
    END LOOP;
END//
DELIMITER ;
