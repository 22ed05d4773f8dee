# Three shards behind a partitioned table take orders, with one line of configuration and no node id.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Test qw(:DEFAULT tell_user);
use Test::More;

my $ORDERS_EACH = 3000;
my $SESSIONS    = 4;
my $SHARD       = <<'SQL';
CREATE EXTENSION idgen;
SELECT idgen_create_segment('order', shared_as => 'orders');
CREATE TABLE orders (customer int NOT NULL, id bigint PRIMARY KEY, no bigint NOT NULL);
-- postgres_fdw sends every column, so a default would never apply.
CREATE FUNCTION number_order() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    NEW.id := idgen_snowflake();
    NEW.no := idgen_segment('order');
    RETURN NEW;
END $$;
CREATE TRIGGER number_order BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION number_order();
SQL

sub show
{
	my ($node, $query) = @_;
	my (undef, $table) = $node->psql(
		'postgres',
		"\\pset format aligned\n\\pset tuples_only off\n\\pset footer off\n$query",
		on_error_die => 1
	);
	return tell_user(q{}, ($table =~ s/\n+\z//r) =~ s/^/    /gmr, q{});
}

my $coordinator = Idgen::Coordinator->new('postgresql', conf => { fsync => 'on' });
my @shards =
  map { new_node("shard$_", extension => 0, conf => { 'idgen.coordinator' => $coordinator->url }) }
  0 .. 2;
my $router = new_node('router', extension => 0);
tell_user(
	'1. Three throwaway shards are running, with no node id and the same line in postgresql.conf:',
	q{},
	q{    idgen.coordinator = '} . $coordinator->url . q{'},
	q{},
	'   Each is given:',
	q{},
	$SHARD =~ s/^/    /gmr
);
$_->sql($SHARD) for @shards;

$router->sql(
	q{CREATE EXTENSION postgres_fdw;
	CREATE TABLE orders (customer int NOT NULL, id bigint, no bigint) PARTITION BY HASH (customer)}
);
for my $number (keys @shards)
{
	my ($host, $port) = ($shards[$number]->host, $shards[$number]->port);
	$router->sql(
		qq{
		CREATE SERVER shard$number FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard$number;
		CREATE FOREIGN TABLE shard$number PARTITION OF orders FOR VALUES WITH (MODULUS 3, REMAINDER $number)
			SERVER shard$number OPTIONS (table_name 'orders')}
	);
}

sub take_orders
{
	my @sessions = map { $router->session } 1 .. $SESSIONS;
	$_->start("INSERT INTO orders (customer) SELECT generate_series(1, $ORDERS_EACH)")
	  for @sessions;
	$_->finish for @sessions;

	# The router has no idgen, so it takes the node id out of the bits itself.
	return show(
		$router,
		q{SELECT tableoid::regclass AS shard, id >> 12 & 1023 AS node_id, count(*) AS orders,
		min(no) AS first_no, max(no) AS last_no, max(id) AS last_id FROM orders GROUP BY 1, 2 ORDER BY 1, min(id)}
	);
}

tell_user(
	"2. $SESSIONS sessions insert into a fourth server's table, partitioned over them by postgres_fdw:"
);
take_orders();

tell_user('3. Shard 0 gets kill -9 and restarts. Then as many orders come again:');
$shards[0]->crash;
$shards[0]->start;
take_orders();

my ($counts) =
  $router->session->rows('SELECT count(*), count(DISTINCT id), count(DISTINCT no) FROM orders');
tell_user(sprintf '%d orders have %d distinct IDs and %d distinct numbers.', @{$counts});
if (grep { $_ != 2 * $SESSIONS * $ORDERS_EACH } @{$counts})
{
	tell_user('An ID was repeated. That is a bug in idgen.');
	exit 1;
}
