-- Written by "make mysql-scripts" from sql/mysql/parts. Make changes there.

-- Removes idgen from MariaDB. The idgen database stays, with its tags, marks and keys.

-- A table whose trigger calls a missing function takes no more rows.
-- One whose DEFAULT does cannot even be read.
DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.check_unused() READS SQL DATA SQL SECURITY INVOKER
BEGIN
    DECLARE problem VARCHAR(128) DEFAULT (
        SELECT LEFT(CONCAT('idgen: trigger ', trigger_schema, '.', trigger_name,
                           ' still uses idgen; drop it first'), 128)
        FROM information_schema.triggers
        WHERE action_statement RLIKE '(?i)idgen_[a-z0-9_]+`? *[(]'
        LIMIT 1);
    SET problem = IFNULL((
        SELECT LEFT(CONCAT('idgen: ', table_schema, '.', table_name, '.', column_name,
                           ' still uses idgen; change its default first'), 128)
        FROM information_schema.columns
        WHERE CONCAT_WS(' ', column_default, generation_expression) RLIKE 'idgen_[a-z0-9_]+`?[(]'
        LIMIT 1), problem);
    IF problem IS NOT NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;
END//
DELIMITER ;
CALL idgen.check_unused();
DROP PROCEDURE idgen.check_unused;

DROP VIEW IF EXISTS idgen.segments;
DROP PROCEDURE IF EXISTS idgen.run;
DROP FUNCTION IF EXISTS idgen.quoted;
DROP FUNCTION IF EXISTS idgen.literal;
DROP FUNCTION IF EXISTS idgen.call_in;
DROP FUNCTION IF EXISTS idgen.generator_of;
DROP FUNCTION IF EXISTS idgen.tag_of;
DROP FUNCTION IF EXISTS idgen.largest;
DROP FUNCTION IF EXISTS idgen.is_guarded;
DROP PROCEDURE IF EXISTS idgen.define_segments;
DROP FUNCTION IF EXISTS idgen.adoption;
DROP PROCEDURE IF EXISTS idgen.adopt_sql;
DROP FUNCTION IF EXISTS idgen.trigger_sql;
DROP PROCEDURE IF EXISTS idgen.note;
DROP PROCEDURE IF EXISTS idgen.check_settings;
DROP PROCEDURE IF EXISTS idgen.check_coordinator;
DROP PROCEDURE IF EXISTS idgen.check_tags;
DROP FUNCTION IF EXISTS idgen.unissued;
DROP PROCEDURE IF EXISTS idgen.find_unissued;
DROP PROCEDURE IF EXISTS idgen.check_values;
DROP PROCEDURE IF EXISTS idgen.check_columns;
DROP FUNCTION IF EXISTS idgen.may_have;
DROP PROCEDURE IF EXISTS idgen.check_grants;
DROP PROCEDURE IF EXISTS idgen.find_problems;
DROP PROCEDURE IF EXISTS idgen.health_check;
DROP PROCEDURE IF EXISTS idgen.health_counts;

DROP FUNCTION IF EXISTS idgen_advance_segment;
DROP FUNCTION IF EXISTS idgen_advance_snowflake;
DROP FUNCTION IF EXISTS idgen_coordinator_risks;
DROP FUNCTION IF EXISTS idgen_currval;
DROP FUNCTION IF EXISTS idgen_decode;
DROP FUNCTION IF EXISTS idgen_encode;
DROP FUNCTION IF EXISTS idgen_last_snowflake;
DROP FUNCTION IF EXISTS idgen_mask;
DROP FUNCTION IF EXISTS idgen_refresh;
DROP FUNCTION IF EXISTS idgen_segment;
DROP FUNCTION IF EXISTS idgen_segment_reserve;
DROP FUNCTION IF EXISTS idgen_snowflake;
DROP FUNCTION IF EXISTS idgen_snowflake_decode;
DROP FUNCTION IF EXISTS idgen_snowflake_floor;
DROP FUNCTION IF EXISTS idgen_snowflake_for_shard;
DROP FUNCTION IF EXISTS idgen_snowflake_time;
DROP FUNCTION IF EXISTS idgen_status;
DROP FUNCTION IF EXISTS idgen_tag_status;
DROP FUNCTION IF EXISTS idgen_try_decode;
DROP FUNCTION IF EXISTS idgen_typeid;
DROP FUNCTION IF EXISTS idgen_typeid_decode;
DROP FUNCTION IF EXISTS idgen_typeid_encode;
DROP FUNCTION IF EXISTS idgen_ulid;
DROP FUNCTION IF EXISTS idgen_ulid_decode;
DROP FUNCTION IF EXISTS idgen_ulid_encode;
DROP FUNCTION IF EXISTS idgen_unmask;
DROP FUNCTION IF EXISTS idgen_uuid;
DROP FUNCTION IF EXISTS idgen_uuid_bin;
DROP FUNCTION IF EXISTS idgen_uuid_floor;
DROP FUNCTION IF EXISTS idgen_uuid_time;
DROP FUNCTION IF EXISTS idgen_uuid_v4;
DROP FUNCTION IF EXISTS idgen_uuid_v4_bin;

UNINSTALL PLUGIN IF EXISTS idgen;
