package Idgen::Ledger;

# Every ID that a test was given, kept outside the database: a primary key cannot show the reuse of
# an ID whose row was lost. IDs are integers or UUIDs.
use strict;
use warnings;

use Carp qw(croak);
use Test::More;

sub new
{
	my ($class) = @_;
	return bless { count => 0, seen => {}, repeats => [], inversions => [] }, $class;
}

# Records IDs that were drawn in this order, after all that are already recorded.
sub add
{
	my ($self, @ids) = @_;
	return $self->add_concurrent(\@ids);
}

# Records the lists of sessions that ran side by side. Each list must rise from above what was
# recorded before; no order is expected between them.
sub add_concurrent
{
	my ($self, @lists) = @_;
	my $floor = $self->{highest};
	for my $ids (@lists)
	{
		my $previous = $floor;
		for my $id (@{$ids})
		{
			croak 'an ID is NULL or empty' if !length $id;
			$self->{count}++;
			push @{ $self->{repeats} }, $id if $self->{seen}{$id}++;
			push @{ $self->{inversions} }, "$id after $previous" if !_exceeds($id, $previous);
			$self->{highest} = $id if _exceeds($id, $self->{highest});
			$previous        = $id;
		}
	}
	return;
}

sub _exceeds
{
	my ($id, $other) = @_;
	return 1 if !defined $other;
	return $id =~ /^-?\d+$/ ? $id > $other : $id gt $other;
}

sub count
{
	my ($self) = @_;
	return $self->{count};
}

sub highest
{
	my ($self) = @_;
	return $self->{highest};
}

sub repeats
{
	my ($self) = @_;
	return scalar @{ $self->{repeats} };
}

# A check that no ID was recorded twice.
sub is_unique
{
	my ($self, $name) = @_;
	return $self->_has_no('repeats', $name);
}

# A check that no ID was recorded twice or out of order.
sub is_rising
{
	my ($self, $name) = @_;
	return $self->_has_no($self->repeats ? 'repeats' : 'inversions', $name);
}

# An empty ledger fails, since it would prove nothing.
sub _has_no
{
	my ($self, $kind, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 2;
	my @faults = @{ $self->{$kind} };
	return 1 if ok($self->{count} > 0 && !@faults, $name);

	diag(scalar(@faults) . " $kind among $self->{count} IDs");
	diag("  $_") for splice @faults, 0, 5;
	return 0;
}

1;
