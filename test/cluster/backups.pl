# Partial dumps, restores by other roles and tools that treat all objects alike, as docs/copies.md
# tells them. Its shell commands are run as they are printed.
use strict;
use warnings;

use Idgen::Shop  qw(open_shop);
use Idgen::Steps qw(await_blocked fails);
use Idgen::Test;
use IPC::Run                qw(run);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my @COMMANDS = slurp_file('docs/copies.md') =~ /^```sh\n(.*?)^```$/msg;
my $node     = new_node('main',
	conf => { 'idgen.node_id' => 1, max_locks_per_transaction => 10, max_connections => 20 });
open_shop($node);
$node->sql(q{SELECT idgen_create_mask_key('key'); DELETE FROM orders WHERE no > 2000}, 'shop');
local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);

# Returns what a command printed to STDERR.
sub errors_of
{
	my ($command) = @_;
	run([ 'sh', '-c', 'cd ' . $node->basedir . "; $command" ],
		'<', \undef, '>', \my $output, '2>', \my $errors);
	return $errors;
}

sub from_manual
{
	my ($words)   = @_;
	my ($command) = grep { index($_, $words) >= 0 } @COMMANDS;
	return errors_of($command // die "the manual has no command with $words\n");
}

# Returns the owner's session in an empty database "copy", after these commands.
sub new_copy
{
	my ($setup, @commands) = @_;
	$node->sql('DROP DATABASE IF EXISTS copy WITH (FORCE); CREATE DATABASE copy OWNER keeper');
	$node->sql("GRANT CREATE ON SCHEMA public TO keeper; $setup", 'copy');
	errors_of($_) for @commands;
	return $node->session(dbname => 'copy', user => 'keeper');
}

sub findings
{
	my ($session) = @_;
	return join ', ',
	  $session->column(q{SELECT code FROM idgen_check() WHERE code !~ 'clock_behind|stalls'});
}

sub call_in_hint
{
	my ($error) = @_;
	return $error->{hint} =~ /(SELECT .*?);/ ? $1 : "SELECT 'no call in: $error->{hint}'::int";
}

my $CREATE = 'CREATE EXTENSION idgen';
my $INSERT = 'INSERT INTO orders DEFAULT VALUES RETURNING no';
my $STATE  = q{SELECT (idgen_mask(1, 'key'), array_agg((tag, increment, step) ORDER BY tag))
	FROM idgen_segments};
my $shop  = $node->session(dbname => 'shop');
my $state = $shop->value($STATE);

sub is_whole
{
	my ($copy, $how) = @_;
	return subtest $how => sub {
		$copy->run('SELECT idgen_confirm_origin_stopped()');
		is($copy->value($STATE), $state, 'settings and secrets are there');
		cmp_ok($copy->value(q{SELECT idgen_segment('order')}), '>', 3000, 'so are the counters');
		is($copy->value(q{SELECT idgen_segment('unused')}), 50,  'an unused one too');
		is(errors_of('pg_dump -U keeper -T orders copy'),   q{}, 'and the owner can dump them');
	};
}

is(from_manual('--file=shop.dump'), q{}, 'the plain backup runs');
my $copy   = new_copy($CREATE);
my $report = from_manual('--username=keeper');
unlike($report, qr/error/i, 'the owner\'s restore has no error');
like(
	$node->log_since(0),
	qr/will jump.*idgen_confirm_origin_stopped/s,
	'and the log says that a jump is due'
);
is_whole($copy, 'restored by the owner');
cmp_ok($copy->value($INSERT), '>', 3000, 'and its tables take rows');

is_whole(new_copy(q{}, 'pg_restore -O -x -d copy shop.dump'), 'restored for the owner');

is(from_manual('--extension=idgen'), q{}, 'a backup of some schemas runs');
is_whole(new_copy(q{}, 'pg_restore -d copy part.dump'), 'restored from it');

# The settings arrive, and the counters never do.
$copy = new_copy(
	$CREATE,
	'pg_restore -l shop.dump | grep -v "SEQUENCE.*idgen_private" >list',
	'pg_restore -L list -d copy shop.dump'
);
fails($copy->error($INSERT), '2200H|55000', 'order', 'a tag without its counter issues nothing');
fails($copy->error('SELECT idgen_export_state()'), '55000', 'missing', 'nor is it exported');
like(findings($copy), qr/^missing_sequence(?!.*near_end)/, 'the check names the cause');
$copy->run('SELECT idgen_resync()');
is($copy->value('INSERT INTO orders DEFAULT VALUES RETURNING (no, invoice)'),
	'(2001,4002)', 'a resync completes it above its rows, with its settings');

$copy = new_copy($CREATE, 'pg_dump -n public shop | psql copy');
$copy->run(call_in_hint($copy->error($INSERT)));
is($copy->value($INSERT), 2001, 'after a dump of one schema, the hint starts a tag above its rows');

errors_of('pg_dump -s -f schema.sql shop && pg_dump -a -t orders -f rows.sql shop');
$copy = new_copy(q{}, 'psql -f schema.sql -f rows.sql copy');
$copy->run(q{SELECT idgen_create_segment('order', step => 7, if_not_exists => true)});
is($copy->value(q{SELECT (idgen_segment('order'), step) FROM idgen_segments}),
	'(2001,7)', 'over a schema dump, if_not_exists makes a tag above its rows');
$copy->run(call_in_hint($copy->error($INSERT)));
is($copy->value(q{SELECT idgen_segment('it''s 发票')}), 4001, 'the hint does so for the next');
$copy->run(call_in_hint($copy->error(q{SELECT idgen_segment('unused')})));
is($copy->value(q{SELECT idgen_segment('unused')}), 1, 'and for one that no default names');

$copy = new_copy(q{}, 'psql -f schema.sql copy');
$copy->run(q{SELECT idgen_create_segment('unused', start => 50, if_not_exists => true)});

# Before 15, pg_restore shows the warning of the jump without --verbose.
my $JUMP_WARNING = qr/^pg_restore: WARNING: .* will jump .*\nDETAIL: .*\nHINT: .*\n/;
is(errors_of('pg_restore -a -1 --disable-triggers -d copy shop.dump') =~ s/$JUMP_WARNING//r,
	q{}, 'a data-only restore passes over a tag that is there');
is_whole($copy, 'restored with --disable-triggers');
is(findings($copy), q{}, 'which leaves the triggers as they were');
is($node->psql('copy', 'DROP TABLE orders; DROP EXTENSION idgen'), 0, 'and the sequences attached');

$shop->run(
	'CREATE ROLE backup LOGIN; GRANT SELECT ON orders TO backup;
	ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO backup;
	ALTER DEFAULT PRIVILEGES GRANT SELECT ON SEQUENCES TO backup'
);
like(
	errors_of('pg_dump -U backup shop'),
	qr/permission denied|may lack SELECT/,
	'default privileges do not dump'
);
is(findings($shop), 'cannot_dump', 'which the check says');
from_manual('TO backup');
is(errors_of('pg_dump -U backup shop') . findings($shop), q{}, 'until the manual\'s grant');

my ($holder, $dropper) = map { $node->session(dbname => 'shop') } 1, 2;
$shop->run(q{SELECT idgen_create_segment('brief')});
$holder->run('BEGIN; LOCK idgen_private.tag IN SHARE MODE');
$dropper->start(q{SELECT idgen_drop_segment('brief')});
ok(await_blocked($shop, $dropper), 'a drop waits for a backup that has locked the tags');
is(errors_of(q{PGOPTIONS='-c lock_timeout=5s' psql shop -c "SELECT idgen_segment('brief')"}),
	q{}, 'and leaves its tag to be read meanwhile');
$holder->run('COMMIT');
$dropper->finish;
is(from_manual('IN SHARE MODE'), q{}, 'the manual\'s command for that runs');

for my $statement (
	'TRUNCATE idgen_private.tag RESTART IDENTITY',
	'TRUNCATE orders, idgen_private.mask_key',
	'DELETE FROM idgen_private.tag',
	'DELETE FROM idgen_private.mask_key'
  )
{
	$shop->run('ALTER TABLE idgen_private.tag DISABLE TRIGGER ALL');
	$shop->run('SET session_replication_role = replica');
	fails($shop->error($statement), '0A000', 'leave out the schema', "$statement is refused");
}
is($shop->value($STATE), $state, 'and nothing is lost');

$shop->run(
	'ALTER EVENT TRIGGER idgen_keep_triggers DISABLE;
	ALTER TABLE idgen_private.tag ENABLE TRIGGER ALL'
);
is(findings($shop), 'trigger_disabled', 'triggers that were changed all the same are found');
$shop->run($shop->value(q{SELECT fix FROM idgen_check() WHERE code = 'trigger_disabled'}));
is(findings($shop), q{}, 'and mended');

$node->sql(
	q{SELECT format('SELECT idgen_create_segment(%L)', n) FROM generate_series(1, 320) n \gexec});
my $many = $node->session;
is(findings($many), 'too_many_tags', 'more tags than locks are found');
$many->run($many->value(q{SELECT fix FROM idgen_check() WHERE code = 'too_many_tags'}));
$node->restart;
is(findings($node->session) . errors_of('pg_dump postgres'), q{}, 'and dumped after the fix');

done_testing();
