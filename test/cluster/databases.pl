# Many databases share few workers, and can be dropped and copied while in use.
use strict;
use warnings;

use Idgen::Steps qw(await await_no_worker draw_together succeeds tag_column $WORKERS);
use Idgen::Test;
use List::Util qw(max);
use Test::More;

my $node  = new_node('main', conf => { autovacuum => 'off' });
my $admin = $node->session;
my $DRAW  = q{idgen_segment('order')};

# Copying the files writes far less WAL, where there is a choice.
my $COPY = $node->pg_version >= 15 ? 'STRATEGY FILE_COPY' : q{};
$node->sql(
	q{CREATE EXTENSION idgen; SELECT idgen_create_segment('order', step => 100, max_step => 100)},
	'template1');
$admin->run("CREATE DATABASE db$_ $COPY") for 1 .. 16;
my @sessions = map { $node->session(dbname => "db$_") } 1 .. 16;

my ($snowflakes, $most_workers) = (new_ledger(), 0);
my @ledgers = map { new_ledger() } @sessions;
my @waiting = @sessions;
wait_until(
	'a worker has served every database',
	sub {
		my @lists = draw_together(\@sessions, "$DRAW || ' ' || idgen_snowflake()", 150);
		$most_workers = max($most_workers, $admin->value("SELECT count(*) FROM $WORKERS"));
		$ledgers[$_]->add(map { (split)[0] } @{ $lists[$_] }) for 0 .. $#lists;
		$snowflakes->add_concurrent(
			map {
				[ map { (split)[1] } @{$_} ]
			} @lists
		);
		@waiting = grep { !tag_column($_, 'order', 'prefetches') } @waiting;
		return !@waiting;
	}
);
is(scalar(grep { $_->repeats || $_->highest != $_->count } @ledgers),
	0, 'each of 16 busy databases counts by itself');
$snowflakes->is_rising('their snowflakes rise together');
cmp_ok($most_workers, '<=', 2, 'no more than idgen.max_workers run at a time');
$_->disconnect for @sessions;

# Leaves a database with no session but a worker.
sub start_worker_in
{
	my ($database) = @_;
	my $session = $node->session(dbname => $database);
	my $id;
	wait_until(
		'a worker runs',
		sub {
			$id = ($session->draw($DRAW, 50))[-1];
			return $admin->value("SELECT count(*) FROM $WORKERS AND datname = '$database'");
		}
	);
	$session->disconnect;
	return $id;
}

start_worker_in('db1');
succeeds($admin->error('DROP DATABASE db1'), 'DROP DATABASE outlasts a worker');
my $last = start_worker_in('db2');
succeeds($admin->error("CREATE DATABASE db1 TEMPLATE db2 $COPY"), 'so does a copy');
cmp_ok($node->sql("SELECT $DRAW", 'db1'), '>', $last, 'whose tags go on above the original');
start_worker_in('db3');
succeeds($admin->error('DROP DATABASE db3 WITH (FORCE)'), 'a forced drop ends the worker');

$admin->run('CREATE ROLE keeper NOLOGIN; ALTER DATABASE db6 OWNER TO keeper');
my $keeper = $node->session;
$keeper->run('SET ROLE keeper');
start_worker_in('db6');
await($admin,
	q{SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = 'db6' AND backend_type = 'client backend'}
);
succeeds($keeper->error('DROP DATABASE db6 WITH (FORCE)'), 'also for an owner who is no superuser');

my $session = $node->session(dbname => 'db5');
$session->run(q{SELECT idgen_create_segment('stuck', step => 100), idgen_segment('stuck')});
$node->reconfigure('idgen.debug_reserve_delay' => 60_000);
await_no_worker($admin);
$session->draw(q{idgen_segment('stuck')}, 50);
await($admin,
	"SELECT count(*) > 0 FROM $WORKERS AND datname = 'db5' AND query = 'fetching a batch'");
$session->disconnect;
succeeds($admin->error('DROP DATABASE db5'),
	'a worker whose reservation is stuck gives up in time');
$node->reconfigure('idgen.debug_reserve_delay' => 0);

my $MEMORY = 'FROM idgen_private.memory()';
my $USE =
  q{SELECT count(idgen_create_segment('t' || n, prefetch => 1)) FROM generate_series(1, 300) n;
	SELECT count(idgen_segment('t' || n)) FROM generate_series(1, 300) n};
my $DROP = q{SELECT count(idgen_drop_segment('t' || n)) FROM generate_series(1, 300) n};

# Memory may be given back late, but it must not pile up.
sub is_given_back
{
	my ($what, $round) = @_;
	my $before = $admin->value("SELECT counters $MEMORY");
	$round->($_) for 1 .. 5;
	return cmp_ok($admin->value("SELECT counters $MEMORY") - $before,
		'<=', 700, "$what give their memory back");
}

$admin->run($USE);
cmp_ok($admin->value("SELECT counters $MEMORY"), '>=', 300, 'tags in use take memory');
$admin->run($DROP);
is_given_back('dropped tags',        sub { $admin->run($_) for $USE, $DROP });
is_given_back('rolled-back creates', sub { $admin->run("BEGIN; $USE; ROLLBACK") });
is_given_back('dropped databases',
	sub { $node->sql($USE, 'db' . (10 + $_[0])); $admin->run('DROP DATABASE db' . (10 + $_[0])) });
is_given_back('dropped extensions',
	sub { $admin->run($_) for $USE, 'DROP EXTENSION idgen; CREATE EXTENSION idgen' });
is(
	$node->sql("SELECT $DRAW", 'db4'),
	$ledgers[3]->highest + 1,
	'a live tag keeps its batch meanwhile'
);

for my $setting ('idgen.max_workers', 'max_worker_processes')
{
	$node->configure('idgen.max_workers' => 2, $setting => 0);
	$node->restart;
	my @crowd = map { $node->session(dbname => 'db4') } 1 .. 4;
	$ledgers[3]->add_concurrent(draw_together(\@crowd, $DRAW, 1000));
	$ledgers[3]->is_rising("with $setting = 0 callers fetch their own batches");
	$snowflakes->add_concurrent(draw_together(\@crowd, 'idgen_snowflake()', 1000));
	$snowflakes->is_rising('and extend the marks');
	is(tag_column($crowd[0], 'order', 'prefetches'), 0, 'and no worker runs');
}

done_testing();
