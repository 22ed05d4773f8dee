# Reports the speed of series on MariaDB or MySQL, beside the counter table that they replace.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Carp qw(croak);
use Idgen::MySQL;
use List::Util  qw(pairkeys pairs);
use Time::HiRes qw(time);

my $ROUNDS = 5;

# Commits are not flushed, or the disk would hide the difference.
my $server = Idgen::MySQL->new('bench',
	options => { 'innodb-flush-log-at-trx-commit' => 2, 'sync-binlog' => 0 });
my $sql = $server->sql;
$sql->run(
	q{INSERT INTO idgen.series (name, format, gapless) VALUES
		('daily', 'ORD-{YYYY}{MM}{DD}-{n:9}', FALSE), ('gapless', 'ORD-{YYYY}{MM}{DD}-{n:6}', TRUE)},
	q{CREATE TABLE counters (name VARCHAR(100), scope VARCHAR(100), day DATE, n BIGINT,
		PRIMARY KEY (name, scope, day))},
	q{CREATE FUNCTION upserted(series VARCHAR(100), tenant VARCHAR(100)) RETURNS VARCHAR(100) READS SQL DATA
	BEGIN
		INSERT INTO counters VALUES (series, tenant, CURRENT_DATE, LAST_INSERT_ID(1))
		ON DUPLICATE KEY UPDATE n = LAST_INSERT_ID(n + 1);
		RETURN CONCAT('ORD-', DATE_FORMAT(CURRENT_DATE, '%Y%m%d'), '-', LPAD(LAST_INSERT_ID(), 6, '0'));
	END}
);

my $UPSERT  = q{upserted('order', n % 20)};
my $GAPLESS = q{idgen.gapless_number('gapless', n % 20, NULL)};

# Each is how many numbers it draws, and its statements.
sub bulk
{
	my ($call, $rows) = @_;
	return [ $rows, "SELECT COUNT($call) FROM (SELECT n FROM numbers LIMIT $rows) AS n" ];
}

sub singly
{
	my (@statements) = @_;
	return [ 1000, (map { s/n % 20/'a'/r } @statements) x 1000 ];
}

my @cases = (
	'bulk: a counter table'                   => bulk($UPSERT,                  2000),
	'bulk: a series'                          => bulk(q{idgen_number('daily')}, 100_000),
	'bulk: gapless'                           => bulk($GAPLESS,                 2000),
	'bulk: gapless, ten times the rows'       => bulk($GAPLESS,                 20_000),
	'one row: a counter table, in a function' => singly("SELECT $UPSERT"),
	'one row: a counter table, in the client' => singly(
		q{INSERT INTO counters VALUES ('client', 'a', CURRENT_DATE, LAST_INSERT_ID(1))
			ON DUPLICATE KEY UPDATE n = LAST_INSERT_ID(n + 1)}, 'SELECT LAST_INSERT_ID()'
	),
	'one row: gapless'  => singly("SELECT $GAPLESS"),
	'one row: a series' => singly(q{SELECT idgen_number('daily')})
);

my %samples;
for my $case ((pairs @cases) x $ROUNDS)
{
	my ($count, @statements) = @{ $case->value };
	my $began = time;
	$sql->run(@statements);
	push @{ $samples{ $case->key } }, (time - $began) / $count * 1e6;
}
open my $report, '>', "$ENV{IDGEN_OUTPUT}/series-speed.txt"
  or croak "could not write the report: $!";
printf {$report} "%s, the median of %d rounds\n", $sql->value('SELECT VERSION()'), $ROUNDS;
printf {$report} "%-42s %8.2f us a number\n", $_,
  (sort { $a <=> $b } @{ $samples{$_} })[ $ROUNDS / 2 ]
  for pairkeys @cases;
close $report or croak "could not write the report: $!";
$server->stop;
