package Citus;

# A Citus cluster whose nodes reach each other over the loopback interface.
use strict;
use warnings;

use Exporter qw(import);
use Idgen::Test;

our @EXPORT_OK = qw(new_cluster new_citus_node add_worker add_clone address findings);

my $LOOPBACK = '127.0.0.1';

# Returns a running server with Citus and without idgen, which is in no cluster yet. Takes
# settings, and new_node's options "clock" and "install_path".
sub new_citus_node
{
	my ($name, %conf) = @_;
	my $node = new_node($name, start => 0, delete %conf{qw(clock install_path)});
	$node->configure(
		shared_preload_libraries             => 'citus',
		listen_addresses                     => $LOOPBACK,
		wal_level                            => 'logical',
		max_connections                      => 100,
		max_prepared_transactions            => 100,
		max_worker_processes                 => 24,
		'citus.enable_statistics_collection' => 'off',
		'citus.local_hostname'               => $LOOPBACK,
		'citus.node_conninfo'                => 'sslmode=disable',
		'citus.recover_2pc_interval'         => '500ms',
		'citus.shard_count'                  => 6,
		%conf
	);
	$node->start;
	$node->sql('CREATE EXTENSION citus');
	return $node;
}

# A node's host and port, as two arguments in SQL.
sub address
{
	my ($node) = @_;
	return sprintf q{'%s', %d}, $LOOPBACK, $node->port;
}

sub add_worker
{
	my ($coordinator, $name, %conf) = @_;
	my $worker = new_citus_node($name, %conf);
	$coordinator->sql('SELECT citus_add_node(' . address($worker) . ')');
	return $worker;
}

# Has Citus promote a standby of a worker to a new node, with a share of the worker's shards.
sub add_clone
{
	my ($coordinator, $worker, $name) = @_;
	my $clone = $worker->new_standby($name,
		conf =>
		  { primary_conninfo => "host=$LOOPBACK application_name=$name port=" . $worker->port });
	$worker->wait_for_catchup($clone);
	$coordinator->sql(
		sprintf 'SELECT citus_promote_clone_and_rebalance(citus_add_clone_node(%s, %s))',
		address($clone), address($worker));
	return $clone;
}

# Returns a coordinator and two workers. The one step of idgen's set-up has been taken.
sub new_cluster
{
	my (%conf) = @_;
	my $coordinator = new_citus_node('coordinator', %conf);
	$coordinator->sql('SELECT citus_set_coordinator_host(' . address($coordinator) . ')');
	my @workers = map { add_worker($coordinator, $_, %conf) } qw(first second);
	$coordinator->sql('CREATE EXTENSION idgen');
	return ($coordinator, @workers);
}

# The code and the object of each row of a node's health check.
sub findings
{
	my ($node) = @_;
	return $node->sql(
		q{SELECT string_agg(DISTINCT code || ' ' || object, ', ') FROM idgen_check()});
}

1;
