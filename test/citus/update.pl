# A Citus cluster moves from the last release, under which each worker needed counters of its own.
use strict;
use warnings;

use lib          qw(test/citus/lib test/update/lib);
use Citus        qw(new_cluster findings);
use Idgen::Steps qw(fails);
use Test::More;
use Update::Host;

my $host = Update::Host->new;
my ($coordinator, @workers) = new_cluster(install_path => $host->{prefix});
my @nodes = ($coordinator, @workers);
$_->sql(
	q{SELECT idgen_create_segment('order'), idgen_create_mask_key('public'), idgen_segment('order')}
) for @nodes;
my $masked = $workers[0]->sql(q{SELECT idgen_mask(7, 'public')});

$host->install_new;
$_->restart for @nodes;
is(
	join(
		q{ }, map { $_->sql('SELECT (idgen_snowflake_decode(idgen_snowflake())).node_id') } @nodes
	),
	'0 1 2',
	'the nodes have ids of their own from the restart on'
);
$coordinator->sql('ALTER EXTENSION idgen UPDATE');
is(
	findings($coordinator),
	'cluster_differs order, cluster_differs public',
	'after the update, the check finds the workers\' own tags and keys'
);
is($workers[0]->sql(q{SELECT idgen_mask(7, 'public')}), $masked, 'which still work');

$coordinator->sql(q{SELECT idgen_drop_mask_key('public')});
is($workers[0]->sql(q{SELECT idgen_mask(7, 'public')}),
	$masked, 'the coordinator drops no such key');
fails(
	$coordinator->session->error(q{SELECT idgen_create_mask_key('public')}),
	'58000',
	'another mask key named',
	'and creates none of its name'
);

$coordinator->sql(q{SELECT idgen_advance_segment('order', 100000)});
$_->sql(q{SELECT idgen_drop_segment('order'), idgen_drop_mask_key('public')}) for @workers;
is(findings($coordinator), q{}, 'the check\'s advice mends both');
cmp_ok($workers[0]->sql(q{SELECT idgen_segment('order')}),
	'>', 100_000, 'and a worker then has the coordinator\'s tag');

done_testing();
