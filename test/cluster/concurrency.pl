# Sessions that draw side by side, and beside those that alter, drop and restore their tag.
use strict;
use warnings;

use Idgen::Steps qw(await_blocked draw_together fails succeeds tag_column);
use Idgen::Test;
use List::Util qw(min);
use Test::More;

my $node = new_node('main', conf => { deadlock_timeout => '100ms' });
$node->sql('CREATE DATABASE other');
$node->sql('CREATE EXTENSION idgen', 'other');
my @crowd = map { $node->session } 1 .. 16;
my ($admin, $one, $two) = map { $node->session } 1 .. 3;
$admin->run(
	q{CREATE SEQUENCE witness;
	SELECT idgen_create_segment('small', step => 10, max_step => 10),
		idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1),
		idgen_create_segment('default')}
);

# A sequence read before and after each call shows which calls had returned when another began.
for my $generator ((map { "idgen_segment('$_')" } qw(small ticket default)),
	'idgen_snowflake()', 'idgen_uuid()')
{
	my @lists = draw_together(
		[ @crowd[ 0 .. 7 ] ],
		"concat_ws(' ', nextval('witness'), lpad(${generator}::text, 36, '0'), nextval('witness'))",
		1500
	);
	my ($first_return, $previous, $faults) = (9**9, q{}, 0);
	for my $call (reverse sort { $a->[1] cmp $b->[1] } map { [split] } map { @{$_} } @lists)
	{
		my ($began, $id, $returned) = @{$call};
		$faults++ if $first_return < $began || $id eq $previous;
		($first_return, $previous) = (min($first_return, $returned), $id);
	}
	is($faults, 0, "$generator: a call that starts after another has returned gets a larger ID");
}

my $other = $node->session(dbname => 'other');
for my $generator ('idgen_snowflake()', 'idgen_uuid()')
{
	my $ledger = new_ledger();
	$ledger->add($_->value("SELECT $generator")) for (($one, $other) x 300);
	$ledger->is_rising("$generator is ordered across databases");
}
$other->run(q{SELECT idgen_create_segment('small')});
is($other->value(q{SELECT idgen_segment('small')}), 1, 'a tag belongs to its database');

my $random = new_ledger();
$random->add_concurrent(draw_together(\@crowd, 'idgen_uuid_v4()', 50));
$random->is_unique('each session has random bytes of its own');

my $ledger = new_ledger();
$admin->run(q{CREATE UNLOGGED TABLE bulk (n int, id bigint DEFAULT idgen_segment('small'))});
$admin->start('INSERT INTO bulk SELECT generate_series(1, 100000)');
my @lists = draw_together(\@crowd, q{idgen_segment('small')}, 2000, sub { $admin->finish });
$ledger->add_concurrent(@lists, [ $admin->column('SELECT id FROM bulk ORDER BY n') ]);
is($ledger->count, 132_000, 'a bulk insert and 16 sessions all succeed on a step of 10');
$ledger->is_rising('and repeat nothing');

# Those who reserve at once are held between the write and the sync, where a missing lock shows.
$node->reconfigure('idgen.debug_reserve_delay' => 5);
$ledger = new_ledger();
$ledger->add_concurrent(
	draw_together(
		[ map { $node->session } 1 .. 4 ],
		q{CASE WHEN random() < 0.5 THEN idgen_segment('ticket')
			ELSE (idgen_segment_reserve('ticket', 1)).last_id END}, 15
	)
);
$ledger->is_unique('reservations that overlap in time do not overlap in IDs');
$node->reconfigure('idgen.debug_reserve_delay' => 0);

my $DRAW = q{SELECT idgen_segment('t')};

sub renew_tag
{
	$admin->run(
		q{SET LOCAL client_min_messages = warning;
		SELECT idgen_drop_segment('t', if_exists => true);
		SELECT idgen_create_segment('t', step => 10, max_step => 10, prefetch => 1)}
	);
	$one->run($DRAW);
	return;
}

for my $change (q{alter_segment('t', increment => 2)}, q{drop_segment('t')})
{
	renew_tag();
	$one->run("BEGIN; $DRAW");
	$admin->start("SELECT idgen_$change");
	ok(await_blocked($two, $admin), "$change waits for a transaction that has drawn");
	is($one->value($DRAW), 3, 'which goes on drawing');
	$one->run('COMMIT');
	succeeds($admin->finish_error, 'and then it is done');
}

for my $isolation ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	renew_tag();
	$one->run("BEGIN ISOLATION LEVEL $isolation; SELECT 1");
	$admin->run(q{BEGIN; SELECT idgen_alter_segment('t', start => 500, increment => 7)});
	$one->start($DRAW);
	ok(await_blocked($two, $one), "$isolation: a draw waits for an alter");
	$admin->run('COMMIT');
	is(join(q{ }, $one->finish, $one->value($DRAW)),
		'500 507', 'and obeys it, despite its snapshot');
	$admin->run(q{SELECT idgen_create_segment($1)}, $isolation);
	is($one->value('SELECT idgen_segment($1)', $isolation), 1, 'it sees a newer tag too');
	$one->run('COMMIT');
}

renew_tag();
$admin->run(q{BEGIN; SELECT idgen_drop_segment('t'), idgen_create_segment('t', start => 70)});
fails($one->error("SET LOCAL lock_timeout = 20; $DRAW"),
	'55P03', qr/lock/, 'a wait obeys lock_timeout');
$one->start($DRAW);
await_blocked($two, $one);
$admin->run('COMMIT');
is(($one->finish)[0], 70, 'a draw that waited for a drop and a create gets the new tag');

$admin->run(q{BEGIN; SELECT idgen_create_segment('raced', start => 5)});
$one->start(q{SELECT idgen_create_segment('raced', if_not_exists => true)});
await_blocked($two, $one);
$admin->run('COMMIT');
succeeds($one->finish_error, 'if_not_exists forgives a create that it had to wait for');

renew_tag();
$_->run("BEGIN; $DRAW")                                  for $one, $two;
$_->start(q{SELECT idgen_alter_segment('t', step => 5)}) for $one, $two;
is(join(q{ }, sort map { $_->finish_error->{sqlstate} } $one, $two),
	'00000 40P01', 'PostgreSQL sees a deadlock between two alters');
$_->run('ROLLBACK') for $one, $two;

# The session that ends a prepared transaction runs none of its callbacks.
for my $case (
	[ q{alter_segment('t', start => 500)},                           'COMMIT',   qr/^500$/ ],
	[ q{alter_segment('t', start => 500), idgen_segment('t')},       'ROLLBACK', qr/^510$/ ],
	[ q{drop_segment('t'), idgen_create_segment('t', start => 500)}, 'COMMIT',   qr/^500$/ ],
	[ q{drop_segment('t')},                                          'ROLLBACK', qr/^(?:2|11)$/ ],
	[ q{segment('t'), idgen_snowflake()},                            'ROLLBACK', qr/^3$/ ]
  )
{
	my ($change, $end, $next) = @{$case};
	renew_tag();
	$admin->run("BEGIN; SELECT idgen_$change; PREPARE TRANSACTION 'p'");
	$two->run("$end PREPARED 'p'");
	like($one->value($DRAW), $next, "$end PREPARED of $change");
}
$admin->run(q{BEGIN; SELECT idgen_drop_segment('t'); PREPARE TRANSACTION 'p'});
$two->run(q{COMMIT PREPARED 'p'});
fails($one->error($DRAW), '42704', qr/"t"/, 'COMMIT PREPARED of a drop ends the batch in memory');

# What a restore does to a tag in use. It sends no invalidation.
my $SETVAL = q{SELECT setval('idgen_private.' || idgen_private.sequence_name('t'), $1)};
renew_tag();
$one->run(
	'CREATE FUNCTION kept() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN idgen_segment(\'t\'); END $$'
);
$one->run('BEGIN; SELECT kept()');
$admin->run($SETVAL, 9000);
is($one->value('SELECT kept()'), 9001, 'the next statement draws above a restored value');
$one->run('COMMIT');
$admin->run($SETVAL, 5);
my $id = $one->value($DRAW);
cmp_ok($id,                               '>',  9001, 'an older value does not move the tag back');
cmp_ok(tag_column($admin, 't', 'max_id'), '>=', $id,  'and is put right');

$one->run('SELECT idgen_snowflake()');
my $mark = $admin->value(
	q{SELECT setval('idgen_private.snowflake_mark', idgen_snowflake_floor(now() + '1 hour'))});
cmp_ok($one->value('SELECT idgen_snowflake()'), '>', $mark, 'snowflakes go above a restored mark');

$admin->run(q{CREATE ROLE clerk LOGIN; SELECT idgen_grant_segment('t', 'clerk')});
my $clerk = $node->session(user => 'clerk');
is(scalar(my @ids = $clerk->draw(q{idgen_segment('t')}, 50)), 50, 'a grantee can fetch batches');
is($clerk->value('SELECT current_user'),                      'clerk', 'and is itself afterwards');
$admin->run(q{SELECT idgen_revoke_segment('t', 'clerk')});
fails($clerk->error($DRAW), '42501', qr/idgen_grant_segment/, 'a revoke reaches an open session');
fails($two->error(q{SELECT idgen_currval('raced')}), '55000', qr/session/,
	'currval is per session');

$admin->run(<<~'SQL');
    CREATE TABLE wide WITH (parallel_workers = 2) AS SELECT generate_series(1, 10000) AS v;
    CREATE FUNCTION mislabelled() RETURNS bigint LANGUAGE plpgsql PARALLEL SAFE
        AS 'BEGIN RETURN idgen_snowflake(); END';
    SELECT idgen_snowflake();
    SQL
fails($admin->error('SET LOCAL parallel_setup_cost = 0; SELECT count(mislabelled()) FROM wide'),
	'25000', qr/idgen_snowflake/,
	'a parallel query, whose locks exclude nobody, draws no snowflake');

# A server that is built with assertions stops if a relation is opened without a lock.
my $EXTEND = 'SELECT idgen_advance_snowflake(0)';
$admin->run('BEGIN; ALTER SEQUENCE idgen_private.snowflake_layout OWNER TO postgres');
fails($one->error("SET LOCAL lock_timeout = 50; $EXTEND"),
	'55P03', qr/lock/, 'the mark\'s layout is read under a lock');
$admin->run('ROLLBACK');

$one->run('BEGIN; SELECT idgen_snowflake()');
$two->start('DROP EXTENSION idgen CASCADE');
await_blocked($admin, $two);
succeeds($one->error($EXTEND), 'which a waiting DROP EXTENSION does not hold');
$one->run('COMMIT');
succeeds($two->finish_error, 'and that drop goes on afterwards');

done_testing();
