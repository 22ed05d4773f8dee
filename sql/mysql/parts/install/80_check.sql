-- The health check's entry points. They run as the account that installed idgen, so that a monitor
-- needs only EXECUTE on them.

DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.find_problems(OUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: the rows of health_check, as a JSON array'
BEGIN
    DECLARE answers BOOLEAN;
    DECLARE longest BIGINT UNSIGNED DEFAULT @@group_concat_max_len;

    SET findings = '[]', group_concat_max_len = 1048576;
    CALL idgen.check_settings(findings);
    CALL idgen.check_coordinator(findings, answers);
    CALL idgen.check_tags(findings, answers);
    CALL idgen.check_columns(findings, answers);
    CALL idgen.check_series(findings);
    IF @@global.@setting@require_privileges THEN
        CALL idgen.check_grants(findings);
    END IF;
    SET group_concat_max_len = longest;
END//

CREATE OR REPLACE PROCEDURE idgen.health_check() READS SQL DATA SQL SECURITY DEFINER
COMMENT 'what could repeat IDs, stop them or give a wrong key, and how to mend it'
BEGIN
    DECLARE findings LONGTEXT;

    CALL idgen.find_problems(findings);
    SELECT * FROM JSON_TABLE(findings, '$[*]' COLUMNS (
        severity VARCHAR(10) PATH '$[0]', code VARCHAR(64) PATH '$[1]',
        object VARCHAR(200) CHARACTER SET utf8mb4 PATH '$[2]', problem TEXT CHARACTER SET utf8mb4 PATH '$[3]',
        fix TEXT CHARACTER SET utf8mb4 PATH '$[4]')) AS finding
    ORDER BY 1, 2, 3;
END//

CREATE OR REPLACE PROCEDURE idgen.health_counts() READS SQL DATA SQL SECURITY DEFINER
COMMENT 'how many errors and warnings health_check finds, for exporters that take only numbers'
BEGIN
    DECLARE findings LONGTEXT;

    CALL idgen.find_problems(findings);
    SELECT COUNT(NULLIF(severity, 'warning')) AS errors, COUNT(NULLIF(severity, 'error')) AS warnings
    FROM JSON_TABLE(findings, '$[*]' COLUMNS (severity VARCHAR(10) PATH '$[0]')) AS finding;
END//
DELIMITER ;
