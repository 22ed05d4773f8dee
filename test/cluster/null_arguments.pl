# NULL in any argument of any function gives a result or a proper error, and never a crash.
use strict;
use warnings;

use Idgen::Calls qw(call_of prepare_samples routines statement_of);
use Idgen::Test;
use Test::More;

my $node = new_node('main');
prepare_samples($node);
my $session = $node->session;

# Returns the error, or nothing if the server has crashed.
sub outcome
{
	my ($statement) = @_;
	$session->run('BEGIN');
	my $error = $session->error($statement);
	return $error if eval { $session->run('ROLLBACK'); 1 };

	$node->stop('immediate', fail_ok => 1);
	$node->start;
	$session = $node->session;
	return;
}

my $calls = 0;
for my $routine (grep { !$_->{is_strict} && @{ $_->{arguments} } } routines($session))
{
	my @samples = map { $_->{sample} } @{ $routine->{arguments} };
	my @nulls   = map { "NULL::$_->{type}" } @{ $routine->{arguments} };
	my @lists   = (\@nulls, map { [@samples] } @samples);
	$lists[ $_ + 1 ][$_] = $nulls[$_] for keys @samples;

	# Users get an error about their input. A private helper need only not crash.
	my $refused = $routine->{name} =~ /^idgen_private/ ? qr/^$/ : qr/^(?:XX|23502)/;
	my @faults;
	for my $arguments (@lists)
	{
		my $error = outcome(statement_of($routine, @{$arguments}));
		$calls++;
		push @faults, call_of($routine, @{$arguments}) . ': ' . ($error->{message} // 'a crash')
		  if !$error || $error->{sqlstate} =~ $refused;
	}
	is(join("\n", @faults), q{}, "$routine->{name} takes NULL in each argument, and in all");
}
cmp_ok($calls, '>', 100, 'the functions are found');

done_testing();
