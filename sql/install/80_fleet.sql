-- Fleets

CREATE FUNCTION idgen_private.fleet_findings()
RETURNS TABLE (severity text, code text, object text, problem text, fix text)
LANGUAGE sql AS 'SELECT NULL, NULL, NULL, NULL, NULL WHERE false';
COMMENT ON FUNCTION idgen_private.fleet_findings IS 'the coordinator''s rows of idgen_check()';
