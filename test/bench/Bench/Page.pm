# Puts a run's tables into docs/performance.md.
package Bench::Page;

use strict;
use warnings;

use Carp qw(croak);

my $LEFT_OUT = qr/^(?:Best, .*|Noise)$/;

sub _compact
{
	my ($table) = @_;
	my ($heading, undef, @rows) = map { [/(?<!\\)\| +(.*?) *(?=(?<!\\)\|)/g] } split /\n/, $table;
	my @kept  = grep { $heading->[$_] !~ $LEFT_OUT } keys @{$heading};
	my @lines = map  { '| ' . join(' | ', @{$_}[@kept]) . " |\n" } $heading, @rows;
	splice @lines, 1, 0, '|' . '---|' x @kept . "\n";
	return join q{}, @lines;
}

# The page marks a place as <!-- SECTION N --> ... <!-- end -->, for that section's table number N,
# which is -1 for the last. The places of sections that did not run stay as they are.
sub with_figures
{
	my ($page, $machine, %text_of) = @_;
	my $fill = sub {
		my ($section, $number, $old) = @_;
		my @tables = ($text_of{$section} // q{}) =~ /((?:^\|.*\n)+)/mg;
		my $table =
		  @tables
		  ? _compact($tables[$number] // croak "section $section has no table $number")
		  : $old;
		return "<!-- $section $number -->\n$table";
	};
	$page =~ s/^<!-- (\w+) (-?\d+) -->\n(.*?)(?=^<!-- end -->)/$fill->("$1", "$2", "$3")/mgse;
	return $page =~ s/(<!-- machine -->\n).*?(<!-- end -->)/$1$machine$2/sr;
}

1;
