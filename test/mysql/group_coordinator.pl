# A group with two primaries as the coordinator of PostgreSQL servers, which use one member each.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Fleet qw(eventually jumps new_member point);
use Idgen::MySQL::Cluster;
use Idgen::Steps qw(draw_together);
use Idgen::Test;
use Test::More;

my $DRAW = q{idgen_segment('order')};

my $cluster = Idgen::MySQL::Cluster->new(2);
my @members = $cluster->members;
$members[0]
  ->sql->run('CREATE DATABASE fleet', 'CREATE USER fleet', 'GRANT ALL ON fleet.* TO fleet');
my @urls =
  map { 'mysql://fleet@127.0.0.1:' . $cluster->catch_up($_)->{options}{port} . '/fleet' } @members;

my @nodes = my ($east, $west) = map { new_member("server$_", $urls[$_], lease_ttl => '1h') } 0, 1;
$_->sql(
	q{SELECT idgen_create_segment('order', step => 1, max_step => 1, prefetch => 1, shared_as => 'order')}
) for @nodes;
my $ledger = new_ledger();
$ledger->add(eventually($_, $DRAW)) for @nodes;
$ledger->add_concurrent(draw_together([ map { $_->session } @nodes ], $DRAW, 200));
eventually($_, 'idgen_snowflake()') for @nodes;
isnt(
	$east->sql('SELECT node_id FROM idgen_status'),
	$west->sql('SELECT node_id FROM idgen_status'),
	'each server leases an id of its own'
);

$cluster->stop($members[0]);
point($east, $urls[1]);
$ledger->add(eventually($_, $DRAW)) for @nodes;
$ledger->is_rising('two members serve one counter, and then one does');
is(jumps('order', @nodes), 0, 'and no loss is reported');

done_testing();
