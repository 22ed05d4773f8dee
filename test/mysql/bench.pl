# bench.pl PREFIX...
#
# Times every function and way to insert beside each server's own, and writes docs/performance.md with the
# main ratios to $IDGEN_OUTPUT. An empty prefix is MariaDB. Without arguments, measures one server for the parent.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Carp qw(croak);
use Idgen::Coordinator;
use Idgen::MySQL qw(is_mariadb);
use Idgen::MySQL::Cluster;
use Idgen::Test qw(tell_user);
use Idgen::Wait qw(wait_until);
use IPC::Run    qw(run);
use JSON::PP    qw(decode_json encode_json);
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime);

my $ROUNDS     = $ENV{ROUNDS} || 41;
my $CALLS      = 1_000_000;
my $STATEMENTS = 100;

my $SEGMENT = q{idgen_segment('order')};
my $SHARED  = q{idgen_segment('share')};
my $RANGE   = q{idgen_segment_reserve('order', 2)};
my $NEXT    = 'NEXT VALUE FOR counter';
my $TICKET  = q{REPLACE INTO ticket (stub) VALUES ('a')};
my @CALLED  = (
	'UUID_SHORT()', 'idgen_snowflake()', $SEGMENT,       $SHARED,
	$NEXT,          'UUID()',            'idgen_uuid()', 'idgen_uuid_bin()',
	$RANGE
);

# The other functions are called a tenth as often, each beside the server's nearest. Their arguments
# are variables, which hold other IDs of other days in each round.
my %OTHERS = (
	'UUID()' =>
	  [ 'idgen_uuid_v4()', 'idgen_uuid_v4_bin()', 'idgen_ulid()', q{idgen_typeid('user')} ],
	'UUID_SHORT()' => [
		'idgen_snowflake_for_shard(1, 2)', 'idgen_last_snowflake()',
		q{idgen_currval('order')},         q{idgen_number('parcel')},
		'idgen_snowflake_time(@id)',       'idgen_snowflake_decode(@id)',
		'idgen_uuid_time(@uuid)',          'idgen_ulid_time(@ulid)',
		q{idgen_status('node_id')}
	],
	'UNIX_TIMESTAMP(@time)' =>
	  [ map { "idgen_$_(\@time)" } qw(snowflake_floor uuid_floor uuid_floor_bin) ],
	'CONV(@id, 10, 32)' =>
	  [ 'idgen_encode(@id)', 'idgen_ulid_encode(@uuid)', q{idgen_typeid_encode('user', @uuid)} ],
	'CONV(@code, 32, 10)' => [
		'idgen_decode(@code)',          'idgen_try_decode(@code)',
		'idgen_ulid_decode(@ulid)',     'idgen_ulid_decode_bin(@ulid)',
		'idgen_typeid_decode(@typeid)', 'idgen_typeid_decode_bin(@typeid)'
	],
	'AES_ENCRYPT(@id, @code)' => [ q{idgen_mask(@id, 'key')}, q{idgen_unmask(@id, 'key')} ]
);
my $VARIABLES = q{SET @time = CONCAT(NOW(3) - INTERVAL FLOOR(RAND() * 1e8) SECOND),
	@id = idgen_snowflake_floor(@time) + CAST(RAND() * 4e6 AS SIGNED), @uuid = idgen_uuid(), @ulid = idgen_ulid(),
	@code = idgen_encode(idgen_snowflake()), @typeid = idgen_typeid('user')};
my @SENT = ("SELECT $SEGMENT", $TICKET);

# Each table is filled in each way, in one transaction, so that no commit hides the difference.
my $ROWS   = 10_000;
my %TABLES = (
	local     => [ 'segment', 'order' ],
	shared    => [ 'segment', 'share' ],
	snowflake => ['snowflake'],
	trigger   => [ 'segment', 'order' ]
);
my %FILLS = (
	'INSERT ... SELECT' => ["INSERT INTO TABLE (n) SELECT n FROM numbers LIMIT $ROWS"],
	'1,000 VALUES'      =>
	  [ ('INSERT INTO TABLE (n) VALUES ' . join ', ', ('(1)') x 1000) x ($ROWS / 1000) ],
	'single rows' => ['CALL fill_TABLE()'],
	'LOAD DATA'   => [q{LOAD DATA INFILE '../rows' INTO TABLE TABLE (n)}],
	upserts       =>
	  ["INSERT INTO TABLE (n) SELECT n FROM numbers LIMIT $ROWS ON DUPLICATE KEY UPDATE n = 0"]
);

# A series, and a gapless one beside the counter table that it replaces. A commit is flushed.
my %NUMBERED = (
	series          => q{idgen_number('parcel')},
	gapless         => q{idgen.gapless_number('invoice', 'a', NULL)},
	'counter table' => q{counted('invoice', 'a')}
);

my @IN_CLUSTER = ('idgen_snowflake()', $SEGMENT);

# What is divided by what.
my @RATIOS = (
	[ 'idgen_snowflake()', 'UUID_SHORT()' ],
	[ $SEGMENT,            'UUID_SHORT()' ],
	[ $SHARED,             $SEGMENT ],
	[ $NEXT,               $SEGMENT ],
	[ 'idgen_uuid()',      'UUID()' ],
	[ $TICKET,             "SELECT $SEGMENT" ]
);

push @RATIOS, [ "idgen_snowflake_$_(\@id)", 'UUID_SHORT()' ] for qw(time decode);
for my $fill ('single rows', 'INSERT ... SELECT')
{
	push @RATIOS, map { [ "$fill, $_", "$fill, plain" ] } qw(local snowflake);
}

push @RATIOS, [ 'one number, counter table', 'one number, series' ],
  map { [ "$_, gapless", "$_, counter table" ] } 'one number', 'committed row';

push @RATIOS, map { [ "$_, in a cluster", "$_, alone" ] } @IN_CLUSTER;

# These are printed, but left out of the manual.
my @MORE_RATIOS = ([ $RANGE, $SEGMENT ], [ $TICKET, $SEGMENT ]);
for my $own (sort keys %OTHERS)
{
	push @MORE_RATIOS, map { [ $_, $own ] } @{ $OTHERS{$own} };
}
for my $fill (sort keys %FILLS)
{
	push @MORE_RATIOS, map { [ "$fill, $_", "$fill, plain" ] } sort keys %TABLES;
}

sub median
{
	my @values = @_;
	return (sort { $a <=> $b } @values)[ @values / 2 ];
}

sub nanoseconds
{
	my ($session, @statements) = @_;
	my $began = clock_gettime(CLOCK_MONOTONIC);
	$session->run(@statements);
	return (clock_gettime(CLOCK_MONOTONIC) - $began) * 1e9;
}

sub create_tables
{
	my ($server) = @_;
	for my $kind ('plain', sort keys %TABLES)
	{
		$server->sql->run(
			"CREATE TABLE of_$kind (id BIGINT PRIMARY KEY"
			  . ($kind eq 'trigger' ? q{} : ' AUTO_INCREMENT')
			  . ', n INT)',
			"CREATE PROCEDURE fill_of_$kind() BEGIN
				DECLARE i INT DEFAULT 0;
				WHILE i < $ROWS DO INSERT INTO of_$kind (n) VALUES (1); SET i = i + 1; END WHILE;
			END"
		);
		$server->adopt("of_$kind", 'id', @{ $TABLES{$kind} }) if $TABLES{$kind};
	}
	return;
}

# The tables take turns in going first.
sub fill_tables
{
	my ($sql, $costs, $round) = @_;
	my @kinds = ('plain', sort keys %TABLES);
	push @kinds, splice @kinds, 0, $round % @kinds;
	for my $fill (sort keys %FILLS)
	{
		for my $kind (@kinds)
		{
			my @statements = map { s/TABLE(?= ?[(])/of_$kind/r } @{ $FILLS{$fill} };
			$sql->run("TRUNCATE of_$kind", "INSERT INTO of_$kind (n) VALUES (0)", 'BEGIN');
			push @{ $costs->{"$fill, $kind"} }, nanoseconds($sql, @statements) / $ROWS;
			$sql->run('COMMIT');
		}
	}
	return;
}

sub create_series
{
	my ($sql) = @_;
	$sql->run(
		q{INSERT INTO idgen.series (name, format, gapless) VALUES ('invoice', 'I-{YYYY}-{n:6}', TRUE)},
		'CREATE TABLE invoices (id BIGINT PRIMARY KEY AUTO_INCREMENT, number VARCHAR(30) UNIQUE)',
		'CREATE TABLE counters (name VARCHAR(100), scope VARCHAR(100), y INT, n BIGINT, PRIMARY KEY (name, scope, y))',
		q{CREATE FUNCTION counted(series VARCHAR(100), tenant VARCHAR(100)) RETURNS VARCHAR(100) READS SQL DATA
		BEGIN
			INSERT INTO counters VALUES (series, tenant, YEAR(CURRENT_DATE), LAST_INSERT_ID(1))
			ON DUPLICATE KEY UPDATE n = LAST_INSERT_ID(n + 1);
			RETURN CONCAT('C-', YEAR(CURRENT_DATE), '-', LPAD(LAST_INSERT_ID(), 6, '0'));
		END}
	);
	return;
}

sub draw_numbers
{
	my ($sql, $costs) = @_;
	for my $kind (sort keys %NUMBERED)
	{
		my $rows   = $kind eq 'series' ? 50_000 : 1000;
		my $calls  = "SELECT COUNT($NUMBERED{$kind}) FROM (SELECT n FROM numbers LIMIT $rows) AS n";
		my $insert = "INSERT INTO invoices (number) VALUES ($NUMBERED{$kind})";
		$sql->run('BEGIN');
		push @{ $costs->{"one number, $kind"} }, nanoseconds($sql, $calls) / $rows;
		$sql->run('COMMIT');
		push @{ $costs->{"committed row, $kind"} },
		  nanoseconds($sql, ($insert) x $STATEMENTS) / $STATEMENTS;
	}
	return;
}

# A member of Galera or of Group Replication, beside a server on its own.
sub draw_in_cluster
{
	my ($server, $costs) = @_;
	my @members = Idgen::MySQL::Cluster->new(2)->members;
	my %servers = (alone => $server, 'in a cluster' => $members[0]);
	$members[0]->create_tag('order');
	for my $round (1 .. $ROUNDS)
	{
		for my $where ($round % 2 ? sort keys %servers : reverse sort keys %servers)
		{
			my $one = $servers{$where};
			wait_until('the clock has caught up', sub { $one->status('ahead_by') == 0 });
			push @{ $costs->{"$_, $where"} },
			  nanoseconds($one->sql, "SELECT BENCHMARK($CALLS, $_)") / $CALLS
			  for @IN_CLUSTER;
		}
	}
	$_->crash for @members;
	return;
}

sub measure
{
	my $redis  = Idgen::Coordinator->new('redis');
	my $server = Idgen::MySQL->new(
		'bench',
		settings => { coordinator   => $redis->url },
		options  => { 'sync-binlog' => 1, 'binlog-format' => 'ROW' }
	);
	my $sql = $server->sql;
	my %costs;
	$server->create_tag('order');
	$server->create_tag('share', shared_as => q{'share'});
	$sql->run(
		'CREATE TABLE ticket (id BIGINT AUTO_INCREMENT PRIMARY KEY, stub CHAR(1) UNIQUE)',
		is_mariadb ? 'CREATE SEQUENCE counter' : (),
		"SELECT BENCHMARK(5 * $CALLS, $SEGMENT), BENCHMARK(5 * $CALLS, $SHARED), idgen_snowflake()"
	);

	$sql->run(
		q{INSERT INTO idgen.mask_key (name) VALUES ('key')},
		q{INSERT INTO idgen.series (name, format) VALUES ('parcel', 'P-{YYYY}-{n:6}')},
		"SELECT n FROM numbers LIMIT $ROWS INTO OUTFILE '${\ $server->directory}/rows'"
	);
	create_tables($server);
	create_series($sql);

	for my $round (1 .. $ROUNDS)
	{
		fill_tables($sql, \%costs, $round);
		draw_numbers($sql, \%costs);

		# A layout has 4,096 IDs a millisecond, so each burst must begin with nothing borrowed.
		wait_until('the clock has caught up', sub { $server->status('ahead_by') == 0 });
		push @{ $costs{$_} }, nanoseconds($sql, "SELECT BENCHMARK($CALLS, $_)") / $CALLS
		  for grep { is_mariadb || $_ ne $NEXT } @CALLED;
		$sql->run($VARIABLES);
		push @{ $costs{$_} },
		  nanoseconds($sql, 'SELECT BENCHMARK(' . $CALLS / 10 . ", $_)") / ($CALLS / 10)
		  for (grep { !/^UUID/ } sort keys %OTHERS), map { @{$_} } @OTHERS{ sort keys %OTHERS };
		push @{ $costs{$_} }, nanoseconds($sql, ($_) x $STATEMENTS) / $STATEMENTS for @SENT;
	}
	draw_in_cluster($server, \%costs);
	my ($version) = $sql->value('SELECT VERSION()') =~ /^([\d.]+)/;
	return { name => (is_mariadb ? 'MariaDB' : 'MySQL') . " $version", costs => \%costs };
}

sub table_row
{
	my @cells = @_;
	return '| ' . join(' | ', @cells) . " |\n";
}

sub figure
{
	my (@values) = @_;
	return q{} if !@values;
	my $value = median(@values);
	return
	  sprintf($value < 10 ? '%.2f' : $value < 100 ? '%.1f' : '%.0f', $value) =~
	  s/(?<=\d)(?=(?:\d{3})+$)/,/gr;
}

sub ratio
{
	my ($costs, $above, $below) = @_;
	return figure(map { $costs->{$above}[$_] / $costs->{$below}[$_] }
		  0 .. $#{ $costs->{$above} // [] });
}

sub times_table
{
	my @servers = @_;
	my $text =
	  table_row('Nanoseconds', map { $_->{name} } @servers) . table_row('---', ('--:') x @servers);
	for my $what (sort keys %{ $servers[0]{costs} })
	{
		$text .= table_row("`$what`", map { figure(@{ $_->{costs}{$what} // [] }) } @servers);
	}
	return $text;
}

sub ratios_table
{
	my ($ratios, @servers) = @_;
	my $text =
	  table_row('Ratio', map { $_->{name} } @servers) . table_row('---', ('--:') x @servers);
	for my $ratio (@{$ratios})
	{
		my ($above, $below) = @{$ratio};
		$text .=
		  table_row("`$above` / `$below`", map { ratio($_->{costs}, $above, $below) } @servers);
	}
	return $text;
}

sub conditions
{
	my @processors = output('cat', '/proc/cpuinfo') =~ /^model name\s*: (.*)/mg;
	return
		"Medians of $ROUNDS rounds, on "
	  . @processors
	  . ' cores of '
	  . ($processors[0] // 'an unnamed processor') . ".\n";
}

sub output
{
	my @command = @_;
	run(\@command, '>', \my $output) or croak "@command failed";
	return $output;
}

if (!@ARGV)
{
	tell_user(encode_json(measure()));
	exit 0;
}

my @servers = map { decode_json(output('env', "IDGEN_MYSQL=$_", $^X, $0)) } @ARGV;
my $report  = ratios_table(\@RATIOS, @servers) . "\n" . conditions();
tell_user(times_table(@servers), ratios_table(\@MORE_RATIOS, @servers), $report);

my $manual = output('cat', 'docs/performance.md');
$manual =~
  s/(^## MariaDB and MySQL\n.*?<!-- figures -->\n).*?(<!-- end of figures -->)/$1$report$2/ms
  or croak 'docs/performance.md has no markers';
open my $file, '>', "$ENV{IDGEN_OUTPUT}/performance.md"
  or croak "could not create performance.md: $!";
print {$file} $manual;
close $file or croak "could not write performance.md: $!";
