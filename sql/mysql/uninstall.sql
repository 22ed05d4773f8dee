-- Written by "make mysql-scripts" from sql/mysql/parts. Make changes there.

-- Removes idgen from MySQL. The idgen database stays, with its tags, marks and keys.

-- A table whose trigger calls a missing function takes no more rows.
DELIMITER //
DROP PROCEDURE IF EXISTS idgen.check_unused//
CREATE PROCEDURE idgen.check_unused() READS SQL DATA SQL SECURITY INVOKER
BEGIN
    DECLARE problem VARCHAR(128) DEFAULT (
        SELECT LEFT(CONCAT('idgen: trigger ', trigger_schema, '.', trigger_name,
                           ' still uses idgen; drop it first'), 128)
        FROM information_schema.triggers
        WHERE action_statement RLIKE '(?i)idgen_[a-z0-9_]+`? *[(]'
        LIMIT 1);
    IF problem IS NOT NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;
END//
DELIMITER ;
CALL idgen.check_unused();
DROP PROCEDURE idgen.check_unused;

UNINSTALL COMPONENT 'file://component_idgen';
DROP USER IF EXISTS 'idgen.worker'@'localhost';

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
