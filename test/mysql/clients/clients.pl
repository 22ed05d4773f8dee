# Each client inserts one row and a batch into an adopted table, and prints the keys that it was
# given. The manual's recipes must give exactly the table's keys, and unchanged code none.
use strict;
use warnings;

use lib 'test/mysql/lib';

use File::Temp   qw(tempdir);
use Idgen::MySQL qw(is_mariadb listening);
use Idgen::Wait  qw(wait_until);
use IPC::Run     qw(run);
use Test::More;

my $HERE   = 'test/mysql/clients';
my $server = Idgen::MySQL->new('main', settings => { node_id => 5 }, options => {listening});
my $sql =
  $server->sql->run(q{CREATE USER app@'127.0.0.1'}, q{GRANT ALL ON test.* TO app@'127.0.0.1'});
my $port = $server->{options}{port};

my $classes = tempdir(TMPDIR => 1);
my @java    = (
	'-cp', join q{:}, $classes,
	map { "/usr/share/java/$_.jar" }
	  qw(mariadb-java-client hibernate-core hibernate-commons-annotations geronimo-jpa_2.0_spec geronimo-jta-1.2-spec
	  dom4j antlr commons-collections3 javassist slf4j-api slf4j-nop)
);
my $url = "jdbc:mariadb://127.0.0.1:$port/test?user=app&rewriteBatchedStatements=true";
$server->output('javac', @java, '-d', $classes, glob "$HERE/*.java");
-e "$HERE/node_modules"
  or symlink $ENV{IDGEN_NODE_MODULES}, "$HERE/node_modules"
  or BAIL_OUT("could not link: $!");

my %CLIENTS = (
	JDBC      => [ 'java', @java, 'JdbcKeys', $url ],
	Hibernate =>
	  [ 'java', @java, '--add-opens=java.base/java.lang=ALL-UNNAMED', 'HibernateKeys', $url ],
	'Sequelize and mysql2' => [ 'node', "$HERE/sequelize.js", $port ],
	PDO                    => [ 'php',  "$HERE/pdo.php",      $port ],
);

sub create_orders
{
	$sql->run(
		'DROP TABLE IF EXISTS orders',
		'CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, item VARCHAR(40))',
		q{INSERT INTO orders (item) SELECT 'old' FROM numbers LIMIT 2000}
	);
	return;
}

for my $generator ([ 'idgen_snowflake()', 'snowflake' ],
	[ q{idgen_segment('order')}, 'segment', 'order' ])
{
	my ($call, @arguments) = @{$generator};
	create_orders();
	$server->adopt('orders', 'id', @arguments);
	for my $client (sort keys %CLIENTS)
	{
		my %given = split q{ }, $server->output(@{ $CLIENTS{$client} }, $call);
		my %stored =
		  map { @{$_} }
		  $sql->rows(
			q{SELECT item, IF(item LIKE 'unchanged%', 'none', id) FROM orders WHERE item <> 'old' AND id > 2000}
		  );
		is_deeply(\%given, \%stored, "$client reads the right keys of $call, or none");
		ok($given{one0} && $given{batch2}, 'for a row and for a batch');
		$sql->run(q{DELETE FROM orders WHERE item <> 'old'});
	}
}

# An odd shard's table is rebuilt while it takes rows. An even key would be the other shard's.
sub change_online
{
	my (@options) = @_;
	my $socket = $server->directory . '/socket';
	my $output;
	my $succeeded = run(
		[
			qw(pt-online-schema-change --execute --no-version-check --recursion-method=none --chunk-size=200),
			@options,
			"F=/dev/null,h=localhost,S=$socket,u=root,D=test,t=orders"
		],
		'>&',
		\$output
	);
	return $succeeded ? q{} : $output;
}

create_orders();
$server->create_tag('odd', start => 1, increment => 2);
$server->adopt('orders', 'id', 'segment', 'odd');
$sql->run(
	'CREATE TABLE stop (n INT)',
	q{CREATE PROCEDURE write_orders() BEGIN
		DECLARE CONTINUE HANDLER FOR SQLEXCEPTION DO SLEEP(0.01);
		WHILE NOT EXISTS (SELECT 1 FROM stop) DO INSERT INTO orders (item) VALUES ('new'), ('new'); DO SLEEP(0.002); END WHILE;
	END}
);
my $writer = $server->session->start('CALL write_orders()');

sub await_rows
{
	my $count  = 'SELECT COUNT(*) FROM orders';
	my $before = $sql->value($count);
	return wait_until('rows are arriving', sub { $sql->value($count) > $before + 10 });
}

await_rows();
like(change_online('--alter=ADD note TEXT'),
	qr/triggers/, 'pt-online-schema-change does not drop the trigger unasked');
is(change_online('--alter=ADD note TEXT', '--preserve-triggers'),
	q{}, 'it rebuilds the table with --preserve-triggers');
await_rows();
is_deeply($server->findings, [], 'which leaves it healthy');

$sql->run('CREATE TABLE copied LIKE orders', 'RENAME TABLE orders TO former, copied TO orders');
$sql->error(q{INSERT INTO orders (item) VALUES ('new'), ('new')});
is_deeply(
	$server->findings,
	['lost_trigger test.orders.id'],
	'a table that is swapped for a copy is found'
);
$server->mend('lost_trigger');
await_rows();
$sql->run('INSERT INTO stop VALUES (1)');
$writer->finish_error;
is($sql->value("SELECT COUNT(*) FROM $_ WHERE item = 'new' AND id % 2 = 0"),
	0, "no key in $_ is the other shard's")
  for qw(former orders);

done_testing();
