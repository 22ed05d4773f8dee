# A replica holds the same IDs as its primary, and repeats none once it is promoted.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb listening);
use Idgen::Wait  qw(wait_until);
use PostgreSQL::Test::Cluster;
use Test::More;

my ($source, $copy) = is_mariadb ? qw(master slave) : qw(source replica);
my %semisync = is_mariadb ? () : ('plugin-load' => 'semisync_source.so;semisync_replica.so');

# The primary's clock is ahead, so only its mark can keep the replica above its IDs.
my $primary = Idgen::MySQL->new(
	'primary',
	clock    => '+1h',
	settings => { node_id                               => 1 },
	options  => { %semisync, listening, 'binlog-format' => 'MIXED' }
);
my $replica = Idgen::MySQL->new(
	'replica',
	settings => { node_id                => 1 },
	options  => { %semisync, 'read-only' => 1, "skip-$copy-start" => 1 }
);
my ($snowflakes, $segments) = map { Idgen::Ledger->new } 1 .. 2;
my $sql = $primary->sql;

sub is_replicated
{
	my ($query, $name) = @_;
	$replica->catch_up($primary);
	my @rows = $sql->column($query) or BAIL_OUT("no rows for $query");
	return is_deeply([ $replica->sql->column($query) ], \@rows, $name);
}

$replica->sql->run("SET GLOBAL rpl_semi_sync_${copy}_enabled = 1");
$replica->follow($primary);

$primary->create_tag('order');
$primary->create_table("by_$_", $_, $_ eq 'segment' ? 'order' : undef)
  for qw(snowflake segment uuid);
my $file = $primary->directory . '/rows';
$sql->run(
	"SELECT 1 INTO OUTFILE '$file'",
	'CREATE TABLE triggered (id BIGINT PRIMARY KEY DEFAULT 0)',
	'CREATE TRIGGER fill BEFORE INSERT ON triggered FOR EACH ROW SET NEW.id = idgen_snowflake()',
	'CREATE FUNCTION wrapped() RETURNS BIGINT NO SQL RETURN idgen_snowflake()'
);
for my $logging ('binlog_format = MIXED', 'binlog_format = ROW, binlog_row_image = MINIMAL')
{
	$sql->run("SET SESSION $logging");
	for my $table (qw(by_snowflake by_segment by_uuid))
	{
		$sql->run(
			("INSERT INTO $table (n) VALUES (1)") x 2,
			"INSERT INTO $table VALUES ()",
			"INSERT INTO $table VALUES (DEFAULT, 1)",
			"INSERT INTO $table (n) SELECT d FROM digits",
			"PREPARE again FROM 'REPLACE INTO $table (n) VALUES (2)'",
			('EXECUTE again') x 2,
			"LOAD DATA INFILE '$file' INTO TABLE $table (n)",
			is_mariadb ? "UPDATE $table SET id = DEFAULT WHERE n = 2" : ()
		);
		is_replicated("SELECT id FROM $table ORDER BY id",
			"$logging replicates the keys of $table");
	}
	$sql->run(
		(
			'INSERT INTO triggered VALUES ()',
			'SELECT wrapped()',
			'INSERT INTO by_snowflake VALUES (wrapped(), 3)'
		) x 2
	);
	is_replicated('SELECT id FROM triggered UNION SELECT id FROM by_snowflake ORDER BY id',
		'and those of triggers and functions');
}

$sql->run('SET SESSION binlog_format = MIXED', q{INSERT INTO idgen.mask_key (name) VALUES ('key')});
is_replicated(q{SELECT idgen_mask(1, 'key')}, 'a replica has the same random secret');
if (is_mariadb)
{
	$sql->run('CREATE TABLE copied (id BIGINT DEFAULT idgen_snowflake()) SELECT d FROM digits');
	is_replicated('SELECT id FROM copied ORDER BY id',
		'and the same keys after CREATE TABLE ... SELECT');
}

$sql->run('SET GLOBAL binlog_format = STATEMENT');
$primary->create_tag('logged');
$sql->run(
	q{SELECT idgen_segment('logged')},
	'PREPARE again FROM "SET @id = idgen_uuid()"',
	'EXECUTE again',
	'SET SESSION binlog_format = STATEMENT'
);
like($sql->error($_), qr/^1290: .* binlog_format = STATEMENT/, "STATEMENT is refused: $_")
  for 'EXECUTE again', 'INSERT INTO triggered VALUES ()',
  'INSERT INTO by_snowflake VALUES (wrapped(), 3)',
  map { "INSERT INTO by_$_ (n) VALUES (1)" } qw(snowflake segment uuid);
$sql->run('SET SESSION binlog_format = ROW', 'SET GLOBAL binlog_format = ROW');
is_replicated('SELECT max_id FROM idgen.leaf_alloc ORDER BY biz_tag',
	'reservations reach the binary log');

for my $table (qw(by_snowflake by_segment by_uuid))
{
	$sql->run(
		"ALTER TABLE $table ADD more INT",
		"CREATE INDEX more ON $table (more)",
		"DROP INDEX more ON $table",
		"OPTIMIZE TABLE $table",
		"INSERT INTO $table (more) VALUES (1)"
	);
	is_replicated("SELECT id FROM $table WHERE more = 1",
		"a replica that cannot draw still alters $table");
}

if (is_mariadb)
{
	my $add = 'ALTER TABLE single ADD id BIGINT DEFAULT idgen_snowflake()';
	$sql->run('CREATE TABLE single SELECT 1 AS n');
	like(
		$sql->error("$add, ALGORITHM = $_"),
		qr/^1290: .* fill it with UPDATE/,
		"an ALTER TABLE that would draw even one ID on the replica is refused: $_"
	) for qw(DEFAULT COPY);
	like($sql->error($add =~ s/ALTER/ALTER IGNORE/r), qr/^1290/, 'with IGNORE too');
	my $unlogged = $primary->session->run('SET sql_log_bin = 0', 'INSERT INTO single VALUES (2)');
	like($unlogged->error("$add, ALGORITHM = $_"),
		qr/^184[56]/, "$_ cannot store the value of a trial")
	  for qw(INSTANT INPLACE);
	is($unlogged->run($add)->value('SELECT COUNT(DISTINCT id) FROM single WHERE id > 1'),
		2, 'unlogged, it fills each row');
}

# The documented order for adding a column to a filled table.
$sql->run('CREATE TABLE filled (n INT PRIMARY KEY) SELECT d AS n FROM digits');
$sql->run('ALTER TABLE filled ADD id BIGINT');
$sql->run(
	is_mariadb
	? 'ALTER TABLE filled ALTER id SET DEFAULT idgen_snowflake()'
	: $sql->value(q{SELECT idgen.trigger_sql('test', 'filled', 'id', 'snowflake', NULL)}),
	'UPDATE filled SET id = idgen_snowflake() WHERE id IS NULL',
	'ALTER TABLE filled MODIFY id BIGINT NOT NULL DEFAULT '
	  . (is_mariadb ? 'idgen_snowflake()' : 0)
	  . ', ADD UNIQUE (id)',
	'INSERT INTO filled (n) VALUES (10)'
);
is_replicated('SELECT id FROM filled ORDER BY n',
	'a column that is added in steps is the same on both');

like(
	$replica->sql->error(q{SELECT idgen_segment('order')}),
	qr/^1290: .* read_only/,
	'a replica reserves no batch'
);
like(
	$replica->sql->error('SELECT idgen_snowflake()'),
	qr/^1290: .* give it its own/,
	"nor draws under its primary's node id"
);
$replica->configure(node_id => 2);
is($replica->sql->value('SELECT idgen_snowflake()') >> 12 & 1023, 2, 'but does under its own');
is_replicated('SELECT node_id FROM idgen.snowflake_mark', 'without writing a row');
$replica->configure(node_id => 'DEFAULT');
$primary->configure(node_id => $replica->status('node_id'))->sql->run('DO idgen_snowflake()');
isnt(
	$replica->catch_up($primary)->sql->value('SELECT idgen_snowflake()') >> 12 & 1023,
	$primary->status('node_id'),
	"a drawn node id gives way to the primary's"
);
$_->configure(node_id => 1) for $primary, $replica;

$sql->run(
	"SET GLOBAL rpl_semi_sync_${source}_timeout = 3600000",
	"SET GLOBAL rpl_semi_sync_${source}_enabled = 1"
);
$replica->sql->run("STOP $copy", "START $copy");
$primary->create_tag($_) for qw(acknowledged drawn untouched);
$primary->create_tag('narrow', max_value => 500_000);
$primary->configure(failover_margin => 50_000)->sql->run(q{DO idgen_segment('drawn')});
$snowflakes->add($sql->draw('idgen_snowflake()', 100));
$segments->add($sql->draw(q{idgen_segment('order')}, 3000));
$sql->run(q{SELECT idgen_segment('acknowledged')});

# The replica hears no more, so the primary may issue only what it has heard of.
$replica->catch_up($primary);
$replica->sql->run("STOP $copy");
my $error =
  $primary->await_timeout(q{SELECT idgen_segment('acknowledged') FROM numbers LIMIT 5000});
like(
	$error,
	qr/^1205: .* waiting for a replica/,
	'a reservation waits for a semi-synchronous replica'
);
is($sql->value(q{SELECT idgen_currval('acknowledged')}),
	1000, 'and nothing is issued from it meanwhile');

# What the primary does from here on, the replica never hears of.
my %lagging = map { $_ => Idgen::Ledger->new } qw(drawn untouched narrow);
$sql->run("SET GLOBAL rpl_semi_sync_${source}_enabled = 0");
$lagging{$_}->add($sql->draw("idgen_segment('$_')", 3000)) for keys %lagging;
$primary->configure(failover_margin => 1);

$primary->crash;
$replica->sql->run('SET GLOBAL read_only = 0');
my $known = $replica->max_id('drawn');
for my $tag (sort keys %lagging)
{
	$lagging{$tag}->add($replica->sql->draw("idgen_segment('$tag')", 10));
	$lagging{$tag}->is_rising("a replica that lagged repeats no ID of the tag $tag");
}
is($lagging{drawn}->highest, $known + 50_009, "it jumps by a margin that was set on the primary");
cmp_ok($lagging{untouched}->highest, '>',  2**46,  'or else by a share of the room');
cmp_ok($lagging{narrow}->highest,    '<=', 10_010, 'which is small for a narrow tag');
$replica->crash->start->sql->run('SET GLOBAL read_only = 0');
cmp_ok(
	$replica->sql->value(q{SELECT idgen_segment('drawn')}),
	'<',
	$known + 60_000,
	'a restart does not jump again'
);
$snowflakes->add($replica->sql->draw('idgen_snowflake()', 100));
$segments->add($replica->sql->draw(q{idgen_segment('order')}, 100));
$snowflakes->is_rising(
	"snowflakes rise over a promotion, with the primary's node id and a slower clock");
$segments->is_rising('and so do segments');

$replica->sql->run('SET GLOBAL read_only = 1', 'DO idgen_refresh()');
like(
	$replica->sql->error(q{SELECT idgen_segment('order')}),
	qr/^1290: .* read_only/,
	'a demoted server gives up its batches'
);
$replica->crash;

done_testing();
