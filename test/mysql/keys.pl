# Moving a filled table to idgen, columns that get a trigger, and what the health check finds.
use strict;
use warnings;

use lib 'test/mysql/lib';

use utf8;

use Idgen::MySQL qw(is_mariadb setting);
use Idgen::Wait  qw(wait_until);
use Test::More;

my $server = Idgen::MySQL->new('main', settings => { node_id => 1 });
my $sql    = $server->sql;

sub finds
{
	my ($name, @expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply($server->findings, \@expected, $name)
	  || diag(explain($server->call('health_check()')));
}

sub create_counting
{
	my ($table, $type) = @_;
	$sql->run("CREATE TABLE $table (id $type AUTO_INCREMENT PRIMARY KEY, n INT)",
		"INSERT INTO $table (n) SELECT d FROM digits");
	return;
}

finds('a new installation is healthy');

# Writers that leave the key out, give NULL and give 0 go on while the table moves over.
$sql->run(
	q{CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY COMMENT 'it''s the key', n INT)},
	'INSERT INTO orders (n) SELECT n FROM numbers LIMIT 3000',
	'CREATE TABLE items (parent BIGINT, FOREIGN KEY (parent) REFERENCES orders (id))',
	'INSERT INTO items VALUES (1)',
	'CREATE TABLE stop (n INT)',
	q{CREATE PROCEDURE write_orders() WHILE NOT EXISTS (SELECT 1 FROM stop) DO
		INSERT INTO orders (n) VALUES (-1), (-1);
		INSERT INTO orders VALUES (NULL, -1), (0, -1);
	END WHILE}
);
my @writers = map { $server->session->start('CALL write_orders()') } 1 .. 2;
my $count   = 'SELECT COUNT(*) FROM orders';
wait_until('rows are arriving', sub { $sql->value($count) > 3020 });
like($server->adopt('orders', 'ID', ' Segment', 'order'),
	qr/\A(?:.*;\n)+\z/, 'each statement is a row that ends in a semicolon');
my $adopted = $sql->value($count);
finds('rows that arrive during a check raise no alarm');
wait_until('more rows have arrived', sub { $sql->value($count) > $adopted + 20 });
$sql->run('INSERT INTO stop VALUES (1)');
is($_->finish_error, q{}, 'a filled AUTO_INCREMENT table moves over under load') for @writers;
cmp_ok(
	$sql->value('SELECT MAX(id) FROM orders'),
	'<=',
	$server->segment('order', 'max_id'),
	'its keys now come from the tag'
);
like(($sql->row('SHOW CREATE TABLE orders'))[1], qr/COMMENT 'it''s the key'/, 'its comment stays');
like($sql->error('INSERT INTO items VALUES (-5)'), qr/^1452/, 'and so does a foreign key to it');

# Many drivers leave autocommit off, so a lock that a monitor took would last.
sub rows_locked_by
{
	my ($statement) = @_;

	# The server keeps its list of transactions for as long as it is read again within 0.1 seconds.
	my $output = $server->client(
		"BEGIN; SELECT d FROM test.digits WHERE d = 0 FOR UPDATE; $statement; DO SLEEP(0.15);
		SELECT CONCAT('locked ', trx_rows_locked - 1)
		FROM information_schema.innodb_trx WHERE trx_mysql_thread_id = CONNECTION_ID()"
	);
	return $output =~ /^locked (\d+)$/m ? $1 : 'no transaction';
}
is(rows_locked_by('SET @n = (SELECT n FROM test.orders WHERE id = 1)'), 1, 'a lock can be seen');
is(rows_locked_by($_),                                                  0, "$_ locks no row")
  for 'CALL idgen.health_counts()',
  q{CALL idgen.adopt_sql('test', 'orders', 'id', 'segment', 'order')},
  q{CALL idgen.adopt_sql('test', 'items', 'parent', 'segment', 'new')},
  q{SELECT idgen.trigger_sql('test', 'items', 'parent', 'segment', 'new')};

my $file = $server->directory . '/rows';
$sql->run('CREATE TABLE parts (id BIGINT PRIMARY KEY, n INT)');
$server->adopt('parts', 'id', 'segment', 'order');
is($sql->run('INSERT INTO parts (n) VALUES (1), (2), (3)')->insert_id,
	0, 'with a trigger a driver is told no key for a batch, and so no wrong one');
is(
	$sql->value(q{SELECT idgen_currval('order')}),
	$sql->value('SELECT MAX(id) FROM parts'),
	'the session knows its last key'
);
$sql->run(
	"SELECT NULL, -8 FROM digits INTO OUTFILE '$file'",
	"LOAD DATA INFILE '$file' INTO TABLE parts"
);
is($sql->value('SELECT COUNT(*) FROM parts WHERE n = -8 AND id > 0'),
	10, 'LOAD DATA gets keys for NULLs');

# A copy has no trigger.
$sql->run('CREATE TABLE copied LIKE parts');
$sql->error($_)
  for 'INSERT IGNORE INTO copied (n) VALUES (1)', 'INSERT IGNORE INTO copied VALUES (NULL, 1)',
  "LOAD DATA INFILE '$file' IGNORE INTO TABLE copied";
is($sql->value('SELECT COUNT(*) FROM copied WHERE id <= (SELECT MAX(id) FROM parts)'),
	0, 'a copy of the table stores no key that the tag did not issue');
finds('its lost trigger is found', 'lost_trigger test.copied.id');
is($server->mend('lost_trigger')->sql->error('INSERT INTO copied VALUES (NULL, 1)'),
	q{}, 'and is mended');

create_counting('deleted', 'BIGINT UNSIGNED');
$sql->run('INSERT INTO deleted VALUES (5000, 1)', 'DELETE FROM deleted WHERE id = 5000');
$server->adopt('deleted', 'id', 'segment', "it's 订单\\");
is($sql->run('INSERT INTO deleted VALUES ()')->value('SELECT MAX(id) FROM deleted'),
	5001, 'IDs start above the old counter, also where its rows are gone');

create_counting('forced', q{BIGINT COMMENT '主键'});
like(
	$sql->error(q{CALL idgen.adopt_sql('test', 'forced', 'id', 'segment', 'Order')}),
	qr/letter case/,
	"a slip in a tag's name makes no new tag"
);
$server->create_tag('failing', shared_as => q{'nowhere'});
$server->client(
	$server->client(q{CALL idgen.adopt_sql('test', 'forced', 'id', 'segment', 'failing')}),
	'--force');
cmp_ok($sql->run('INSERT INTO forced VALUES ()')->insert_id,
	'>', 10, 'a client that goes on after a failed advance changes nothing');
$sql->run(q{DELETE FROM idgen.leaf_alloc WHERE biz_tag = 'failing'});

create_counting('small', 'SMALLINT');
like(
	$sql->error(q{CALL idgen.adopt_sql('test', 'small', 'id', 'segment', 'order')}),
	qr/goes beyond the column/,
	'a narrow column takes no wide tag'
);
$server->adopt('small', 'id', 'segment', 'small');
is($server->segment('small', 'max_value'), 32_767, 'and a new tag ends where it does');

my $future = $sql->value('SELECT idgen_snowflake_floor(UNIX_TIMESTAMP() + 3)');
create_counting('flakes', 'BIGINT');
$sql->run("INSERT INTO flakes VALUES ($future, 1)");
$server->adopt('flakes', 'id', 'snowflake');
is(
	$sql->run('INSERT INTO flakes (n) VALUES (-1)')
	  ->value('SELECT n FROM flakes ORDER BY id DESC LIMIT 1'),
	-1, 'snowflakes start above the rows too'
);

$sql->run(
	'CREATE TABLE `odd``name` (`the id` CHAR(26) CHARACTER SET ascii PRIMARY KEY, b BINARY(16) NOT NULL, u CHAR(36))'
);
$server->adopt('odd`name', @{$_})
  for [ 'the id', 'ulid' ], [ 'b', 'uuid_bin' ], [ 'u', 'uuid_v4' ], [ 'u', 'uuid' ];
is(
	$sql->run('INSERT INTO `odd``name` VALUES (), ()')->value(
		'SELECT COUNT(idgen_uuid_time(b)) + COUNT(idgen_uuid_time(u)) + COUNT(DISTINCT `the id`) FROM `odd``name`'
	),
	6,
	'UUIDs and ULIDs are adopted, and a generator can be changed'
);

$sql->run('CREATE TABLE zero (id BIGINT PRIMARY KEY) SELECT 0 AS id',
	'CREATE VIEW seen AS SELECT * FROM orders');
like($sql->error("CALL idgen.adopt_sql('test', $_->[0])"), $_->[1], "no statements for $_->[0]")
  for [ q{'zero', 'id', 'snowflake', NULL}, qr/a row has 0/ ],
  [ q{'seen', 'id', 'snowflake', NULL},  qr/is a view/ ],
  [ q{'none', 'id', 'snowflake', NULL},  qr/no such column/ ],
  [ q{'small', 'id', 'snowflake', NULL}, qr/widen it/ ],
  [ q{'orders', 'id', 'segment', ''},    qr/1 to 128/ ];
finds('adopted tables are healthy');

$sql->run('CREATE TABLE filled (id BIGINT PRIMARY KEY DEFAULT 0, n INT)',
	'INSERT INTO filled VALUES (1, 1), (2, 2)');
$server->create_tag('filled');
$server->client(
	$server->client(q{SELECT idgen.trigger_sql('test', 'filled', 'id', 'segment', 'filled')}));
$sql->run('INSERT INTO filled (n) VALUES (3) ON DUPLICATE KEY UPDATE n = 3');
is_deeply(
	[ $sql->column('SELECT n FROM filled ORDER BY id') ],
	[ 1, 2, 3 ],
	'after trigger_sql on a filled table, an upsert overwrites nothing'
);

# The trigger that 0.1.0's manual gave.
create_counting('former', 'BIGINT');
$sql->run(
	'CREATE TRIGGER idgen_former_id BEFORE INSERT ON former FOR EACH ROW SET NEW.`id` = IF(NEW.`id` <> 0, NEW.`id`, idgen_snowflake())'
);
$sql->run(
	'CREATE TABLE plain (id BIGINT PRIMARY KEY DEFAULT 0, n INT)',
	q{CREATE TRIGGER mine BEFORE INSERT ON plain FOR EACH ROW SET NEW.id = IF(NEW.id <> 0, NEW.id, idgen_segment('order'))}
);

# What 0.2.0 made of an AUTO_INCREMENT column, and of one that cannot be.
for my $key ('stripped PRIMARY KEY', 'unkeyed')
{
	my ($table, $index) = split / /, $key, 2;
	$sql->run(
		"CREATE TABLE $table (id BIGINT NOT NULL DEFAULT "
		  . (is_mariadb ? q{idgen_segment('order')} : 0)
		  . qq{ COMMENT 'key [filled by idgen_segment(''order'')]' }
		  . ($index // q{})
		  . ', n INT, CHECK (`id` <> 0))',
		"CREATE TRIGGER idgen_${table}_id BEFORE INSERT ON $table FOR EACH ROW SET NEW.`id` = IF(NEW.`id` <> 0, NEW.`id`, idgen_segment('order'))",
		"INSERT INTO $table (n) VALUES (1)"
	);
}
$sql->run('CREATE TABLE child (parent BIGINT, FOREIGN KEY (parent) REFERENCES stripped (id))',
	'INSERT INTO child SELECT id FROM stripped');
finds(
	'risky columns are named',
	'auto_increment_trigger test.former.id',
	'old_trigger test.stripped.id',
	'old_trigger test.unkeyed.id',
	'unguarded_column test.plain.id'
);
$server->mend($_) for qw(auto_increment_trigger old_trigger unguarded_column);
for my $table ('former', 'stripped')
{
	is(
		$sql->run("INSERT INTO $table (n) VALUES (-1), (-2)")->insert_id,
		$sql->value("SELECT id FROM $table WHERE n = -1 AND id > 3000"),
		"after its fix, a driver reads the first key of a batch from $table"
	);
}
is($sql->value('SELECT n FROM stripped JOIN child ON parent = id'),
	1, 'its old rows keep their keys');

# These keys bypass the tag.
my $next = $sql->value(q{SELECT idgen_segment('filled')}) + 5;
$sql->run(
	"UPDATE filled SET id = $next WHERE n = 3",
	'UPDATE orders SET id = 90000000 WHERE id = 2',
	'INSERT INTO flakes VALUES (idgen_snowflake_floor(UNIX_TIMESTAMP() + 3600), 0)'
);
finds(
	'generators that are behind their rows are found',
	'mark_behind test.flakes.id',
	'tag_behind filled',
	'tag_behind order'
);
$server->mend($_) for qw(tag_behind mark_behind);
is($sql->value(q{SELECT idgen_segment('filled')}), $next + 1, 'and are advanced by their fixes');
finds('which leaves snowflakes ahead of the clock', 'clock_behind_mark snowflakes');
like(
	$sql->error('SELECT idgen_advance_snowflake(1 << 62)'),
	qr/^1690: .* another layout/,
	'they are not advanced by years'
);
$sql->run('DELETE FROM flakes', 'DELETE FROM idgen.snowflake_mark');
unlink $server->crash->directory . '/data/idgen.mark';
$sql = $server->start->sql;

$sql->run(q{DELETE FROM idgen.leaf_alloc WHERE biz_tag = 'order'});
finds('a missing tag is found once for all its columns', 'missing_tag order');
is($server->mend('missing_tag')->max_id('order'), 90_000_001, 'and is created above them');

$sql->run(
	q{UPDATE idgen.leaf_alloc SET max_value = 99999 WHERE biz_tag = 'small'},
	'SET GLOBAL binlog_format = STATEMENT',
	is_mariadb ? 'SET GLOBAL innodb_flush_log_at_trx_commit = 0' : ()
);
$server->configure(failover_margin => 0);
finds(
	'unsafe settings are found',
	'unsafe_setting binlog_format',
	is_mariadb ? 'unsafe_setting innodb_flush_log_at_trx_commit' : (),
	'column_too_narrow test.small.id',
	'unsafe_setting ' . setting('failover_margin')
);
$server->mend('unsafe_setting')->configure(node_id => 5000);
$sql->run('DROP TABLE small');
finds('and are mended, but for one that is not valid', 'invalid_setting settings');
$server->configure(node_id => 1);

$server->create_tag('short', max_value => 3);
$server->create_tag('slow', step => 1, max_step => 1, prefetch => 0.99);
$sql->draw(q{idgen_segment('short')}, 3);
wait_until('calls have stalled',
	sub { $sql->draw(q{idgen_segment('slow')}, 25); $server->segment('slow', 'stalls') >= 25 });
finds('so are tags that end or stall', 'tag_near_end short', 'frequent_stalls slow');
is($server->mend('frequent_stalls')->segment('slow', 'max_step'), 10, 'whose step the fix raises');
is_deeply([ $server->call('health_counts()') ], [ [ 1, 1 ] ], 'an exporter gets the counts');

$sql->run(
	'CREATE TABLE leaf (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT, step INT) CHARACTER SET latin1',
	'INSERT INTO leaf SELECT biz_tag, max_id, step FROM idgen.leaf_alloc WHERE biz_tag IN ("order", "filled")',
	'DROP TABLE deleted',
	is_mariadb ? () : q{GRANT SELECT, UPDATE ON leaf TO 'idgen.worker'@'localhost'}
);
$server->configure(leaf_table => 'test.leaf')->mend('stale_view');
finds("Leaf's table has no failover margin", 'no_failover_margin test.leaf');
$server->mend('no_failover_margin');
finds('until it gets the column');

done_testing();
