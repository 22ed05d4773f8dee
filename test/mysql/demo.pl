# Two shards take order numbers from one counter on a third MariaDB, and one of them is killed.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Coordinator;
use Idgen::Ledger;
use Idgen::MySQL;
use Idgen::Test qw(tell_user);
use Test::More;

my $ORDERS = 20_000;
my $SHARD  = <<'SQL';
INSERT INTO idgen.leaf_alloc (biz_tag, shared_as) VALUES ('order', 'orders');
CREATE TABLE orders (
    id BIGINT PRIMARY KEY DEFAULT idgen_snowflake(),
    number BIGINT NOT NULL DEFAULT idgen_segment('order'),
    customer INT);
SQL

my $coordinator = Idgen::Coordinator->new('mysql');
my @shards =
  map { Idgen::MySQL->new("shard$_", settings => { coordinator => $coordinator->url }) } 0, 1;
tell_user(
	'1. Three throwaway MariaDB servers are running. Two are shards, whose option files name the third:',
	q{},
	'    loose-idgen_coordinator = ' . $coordinator->url,
	q{},
	'   Each shard is given:',
	q{},
	$SHARD =~ s/^/    /gmr
);
$_->client("USE test; $SHARD") for @shards;

sub take_orders
{
	$_->sql->start("INSERT INTO orders (customer) SELECT n FROM numbers LIMIT $ORDERS") for @shards;
	$_->sql->finish for @shards;
	my @rows = ([qw(shard node_id orders first_number last_number)]);
	while (my ($number, $shard) = each @shards)
	{
		push @rows,
		  $shard->sql->rows(
			"SELECT $number, id >> 12 & 1023, COUNT(*), MIN(number), MAX(number) FROM orders GROUP BY 2 ORDER BY 4"
		  );
	}
	return tell_user(q{}, (map { sprintf '    %5s %8s %7s %13s %12s', @{$_} } @rows), q{});
}

tell_user("2. Both take $ORDERS orders at once:");
take_orders();

tell_user(
	'3. Shard 0 gets kill -9 while it holds numbers that no commit has recorded, and restarts.',
	'   Then as many orders come again:');
my ($ids, $numbers) = map { Idgen::Ledger->new } 1 .. 2;
my $open = $shards[0]->session->run('BEGIN');
$numbers->add($open->column('INSERT INTO orders (customer) SELECT d FROM digits RETURNING number'));
my $lost = $numbers->count;
$shards[0]->crash->start;
take_orders();

for my $shard (@shards)
{
	$ids->add($shard->sql->column('SELECT id FROM orders'));
	$numbers->add($shard->sql->column('SELECT number FROM orders'));
}
my $repeats = $ids->repeats + $numbers->repeats;
tell_user(sprintf '%d orders, and %d that the kill undid: %d IDs or numbers came twice.',
	$ids->count, $lost, $repeats);
if ($repeats || $ids->count != 4 * $ORDERS)
{
	tell_user('That is a bug in idgen.');
	exit 1;
}
