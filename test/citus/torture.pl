# Clients insert through every node of a Citus cluster, while nodes are added, rebalanced, killed and
# replaced by copies that lag. SEED picks the faults, and FAULTS says how many.
use strict;
use warnings;

use lib 'test/citus/lib';
use Citus       qw(new_cluster add_worker add_clone address);
use File::Path  qw(remove_tree);
use Idgen::Test qw(new_ledger wait_until tell_user);
use Idgen::Writer;
use List::Util qw(shuffle);
use Test::More;

my $SEED   = $ENV{SEED}   // 1;
my $FAULTS = $ENV{FAULTS} // 100;
my %CONF   = (clock => 0, 'citus.shard_count' => 4, 'citus.node_connection_timeout' => '5s');
srand $SEED;

my ($coordinator, @workers) = new_cluster(%CONF);
$coordinator->sql(
	q{SELECT idgen_create_segment('order', step => 100, max_step => 400, max_value => 2147483647),
		idgen_create_series('ticket', 'T{YYYY}-{n}');
	CREATE TABLE source (k int PRIMARY KEY);
	CREATE TABLE orders (k int, id int DEFAULT idgen_segment('order'), flake bigint DEFAULT idgen_snowflake(),
		ticket text DEFAULT idgen_number('ticket'));
	ALTER TABLE orders REPLICA IDENTITY FULL;
	SELECT create_distributed_table('source', 'k'), create_distributed_table('orders', 'k');
	INSERT INTO source SELECT generate_series(1, 60)}
);

my @writers;

# The first draws on the node itself, and the second on the nodes that have the shards.
sub start_writer
{
	my ($node) = @_;
	push @writers, Idgen::Writer->new(
		'WITH here AS (INSERT INTO orders (k) SELECT generate_series(1, 20) RETURNING *),
			there AS (INSERT INTO orders (k) SELECT k FROM source RETURNING *)
		SELECT id, flake, ticket FROM (TABLE here UNION ALL TABLE there) made',
		host => $node->host,
		port => $node->port
	);
	return;
}

sub any_of
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

sub await_progress
{
	$_->await_rows(1) for @writers;
	return;
}

# Citus may refuse an operation until it has recovered from the last fault.
sub insist
{
	my ($sql) = @_;
	wait_until($sql, sub { $coordinator->psql('postgres', $sql) == 0 });
	return;
}

# Citus's intermediate results can have names that are too long for pg_basebackup.
sub back_up
{
	my ($node, $directory) = @_;
	wait_until(
		'a backup succeeds',
		sub {
			remove_tree(
				$directory,
				glob($node->data_dir . '/base/pgsql_job_cache/*.removed-by-*'),
				{ error => \my $ignored }
			);
			return
			  system('pg_basebackup', '--no-sync', '--checkpoint=fast', '-D', $directory, '-d',
				$node->connstr) == 0;
		}
	);
	return;
}

# The node loses all that it did since a backup, and its clock is set back to before that.
sub replace_by_copy
{
	my ($node, $is_promoted) = @_;
	my $began = time;
	back_up($node, $node->backup_dir . '/lagging');
	await_progress() for 1 .. 2;
	$node->crash;
	remove_tree($node->data_dir);
	rename $node->backup_dir . '/lagging', $node->data_dir
	  or die "could not restore a backup: $!\n";
	chmod oct(700), $node->data_dir;
	$node->set_standby_mode if $is_promoted;
	$node->step_clock($began - time - 1);
	$node->start;
	$node->promote if $is_promoted;
	return;
}

sub move_shard
{
	my $target = address(any_of(@workers));
	my $mode   = any_of(qw(block_writes force_logical));
	insist(
		"SELECT citus_move_shard_placement(shardid, nodename, nodeport, $target, '$mode')
		FROM pg_dist_shard_placement JOIN pg_dist_shard USING (shardid)
		WHERE logicalrelid = 'source'::regclass AND (nodename, nodeport) <> ($target) ORDER BY shardid LIMIT 1"
	);
	return;
}

sub grow
{
	my ($node) = @_;
	push @workers, $node;
	start_writer($node);
	return;
}

# The clone runs on the true clock, which a fault cannot move.
sub any_node
{
	return any_of($coordinator, $coordinator, grep { $_->name ne 'clone' } @workers);
}

my $END_SESSIONS = q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE pid <> pg_backend_pid() AND backend_type IN ('client backend', 'idgen prefetch')};
my %ROUND = (
	crash     => sub { my $node = any_node(); $node->crash; $node->start },
	restart   => sub { any_node()->restart },
	failover  => sub { replace_by_copy(any_node(), 1) },
	restore   => sub { replace_by_copy(any_node(), 0) },
	terminate => sub { any_node()->sql($END_SESSIONS) },
	clock     => sub { any_node()->step_clock(rand(4) - 2) },
	move      => \&move_shard,
	alter     =>
	  sub { insist(sprintf q{SELECT idgen_alter_segment('order', step => %d)}, 20 + rand 200) },
	resync     => sub { insist('SELECT idgen_resync()') },
	crash_both => sub {
		my @nodes = ($coordinator, any_of(@workers));
		$_->crash for @nodes;
		$_->start for @nodes;
	}
);
my %ONCE = (
	int($FAULTS / 3) => sub {
		grow(add_worker($coordinator, 'third', %CONF));
		insist(q{SELECT rebalance_table_shards(shard_transfer_mode => 'block_writes')});
	},
	1 => sub { grow(add_clone($coordinator, $workers[0], 'clone')) }
);

start_writer($_) for $coordinator, @workers;
await_progress();
my @plan;
for my $number (1 .. $FAULTS)
{
	@plan = shuffle(sort keys %ROUND) if !@plan;
	my $fault = shift @plan;
	note "fault $number: $fault";
	$ONCE{$number}->() if $ONCE{$number};
	$ROUND{$fault}->();
	await_progress();
	any_node()
	  ->psql('postgres',
		"COPY orders (k) FROM STDIN;\n" . join(q{}, map { "$_\n" } 1 .. 200) . "\\.\n");
}
await_progress();
$_->stop for @writers;

# The clients also know the IDs whose rows a copy has lost, and the table those of COPY.
my @columns = qw(id flake ticket);
my $total   = 0;
for my $index (keys @columns)
{
	my $ledger = new_ledger();
	$ledger->add($_->column($index)) for @writers;
	$ledger->is_unique("no client was given a repeated $columns[$index]");
	$total += $ledger->count;
	is($coordinator->sql("SELECT count(*) - count(DISTINCT $columns[$index]) FROM orders"),
		0, 'and the table holds none');
}
is(
	join(q{},
		grep { /counter .* lost|does not exist|did not arrive/ && /tag|series/ }
		map  { $_->errors } @writers),
	q{},
	'no node lost a tag or a series'
);
tell_user("# seed $SEED: $FAULTS faults, $total IDs");

done_testing();
