# A million scopes dump and restore under default settings, and make a draw no more work.
use strict;
use warnings;

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;

my $SCOPES = 1_000_000;
my $node   = new_node('main',
	conf => { shared_buffers => '128MB', max_connections => 100, autovacuum => 'off' });
my $main  = $node->session;
my $COUNT = 'SELECT count(*) FROM pg_class';
$main->run(q{SELECT idgen_create_series('ticket', gapless => true)});
my $relations = $main->value($COUNT);

sub use_scopes
{
	my ($session, $first, $last) = @_;
	return $session->value(
		qq{SELECT min(n) || ' to ' || max(n) FROM generate_series($first, $last) tenant,
			idgen_number('ticket', 'tenant ' || tenant) n}
	);
}

# The pages that a draw touches. "make bench" has its time.
sub pages_of_a_draw
{
	my ($scopes) = @_;
	my $plan = $main->value(
		qq{EXPLAIN (ANALYZE, BUFFERS, FORMAT yaml)
		SELECT count(idgen_number('ticket', 'tenant ' || n * $scopes / 1000)) FROM generate_series(1, 1000) n}
	);
	my ($hit, $read) = $plan =~ /Shared Hit Blocks: (\d+)\s+Shared Read Blocks: (\d+)/;
	return ($hit + $read) / 1000;
}

use_scopes($main, 1, 1000);
my $few = pages_of_a_draw(1000);
$main->run('BEGIN');
is(use_scopes($main, 1001, $SCOPES), '1 to 1', 'one transaction begins a million counters');
cmp_ok($main->value('SELECT count(*) FROM pg_locks'), '<', 20, 'with a handful of locks');
$main->run('COMMIT');
is($main->value($COUNT), $relations, 'and no new relation');
my $many = pages_of_a_draw($SCOPES);
cmp_ok($many, '<=', $few + 2,
	"a draw touches $few pages among a thousand scopes, and $many among a million");

my $dump = $node->basedir . '/dump';
$node->command_ok([ qw(pg_dump --no-sync postgres --file), $dump ], 'pg_dump');
$node->sql("CREATE DATABASE $_") for qw(restored imported);
$node->command_ok([ qw(psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 restored --file), $dump ],
	'the restore');
$node->sql('CREATE EXTENSION idgen', 'imported');
my $importer = $node->session(dbname => 'imported');
my @import   = ('SELECT idgen_import_state($1)', $main->value('SELECT idgen_export_state()'));
like(
	join(q{}, $main->notices),
	qr/leaves out the gapless counters/,
	'an export of so many warns that it lacks them'
);
fails(
	$importer->error(@import),
	'55000',
	qr/missing or behind/,
	'its import refuses to start them over'
);
$node->command_ok(
	[
		'sh', '-c', q{psql -X postgres -c 'COPY idgen_private.series_counter TO STDOUT' |
	psql -X imported -c 'COPY idgen_private.series_counter FROM STDIN'}
	],
	'and the manual\'s COPY brings them'
);
succeeds($importer->error(@import), 'and then the import works');

my $DIGEST = 'SELECT count(*), sum(hashtext(scope) * last_value) FROM idgen_series_counters';
for my $database (qw(restored imported))
{
	is($node->sql($DIGEST, $database), $node->sql($DIGEST), "the $database copy has every counter");
	is(use_scopes($node->session(dbname => $database), $SCOPES - 999, $SCOPES - 1),
		'2 to 2', 'and goes on');
}
use_scopes($main, 1, 2000);
fails(
	$importer->error('SELECT idgen_import_state($1)', $main->value('SELECT idgen_export_state()')),
	'55000',
	qr/missing or behind/,
	'a later export is refused while the copy is out of date'
);
$main->run(q{SELECT idgen_drop_series('ticket')});
is($node->sql('SELECT count(*) FROM idgen_series_counters'), 0, 'a drop removes them all');

done_testing();
