# Snowflakes as fast as the layout allows.
package Bench::Section::Sustained;

use strict;
use warnings;

use Bench::Report qw(commas percent targets);
use Bench::Rounds qw(now);
use List::Util    qw(max);

my $LAYOUT_RATE = 4_096_000;
my $ROWS        = 100_000;

# Returns the IDs a second, and the most milliseconds that one was ahead of the clock.
sub _draw_for
{
	my ($session, $seconds) = @_;
	my ($began, $count, $lead) = (now(), 0, 0);
	while (now() - $began < $seconds)
	{
		$lead = max $lead, $session->value(<<~"SQL");
            SELECT 1000 * extract(epoch FROM idgen_snowflake_time(max(idgen_snowflake())) - clock_timestamp())
            FROM (SELECT generate_series(1, $ROWS)) g
            SQL
		$count += $ROWS;
	}
	return ($count / (now() - $began), $lead);
}

sub run
{
	my ($bench) = @_;
	my $session = $bench->session;
	my $seconds = $bench->scaled(10);
	my $drift   = $session->value(
		q{SELECT 1000 * extract(epoch FROM current_setting('idgen.max_drift')::interval)});

	# What a burst may borrow from the future would flatter the rate, so it is used up first.
	my $first_lead = 0;
	for (1 .. 10)
	{
		(undef, $first_lead) = _draw_for($session, 0.5);
		last if $first_lead > 0.98 * $drift;
	}
	my ($rate, $lead) = _draw_for($session, $seconds);
	$lead = max $lead, $first_lead;

	return "### Snowflakes for $seconds s\n\n"
	  . targets(
		[
			'at least 99% of ' . commas($LAYOUT_RATE) . ' a second',
			commas($rate) . ' (' . percent($rate / $LAYOUT_RATE) . ')',
			$rate >= 0.99 * $LAYOUT_RATE
		],
		[
			sprintf('never further ahead than `idgen.max_drift`, %d ms', $drift),
			sprintf('%.2f ms',                                           $lead),
			$lead <= $drift
		]
	  );
}

1;
