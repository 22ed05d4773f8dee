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

sub _rate
{
	my ($bench, $key, $clients) = @_;
	my @options = ("--client=$clients", '--jobs=' . min($clients, $bench->cores), '--time=1');
	my $summary = Bench::Keys::with_table($bench->session, $key,
		sub { $bench->pgbench('INSERT INTO orders (amount) VALUES (1)', @options) });
	return $summary =~ /^tps = ([\d.]+) [(]without/m ? $1 : croak "no rate in: $summary";
}

sub _contender
{
	my ($bench, $key, $clients) = @_;
	return $key => sub { _rate($bench, $key, $clients) };
}

sub run
{
	my ($bench) = @_;
	my @rows = [ 'Clients', 'Key', 'Best, a second', 'Median, a second', 'Noise', 'Ratio' ];
	my @targets;
	for my $clients (1, 8, 64)
	{
		my $samples =
		  interleave($bench->rounds(7), map { _contender($bench, $_, $clients) } $SERIAL,
			@GENERATORS);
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
