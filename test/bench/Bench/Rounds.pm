# Measures several contenders in interleaved rounds, and sums up their samples.
package Bench::Rounds;

use strict;
use warnings;

use Exporter    qw(import);
use List::Util  qw(max min pairkeys pairs);
use POSIX       qw(ceil);
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime);

our @EXPORT_OK = qw(interleave median now percentile seconds_of spread);

sub now
{
	return clock_gettime(CLOCK_MONOTONIC);
}

sub seconds_of
{
	my ($work) = @_;
	my $began = now();
	$work->();
	return now() - $began;
}

# Takes pairs of a name and a function that returns one sample, and returns each name's samples.
# Each round starts one contender later, so that none always runs first.
sub interleave
{
	my ($rounds, @contenders) = @_;
	my @order   = pairs @contenders;
	my %samples = map { $_ => [] } pairkeys @contenders;
	for (1 .. $rounds)
	{
		push $samples{ $_->key }->@*, $_->value->() for @order;
		push @order,                  shift @order;
	}
	return \%samples;
}

sub median
{
	my ($samples) = @_;
	my @sorted = sort { $a <=> $b } @$samples;
	return ($sorted[ $#sorted / 2 ] + $sorted[ @sorted / 2 ]) / 2;
}

# By nearest rank.
sub percentile
{
	my ($samples, $percent) = @_;
	my @sorted = sort { $a <=> $b } @$samples;
	return $sorted[ ceil(@sorted * $percent / 100) - 1 ];
}

# The run's noise: half the range of the samples, as a fraction of their median.
sub spread
{
	my ($samples) = @_;
	return (max(@$samples) - min(@$samples)) / 2 / median($samples);
}

1;
