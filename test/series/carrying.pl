# Series, their counters and their grants go through dumps, exports and logical replication.
use strict;
use warnings;

use Idgen::Steps qw(await fails);
use Idgen::Test;
use Test::More;

my $source = new_node('source', extension => 0, conf => { wal_level            => 'logical' });
my $target = new_node('target', extension => 0, conf => { max_worker_processes => 16 });
my $files  = $source->basedir;

# A zone in which it is about noon, so that no check runs across midnight.
my $ZONE = sprintf 'Etc/GMT%+d', (gmtime)[2] - 12;
my $SERIES =
  qq{SELECT idgen_create_series('order', '{YY}{MM}{DD}-{n:6}', '$ZONE', if_not_exists => true),
	idgen_create_series('ticket', gapless => true, if_not_exists => true);
	SELECT idgen_grant_series(name, 'app') FROM idgen_series;};
my $TABLE =
  q{CREATE TABLE sales (tenant text, ticket int, number text PRIMARY KEY DEFAULT idgen_number('order'),
		UNIQUE (tenant, ticket));
	CREATE TRIGGER ticket BEFORE INSERT ON sales
		FOR EACH ROW EXECUTE FUNCTION idgen_set_number('ticket', 'ticket', 'tenant');
	GRANT INSERT, SELECT ON sales TO app;};
my $SELL = q{INSERT INTO sales SELECT 'tenant ' || n % 3 FROM generate_series(1, 99) n};

# Returns its owner's session. The script runs as that role.
sub new_database
{
	my ($node, $name, $script) = @_;
	$node->sql("CREATE DATABASE $name OWNER keeper");
	$node->sql('CREATE EXTENSION idgen', $name);
	my $session = $node->session(dbname => $name, user => 'keeper');
	$session->run($script) if $script;
	return $session;
}

sub errors_of
{
	my ($session) = @_;
	return join ', ',
	  $session->column(q{SELECT code || ' ' || object FROM idgen_check() WHERE severity = 'error'});
}

# A check that a role can insert, which the keys allow only without a repeat, and that it left no gap.
sub goes_on
{
	my ($database, $user, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $session = $target->session(dbname => $database, user => $user);
	return is(
		errors_of($target->session(dbname => $database))
		  . $session->error($SELL)->{message}
		  . $session->value('SELECT count(*) > 99 AND count(*) = 3 * max(ticket) FROM sales'),
		't', $name
	);
}

sub dump_to
{
	my ($file, @options) = @_;
	$source->command_ok([ qw(pg_dump --no-sync -Fc shop --file), "$files/$file", @options ],
		"pg_dump @options");
	return "$files/$file";
}

sub restore
{
	my ($database, $script, @options) = @_;
	my $keeper = new_database($target, $database, $script);
	$target->command_ok(
		[ qw(pg_restore --exit-on-error --no-comments --dbname), $database, @options ],
		"$database: pg_restore");
	return $keeper;
}

$_->sql('CREATE ROLE app LOGIN; CREATE ROLE keeper LOGIN') for $source, $target;
my $shop = new_database($source, 'shop', "$SERIES $TABLE $SELL");
my $dump = dump_to('all', '--username=keeper');

restore('whole', undef, '--jobs=2', $dump);
goes_on('whole', 'app', 'a dump carries series, counters and grants');

restore(
	'data',
	"$SERIES $TABLE SELECT idgen_advance_series('ticket', 5, 'tenant 1')",
	qw(--data-only --disable-triggers), $dump
);
goes_on('data', 'app', 'a dump of the data alone meets series and counters that migrations made');

my $keeper = new_database($target, 'owned');
$target->run_log([ qw(pg_restore --no-owner --no-acl --username=keeper --dbname=owned), $dump ]);
goes_on('owned', 'keeper', 'the database\'s owner restores a working copy');

$keeper = restore('bare', undef, '--schema-only', $dump);
$target->command_ok([ qw(pg_restore --data-only --table=sales --dbname=bare), $dump ],
	'the rows alone');
is(
	errors_of($keeper),
	'missing_series order, missing_series ticket',
	'without their series are reported'
);
$keeper->run($SERIES);
goes_on('bare', 'app', 'and creating the series over what the schema left goes on above the rows');

sub import_into
{
	my ($session, $headroom) = @_;
	return $session->run('SELECT idgen_import_state($1)',
		$shop->value('SELECT idgen_export_state($1)', $headroom));
}

sub subscribe
{
	my ($database, $tables) = @_;
	my $session = $target->session(dbname => $database);
	$source->sql("CREATE PUBLICATION $database FOR $tables", 'shop');
	$session->run("CREATE SUBSCRIPTION $database CONNECTION \$\$"
		  . $source->connstr('shop')
		  . "\$\$ PUBLICATION $database");
	await($session, q{SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel});
	return $session;
}

my $listed = new_database($target, 'listed',     "$SERIES $TABLE");
my $all    = new_database($target, 'everything', $TABLE);
import_into($all, 100_000);
like(
	join(q{}, $shop->notices),
	qr/gapless series get no headroom/,
	'an export with headroom says what it lacks'
);
$shop->run($SELL);
my @replicas = (subscribe('listed', 'TABLE sales'), subscribe('everything', 'ALL TABLES'));
$shop->run("$SELL; SELECT idgen_number('ticket', 'newcomer')");
await($_, 'SELECT count(*) = 297 FROM sales') for @replicas;
$replicas[0]->run('DROP SUBSCRIPTION listed');

is(
	errors_of($listed),
	'series_behind order, series_behind ticket',
	'a replica of the rows alone is reported'
);
import_into($listed, 0) for 1 .. 2;
goes_on('listed', 'app', 'an import, which can be repeated, lets it take over');

# The replica of all tables learns of the new series by itself, and the other by an import.
my $RENEW =
  q{SELECT idgen_drop_series('renewed', true), idgen_create_series('renewed', gapless => true);
	SELECT count(idgen_number('renewed')) FROM generate_series(1, %d)};
$shop->run(sprintf $RENEW, 502);
import_into($_, 0) for $listed, $all;
$shop->run(sprintf $RENEW, 2);
$shop->run(q{SELECT idgen_alter_series('renewed', 'R{n}')});
await($replicas[1], q{SELECT format = 'R{n}' FROM idgen_series WHERE name = 'renewed'});
import_into($listed, 0);
is(join(q{ }, map { $_->value(q{SELECT idgen_number('renewed')}) } $listed, $all),
	'R3 R3', 'replicas follow a series that is dropped, created again and altered');
import_into($listed, 0);
is($listed->value(q{SELECT idgen_number('renewed')}), 'R4', 'and start it over only once');

$shop->run(q{SELECT idgen_drop_series('ticket'); INSERT INTO sales VALUES ('last', 1)});
await($replicas[1], 'SELECT count(*) = 298 FROM sales');
$replicas[1]->run('DROP SUBSCRIPTION everything');
$all->run(q{DELETE FROM sales WHERE tenant = 'last'});
goes_on('everything', 'app',
	'with all tables published, an early import is enough: replication raises counters, and drops none'
);

is($all->value(q{SELECT idgen_number('ticket', 'newcomer')}), 2,
	'and adds those that appear later');

my $fresh = new_database($source, 'fresh', $SERIES);
my $state = $fresh->value('SELECT idgen_export_state(500)');
$keeper = new_database($target, 'refusing', q{SELECT idgen_create_series('ticket')});
fails($keeper->error('SELECT idgen_import_state($1)', $state),
	'55000', 'another way', 'an import refuses a series that counts differently here');
$keeper->run(q{SELECT idgen_drop_series('ticket')});
for my $damage (
	[ '{series}',             '7' ],
	[ '{series,1}',           'null' ],
	[ '{series,1,format}',    '"{DD}{n}"' ],
	[ '{series,0,time_zone}', '"Mars"' ],
	[ '{series,1,tag}',       '"idgen_series:other"' ],
	[ '{series,1,counters}',  '[["a", "never", "1"]]' ],
	[ '{series,1,counters}',  '[["a", "-infinity", "-1"]]' ],
	[ '{series,1,counters}',  '[1]' ]
  )
{
	fails($keeper->error('SELECT idgen_import_state(jsonb_set($1, $2, $3))', $state, @{$damage}),
		'22023', 'series', "and a state with @{$damage}");
}
$keeper->run('SELECT idgen_import_state($1)', $state);
like($keeper->value(q{SELECT idgen_number('order')}),
	qr/-000501$/, 'headroom counts from today, even if the exporting server has not begun it');

$source->sql(q{CREATE DATABASE bytes TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'});
$source->sql('CREATE EXTENSION idgen; SELECT idgen_create_series(repeat(E\'\\xe5\\x8f\\x91\', 30))',
	'bytes');
$keeper->run('SELECT idgen_import_state($1)',
	$source->session(dbname => 'bytes')->value('SELECT idgen_export_state()'));
is($keeper->value(q{SELECT idgen_number(repeat(U&'\53d1', 30))}),
	1, 'a long Chinese name goes from SQL_ASCII to UTF-8');
is(
	$keeper->value(
		q{SELECT idgen_drop_series(repeat(U&'\53d1', 30)), 1; SELECT count(*) FROM idgen_private.tag}
	),
	2,
	'where it is dropped with its tag'
);

$keeper->run(
	q{CREATE TABLE moved (number int);
	CREATE TRIGGER number BEFORE INSERT ON moved
		FOR EACH ROW EXECUTE FUNCTION idgen_set_number('number', 'ticket')}
);
$target->sql('CREATE ROLE heir LOGIN; REASSIGN OWNED BY keeper TO heir', 'refusing');
is(
	$target->session(dbname => 'refusing', user => 'heir')->value(
		q{INSERT INTO moved DEFAULT VALUES RETURNING number || right(idgen_number('order'), 4)}),
	'10502',
	'after REASSIGN OWNED the new owner draws from every series'
);

$fresh->run('SELECT idgen_drop_series(name) FROM idgen_series');
is(
	$fresh->value(q{SELECT idgen_export_state() - 'snowflake'}),
	'{"tags": [], "format": 1, "mask_keys": []}',
	'without series an export has the form that 0.1.0 imports'
);

done_testing();
