@mysql -- Gives back the grants that replacing the routines has dropped.
@mysql DELIMITER //
@mysql CREATE OR REPLACE PROCEDURE idgen.restore_grants()
@mysql BEGIN
@mysql     DECLARE statement TEXT;
@mysql     DECLARE grants CURSOR FOR
@mysql         SELECT CONCAT('GRANT EXECUTE ON ', r.routine_type, ' idgen.', idgen.quoted(r.routine_name),
@mysql             ' TO ', idgen.quoted(g.user), '@', idgen.quoted(g.host))
@mysql         FROM JSON_TABLE(@idgen_grants, '$[*]' COLUMNS (
@mysql             user TEXT PATH '$[0]', host TEXT PATH '$[1]', kind TEXT PATH '$[2]', name TEXT PATH '$[3]')) AS g
@mysql         JOIN information_schema.routines r ON r.routine_schema = 'idgen' AND r.routine_type = g.kind
@mysql             AND r.routine_name = g.name;
@mysql     DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
@mysql
@mysql     OPEN grants;
@mysql     LOOP
@mysql         FETCH grants INTO statement;
@mysql         CALL idgen.run(statement);
@mysql     END LOOP;
@mysql END//
@mysql DELIMITER ;
@mysql CALL idgen.restore_grants();
@mysql DROP PROCEDURE idgen.restore_grants;
@mysql
-- Whoever could adopt also needs the routines that adopting calls now.
DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.extend_grants()
BEGIN
    DECLARE account, place TEXT;
    DECLARE adopters CURSOR FOR
        SELECT DISTINCT user, host FROM mysql.procs_priv
        WHERE db = 'idgen' AND routine_name IN ('adopt_sql', 'trigger_sql') AND FIND_IN_SET('Execute', proc_priv);
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN adopters;
    LOOP
        FETCH adopters INTO account, place;
        CALL idgen.grant_adoption(account, place);
    END LOOP;
END//
DELIMITER ;
CALL idgen.extend_grants();
DROP PROCEDURE idgen.extend_grants;

-- The tables that an earlier release adopted go on taking inserts: their triggers' definers get the tags.
DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.grant_adopted_tags()
BEGIN
    DECLARE account, host, name TEXT;
    DECLARE adopted CURSOR FOR
        SELECT DISTINCT definer, idgen.tag_of(idgen.call_in(action_statement, NULL))
        FROM information_schema.triggers WHERE @idgen_is_upgrade AND trigger_name LIKE 'idgen\\_%';
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    -- The account or the tag is gone.
    DECLARE CONTINUE HANDLER FOR 1133, 1176, 1410, 1959 BEGIN END;

    OPEN adopted;
    LOOP
        FETCH adopted INTO account, name;
        IF name IS NOT NULL AND NOT idgen.may_have(account, 'draw', name) THEN
            SET host = SUBSTRING_INDEX(account, '@', -1);
            CALL idgen.grant_segment(name, LEFT(account, CHAR_LENGTH(account) - CHAR_LENGTH(host) - 1), host);
        END IF;
    END LOOP;
END//
DELIMITER ;
CALL idgen.grant_adopted_tags();
DROP PROCEDURE idgen.grant_adopted_tags;

-- A routine of idgen 0.2.0 that nothing calls any more.
DROP FUNCTION IF EXISTS idgen.adoption;

SET sql_mode = @idgen_sql_mode;
