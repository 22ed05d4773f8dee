# The seeded schedule of faults, and the verdict on a run.
package Torture::Run;

use strict;
use warnings;

use Exporter   qw(import);
use List::Util qw(any pairkeys shuffle sum0 uniq);
use Test::More;
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

our @EXPORT_OK = qw(one_of);

# Cancelled, ended by a fault, or a loser under SERIALIZABLE or against an alter.
my $FAULT_ERROR = qr/^(?:57014|57P0[123]|40001|40P01) /;

# A client's last backend may still be finishing the transaction that the next one cleans up.
my $BUSY_ERROR = qr/^55000 prepared transaction .* is busy/;

sub one_of
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

# Without these variables a run is short: one fault of each kind.
sub new
{
	my ($class, $name) = @_;
	return bless {
		name   => $name,
		seed   => $ENV{TORTURE_SEED} || 1,
		ids    => $ENV{TORTURE_IDS}  || 1_000_000,
		faults => $ENV{TORTURE_FAULTS},
		began  => clock_gettime(CLOCK_MONOTONIC),
		done   => {},
	  },
	  $class;
}

sub seed
{
	my ($self) = @_;
	return $self->{seed};
}

# Takes pairs of a kind of fault and the function that causes it and heals it.  The kinds are dealt
# like cards, so each comes equally often.  After each, `progress` is called with the number of IDs
# that are due by then.  The seed fixes the faults and their sizes; the timing is the machine's.
sub inflict
{
	my ($self, $progress, @faults) = @_;
	my %cause = @faults;
	my $count = $self->{faults} || keys %cause;
	my @schedule;
	srand $self->{seed};
	push @schedule, map { [ $_, int rand 2**31 ] } shuffle pairkeys @faults
	  while @schedule < $count;

	$progress->(0);
	for my $number (1 .. $count)
	{
		my ($kind, $seed) = $schedule[ $number - 1 ]->@*;
		printf "### seed %d, fault %d at %.6f s: %s\n", $self->{seed}, $number,
		  clock_gettime(CLOCK_MONOTONIC), $kind;
		srand $seed;
		sleep rand 0.02;
		my $healed = eval { $cause{$kind}->(); $progress->($self->{ids} * $number / $count); 1 };
		die "seed $self->{seed}, fault $number ($kind): $@\n" if !$healed;
		$self->{done}{$kind}++;
	}
	return;
}

# Stops the clients, and returns each ledger's findings.  Any error that no pattern expects fails.
sub finish
{
	my ($self, $clients, @expected_errors) = @_;
	$clients->stop;
	my @unexpected = grep {
		my $error = $_;
		!any { $error =~ $_ } $FAULT_ERROR, $BUSY_ERROR, @expected_errors
	} uniq $clients->errors;
	is_deeply([ splice @unexpected, 0, 10 ], [], 'clients see only the errors that faults explain');

	my %findings = map { $_ => $clients->check($_) } $clients->ledgers;
	my @totals;
	for my $count (qw(ids calls repeats inversions))
	{
		push @totals, sum0 map { $_->{$count} } values %findings;
	}
	my $summary =
	  sprintf '%s, seed %d: %d faults in %d s, %d IDs in %d calls, %d repeats, %d inversions',
	  $self->{name}, $self->{seed}, sum0(values $self->{done}->%*),
	  clock_gettime(CLOCK_MONOTONIC) - $self->{began}, @totals;
	$self->{faults} ? diag $summary : note $summary;
	note "$_: $self->{done}{$_}" for sort keys $self->{done}->%*;
	return \%findings;
}

sub promises_hold
{
	my ($findings) = @_;
	for my $ledger (sort keys %$findings)
	{
		my $found = $findings->{$ledger};
		is($found->{repeats},    0, "none of $found->{ids} IDs of $ledger is repeated");
		is($found->{inversions}, 0, "the IDs of $ledger rise");
		diag $found->{examples} if $found->{examples};
	}
	return;
}

1;
