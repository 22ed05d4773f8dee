# The time of a draw on a Citus worker, against that on a server which is in no cluster.
use strict;
use warnings;

use lib 'test/citus/lib';
use Citus       qw(new_cluster new_citus_node);
use Idgen::Test qw(tell_user);
use List::Util  qw(min);
use Test::More;
use Time::HiRes qw(time);

my $ROWS   = 2_000_000;
my $ROUNDS = 7;

my ($coordinator, $worker) = new_cluster();
my $alone = new_citus_node('alone');
$alone->sql('CREATE EXTENSION idgen');
$_->sql(q{SELECT idgen_create_segment('order'), idgen_create_series('ticket')})
  for $coordinator, $alone;
my @sessions = map { $_->session } $worker, $alone;

# The nanoseconds that a session's process has run, which other load on the machine leaves alone.
sub busy
{
	my ($session) = @_;
	return (split q{ },
		PostgreSQL::Test::Utils::slurp_file('/proc/' . $session->pid . '/schedstat'))[0];
}

for my $call ('idgen_snowflake()', q{idgen_segment('order')}, q{idgen_number('ticket')})
{
	my (@elapsed, @busy, $count);
	for (1 .. $ROUNDS)
	{
		for my $side (keys @sessions)
		{
			my $session = $sessions[$side];
			my ($began, $was_busy) = (time, busy($session));
			$count +=
			  $session->value("SELECT count($call) FROM (SELECT generate_series(1, $ROWS)) rows");
			push @{ $elapsed[$side] }, time - $began;
			push @{ $busy[$side] },    busy($session) - $was_busy;
		}
	}
	is($count, 2 * $ROUNDS * $ROWS, "$call was measured");
	tell_user(
		sprintf '# %-24s on a worker: %.2f times the time, %.2f times the CPU', $call,
		map { min(@{ $_->[0] }) / min(@{ $_->[1] }) } \@elapsed,                \@busy
	);
}

done_testing();
