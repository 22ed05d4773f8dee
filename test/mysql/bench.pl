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
my $NEXT    = 'NEXT VALUE FOR counter';
my $TICKET  = q{REPLACE INTO ticket (stub) VALUES ('a')};
my @CALLED  = (
	'UUID_SHORT()', 'idgen_snowflake()', $SEGMENT, $SHARED, $NEXT, 'UUID()', 'idgen_uuid()',
	'idgen_uuid_bin()'
);
my @SENT = ("SELECT $SEGMENT", $TICKET);

# What is divided by what.
my @RATIOS = (
	[ 'idgen_snowflake()', 'UUID_SHORT()' ],
	[ $SEGMENT,            'UUID_SHORT()' ],
	[ $SHARED,             $SEGMENT ],
	[ $NEXT,               $SEGMENT ],
	[ 'idgen_uuid()',      'UUID()' ],
	[ $TICKET,             "SELECT $SEGMENT" ],
	[ $TICKET,             $SEGMENT ]
);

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

sub measure
{
	my $redis  = Idgen::Coordinator->new('redis');
	my $server = Idgen::MySQL->new(
		'bench',
		settings => { coordinator   => $redis->url },
		options  => { 'sync-binlog' => 1 }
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

	for (1 .. $ROUNDS)
	{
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
	for my $what (@CALLED, @SENT)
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
