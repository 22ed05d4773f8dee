# Two shards with ordinary AUTO_INCREMENT tables take their keys from one counter on a third MariaDB,
# and one of them is killed.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Coordinator;
use Idgen::Ledger;
use Idgen::MySQL;
use Idgen::Test qw(tell_user);
use Test::More;

my $ORDERS = 2000;
my $SCHEMA = <<'SQL';
CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, customer INT);
CREATE TABLE items (id BIGINT AUTO_INCREMENT PRIMARY KEY, order_id BIGINT, customer INT);
SQL
my $ADOPTION = q{CALL idgen.adopt_database_sql('shop', 'segment', 'shop.')};

my $coordinator = Idgen::Coordinator->new('mysql');
my @shards =
  map { Idgen::MySQL->new("shard$_", settings => { coordinator => $coordinator->url }) } 0, 1;
tell_user(
	'1. Three throwaway MariaDB servers are running. Two are shards, whose option files name the third:',
	q{},
	'    loose-idgen_coordinator = ' . $coordinator->url,
	q{},
	'   Each shard has a database "shop" with ordinary tables:',
	q{},
	$SCHEMA =~ s/^/    /gmr,
	'2. Each adopts it, which changes no column and copies no table:',
	q{},
	qq{    mariadb -Nre "$ADOPTION" | mariadb},
	q{}
);

for my $shard (@shards)
{
	$shard->client("CREATE DATABASE shop; USE shop; $SCHEMA");
	$shard->client($shard->client($ADOPTION));
}

# The client knows nothing of idgen. It returns the key that its driver gave it.
my $customers = 0;

sub place_order
{
	my ($sql)    = @_;
	my $customer = ++$customers;
	my $key      = $sql->run("INSERT INTO shop.orders (customer) VALUES ($customer)")->insert_id;
	$sql->run(
		"INSERT INTO shop.items (order_id, customer) VALUES ($key, $customer), ($key, $customer)");
	return $key;
}

my $keys = Idgen::Ledger->new;

sub take_orders
{
	$_->sql->run('BEGIN') for @shards;
	$keys->add(map { place_order($_->sql) } (@shards) x $ORDERS);
	$_->sql->run('COMMIT') for @shards;
	my @rows = (
		[qw(shard orders first_key last_key)],
		map { [ $_, $shards[$_]->sql->row('SELECT COUNT(*), MIN(id), MAX(id) FROM shop.orders') ] }
		  0,
		1
	);
	return tell_user(q{}, (map { sprintf '    %5s %7s %10s %9s', @{$_} } @rows), q{});
}

tell_user(
	"3. A client places $ORDERS orders on each. It reads each key from its driver, and adds two items:"
);
take_orders();

tell_user('4. Shard 0 gets kill -9 while it holds keys that no commit has recorded, and restarts.',
	'   Then as many orders come again:');
my $lost = 10;
my $open = $shards[0]->session->run('BEGIN');
$keys->add(map { place_order($open) } 1 .. $lost);
$shards[0]->crash->start;
take_orders();

my $items   = Idgen::Ledger->new;
my $matched = 0;
for my $shard (@shards)
{
	$items->add($shard->sql->column('SELECT id FROM shop.items'));
	$matched += $shard->sql->value(
		'SELECT COUNT(*) FROM shop.items i JOIN shop.orders o ON o.id = i.order_id AND o.customer = i.customer'
	);
}
my $repeats = $keys->repeats + $items->repeats;
tell_user(
	sprintf(
		'%d orders, and %d that the kill undid: %d keys came twice.',
		$keys->count - $lost,
		$lost, $repeats
	),
	sprintf(q{%d of %d items are on their own customer's order.}, $matched, $items->count)
);
if ($repeats || $matched != 8 * $ORDERS || $items->count != $matched)
{
	tell_user('That is a bug in idgen.');
	exit 1;
}
