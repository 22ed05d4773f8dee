-- What the database's owner needs to dump and restore series. It follows the part that takes away
-- every privilege that was not declared.
GRANT SELECT, INSERT ON idgen_private.series, idgen_private.series_counter TO pg_database_owner;
