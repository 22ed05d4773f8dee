-- What an update from 0.1.0 needs before the changes of idgen--0.2.0--0.3.0.sql. It takes the place
-- of the released script to 0.2.0, which would stop a logical subscriber.

-- The generators lose their planner support, which handed COPY twins that were declared STABLE.
CREATE OR REPLACE FUNCTION @extschema@.idgen_snowflake() RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake';
CREATE OR REPLACE FUNCTION @extschema@.idgen_segment(tag text) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_segment';
CREATE OR REPLACE FUNCTION @extschema@.idgen_uuid() RETURNS uuid
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid';
CREATE OR REPLACE FUNCTION @extschema@.idgen_uuid_v4() RETURNS uuid
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid_v4';
DROP FUNCTION idgen_private.copy_support;
DROP FUNCTION idgen_private.copy_idgen_snowflake;
DROP FUNCTION idgen_private.copy_idgen_segment;
DROP FUNCTION idgen_private.copy_idgen_uuid;
DROP FUNCTION idgen_private.copy_idgen_uuid_v4;

-- Its result gains a column.
DROP FUNCTION idgen_private.fed_columns;

-- These gain a column or an argument.
DROP FUNCTION idgen_private.narrow_columns;
DROP FUNCTION idgen_private.adoption_steps;
