-- The database's owner dumps and restores this table. It comes after other privileges are taken away.
GRANT SELECT, INSERT ON idgen_private.skip_owed TO pg_database_owner;
