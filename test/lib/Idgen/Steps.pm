package Idgen::Steps;

# Steps and checks that the cluster tests share.
use strict;
use warnings;

use Exporter    qw(import);
use Idgen::Wait qw(wait_until);
use Test::More;

our @EXPORT_OK = qw(
  fails succeeds await await_blocked await_no_worker draw_together tag_column lead_of $WORKERS);

# The FROM clause of a query about prefetch workers.
our $WORKERS = q{pg_stat_activity WHERE backend_type = 'idgen prefetch'};

# A check of an error from Session's error or finish_error. The cause may be in any of its parts.
sub fails
{
	my ($error, $sqlstate, $cause, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(join(q{ }, @{$error}{qw(sqlstate message detail hint)}),
		qr/^(?!00000)(?:$sqlstate) .*$cause/s, $name);
}

sub succeeds
{
	my ($error, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($error->{message}, q{}, $name);
}

# Waits until an SQL condition is true in a session, which is cheaper than a psql for each try.
sub await
{
	my ($session, $condition) = @_;
	wait_until($condition, sub { ($session->value("SELECT ($condition)") // q{}) eq 't' });
	return;
}

# Waits until a started statement sleeps or wants a lock. Returns false if it ends instead.
sub await_blocked
{
	my ($observer, $session) = @_;
	my $blocked = q{SELECT count(*) FROM pg_stat_activity
		WHERE pid = $1 AND wait_event_type IN ('Lock', 'Extension', 'IPC', 'Timeout')};
	wait_until('the statement blocks or ends',
		sub { $session->is_ready || $observer->value($blocked, $session->pid) });
	return !$session->is_ready;
}

sub await_no_worker
{
	my ($session) = @_;
	return await($session, "SELECT count(*) = 0 FROM $WORKERS");
}

# Has sessions draw side by side, runs $meanwhile if it is given, and returns a list for each.
sub draw_together
{
	my ($sessions, $expression, $count, $meanwhile) = @_;
	$_->start("SELECT $expression FROM generate_series(1, $count)") for @{$sessions};
	$meanwhile->() if $meanwhile;
	return map { [ $_->finish ] } @{$sessions};
}

# An expression over a tag's row of idgen_segments.
sub tag_column
{
	my ($session, $tag, $expression) = @_;
	return $session->value("SELECT $expression FROM idgen_segments WHERE tag = \$1", $tag);
}

# Draws a snowflake, and returns it and the seconds by which it is ahead of the server's clock.
sub lead_of
{
	my ($session) = @_;
	my ($row)     = $session->rows(
		q{SELECT id, extract(epoch FROM idgen_snowflake_time(id) - clock_timestamp())
		FROM idgen_snowflake() id}
	);
	return @{$row};
}

1;
