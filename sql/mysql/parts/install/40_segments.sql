-- A view cannot follow a setting, so this is called again when @setting@leaf_table changes.
DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.define_segments() SQL SECURITY INVOKER
COMMENT 'makes idgen.segments show the table that the setting leaf_table names'
CALL idgen.run(CONCAT('
    CREATE OR REPLACE VIEW idgen.segments AS
    SELECT tag, IF(max_id > `start`, max_id - 1, NULL) AS max_id, step, `start`, increment,
        max_step, prefetch, max_value, shared_as,
        IF(idgen_tag_status(name, ''current_step'', note) = ''0'', step,
           CAST(idgen_tag_status(name, ''current_step'', note) AS SIGNED)) AS current_step,
        CAST(idgen_tag_status(name, ''cached'', note) AS SIGNED) AS cached,
        CAST(idgen_tag_status(name, ''cached'', note) AS SIGNED) + IF(max_id > last_id, 0,
            (last_id - `start`) DIV increment
            - IF(max_id > `start`, (max_id - 1 - `start`) DIV increment, -1)) AS ids_left,
        CAST(idgen_tag_status(name, ''prefetches'', note) AS SIGNED) AS prefetches,
        CAST(idgen_tag_status(name, ''stalls'', note) AS SIGNED) AS stalls,
        CAST(idgen_tag_status(name, ''stall_microseconds'', note) AS SIGNED) * 0.000001 AS stall_time,
        CONVERT(idgen_tag_status(name, ''last_error'', note) USING utf8mb4) AS last_error,
        CAST(idgen_tag_status(name, ''failed_draws'', note) AS SIGNED) AS failed_draws
    FROM (
        SELECT biz_tag AS tag, CONVERT(biz_tag USING utf8mb4) AS name, max_id, step, shared_as,
            IFNULL(`start`, 1) AS `start`, IFNULL(increment, 1) AS increment,
            IFNULL(max_step, GREATEST(step, 1000000)) AS max_step, IFNULL(prefetch, 0.2) AS prefetch,
            IFNULL(max_value, 9223372036854775807) AS max_value,
            LEAST(IFNULL(max_value, 9223372036854775807), 9223372036854775806) AS last_id,
            CONVERT(last_reservation USING utf8mb4) AS note
        FROM ', @@global.@setting@leaf_table, ' NATURAL LEFT JOIN (
            SELECT CAST(NULL AS SIGNED) AS `start`, CAST(NULL AS SIGNED) AS increment,
                CAST(NULL AS SIGNED) AS max_step, CAST(NULL AS DECIMAL(2, 1)) AS prefetch,
                CAST(NULL AS SIGNED) AS max_value, NULL AS shared_as, NULL AS last_reservation) AS optional
    ) AS tags'))//
DELIMITER ;
CALL idgen.define_segments();
