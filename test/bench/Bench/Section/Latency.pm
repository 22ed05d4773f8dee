# What a slow reservation does to the calls of a steady client, with and without prefetch.
package Bench::Section::Latency;

use strict;
use warnings;

use Bench::Chart;
use Bench::Report           qw(at_least commas table targets);
use Bench::Rounds           qw(interleave percentile);
use List::Util              qw(sum0);
use PostgreSQL::Test::Utils qw(slurp_file);

my ($RATE, $STEP, $DELAY_MS) = (10_000, 2000, 20);
my %PREFETCH = ('prefetch off' => 1, 'prefetch on' => 0.2);
my ($OFF, $ON) = sort keys %PREFETCH;
my $FLOOR = 'floor: `pg_backend_pid()`';

# One round: its calls, and the number of them that stalled.
sub _round
{
	my ($bench, $tag, $seconds) = @_;
	my $session = $bench->session;
	my $log     = PostgreSQL::Test::Utils::tempdir() . '/calls';
	my @stalls  = ('SELECT coalesce(sum(stalls), 0) FROM idgen_segments WHERE tag = $1', $tag);
	my $before  = $session->value(@stalls);
	$bench->pgbench($tag eq $FLOOR ? 'SELECT pg_backend_pid()' : "SELECT idgen_segment('$tag')",
		"--rate=$RATE", "--time=$seconds", '--log', "--log-prefix=$log");

	# pgbench counts from when a call was due; the last field is how late it was sent.
	my (@calls, $began);
	for my $line (split /\n/, slurp_file(glob "$log.*"))
	{
		my (undef, undef, $latency, undef, $second, $microsecond, $lag) = split q{ }, $line;
		my $at = $second + $microsecond / 1e6;
		$began //= $at;
		push @calls, { at => $at - $began, microseconds => $latency - $lag };
	}

	# A session's first call also prepares the statement and fills the catalog caches.
	shift @calls;
	return { calls => \@calls, stalls => $session->value(@stalls) - $before };
}

sub _contender
{
	my ($bench, $tag, $seconds) = @_;
	$bench->session->run(
		"SELECT idgen_create_segment('$tag', step => $STEP, max_step => $STEP, prefetch => $PREFETCH{$tag})"
	);
	$bench->session->run("SELECT idgen_segment('$tag')");
	return $tag => sub { _round($bench, $tag, $seconds) };
}

sub run
{
	my ($bench) = @_;
	my $seconds = $bench->scaled(3);
	$bench->server->reconfigure('idgen.debug_reserve_delay' => $DELAY_MS);
	my $rounds = interleave(
		$bench->rounds(5),
		$FLOOR => sub { _round($bench, $FLOOR, $seconds) },
		map { _contender($bench, $_, $seconds) } $OFF, $ON
	);
	$bench->server->reconfigure('idgen.debug_reserve_delay' => 0);

	my @rows = [ 'Tag', 'Calls', 'Stalls', map { "$_, us" } qw(Median p99 p99.9 p99.99 Slowest) ];
	my (%stalls, %tail);
	for my $tag ($FLOOR, $OFF, $ON)
	{
		my @latencies = map { $_->{microseconds} } map { $_->{calls}->@* } $rounds->{$tag}->@*;
		$stalls{$tag} = sum0 map { $_->{stalls} } $rounds->{$tag}->@*;
		$tail{$tag}   = percentile(\@latencies, 99.99);
		push @rows,
		  [
			$tag, map { commas($_) } scalar @latencies,
			$stalls{$tag}, map { percentile(\@latencies, $_) } 50,
			99, 99.9, 99.99, 100
		  ];
	}
	my $chart = $bench->chart(
		'latency',
		Bench::Chart::latency_over_time(
			sprintf('PostgreSQL %s, reservations slowed by %d ms', $bench->version, $DELAY_MS),
			$seconds, map { $_ => $rounds->{$_}[-1]{calls} } $OFF, $ON
		)
	);
	return
		sprintf("### Latency with slow reservations\n\n![Latency over time](%s)\n\n", $chart)
	  . table(@rows)
	  . targets(
		[ 'no stall once warm', "stalls: $stalls{$ON}", $stalls{$ON} == 0 ],
		at_least(
			'p99.99 at least %s times lower than with prefetch off',
			$tail{$OFF} / $tail{$ON}, 10
		)
	  );
}

1;
