# A primary and a replica that run the last release move to this one, the replica first.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL            qw(is_mariadb listening);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $FLAVOUR  = is_mariadb ? 'mariadb' : 'mysql';
my $RELEASED = 'build/released/mysql';
my $UNLOGGED = '--init-command=SET sql_log_bin = 0';

sub released_server
{
	my ($name, $node, %options) = @_;
	my $server = Idgen::MySQL->new(
		$name,
		library  => "$RELEASED/build/$FLAVOUR",
		settings => { node_id => $node },
		options  => \%options
	);
	$server->client(slurp_file("$RELEASED/sql/$FLAVOUR/install.sql"), $UNLOGGED);
	return $server;
}

sub install
{
	my ($server) = @_;
	return $server->client(slurp_file("build/$FLAVOUR/install.sql"), $UNLOGGED);
}

my $primary = released_server('primary', 1, listening);
my $replica = released_server('replica', 2, 'read-only' => 1)->follow($primary);
my ($snowflakes, $numbers) = map { Idgen::Ledger->new } 1 .. 2;
is($primary->status('version'), undef, 'the servers start with the last release');

# The tables of that release's manual.
$primary->create_tag('order');
$primary->sql->run(
	q{INSERT INTO idgen.mask_key (name) VALUES ('key')},
	'CREATE USER app@localhost',
	'GRANT ALL ON test.* TO app@localhost',
	is_mariadb
	? q{CREATE TABLE orders (id BIGINT PRIMARY KEY DEFAULT idgen_snowflake(), number BIGINT NOT NULL DEFAULT idgen_segment('order'), n INT)}
	: (
		'CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, number BIGINT NOT NULL DEFAULT 0, n INT)',
		'GRANT EXECUTE ON FUNCTION idgen.trigger_sql TO app@localhost'
	)
);
$primary->sql->run($primary->sql->value("SELECT idgen.trigger_sql('test', 'orders', $_)"))
  for is_mariadb ? () : (q{'id', 'snowflake', NULL}, q{'number', 'segment', 'order'});
my $masked = $primary->sql->value(q{SELECT idgen_mask(1, 'key')});

my $round = 0;

sub takes_orders
{
	my ($server, $name) = @_;
	$round++;
	$server->sql->run("INSERT INTO orders (n) SELECT $round FROM numbers LIMIT 1500");
	$snowflakes->add($server->sql->column("SELECT id FROM orders WHERE n = $round ORDER BY id"));
	$numbers->add($server->sql->column("SELECT number FROM orders WHERE n = $round ORDER BY id"));
	$snowflakes->is_rising("snowflakes rise $name");
	$numbers->is_rising('and so do the numbers');
	is(
		$replica->catch_up($primary)->max_id('order'),
		$primary->max_id('order'),
		'and the replica follows'
	) if $server == $primary;
	return;
}

sub reconnect
{
	my $copy = is_mariadb ? 'SLAVE' : 'REPLICA';
	return $replica->sql->run("STOP $copy", "START $copy");
}

takes_orders($primary, 'under the last release');
install($replica->replace_library);
takes_orders($primary, 'with only the replica updated');
$primary->replace_library;
reconnect();
takes_orders($primary, "with the new library on the last release's tables");
install($primary);
takes_orders($primary, 'once the script has run');
cmp_ok($numbers->highest, '<', 50_000, 'the update skips no failover margin');
is($primary->sql->value(q{SELECT idgen_mask(1, 'key')}), $masked, 'masks are the same');
is(
	$primary->segment('order', 'max_id') + 1,
	$primary->max_id('order'),
	'the new view shows the old tag'
);
like(
	$primary->session('app')
	  ->value(q{SELECT idgen.trigger_sql('test', 'orders', 'id', 'snowflake', NULL)}),
	qr/ALTER TABLE/,
	'a grant on trigger_sql still works'
) if !is_mariadb;

# The margin begins with the script, so for a minute the check says how little lag it covers.
sub lasting_findings
{
	return [ grep { !/^margin_used/ } @{ $primary->findings } ];
}

is_deeply(
	lasting_findings(),
	[
		is_mariadb ? 'unguarded_column test.orders.id' : 'auto_increment_trigger test.orders.id',
		'unguarded_column test.orders.number'
	],
	"the health check names the last release's risky columns"
);
$primary->mend($_) for qw(auto_increment_trigger unguarded_column);
is_deeply(lasting_findings(), [], 'and its fixes mend them');
takes_orders($primary, 'after the fixes');
is_deeply($replica->findings, [], 'the check runs on a replica too');

$primary->replace_library("$RELEASED/build/$FLAVOUR");
reconnect();
takes_orders($primary, "with the last release's library on the new tables");

$primary->crash;
$replica->sql->run('SET GLOBAL read_only = 0');
takes_orders($replica, 'over a promotion');

done_testing();
