# What users do to a sequence while clients draw from it. Its name and its ledger's are "moved".
package Torture::Sequence;

use strict;
use warnings;

use Carp        qw(croak);
use Idgen::Wait qw(wait_until);
use Torture::Clients;
use Torture::Run qw(one_of);

# The sequence is moved up and down between stretches of this size, and visits none twice.
my $STRETCH = 10_000_000_000;

# `call` draws from it.
sub new
{
	my ($class, $call) = @_;
	return bless { call => $call, stretch => 0, visited => { 0 => 1 } }, $class;
}

sub source
{
	my ($self) = @_;
	return {
		ledger => 'moved',
		most   => 300,
		writes => 1,
		scope  => 'SELECT 0',
		query  => Torture::Clients::calls_of($self->{call})
	};
}

# The row makes the commit wait for the disk and the standby, so plain nextval's values last.
sub _draw
{
	my ($self, $session, $clients, $call) = @_;
	my @ids = $session->column(
		"WITH written AS (INSERT INTO work DEFAULT VALUES) SELECT $call FROM generate_series(1, 3)"
	);
	$clients->record('moved', @ids);
	croak "$call gave $_, outside stretch $self->{stretch}"
	  for grep { int($_ / $STRETCH) != $self->{stretch} } @ids;
	return;
}

# After a promotion the sequence is wherever it has jumped to.
sub follow_jump
{
	my ($self, $session) = @_;
	$self->{stretch} = int($session->value("SELECT $self->{call}") / $STRETCH);
	$self->{visited}{ $self->{stretch} }++;
	return;
}

sub mix
{
	my ($self, $session, $clients) = @_;
	$self->_draw($session, $clients, one_of(q{nextval('moved')}, $self->{call})) for 1 .. 30;
	return;
}

# The very next statement must follow, unless the move was rolled back.
sub move
{
	my ($self, $session, $clients) = @_;
	for my $how (qw(setval ROLLBACK COMMIT))
	{
		my $stretch = 0;
		$stretch = int rand 1_000_000 while $self->{visited}{$stretch}++;
		my $value = $stretch * $STRETCH;
		my $sql =
		  $how eq 'setval'
		  ? "SELECT setval('moved', $value, " . one_of('true', 'false') . ')'
		  : "BEGIN; ALTER SEQUENCE moved RESTART $value; $how";
		wait_until(
			'a move goes through',
			sub {
				my $error = $session->error($sql);
				return 1                        if $error->{sqlstate} eq '00000';
				croak "$sql: $error->{message}" if $error->{sqlstate} ne '40P01';
				return $session->run('ROLLBACK');
			}
		);
		$self->{stretch} = $stretch if $how ne 'ROLLBACK';
		$self->_draw($session, $clients, $self->{call});
	}
	return;
}

1;
