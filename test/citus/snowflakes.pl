# Every node of a Citus cluster has a node id of its own, with nothing set.
use strict;
use warnings;

use lib 'test/citus/lib';
use Citus        qw(new_cluster new_citus_node add_clone address findings);
use Idgen::Steps qw(fails);
use Idgen::Test;
use Test::More;

my ($coordinator, @workers) = new_cluster();

my $offset = $coordinator->sql('SELECT node_id FROM idgen_status');

# A group's id in the lower half of the layout's ids.
sub id_of
{
	my ($group) = @_;
	return ($offset + $group) % 512;
}

sub node_of
{
	my ($node) = @_;
	return $node->sql('SELECT (idgen_snowflake_decode(idgen_snowflake())).node_id');
}

sub status_of
{
	my ($node) = @_;
	return $node->sql('SELECT node_id, node_source FROM idgen_status');
}

sub fill
{
	return $coordinator->sql(
		'INSERT INTO event (k) SELECT k FROM source; SELECT count(*) - count(DISTINCT id) FROM event'
	);
}

is_deeply(
	[ map { status_of($_) } $coordinator, @workers ],
	[ map { id_of($_) . '|cluster' } 0 .. 2 ],
	'each node has the id of its group'
);
$coordinator->sql(
	q{CREATE TABLE source (k int); CREATE TABLE event (k int, id bigint DEFAULT idgen_snowflake());
	SELECT create_distributed_table('source', 'k'), create_distributed_table('event', 'k');
	INSERT INTO source SELECT generate_series(1, 100000)}
);
is(fill(), 0, 'INSERT ... SELECT repeats no snowflake');
is(
	$coordinator->sql('SELECT array_agg(DISTINCT (idgen_snowflake_decode(id)).node_id) FROM event'),
	'{' . join(q{,}, sort { $a <=> $b } id_of(1), id_of(2)) . '}',
	'and the workers drew them'
);

my $third   = new_citus_node('third');
my $earlier = $third->session;
$earlier->run('CREATE EXTENSION idgen');
is($earlier->value('SELECT node_source FROM idgen_status'),
	'random', 'a server that has yet to be added does not pass for the coordinator');
$earlier->draw('idgen_snowflake()', 1);
$coordinator->sql('SELECT citus_add_node(' . address($third) . ')');
is($earlier->value('SELECT (idgen_snowflake_decode(idgen_snowflake())).node_id'),
	id_of(3), 'once it is added, a session from before has its new id');

my $standby = $workers[0]->new_standby('standby');
fails(
	$standby->session->error('SELECT idgen_snowflake()'),
	'25006',
	'standby of a Citus node',
	'a standby issues no snowflakes'
);
$standby->promote;
is(node_of($standby),    id_of(1) + 512, 'a promoted standby has the other id of its group');
is(node_of($workers[0]), id_of(1),       'while its origin goes on');
$standby->restart;
is(node_of($standby), id_of(1) + 512, 'and keeps it over a restart');
my $next = $standby->new_standby('next');
$next->promote;
is(node_of($next), id_of(1), 'the next promotion changes it back');
$_->stop for $standby, $next;

my $copy = $coordinator->new_clone('copy');
is(
	node_of($copy),
	id_of(0) + 512,
	'a base backup that is started as a primary does not have its origin\'s id'
);
$copy->stop;

my $clone = add_clone($coordinator, $workers[1], 'clone');
$clone->wait_for('SELECT groupid <> 2 FROM pg_dist_local_group');
my %ids = map { node_of($_) => 1 } $coordinator, @workers, $third, $clone;
is(scalar keys %ids,       5,   'a promoted clone has an id that no other node has');
is(fill(),                 0,   'and no snowflake is repeated');
is(findings($coordinator), q{}, 'the check finds nothing');

$third->reconfigure('idgen.node_id' => id_of(2));
is(status_of($third),      id_of(2) . '|setting',           'a set id is obeyed');
is(findings($coordinator), 'cluster_node_id idgen.node_id', 'and found if another node has it');

$third->reconfigure(
	'idgen.node_id' => q{},
	'idgen.layout'  => 'epoch=2020-01-01, time=41, node=2, sequence=20'
);
fails(
	$third->session->error('SELECT idgen_snowflake()'),
	'53400',
	'no node id for Citus group 3',
	'an id that the layout cannot hold is refused'
);
like(
	findings($coordinator),
	qr/cluster_differs idgen.layout, cluster_node_id idgen.layout/,
	'and the coordinator\'s check says so'
);
$third->stop;
like(findings($coordinator), qr/^cluster_node_silent /, 'as it does of a node that is down');
$coordinator->sql('SELECT citus_remove_node(' . address($third) . ')');

my $ahead = $coordinator->sql(q{SELECT idgen_snowflake_floor(now() + interval '1 hour')});
$coordinator->sql("SELECT idgen_advance_snowflake($ahead)");
is($workers[0]->sql("SELECT idgen_snowflake() > $ahead"), 't', 'an advance reaches the workers');

done_testing();
