-- idgen takes a table over as it is opened. Those of a dump may have been opened before idgen was installed.
DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.reopen_served()
BEGIN
    DECLARE filled LONGTEXT DEFAULT '[]';
    DECLARE target TEXT;
    DECLARE served CURSOR FOR
        SELECT CONCAT(idgen.quoted(db), '.', idgen.quoted(tbl)) FROM JSON_TABLE(filled, '$[*]' COLUMNS (
            db TEXT CHARACTER SET utf8mb4 PATH '$[0]', tbl TEXT CHARACTER SET utf8mb4 PATH '$[1]',
            notes TEXT PATH '$[11]')) AS f
        WHERE notes IS NOT NULL;
    DECLARE EXIT HANDLER FOR NOT FOUND FLUSH LOCAL TABLES idgen.proof;

    IF @idgen_was_absent THEN
        CALL idgen.find_filled_columns(filled);
    END IF;
    OPEN served;
    LOOP
        FETCH served INTO target;
        CALL idgen.run(CONCAT('FLUSH LOCAL TABLES ', target));
    END LOOP;
END//
DELIMITER ;
CALL idgen.reopen_served();
DROP PROCEDURE idgen.reopen_served;
