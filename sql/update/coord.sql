-- It has gained an argument.
DROP FUNCTION IF EXISTS idgen_private.counter_faults(text, bigint, int, bigint, bigint);
