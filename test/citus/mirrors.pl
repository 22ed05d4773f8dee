# Tags, series, mask keys and grants are made once, on the coordinator, and work on every node.
use strict;
use warnings;

use lib 'test/citus/lib';
use Citus        qw(new_cluster add_worker address findings);
use Idgen::Steps qw(fails succeeds await await_blocked);
use Idgen::Test;
use Test::More;

my ($coordinator, @workers) = new_cluster(
	'citus.distributed_deadlock_detection_factor' => 1.1,
	deadlock_timeout                              => '50ms'
);
my ($main, $first, $other) = map { $_->session } $coordinator, @workers;

$main->run(
	q{CREATE ROLE app LOGIN;
	SELECT idgen_create_segment('order', max_value => 2147483647),
		idgen_create_series('ticket', 'T-{YYYY}-{n}'), idgen_create_mask_key('public', digits => 10)}
);
$main->run($_)
  for 'CREATE TABLE source (k int)', q{SELECT create_distributed_table('source', 'k')},
  'INSERT INTO source SELECT generate_series(1, 30000)',
  q{CREATE TABLE orders (k int, id int DEFAULT idgen_segment('order'), ticket text DEFAULT idgen_number('ticket'))},
  q{SELECT create_distributed_table('orders', 'k')};

sub repeats
{
	return $main->value(
		'SELECT 2 * count(*) - count(DISTINCT id) - count(DISTINCT ticket) FROM orders');
}

# Each worker's connections meet at the first fetch, and then at slow refills.
$_->reconfigure('idgen.debug_reserve_delay' => '200ms') for @workers;
$main->run('SET citus.force_max_query_parallelization = on');
succeeds(
	$main->error('INSERT INTO orders (k) SELECT k FROM source'),
	'connections of one statement that wait for a refill are no deadlock'
);
$main->run('RESET citus.force_max_query_parallelization');
$_->reconfigure('idgen.debug_reserve_delay' => 0) for @workers;
$_->run('INSERT INTO orders (k) SELECT generate_series(1, 3000)') for $main, $first, $other;
$workers[0]->sql("COPY orders (k) FROM STDIN;\n" . join(q{}, map { "$_\n" } 1 .. 3000) . "\\.\n");
is($main->value('SELECT count(*) FROM orders'), 42_000, 'every node inserts int keys and numbers');
is(repeats(),                                   0,      'and none is repeated');
await($first, q{SELECT prefetches > 0 FROM idgen_segments WHERE tag = 'order'});
is($first->value(q{SELECT last_error FROM idgen_segments}), undef, 'a worker prefetches');
is(findings($_), q{}, 'the check finds nothing on ' . $_->name) for $coordinator, @workers;

my $masked = $main->value(q{SELECT idgen_mask(7, 'public')});
$first->run('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
is($first->value(q{SELECT idgen_mask(7, 'public')}), $masked, 'a worker masks with the same key');
$first->run('ROLLBACK');
$other->run(q{SET force_parallel_mode = on; CREATE TABLE here AS SELECT 7::bigint AS id} =~
	  s/force_parallel_mode/$other->value('SHOW server_version_num') < 160_000 ? $& : 'debug_parallel_query'/er
);
is($other->value(q{SELECT idgen_mask(id, 'public') FROM here}), $masked, 'in a parallel query too');
$other->run('RESET ALL');
$main->run(q{SELECT idgen_drop_mask_key('public'), idgen_create_mask_key('public', digits => 12)});
$masked = $main->value(q{SELECT idgen_mask(7, 'public')});
is($first->value("SELECT idgen_unmask($masked, 'public')"), 7, 'a new key replaces the old one');

for my $call (
	q{idgen_create_segment('own')},                 q{idgen_create_series('own')},
	q{idgen_create_mask_key('own')},                q{idgen_alter_segment('order', step => 5)},
	q{idgen_advance_segment('order', 1000000)},     q{idgen_drop_segment('order')},
	q{idgen_grant_segment('order', 'app')},         q{idgen_drop_series('ticket')},
	q{idgen_alter_series('ticket', 'U{YYYY}-{n}')}, q{idgen_drop_mask_key('public')},
	q{idgen_unshare_segment('order')}
  )
{
	fails($first->error("SELECT $call"), '0A000', 'on the coordinator', "a worker refuses $call");
}
fails($first->error("SELECT $_"), '42704', 'Create it on the coordinator', "the hint of $_")
  for q{idgen_segment('none')}, q{idgen_number('none')}, q{idgen_mask(1, 'none')};

my $app = $workers[0]->session(user => 'app');
for my $case (
	[
		q{idgen_segment('order')},
		map { "SELECT idgen_${_}_segment('order', 'app')" } qw(grant revoke)
	],
	[
		q{idgen_number('ticket')},
		map { "SELECT idgen_${_}_series('ticket', 'app')" } qw(grant revoke)
	],
	[
		q{idgen_mask(1, 'public')},
		'GRANT EXECUTE ON FUNCTION idgen_mask TO app',
		'REVOKE EXECUTE ON FUNCTION idgen_mask FROM app'
	]
  )
{
	my ($call, $grant, $revoke) = @{$case};
	fails($app->error("SELECT $call"), '42501', 'denied', "$call needs a grant on a worker");
	$main->run($grant);
	succeeds($app->error("SELECT $call"), 'the coordinator\'s grant counts there');
	$main->run("BEGIN; $revoke; ROLLBACK");
	succeeds($app->error("SELECT $call"), 'a revoke that is rolled back does not');
	$main->run($revoke);
	fails($app->error("SELECT $call"), '42501', 'denied', 'and one that commits does');
	$main->run($grant);
}

my $third = add_worker($coordinator, 'third');
$main->run('SELECT rebalance_table_shards(shard_transfer_mode => \'block_writes\')');
$main->run('INSERT INTO orders (k) SELECT k FROM source');
is(repeats(), 0, 'nothing repeats after a node is added and shards are moved');
is(
	$third->session(user => 'app')->value(
		q{SELECT idgen_mask(7, 'public') WHERE idgen_segment('order') > 0 AND idgen_number('ticket') > ''}
	),
	$masked,
	'the new node has the tag, the series, the key and their grants'
);

$main->run(
	q{SELECT idgen_advance_segment('order', 50000000), idgen_advance_series('ticket', 70000000)});
cmp_ok($first->value(q{SELECT idgen_segment('order')}),
	'>', 50_000_000, 'an advance reaches a worker');
like($first->value(q{SELECT idgen_number('ticket')}), qr/-7\d{7}$/, 'that of a series too');
$main->run(
	q{SELECT idgen_alter_segment('order', start => 60000005, increment => 10),
	idgen_alter_series('ticket', 'U-{YYYY}-{n}')}
);
like($first->value(q{SELECT idgen_segment('order')}), qr/^6\d{6}5$/, 'and so does an alter');
like($first->value(q{SELECT idgen_number('ticket')}), qr/^U-/,       'of either kind');

$main->run(q{SELECT idgen_create_segment('small', max_value => 300)});
my $ledger = new_ledger();
$ledger->add($_->draw(q{idgen_segment('small')}, 90)) for $main, $first, $other;
$ledger->add(
	$first->column(
		q{SELECT generate_series(first_id, last_id) FROM idgen_segment_reserve('small', 10)})
);
$ledger->is_unique('three nodes share a small tag');
fails(
	$other->error(q{SELECT idgen_segment('small') FROM generate_series(1, 30)}),
	'2200H',
	'end of its range',
	'which ends on a worker as anywhere'
);
$main->run(q{SELECT idgen_drop_segment('small')});
fails(
	$first->error(q{SELECT idgen_segment('small')}),
	'42704',
	'does not exist',
	'a drop reaches it'
);
$main->run(q{SELECT idgen_create_segment('small')});
is($other->value(q{SELECT idgen_segment('small')}), 1, 'and a new tag of that name starts afresh');

$main->run(q{BEGIN; SELECT idgen_alter_segment('order', step => 50)});
fails(
	$main->error(q{SELECT max(idgen_segment('order')) FROM source, generate_series(1, 50)}),
	'58000',
	'no open transaction',
	'a transaction that would wait for its own alter fails instead'
);
$main->run('ROLLBACK');

my $alter = $coordinator->session;
$main->run(q{BEGIN; SELECT idgen_segment('order')});
$alter->start(q{SELECT idgen_alter_segment('order', step => 500)});
ok(await_blocked($coordinator->session, $alter), 'an alter waits for a transaction that has drawn');
succeeds($main->error(q{SELECT max(idgen_segment('order')) FROM source, generate_series(1, 200)}),
	'and does not keep the workers from the batches which that waits for');
$main->run('COMMIT');
succeeds($alter->finish_error, 'it then goes through');
is($alter->value('SHOW lock_timeout'), 0, 'and leaves the settings alone');

$third->stop;
fails(
	$main->error(q{SELECT idgen_revoke_segment('order', 'app')}),
	'58000',
	'worker of group 3',
	'a change that cannot reach a worker fails'
);
is(
	$main->value(
		q{SELECT has_sequence_privilege('app', idgen_private.tag_sequence('order'), 'USAGE')}),
	't',
	'and is undone'
);
$third->start;

$first->draw(q{idgen_segment('small')}, 1);
$first->draw('idgen_snowflake()',       1);
$coordinator->stop;
succeeds(
	$first->error(q{SELECT idgen_segment('small'), idgen_mask(1, 'public'), idgen_snowflake()}),
	'a worker goes on without the coordinator');
fails(
	$first->error(q{SELECT idgen_segment('small') FROM generate_series(1, 5000)}),
	'58000',
	'Citus coordinator failed',
	'until its batches are used up'
);
$coordinator->start;
$main = $coordinator->session;

$main->run(q{SELECT idgen_create_segment('late')});
$main->run('SELECT citus_remove_node(' . address($coordinator) . ')');
fails($first->error(q{SELECT idgen_segment('late')}),
	'55000', 'citus_set_coordinator_host', 'a worker must know the coordinator');
like(findings($coordinator), qr/cluster_unsynced pg_dist_node/, 'as the check says');
$main->run('SELECT citus_set_coordinator_host(' . address($coordinator) . ')');
succeeds($first->error(q{SELECT idgen_segment('late')}), 'the hint mends that');

$main->run(q{BEGIN; SELECT idgen_drop_segment('late'); DROP EXTENSION idgen CASCADE; COMMIT});
is($first->value(q{SELECT to_regnamespace('idgen_private')}),
	undef, 'mirrors go with the extension');

done_testing();
