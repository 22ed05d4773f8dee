-- ULIDs, TypeIDs and idgen_try_decode: the shared known answers, new values, and refusals.
BEGIN;
\ir helpers.psql
SELECT no_plan();

CREATE TEMP TABLE ulids (uuid uuid, text text);
CREATE TEMP TABLE typed_ulids (text text, uuid uuid);
CREATE TEMP TABLE typeids (prefix text, uuid uuid, text text);
CREATE TEMP TABLE invalid_typeids (text text, cause text);
CREATE TEMP TABLE typed_ids (text text, id bigint);
\copy ulids FROM 'test/vectors/ulid.tsv' (FORMAT csv, DELIMITER E'\t', HEADER)
\copy typed_ulids FROM 'test/vectors/ulid_typed.tsv' (FORMAT csv, DELIMITER E'\t', HEADER, NULL 'error')
\copy typeids FROM 'test/vectors/typeid.tsv' (FORMAT csv, DELIMITER E'\t', HEADER, NULL 'null')
\copy invalid_typeids FROM 'test/vectors/typeid_invalid.tsv' (FORMAT csv, DELIMITER E'\t', HEADER)
\copy typed_ids FROM 'test/vectors/base32_typed.tsv' (FORMAT csv, DELIMITER E'\t', HEADER, NULL 'error')

SELECT is((idgen_ulid_encode(uuid), idgen_ulid_decode(text)), (text, uuid),
    text || ' in both directions') FROM ulids;
SELECT is(idgen_ulid_decode(text), uuid, format('"%s" is read', text))
FROM typed_ulids WHERE uuid IS NOT NULL;
SELECT pg_temp.refuses(format('SELECT idgen_ulid_decode(%L)', text), '22P02', 'invalid ULID.*: it')
FROM typed_ulids WHERE uuid IS NULL;
SELECT is(idgen_ulid_time('01gzg7pcspvhf0s44w7g5re071'), '2023-05-03 07:19:43.158+00',
    'a ULID that is no UUID of version 7 has a time too');
SELECT pg_temp.refuses($$SELECT idgen_ulid_time('soon')$$, '22P02', 'invalid ULID');

SELECT is((idgen_typeid_encode(prefix, uuid), idgen_typeid_decode(text), idgen_typeid_decode(text, prefix)),
    (text, uuid, uuid), text || ' in both directions') FROM typeids;
SELECT pg_temp.refuses(format('SELECT idgen_typeid_decode(%L)', text), '22P02', ': .*' || cause)
FROM invalid_typeids;
SELECT pg_temp.refuses(format($$SELECT idgen_typeid_decode(idgen_typeid('user'), %L)$$, prefix),
    '22P02', 'not the expected') FROM unnest(ARRAY['', 'use', 'users', 'post']) prefix;
SELECT pg_temp.refuses(format(call, prefix), '22023', cause)
FROM (VALUES ('User', 'capital'), ('user ', 'space'), ('user_', 'underscore'), ('v2', 'other than'),
        (repeat('a', 64), 'more than 63')) bad(prefix, cause),
    unnest(ARRAY['SELECT idgen_typeid(%L)', 'SELECT idgen_typeid_encode(%L, idgen_uuid())',
        $$SELECT idgen_typeid_decode(idgen_typeid('user'), %L)$$]) call;
SELECT pg_temp.refuses('SELECT idgen_typeid(NULL)', '22004', 'prefix');
SELECT is(num_nulls(idgen_ulid_encode(NULL), idgen_ulid_decode(NULL), idgen_typeid_encode('a', NULL),
    idgen_typeid_decode(NULL), idgen_typeid_decode(NULL, 'a'), idgen_try_decode(NULL)), 6,
    'NULL converts to NULL');
SELECT ok(length(message) < 200, call || ' quotes little of a long text')
FROM unnest(ARRAY['idgen_ulid_decode', 'idgen_typeid_decode', 'idgen_typeid']) call,
    pg_temp.outcome(format($$SELECT %s(repeat('é', 1000000))$$, call));

SELECT is(idgen_try_decode(text), id, format('idgen_try_decode of "%s"', text)) FROM typed_ids;
SELECT is(idgen_try_decode(''), NULL, 'and of nothing');

CREATE TEMP TABLE drawn AS
SELECT n, idgen_uuid() AS uuid, idgen_ulid() AS ulid, idgen_typeid('ord') AS typeid
FROM generate_series(1, 5000) n;
SELECT is_empty($$SELECT n FROM (
        SELECT *, lead(uuid) OVER (ORDER BY n) AS next_uuid FROM drawn) d
    WHERE NOT (uuid < idgen_ulid_decode(ulid) AND idgen_ulid_decode(ulid) < idgen_typeid_decode(typeid, 'ord')
        AND idgen_typeid_decode(typeid) < next_uuid)$$,
    'new ULIDs and TypeIDs rise in one order with UUIDs');
SELECT is(array_agg(n ORDER BY ulid COLLATE "C"), array_agg(n ORDER BY n), 'and so does their text')
FROM drawn;
SELECT ok(bool_and(idgen_uuid_time(idgen_ulid_decode(ulid))
    BETWEEN date_trunc('ms', now()) AND clock_timestamp()), 'they carry the time') FROM drawn;

CREATE TEMP TABLE users (id uuid DEFAULT idgen_uuid(),
    public_id text GENERATED ALWAYS AS (idgen_typeid_encode('user', id)) STORED);
INSERT INTO users DEFAULT VALUES;
SELECT is(idgen_typeid_decode(public_id, 'user'), id, 'a generated column can hold the text') FROM users;

CREATE ROLE visitor;
SELECT is((pg_temp.outcome($$SELECT idgen_ulid_decode(idgen_ulid_encode(idgen_typeid_decode(
    idgen_typeid('a')))), idgen_typeid_encode('a', idgen_uuid()), idgen_try_decode(idgen_ulid())$$,
    'visitor')).state, '00000', 'anyone may call them');

SELECT * FROM finish();
ROLLBACK;
