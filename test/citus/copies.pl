# A restored cluster keeps away from its origin's node ids, and a promoted worker from its old mirrors.
use strict;
use warnings;

use lib 'test/citus/lib';
use Citus        qw(new_citus_node add_worker address);
use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;

my $NODE = 'SELECT (idgen_snowflake_decode(idgen_snowflake())).node_id';

sub client
{
	my ($node, $program, @arguments) = @_;
	open my $pipe, q{-|}, $program, @arguments, $node->connstr('postgres') or die "$program: $!";
	my $output = do { local $/ = undef; <$pipe> };
	close $pipe or die "$program failed: $output";
	return $output;
}

my $coordinator = new_citus_node('coordinator');
my $worker      = add_worker($coordinator, 'worker');
$coordinator->sql('CREATE EXTENSION idgen');
fails($worker->session->error($NODE),
	'55000', 'citus_set_coordinator_host', 'a worker that cannot ask for its id guesses none');
$coordinator->sql('SELECT citus_set_coordinator_host(' . address($coordinator) . ')');

# Only the worker draws before the dump.
my @origin = $worker->sql($NODE);
my $dump   = client($coordinator, 'pg_dump', '--data-only', '--extension=idgen');
push @origin, $coordinator->sql($NODE);

my $restored = new_citus_node('restored');
$restored->sql('SELECT citus_set_coordinator_host(' . address($restored) . ')');
$restored->sql('CREATE EXTENSION idgen');
$restored->sql("SET client_min_messages = error;\n$dump");
my $late = add_worker($restored, 'late');
my @copy = map { $_->sql($NODE) } $late, $restored;
my $gap  = ($copy[1] - $origin[1]) % 512;
ok($gap >= 128 && $gap < 384,
	"a restored cluster's ids (@copy) are far from its origin's (@origin)");
is(($copy[0] - $copy[1]) % 512, 1, 'and a worker that is added later has the next');
$restored->stop;
$late->restart;
is($late->sql($NODE), $copy[0], 'which it keeps without the coordinator');
$late->reconfigure('idgen.layout' => 'epoch=2020-01-01, time=41, node=3, sequence=19');
fails($late->session->error($NODE),
	'53400', 'no node id', 'a layout without room for both is refused');
$late->stop;

my @calls = (q{idgen_mask(7, 'public')}, q{idgen_segment('order')});
$coordinator->sql($_)
  for 'CREATE ROLE app LOGIN', 'GRANT EXECUTE ON FUNCTION idgen_mask TO app',
  q{SELECT idgen_create_segment('order'), idgen_create_series('ticket', 'T-{n}'),
	idgen_create_mask_key('public'), idgen_grant_segment('order', 'app')};
succeeds($worker->session(user => 'app')->error("SELECT $_"), "a worker fetches for $_") for @calls;
$worker->sql(q{SELECT idgen_number('ticket')});

my $standby = $worker->new_standby('standby');
$worker->wait_for_catchup($standby);
$standby->stop;
$coordinator->sql($_)
  for 'REVOKE EXECUTE ON FUNCTION idgen_mask FROM app',
  q{SELECT idgen_revoke_segment('order', 'app'), idgen_alter_series('ticket', 'U-{n}'),
	idgen_drop_mask_key('public'), idgen_create_mask_key('public')};
$worker->stop;
$standby->start;
$standby->promote;

my $masked = $coordinator->sql("SELECT $calls[0]");
fails($standby->session->error("SELECT $_"),
	'58000', 'failed', "until Citus knows its address, it refuses $_")
  for @calls, q{idgen_number('ticket')};
$coordinator->sql(
	sprintf 'SELECT citus_update_node(nodeid, %s) FROM pg_dist_node WHERE groupid <> 0',
	address($standby));
is($standby->sql("SELECT $calls[0]"),
	$masked, 'a promoted worker masks with the key that it missed');
like($standby->sql(q{SELECT idgen_number('ticket')}), qr/^U-/, 'has the new format');
fails($standby->session(user => 'app')->error("SELECT $_"),
	'42501', 'denied', "and no old grant for $_")
  for @calls;

# Many clients meet at a second promoted worker's first use of everything.
$coordinator->sql($_)
  for
  q{CREATE TABLE event (k int, a bigint DEFAULT idgen_snowflake(), b bigint DEFAULT idgen_segment('order'),
	c text DEFAULT idgen_number('ticket'), d bigint DEFAULT idgen_mask(7, 'public'))},
  q{SELECT create_distributed_table('event', 'k')};
my $next = $standby->new_standby('next');
$standby->wait_for_catchup($next);
$next->stop;
$coordinator->sql($_) for q{SELECT idgen_drop_mask_key('public'), idgen_create_mask_key('public')};
my $script = $coordinator->basedir . '/insert.sql';
PostgreSQL::Test::Utils::append_to_file($script,
	"\\set k random(1, 1000)\nINSERT INTO event (k) VALUES (:k);\n");
$standby->stop;
$next->start;
$next->promote;
$coordinator->sql(
	sprintf 'SELECT citus_update_node(nodeid, %s) FROM pg_dist_node WHERE groupid <> 0',
	address($next));
$coordinator->wait_for('SELECT bool_and(metadatasynced) FROM pg_dist_node WHERE groupid <> 0');
client($_, qw(pgbench -n -M prepared -c 8 -j 2 -t 100 -f), $script) for $next, $coordinator;
is(
	$coordinator->sql(
		'SELECT count(DISTINCT a), count(DISTINCT b), count(DISTINCT c), count(DISTINCT d) FROM event'
	),
	'1600|1600|1600|1',
	'pgbench repeats nothing through either node, and masks with one key'
);

done_testing();
