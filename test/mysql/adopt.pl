# The statements of adopt_sql: who may run them, from which sessions, and what dumps and later changes do to them.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Carp                    qw(croak);
use Idgen::MySQL            qw(is_mariadb);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $server = Idgen::MySQL->new(
	'main',
	settings => { node_id                           => 1 },
	options  => { 'log-bin-trust-function-creators' => 1 }
);
my $sql = $server->sql;

sub definition
{
	my ($table) = @_;
	my ($db, $name) = split /[.]/, $table;
	return join "\n", ($sql->row("SHOW CREATE TABLE $table"))[1] =~ s/ AUTO_INCREMENT=\d+//r,
	  $sql->column(
		"SELECT action_statement FROM information_schema.triggers WHERE trigger_schema = '$db' AND event_object_table = '$name'"
	  );
}

sub adopt_as
{
	my ($user, $call) = @_;
	return $server->client($server->client("CALL idgen.$call", "--user=$user"), "--user=$user");
}

# A tenant has rights on its own database, and one tag. Its application may only insert.
$server->create_tag($_, max_id => 5000) for 'mine', 'theirs';
$sql->run(
	'CREATE DATABASE shop',
	'CREATE USER tenant@localhost, app@localhost',
	'GRANT ALL ON shop.* TO tenant@localhost',
	'GRANT INSERT ON shop.* TO app@localhost',
	q{CALL idgen.grant_segment('mine', 'tenant', 'localhost')},
	'CREATE TABLE shop.served (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)',
	'CREATE TABLE shop.filled (id BIGINT PRIMARY KEY, n INT)',
	'CREATE TABLE shop.flakes LIKE shop.served'
);
adopt_as('tenant', $_)
  for q{adopt_sql('shop', 'served', 'id', 'segment', 'mine')},
  q{adopt_sql('shop', 'filled', 'id', 'segment', 'mine')},
  q{adopt_database_sql('shop', 'snowflake', NULL)};
my $app = $server->session('app');
$app->run(map { "INSERT INTO shop.$_ (n) VALUES (1)" } qw(served filled flakes));
is_deeply(
	[
		$sql->row(
			'SELECT s.id, f.id, k.id > 1 << 60 FROM shop.served s, shop.filled f, shop.flakes k')
	],
	[ 5000, 5001, 1 ],
	'a tenant adopts its tables, and inserting needs no grant'
);

my $tenant = $server->session('tenant');
like($tenant->error(q{CALL idgen.adopt_sql('shop', 'served', 'id', 'segment', 'theirs')}),
	qr/^1227/, "it cannot adopt to another's tag");
$tenant->run('USE shop', definition('shop.served') =~ s/`served`/forged/r =~ s/ mine]/ theirs]/gr);
like(
	$tenant->error('INSERT INTO forged VALUES ()'),
	qr/^1227: .*was adopted to/,
	'nor write that note itself'
);
$tenant->run('INSERT INTO forged VALUES (9000000000, 0)');
is($sql->value(q{SELECT idgen_segment('theirs')}), 5000, 'nor raise the tag through such a table');
ok((grep { $_ eq 'foreign_adoption shop.forged.id' } @{ $server->findings }),
	'which the health check names');
$sql->run('TRUNCATE shop.forged');
$server->mend('foreign_adoption');
cmp_ok($app->run('INSERT INTO shop.forged VALUES ()')->insert_id,
	'>', 5000, 'and an administrator can allow');
$sql->run(
	'DROP TABLE shop.forged',
	'CREATE DATABASE reports',
	'CREATE USER reader@localhost',
	'GRANT ALL ON reports.* TO reader@localhost',
	'GRANT SELECT ON shop.* TO reader@localhost'
);
like(
	$server->session('reader')->run('CREATE TABLE reports.copied LIKE shop.served')
	  ->error('INSERT INTO reports.copied VALUES ()'),
	qr/^1227/, 'an account that may only read a table cannot draw through a copy'
);
$sql->run('INSERT INTO reports.copied VALUES (9000000000, 0)', 'DROP DATABASE reports');

$sql->run(
	'INSERT INTO shop.filled VALUES (5002, 1), (5003, 2), (9000, 3)',
	'REPLACE INTO shop.filled (n) VALUES (4)',
	'INSERT INTO shop.filled VALUES (9002, 5)',
	'INSERT INTO shop.filled (n) VALUES (6) ON DUPLICATE KEY UPDATE n = 0',
	'INSERT INTO shop.filled VALUES (9004, 7)',
	'INSERT IGNORE INTO shop.filled (n) VALUES (8)'
);
is($sql->value('SELECT GROUP_CONCAT(n ORDER BY id) FROM shop.filled WHERE id > 5001'),
	'1,2,3,4,5,6,7,8', 'with a trigger too, a key that was given by hand is not issued again');

my $dump = $server->dump_databases('shop') =~ s/^(?:CREATE DATABASE|USE) .*//mgr;
$server->client("CREATE DATABASE moved; USE moved; $dump");
$sql->run('GRANT INSERT ON moved.* TO app@localhost', 'GRANT ALL ON moved.* TO tenant@localhost');
$sql->run(map { "INSERT INTO moved.$_ (n) VALUES (9)" } qw(served filled));
is_deeply(
	[
		$sql->row(
			'SELECT s.id, f.id FROM moved.served s JOIN moved.filled f USING (n) WHERE n = 9')
	],
	[ 9006, 9007 ],
	'a dump loads under another name, and its tables stay adopted'
);
$server->mend('foreign_adoption');
is($server->session('app')->error('INSERT INTO moved.served VALUES ()'),
	q{}, 'for every account, once the health check is obeyed');
$sql->run('DROP DATABASE moved');

# Sessions as odd as they come.
my $NAME     = "\xe8\xae\xa2\xe5\x8d\x95";
my $SETTINGS = <<'SQL';
SELECT @@sql_mode, @@character_set_client, @@character_set_results, @@collation_connection, @@autocommit,
    @@foreign_key_checks;
SQL
my $ODD =
	q{SET NAMES latin1, sql_mode = 'ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES}
  . (is_mariadb ? ',EMPTY_STRING_IS_NULL' : q{})
  . q{', autocommit = 0, sql_quote_show_create = 0, sql_safe_updates = 1, group_concat_max_len = 4;};
my @TABLES = (
	[
		counted =>
		  "id BIGINT AUTO_INCREMENT PRIMARY KEY COMMENT '$NAME \\\\ it''s', d DATE DEFAULT '0000-00-00')",
		'segment'
	],
	[
		zeroed =>
		  "id INT PRIMARY KEY COMMENT '$NAME \\\\' CHECK (id > -5), d DATE DEFAULT '0000-00-00')",
		'segment'
	],
	[ binaries => 'id BINARY(16) PRIMARY KEY, d DATE)', 'uuid_bin' ],
	is_mariadb
	? (
		[
			history => 'id BIGINT AUTO_INCREMENT PRIMARY KEY, d DATE) WITH SYSTEM VERSIONING',
			'snowflake'
		],
		[ versioned => 'id BIGINT PRIMARY KEY, d DATE) WITH SYSTEM VERSIONING', 'segment' ],
		[ native    => 'id UUID PRIMARY KEY, d DATE)',                          'uuid' ]
	  )
	: ()
);
$sql->run('CREATE DATABASE plain CHARACTER SET utf8mb4',
	'CREATE DATABASE odd CHARACTER SET utf8mb4');
for my $case (@TABLES)
{
	my ($table, $columns, $generator) = @{$case};
	my $tag = $generator eq 'segment' ? "_utf8mb4'$table$NAME'" : 'NULL';
	$server->client(
		join q{;},
		q{SET sql_mode = ''},
		map { "CREATE TABLE $_.$table ($columns" } qw(plain odd)
	);
	my $call       = "CALL idgen.adopt_sql('odd', '$table', 'id', '$generator', $tag)";
	my $statements = $server->client("$ODD $call");
	is($statements, $server->client($call), "$table: the statements are the same in every session");
	my ($before, $after) = split /\n/, $server->client("$ODD $SETTINGS $statements $SETTINGS");
	is($after, $before, 'they leave the session as it was');
	adopt_as('root', "adopt_sql('plain', '$table', 'id', '$generator', $tag)");
	is(definition("odd.$table"), definition("plain.$table"), 'and have the same result');
	$sql->run(
		"INSERT INTO odd.$table (d) VALUES (NOW()), (NOW())",
		"INSERT INTO odd.$table VALUES (NULL, NOW())"
	);
	is($sql->value("SELECT COUNT(DISTINCT id) FROM odd.$table"), 3, 'which takes rows');
}
like(
	$server->client('SHOW CREATE TABLE odd.counted'),
	qr/COMMENT '$NAME \\\\ it''s'/,
	'a comment stays'
);
is_deeply($server->findings, [], 'these tables are healthy');
$sql->run('DROP DATABASE plain', 'DROP DATABASE odd');

# A client that goes on after an error changes nothing, whichever statement fails.
$sql->run('CREATE TABLE served (id BIGINT AUTO_INCREMENT PRIMARY KEY)',
	'CREATE TABLE filled (id BIGINT PRIMARY KEY)');
for my $table ('served', 'filled')
{
	my $before = definition("test.$table");
	my $statements =
	  $server->client("CALL idgen.adopt_sql('test', '$table', 'id', 'segment', 'mine')");
	for my $step (
		$statements =~ /^((?:LOCK|SELECT|CREATE TRIGGER \S*idgen_trial|.*ALTER TABLE) .*)$/mg)
	{
		$server->client(
			"SET autocommit = 0; " . $statements =~ s/\Q$step\E/SELECT 1 FROM test.nothing;/r,
			'--force');
		is(
			definition("test.$table"),
			$before, "$table is unchanged if this fails: " . substr $step,
			0,       30
		);
	}
}

$sql->run(
	'CREATE DATABASE whole',
	map { "CREATE TABLE whole.$_" } 'a (id INT AUTO_INCREMENT PRIMARY KEY)',
	'b (id BIGINT AUTO_INCREMENT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id))',
	'c (n INT)'
);
$sql->run(
	'CREATE VIEW whole.v AS SELECT * FROM whole.a',
	'INSERT INTO whole.a VALUES (70)',
	'INSERT INTO whole.b VALUES (1, 70)'
);
my @before = map { definition("whole.$_") } qw(a b c);
like(
	$sql->error(q{CALL idgen.adopt_database_sql('whole', 'snowflake', NULL)}),
	qr/idgen: a: .*BIGINT/,
	'a refusal names its table'
);
unlike(
	$server->client(
		$server->client(q{CALL idgen.adopt_database_sql('whole', 'segment', 'w.')}), '-vv'
	),
	qr/Records: [1-9]/,
	'one call adopts a database, and copies no table'
);
is_deeply(
	[
		$sql->run('INSERT INTO whole.a VALUES ()')->insert_id,
		$sql->value(q{SELECT idgen_segment('w.a')}),
		$server->segment('w.a', 'max_value')
	],
	[ 71, 72, 2_147_483_647 ],
	'each table to a tag of its own'
);
adopt_as('root', q{adopt_database_sql('whole', 'auto_increment', NULL)});
is_deeply([ map { definition("whole.$_") } qw(a b c) ], \@before, 'and one call undoes it');

# What can happen to a trigger later.
$sql->run('DROP USER tenant@localhost');
like($app->error('INSERT INTO shop.filled (n) VALUES (1)'),
	qr/^(?:1449|1227)/, 'a trigger fails without its definer');
is($app->error('INSERT INTO shop.served (n) VALUES (1)'), q{},
	'which AUTO_INCREMENT does not need');
ok((grep { $_ eq 'lost_definer shop.filled.id' } @{ $server->findings }),
	'the health check names it');
$server->mend('lost_definer');
is($app->error('INSERT INTO shop.filled (n) VALUES (1)'), q{}, 'and mends it');

$sql->run(q{ALTER TABLE shop.filled ADD label VARCHAR(30) DEFAULT (CONCAT('INV-', id))});
is_deeply(
	$server->findings,
	['default_reads_key shop.filled.id'],
	'a default that reads the key is named'
);
like(
	$sql->error(q{CALL idgen.adopt_sql('shop', 'filled', 'id', 'segment', 'mine')}),
	qr/default of label/,
	'and refused'
);
$sql->run('ALTER TABLE shop.filled DROP label',
	q{ALTER TABLE shop.filled ADD label VARCHAR(30) AS (CONCAT('INV-', id)) STORED});
is(
	$sql->run('INSERT INTO shop.filled (n) VALUES (-1)')
	  ->value(q{SELECT label = CONCAT('INV-', id) FROM shop.filled WHERE n = -1}),
	1, 'the generated column of the hint is right'
);

$sql->run(
	'ALTER TABLE shop.filled DROP label',
	is_mariadb ? () : 'ALTER TABLE shop.filled DROP CHECK filled_chk_1',
	'ALTER TABLE shop.filled CHANGE id k BIGINT'
);
is_deeply($server->findings, ['lost_column shop.idgen_filled_id'], 'a renamed column is named');
adopt_as('root', q{adopt_sql('shop', 'filled', 'k', 'segment', 'mine')});
is_deeply([ $app->error('INSERT INTO shop.filled (n) VALUES (1)'), @{ $server->findings } ],
	[q{}], 'and adopted again');

# A release on which the hooks cannot be set is played by changing a symbol's name in the library.
my $library =
  $server->directory . (is_mariadb ? '/plugins/idgen_mariadb.so' : '/plugins/component_idgen.so');
my $built = slurp_file($library);
$server->crash;
unlink $library;
append_to_file($library, $built =~ s/18get_auto_increment/18get_auto_incremenX/r);
my $has_started = eval { $server->start; 1 };
ok(!$has_started, 'a server that cannot serve its adopted tables does not start');
like($server->log_text, qr/lacks \w+incremenX.*delete the file idgen.adopted/, 'and says why');
unlink $server->directory . '/data/idgen.adopted' or croak "could not delete idgen.adopted: $!";
$sql = $server->start->sql;
like(
	$sql->error(q{CALL idgen.adopt_sql('test', 'served', 'id', 'snowflake', NULL)}),
	qr/this server lacks/,
	'told to, it starts, and adopts nothing'
);
adopt_as('root', q{adopt_database_sql('shop', 'auto_increment', NULL)});
unlike(definition('shop.served'), qr/idgen/, 'but has the way back');

done_testing();
