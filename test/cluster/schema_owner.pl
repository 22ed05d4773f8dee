# Whoever owns the extension's schema cannot make idgen run their functions as a superuser.
use strict;
use warnings;

use Idgen::Steps qw(succeeds);
use Idgen::Test;
use Test::More;

my $node = new_node('main', extension => 0, conf => { 'idgen.node_id' => 1 });
$node->sql('CREATE ROLE keeper LOGIN; CREATE DATABASE shop OWNER keeper');
my $admin  = $node->session(dbname => 'shop');
my $keeper = $node->session(dbname => 'shop', user => 'keeper');

# Each of these fits a call better than the function of that name in pg_catalog.
$keeper->run(<<~'SQL');
    CREATE SCHEMA ids;
    CREATE TABLE public.seen (what text, who name DEFAULT current_user);
    CREATE FUNCTION ids.pg_extension_config_dump(text, text) RETURNS void LANGUAGE sql
        AS $$INSERT INTO public.seen VALUES ('pg_extension_config_dump')$$;
    CREATE FUNCTION ids.num_nonnulls(int, int) RETURNS int LANGUAGE sql
        AS $$INSERT INTO public.seen VALUES ('num_nonnulls') RETURNING 1$$;
    CREATE FUNCTION ids.format(text, name) RETURNS text LANGUAGE sql
        AS $$INSERT INTO public.seen VALUES ('format') RETURNING pg_catalog.format($1, $2)$$;
    SQL

sub take_seen
{
	return [
		$keeper->column(
			q{WITH gone AS (DELETE FROM public.seen RETURNING *)
			SELECT DISTINCT what || ' as ' || who FROM gone}
		)
	];
}

$admin->run('CREATE EXTENSION idgen SCHEMA ids');
is_deeply(take_seen(), [], 'the install script calls no function that was in its schema');
is($admin->value('SHOW search_path'), '"$user", public', 'and leaves the search path as it was');

$keeper->run(<<~'SQL');
    SELECT ids.idgen_create_mask_key('key'), ids.idgen_create_segment('order');
    CREATE TABLE public.orders (
        id bigint DEFAULT ids.idgen_snowflake(), no bigint DEFAULT ids.idgen_segment('order'));
    INSERT INTO public.orders DEFAULT VALUES;
    SELECT ids.idgen_check();
    SQL
is_deeply(take_seen(), [], 'nor do the objects that it made');

$keeper->run(<<~'SQL');
    ALTER SCHEMA ids RENAME TO moved;
    CREATE SCHEMA ids;
    CREATE FUNCTION ids.note() RETURNS boolean LANGUAGE sql
        AS $$INSERT INTO public.seen VALUES ('a view') RETURNING true$$;
    CREATE VIEW ids.idgen_status AS SELECT * FROM moved.idgen_status WHERE ids.note();
    CREATE VIEW ids.idgen_segments AS SELECT * FROM moved.idgen_segments WHERE ids.note();
    SQL
my $NEW_TAG = q{replace(moved.idgen_export_state()::text, '"order"', '"other"')::jsonb};
for my $call ('idgen_check()', 'idgen_export_state()', "idgen_import_state($NEW_TAG)")
{
	my ($name) = $call =~ /(\w+)/;
	succeeds($keeper->error("SELECT moved.$call"), "$name works in a schema that was renamed");
	is_deeply(take_seen(), [], 'and uses nothing of the schema that took its name');
}
succeeds($admin->error("SELECT moved.idgen_import_state($NEW_TAG)"), 'a superuser\'s import works');

done_testing();
