package Update::Load;

# A table that every generator fills, its writers, and the manual's steps.
use strict;
use warnings;

use Carp          qw(croak);
use Exporter      qw(import);
use Idgen::Manual qw(sql_blocks);
use Idgen::Test;
use Idgen::Writer;
use Test::More;

our @EXPORT_OK = qw(create_events new_writer keep_writing all_unique manual_step $INSERT);

my @COLUMNS = qw(snowflake tag other_tag uuid);

our $INSERT = 'INSERT INTO events SELECT FROM generate_series(1, 20) RETURNING *';

# Batches are small, so that reservations go on throughout. The table has no key: the ledger judges.
sub create_events
{
	my ($node, $shared_as) = @_;
	my $session = $node->session;
	$session->run(
		q{SELECT idgen_create_segment('event', step => 200, max_step => 200),
			idgen_create_segment('other', step => 200, max_step => 200, shared_as => $1)},
		$shared_as
	);
	$session->run(
		q{CREATE TABLE events (snowflake bigint DEFAULT idgen_snowflake(),
			tag bigint DEFAULT idgen_segment('event'), other_tag bigint DEFAULT idgen_segment('other'),
			uuid uuid DEFAULT idgen_uuid())}
	);
	return;
}

# Returns one that has drawn, and so has loaded whichever library is installed.
sub new_writer
{
	my ($node, $sql) = @_;
	my $writer = Idgen::Writer->new($sql // $INSERT, host => $node->host, port => $node->port);
	$writer->await_rows(1);
	return $writer;
}

# Waits until each has gone through some batches.
sub keep_writing
{
	my (@writers) = @_;
	$_->await_rows(400) for @writers;
	return;
}

# Stops the writers, and checks the given columns of all that they were given.
sub all_unique
{
	my ($name, $writers, @columns) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$_->stop for @{$writers};
	is_deeply([ map { $_->errors } @{$writers} ], [], "$name: no statement failed");
	for my $index (@columns ? @columns : keys @COLUMNS)
	{
		my $ledger = new_ledger();
		$ledger->add_concurrent(map { [ $_->column($index) ] } @{$writers});
		$ledger->is_rising("$name: each writer's $COLUMNS[$index] rises, and none repeats");
		note $ledger->count . ' IDs';
	}
	return;
}

# The one SQL block of docs/upgrading.md that matches.
sub manual_step
{
	my ($pattern) = @_;
	my @found = grep { /$pattern/ } map { $_->{sql} } sql_blocks('docs/upgrading.md');
	croak scalar(@found) . " blocks of the manual match $pattern" if @found != 1;
	return $found[0];
}

1;
