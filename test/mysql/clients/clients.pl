# Programs that were written for AUTO_INCREMENT, and know nothing of idgen, run on adopted tables.
# Each must read exactly the keys that its rows have.
use strict;
use warnings;

use lib 'test/mysql/lib';

use File::Temp   qw(tempdir);
use Idgen::MySQL qw(is_mariadb listening);
use Idgen::Wait  qw(wait_until);
use IPC::Run     qw(run);
use JSON::PP     qw(decode_json);
use Test::More;

my $HERE   = 'test/mysql/clients';
my $server = Idgen::MySQL->new('main', settings => { node_id => 5 }, options => {listening});
my $sql    = $server->sql->run(q{CREATE USER app@'127.0.0.1'},
	map { qq{GRANT ALL ON $_.* TO app\@'127.0.0.1'} } qw(test blog));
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
	PDO => [ 'php', "$HERE/pdo.php", $port ],
	map { $_ => [ 'node', "$HERE/orms.js", $_, $port ] } qw(Sequelize Knex TypeORM)
);

sub create_orders
{
	$sql->run(
		'DROP TABLE IF EXISTS orders',
		'CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, item VARCHAR(40) NOT NULL)',
		q{INSERT INTO orders (item) SELECT 'old' FROM numbers LIMIT 2000}
	);
	return;
}

# The table's own counter stays below this.
my $BASE = 5_000_000;

# These libraries count keys in JavaScript's numbers, which do not hold a snowflake.
my %NEEDS_A_TAG = map { $_ => 1 } qw(Sequelize Knex TypeORM);

$server->create_tag('order', max_id => $BASE);
for my $generator (['snowflake'], [ 'segment', 'order' ])
{
	for my $client (grep { $generator->[1] || !$NEEDS_A_TAG{$_} } sort keys %CLIENTS)
	{
		create_orders();
		$sql->run('DELETE FROM orders WHERE id % 10 > 0');
		$server->adopt('orders', 'id', @{$generator});
		my %given  = split q{ }, $server->output(@{ $CLIENTS{$client} });
		my %stored = map { @{$_} } $sql->rows("SELECT item, id FROM orders WHERE id >= $BASE");
		is_deeply(\%given, \%stored, "$client reads the right keys of a $generator->[0]")
		  or diag(explain(\%given));
		ok($given{one0} && $given{batch2}, 'for a row and for a batch');
		is($sql->value(q{SELECT SUM(id) FROM orders WHERE item = 'old'}),
			201_000, 'and renumbers no row');
	}
}

for my $generator (q{'segment', 'blog.'}, q{'snowflake', NULL})
{
	my @wordpress = ('php', "$HERE/wordpress.php", $ENV{IDGEN_WORDPRESS}, $port);
	$sql->run('DROP DATABASE IF EXISTS blog', 'CREATE DATABASE blog');
	$server->output(@wordpress, 'install');
	$server->client($server->client("CALL idgen.adopt_database_sql('blog', $generator)"));
	$sql->run(
		qq{SELECT idgen_advance_segment(tag, $BASE) FROM idgen.segments WHERE tag LIKE 'blog.%'});
	my $given  = decode_json($server->output(@wordpress, 'write'));
	my %stored = (key_changes => []);
	@stored{qw(user post meta comment tagging)} = $sql->row(
		qq{SELECT u.ID, p.ID, meta_id, comment_ID, term_taxonomy_id FROM blog.wp_users u
		JOIN blog.wp_posts p ON post_author = u.ID
		JOIN blog.wp_postmeta ON post_id = p.ID AND meta_key = 'colour'
		JOIN blog.wp_comments ON comment_post_ID = p.ID AND user_id = u.ID
		JOIN blog.wp_term_relationships ON object_id = p.ID
		WHERE LEAST(u.ID, p.ID, meta_id, comment_ID, term_taxonomy_id) > $BASE}
	);
	is_deeply($given, \%stored,
		"WordPress links a user, a post, its comment and its tag, under $generator");
}

# A table is rebuilt and swapped while it takes rows. An insert may meet a deadlock, or the tool's
# trigger just as that one's table is renamed; it then stores nothing, and the writer goes on.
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
$server->adopt('orders', 'id', 'segment', 'order');
$sql->run(
	'CREATE TABLE stop (n INT)',
	'CREATE TABLE written (id BIGINT PRIMARY KEY)',
	q{CREATE PROCEDURE write_orders() BEGIN
		WHILE NOT EXISTS (SELECT 1 FROM stop) DO BEGIN
			DECLARE EXIT HANDLER FOR 1146, 1213 DO 0;
			CALL idgen.run('INSERT INTO test.orders (item) VALUES (''new''), (''new'')');
			INSERT INTO written VALUES (LAST_INSERT_ID()), (LAST_INSERT_ID() + 1);
			DO idgen_segment('order'), SLEEP(0.002);
		END; END WHILE;
	END}
);
my $writer = $server->session->start('CALL write_orders()');

sub await_rows
{
	my $count  = 'SELECT COUNT(*) FROM orders';
	my $before = $sql->value($count);
	return wait_until('rows are arriving',
		sub { $sql->value($count) > $before + 10 || $writer->is_ready });
}

await_rows();
is(change_online('--alter=ADD note TEXT'), q{},
	'pt-online-schema-change rebuilds an adopted table');
await_rows();
$sql->run(
	'CREATE TABLE copied LIKE orders',
	'RENAME TABLE orders TO former, copied TO orders',
	'INSERT IGNORE INTO orders SELECT * FROM former'
);
await_rows();
$sql->run('INSERT INTO stop VALUES (1)');
is($writer->finish_error, q{}, 'a writer goes on through that, and through a swap for a copy');
is_deeply(
	[ $sql->column(q{SELECT id FROM orders WHERE item = 'new' ORDER BY id}) ],
	[ $sql->column('SELECT id FROM written ORDER BY id') ],
	'no row is lost'
);
is($sql->value(q{SELECT COUNT(*) FROM orders WHERE item = 'old'}), 2000, 'nor an old one');

# The writer drew an ID itself after every two rows. The table's own counter would not have left it out.
is(
	$sql->value(
		'SELECT COUNT(*) FROM written a JOIN written b ON b.id = a.id + 1 JOIN written c ON c.id = a.id + 2'
	),
	0,
	'every key came from the tag'
);
is_deeply($server->findings, [], 'and the table is healthy');

done_testing();
