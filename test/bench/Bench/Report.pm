# Markdown that also reads well in a terminal.
package Bench::Report;

use strict;
use warnings;

use Exporter      qw(import);
use Bench::Rounds qw(median spread);
use List::Util    qw(max min);

our @EXPORT_OK = qw(at_least at_most commas costs percent ratio table targets times_as);

sub commas
{
	my ($number) = @_;
	return sprintf('%.0f', $number) =~ s/(?<=\d)(?=(?:\d{3})+$)/,/gr;
}

sub percent
{
	my ($fraction) = @_;
	return sprintf '%.1f%%', 100 * $fraction;
}

sub times_as
{
	my ($ratio) = @_;
	return sprintf '%.2fx', $ratio;
}

# The first row is the heading.
sub table
{
	my (@rows) = @_;
	my @widths;
	for my $column (keys $rows[0]->@*)
	{
		push @widths, max map { length $_->[$column] } @rows;
	}
	splice @rows, 1, 0, [ map { '-' x $_ } @widths ];
	my $format = '| ' . join(' | ', map { "%-${_}s" } @widths) . " |\n";
	return join(q{}, map { sprintf $format, @$_ } @rows) . "\n";
}

# A table of costs in a unit, each beside that of the first name.
sub costs
{
	my ($heading, $unit, $samples, @names) = @_;
	my @rows = [ $heading, "Best, $unit", "Median, $unit", 'Noise', 'Ratio' ];
	for my $name (@names)
	{
		my $own = $samples->{$name};
		push @rows,
		  [
			$name,
			(map { sprintf $_ < 10 ? '%.2f' : '%.1f', $_ } min(@$own), median($own)),
			percent(spread($own)),
			times_as(ratio($samples, $name, $names[0]))
		  ];
	}
	return table(@rows);
}

# The ratio of two names' medians.
# Round by round, since a machine's speed drifts less within a round than between them.
sub ratio
{
	my ($samples, $name, $base) = @_;
	return median(
		[ map { $samples->{$name}[$_] / $samples->{$base}[$_] } keys $samples->{$name}->@* ]);
}

sub at_most
{
	my ($words, $ratio, $limit) = @_;
	return [ sprintf($words, $limit), times_as($ratio), $ratio <= $limit ];
}

sub at_least
{
	my ($words, $ratio, $limit) = @_;
	return [ sprintf($words, $limit), times_as($ratio), $ratio >= $limit ];
}

# Each target is its words, what was measured, and whether that meets it.
sub targets
{
	my (@targets) = @_;
	return table([qw(Target Measured Result)],
		map { [ $_->[0], $_->[1], $_->[2] ? 'met' : '**missed**' ] } @targets);
}

1;
