-- Removes idgen from MariaDB. The idgen database stays, with its tags, marks and keys.

-- A table whose DEFAULT calls a missing function cannot even be read.
DELIMITER //
BEGIN NOT ATOMIC
    DECLARE problem VARCHAR(512) DEFAULT (
        SELECT CONCAT('idgen: ', table_schema, '.', table_name, '.', column_name,
                      ' still uses idgen; change its default first')
        FROM information_schema.columns
        WHERE CONCAT_WS(' ', column_default, generation_expression) RLIKE 'idgen_[a-z0-9_]+`?[(]'
        LIMIT 1);
    IF problem IS NOT NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;
END//
DELIMITER ;

DROP FUNCTION IF EXISTS idgen_snowflake;
DROP FUNCTION IF EXISTS idgen_snowflake_for_shard;
DROP FUNCTION IF EXISTS idgen_last_snowflake;
DROP FUNCTION IF EXISTS idgen_segment;
DROP FUNCTION IF EXISTS idgen_currval;
DROP FUNCTION IF EXISTS idgen_refresh;
DROP FUNCTION IF EXISTS idgen_uuid;
DROP FUNCTION IF EXISTS idgen_uuid_v4;
DROP FUNCTION IF EXISTS idgen_uuid_bin;
DROP FUNCTION IF EXISTS idgen_uuid_v4_bin;
DROP FUNCTION IF EXISTS idgen_snowflake_time;
DROP FUNCTION IF EXISTS idgen_snowflake_decode;
DROP FUNCTION IF EXISTS idgen_snowflake_floor;
DROP FUNCTION IF EXISTS idgen_uuid_time;
DROP FUNCTION IF EXISTS idgen_uuid_floor;
DROP FUNCTION IF EXISTS idgen_encode;
DROP FUNCTION IF EXISTS idgen_decode;
DROP FUNCTION IF EXISTS idgen_mask;
DROP FUNCTION IF EXISTS idgen_unmask;

UNINSTALL PLUGIN IF EXISTS idgen;
