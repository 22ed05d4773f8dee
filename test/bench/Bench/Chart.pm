# Draws charts as SVG.
package Bench::Chart;

use strict;
use warnings;

use List::Util qw(max min pairs);
use POSIX      qw(log10);

my ($WIDTH, $HEIGHT) = (800, 340);
my ($LEFT, $RIGHT, $TOP, $FLOOR) = (64, 780, 56, 296);
my @DECADES = ('10 &#181;s', '100 &#181;s', '1 ms', '10 ms', '100 ms');
my @COLORS  = ('#d55e00', '#0072b2');
my $BUCKETS = 400;

sub _y
{
	my ($microseconds) = @_;
	my $decade = min(max(log10(max($microseconds, 1)) - 1, 0), $#DECADES);
	return sprintf '%.1f', $FLOOR - ($FLOOR - $TOP) * $decade / $#DECADES;
}

sub _x
{
	my ($fraction) = @_;
	return sprintf '%.1f', $LEFT + ($RIGHT - $LEFT) * $fraction;
}

sub _text
{
	my ($x, $y, $anchor, $text, $color) = @_;
	$color //= '#333';
	return qq{<text x="$x" y="$y" text-anchor="$anchor" fill="$color">$text</text>};
}

sub _svg
{
	my ($caption, $height, @parts) = @_;
	return join "\n",
	  qq{<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 $WIDTH $height"}
	  . q{ font-family="sans-serif" font-size="13">},
	  "<title>$caption</title>", qq{<rect width="$WIDTH" height="$height" fill="#fff"/>}, @parts,
	  "</svg>\n";
}

sub _axes
{
	my ($seconds) = @_;
	my @parts;
	for my $decade (keys @DECADES)
	{
		my $y = _y(10**($decade + 1));
		push @parts, qq{<path d="M$LEFT ${y}H$RIGHT" stroke="#ddd"/>},
		  _text($LEFT - 8, $y + 4, 'end', $DECADES[$decade]);
	}
	push @parts, _text(_x($_ / $seconds), $FLOOR + 20, 'middle', "$_ s") for 0 .. $seconds;
	return @parts;
}

sub _line
{
	my ($calls, $seconds, $color) = @_;
	my @slowest;
	for my $call (grep { $_->{at} < $seconds } @$calls)
	{
		my $bucket = int($call->{at} / $seconds * $BUCKETS);
		$slowest[$bucket] = max($slowest[$bucket] // 0, $call->{microseconds});
	}
	my @points = map { _x($_ / $BUCKETS) . q{,} . _y($slowest[$_]) }
	  grep { defined $slowest[$_] } keys @slowest;
	return qq{<polyline fill="none" stroke="$color" stroke-width="1.2" points="@points"/>};
}

# Takes pairs of a name and its calls, each with the second it was made `at` and its `microseconds`.
sub latency_over_time
{
	my ($title, $seconds, @series) = @_;
	my $caption = sprintf '%s: the slowest call of each %g ms', $title, 1000 * $seconds / $BUCKETS;
	my @parts   = (_text($LEFT, 22, 'start', $caption), _axes($seconds));
	my @lines   = pairs @series;
	while (my ($index, $line) = each @lines)
	{
		push @parts, _line($line->value, $seconds, $COLORS[$index]),
		  _text($LEFT + 130 * $index, 42, 'start', '&#8212; ' . $line->key, $COLORS[$index]);
	}
	return _svg($caption, $HEIGHT, @parts);
}

# Takes pairs of a name and a cost. They are drawn cheapest first, and idgen's in a color of their own.
sub bars
{
	my ($caption, @costs) = @_;
	my @bars  = sort { $a->value <=> $b->value } pairs @costs;
	my @parts = _text(16, 24, 'start', $caption);
	my ($y, $start) = (16, 230);
	for my $bar (@bars)
	{
		my ($name, $cost) = @{$bar};
		my $length = sprintf '%.1f', ($RIGHT - 40 - $start) * $cost / $bars[-1]->value;
		my $color  = $name =~ /idgen|served/ ? $COLORS[1] : '#999';
		$y += 24;
		push @parts, _text($start - 8, $y + 13, 'end', $name),
		  qq{<rect x="$start" y="$y" width="$length" height="17" fill="$color"/>},
		  _text($start + $length + 6, $y + 13, 'start', sprintf '%.0f', $cost);
	}
	return _svg($caption, $y + 32, @parts);
}

1;
