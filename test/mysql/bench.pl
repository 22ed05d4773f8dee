# bench.pl PREFIX...
#
# Compares the generators with each server's own, and writes docs/mysql-speed.md with the new figures to
# $IDGEN_OUTPUT. An empty prefix is MariaDB. Without arguments, measures one server for the parent.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Carp qw(croak);
use Idgen::Coordinator;
use Idgen::MySQL qw(is_mariadb);
use Idgen::Test  qw(tell_user);
use Idgen::Wait  qw(wait_until);
use IPC::Run     qw(run);
use JSON::PP     qw(decode_json encode_json);
use Time::HiRes  qw(CLOCK_MONOTONIC clock_gettime);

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
my @SENT = ("SELECT $SEGMENT", $TICKET);

# Each table is filled in each way, in one transaction, so that no commit hides the difference.
my $ROWS = 10_000;
my %TABLES =
  (local => [ 'segment', 'order' ], shared => [ 'segment', 'share' ], snowflake => ['snowflake']);
my %FILLS = (
	'INSERT ... SELECT' => ["INSERT INTO TABLE (n) SELECT n FROM numbers LIMIT $ROWS"],
	'1,000 VALUES'      =>
	  [ ('INSERT INTO TABLE (n) VALUES ' . join ', ', ('(1)') x 1000) x ($ROWS / 1000) ],
	'single rows' => ['CALL fill_TABLE()']
);
my @FILLED = map { "$_, plain" } sort keys %FILLS;

# What is divided by what.
my @RATIOS = (
	[ 'idgen_snowflake()', 'UUID_SHORT()' ],
	[ $SEGMENT,            'UUID_SHORT()' ],
	[ $SHARED,             $SEGMENT ],
	[ $RANGE,              $SEGMENT ],
	[ $NEXT,               $SEGMENT ],
	[ 'idgen_uuid()',      'UUID()' ],
	[ $TICKET,             "SELECT $SEGMENT" ],
	[ $TICKET,             $SEGMENT ]
);

for my $fill (sort keys %FILLS)
{
	push @RATIOS, map { [ "$fill, $_", "$fill, plain" ] } sort keys %TABLES;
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
			"CREATE TABLE of_$kind (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)",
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
			my @statements = map { s/TABLE/of_$kind/r } @{ $FILLS{$fill} };
			$sql->run("TRUNCATE of_$kind", "INSERT INTO of_$kind (n) VALUES (0)", 'BEGIN');
			push @{ $costs->{"$fill, $kind"} }, nanoseconds($sql, @statements) / $ROWS;
			$sql->run('COMMIT');
		}
	}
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

	create_tables($server);

	for my $round (1 .. $ROUNDS)
	{
		fill_tables($sql, \%costs, $round);

		# A layout has 4,096 IDs a millisecond, so each burst must begin with nothing borrowed.
		wait_until('the clock has caught up', sub { $server->status('ahead_by') == 0 });
		push @{ $costs{$_} }, nanoseconds($sql, "SELECT BENCHMARK($CALLS, $_)") / $CALLS
		  for grep { is_mariadb || $_ ne $NEXT } @CALLED;
		push @{ $costs{$_} }, nanoseconds($sql, ($_) x $STATEMENTS) / $STATEMENTS for @SENT;
	}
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

sub report
{
	my @servers = @_;
	my @names   = map { $_->{name} } @servers;
	my $text    = table_row('Nanoseconds', @names) . table_row('---', ('--:') x @names);
	for my $what (@CALLED, @SENT, @FILLED)
	{
		$text .= table_row("`$what`", map { figure(@{ $_->{costs}{$what} // [] }) } @servers);
	}
	$text .= "\n" . table_row('Ratio', @names) . table_row('---', ('--:') x @names);
	for my $ratio (@RATIOS)
	{
		my ($above, $below) = @{$ratio};
		$text .=
		  table_row("`$above` / `$below`", map { ratio($_->{costs}, $above, $below) } @servers);
	}
	my @processors = output('cat', '/proc/cpuinfo') =~ /^model name\s*: (.*)/mg;
	return
		"$text\nMedians of $ROUNDS rounds, on "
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

my $report = report(map { decode_json(output('env', "IDGEN_MYSQL=$_", $^X, $0)) } @ARGV);
tell_user($report);

my $manual = output('cat', 'docs/mysql-speed.md');
$manual =~ s/(<!-- figures -->\n).*(<!-- end of figures -->)/$1$report$2/s
  or croak 'docs/mysql-speed.md has no markers';
open my $file, '>', "$ENV{IDGEN_OUTPUT}/mysql-speed.md"
  or croak "could not create mysql-speed.md: $!";
print {$file} $manual;
close $file or croak "could not write mysql-speed.md: $!";
