package Idgen::Wait;

# Tests wait on conditions, never on sleeps, so that they pass on a loaded machine.
use strict;
use warnings;

use Carp        qw(croak);
use Exporter    qw(import);
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

our @EXPORT_OK = qw(wait_until);

# Returns the condition's first true value, or dies naming what it waited for.
sub wait_until
{
	my ($what, $condition) = @_;
	my $deadline = clock_gettime(CLOCK_MONOTONIC) + ($ENV{PG_TEST_TIMEOUT_DEFAULT} || 180);
	while (clock_gettime(CLOCK_MONOTONIC) < $deadline)
	{
		my $value = $condition->();
		return $value if $value;
		sleep 0.02;
	}
	croak "timed out waiting until $what";
}

1;
