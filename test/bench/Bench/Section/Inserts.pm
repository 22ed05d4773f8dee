# Single-row INSERTs, each a durable transaction.
package Bench::Section::Inserts;

use strict;
use warnings;

use Bench::Keys;
use Bench::Report qw(commas percent ratio table targets times_as);
use Bench::Rounds qw(interleave median spread);
use Carp          qw(croak);
use List::Util    qw(max min);

my ($SERIAL, @GENERATORS) = (@Bench::Keys::INTEGERS, @Bench::Keys::UUIDS);

# Transactions a run, for about half a second each: pgbench's shortest timed run is a whole one.
sub _transactions
{
	my ($bench, $clients) = @_;
	return $bench->scaled(_rate($bench, $SERIAL, $clients, '--time=1') / 2 / $clients);
}

sub _rate
{
	my ($bench, $key, $clients, $length) = @_;
	my @options = ("--client=$clients", '--jobs=' . min($clients, $bench->cores), $length);
	my $summary = Bench::Keys::with_table($bench->session, $key,
		sub { $bench->pgbench('INSERT INTO orders (amount) VALUES (1)', @options) });
	return $summary =~ /^tps = ([\d.]+) [(]without/m ? $1 : croak "no rate in: $summary";
}

sub _contender
{
	my ($bench, $key, @run) = @_;
	return $key => sub { _rate($bench, $key, @run) };
}

sub run
{
	my ($bench) = @_;
	my @rows = [ 'Clients', 'Key', 'Best, a second', 'Median, a second', 'Noise', 'Ratio' ];
	my @targets;
	for my $clients (1, 8, 64)
	{
		my @run = ($clients, '--transactions=' . _transactions($bench, $clients));
		my $samples =
		  interleave($bench->rounds(5), map { _contender($bench, $_, @run) } $SERIAL, @GENERATORS);
		for my $key ($SERIAL, @GENERATORS)
		{
			my $own = $samples->{$key};
			push @rows,
			  [
				$clients,              $key,
				commas(max @$own),     commas(median($own)),
				percent(spread($own)), times_as(ratio($samples, $key, $SERIAL))
			  ];
		}
		my $noise   = median([ map { spread($_) } values %$samples ]);
		my $slowest = min map { ratio($samples, $_, $SERIAL) } @GENERATORS;
		push @targets,
		  [
			"clients: $clients; each generator level with bigserial, within the noise of "
			  . percent($noise),
			'the slowest ' . times_as($slowest),
			$slowest >= 1 - $noise
		  ];
	}
	return "### Single-row INSERTs\n\n" . table(@rows) . targets(@targets);
}

1;
