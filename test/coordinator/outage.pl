# A coordinator that goes silent. The three kinds go through it side by side, to share the waits.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually findings new_member node_of status_error);
use Idgen::Steps qw(fails succeeds $WORKERS);
use Idgen::Test;
use Test::More;

my $BULK   = q{idgen_segment('bulk')};
my $SILENT = 'could not use the coordinator.*did not answer';

sub prepare
{
	my ($kind)      = @_;
	my $coordinator = Idgen::Coordinator->new($kind);
	my $node        = new_member($kind, $coordinator->url, lease_ttl => '1h');
	$node->sql(
		qq{SELECT idgen_create_segment('bulk', prefetch => 1, shared_as => 'bulk'); SELECT $BULK;
		CREATE DATABASE doomed}
	);
	$node->sql(
		q{CREATE EXTENSION idgen;
		SELECT idgen_create_segment(n::text, shared_as => n::text), idgen_segment(n::text) FROM generate_series(1, 8) n},
		'doomed'
	);
	return { kind => $kind, coordinator => $coordinator, node => $node, ledger => new_ledger() };
}

sub ride_out
{
	my ($fleet) = @_;
	my ($kind, $node) = @{$fleet}{qw(kind node)};
	my $session = $node->session;

	$fleet->{coordinator}->freeze;
	$fleet->{ledger}->add($session->draw('idgen_snowflake()', 10_000));
	is($session->value("SELECT max($BULK) FROM generate_series(2, 1000)"),
		1000, "$kind: the lease and the batch in memory need no coordinator");

	$session->run(q{SET statement_timeout = '50ms'});
	fails(
		$session->error("SELECT $BULK"),
		'57014',
		'statement timeout',
		"$kind: a wait obeys statement_timeout"
	);
	$fleet->{callers} = [ map { $node->session } 1 .. 2 ];
	$_->start("SELECT $BULK") for @{ $fleet->{callers} };

	# Eight prefetches are due, each of which would keep a worker in the database for seconds.
	$node->sql(
		'SELECT idgen_segment(n::text) FROM generate_series(1, 8) n, generate_series(1, 300)',
		'doomed');
	$node->wait_for(
		"EXISTS (SELECT FROM $WORKERS AND datname = 'doomed')
		OR EXISTS (SELECT FROM idgen_segments WHERE last_error IS NOT NULL)", 'doomed'
	);
	$fleet->{dropper} = $node->session;
	$fleet->{dropper}->start('DROP DATABASE doomed');
	return;
}

sub give_up
{
	my ($fleet) = @_;
	my ($kind, $node) = @{$fleet}{qw(kind node)};

	succeeds($fleet->{dropper}->finish_error, "$kind: a database can be dropped meanwhile");
	fails($_->finish_error, '58000', $SILENT,
		"$kind: after the batch, a call fails and names the cause")
	  for @{ $fleet->{callers} };
	like(status_error($node), qr/$SILENT/, "$kind: so does the status");
	is(findings($node), 'warning coordinator_error idgen.coordinator', "$kind: and the check");
	$fleet->{ledger}->add($node->session->draw('idgen_snowflake()', 10_000));
	return;
}

sub recover
{
	my ($fleet) = @_;
	my ($kind, $node) = @{$fleet}{qw(kind node)};

	cmp_ok(eventually($node, $BULK), '>', 1000, "$kind: service resumes unaided");
	$node->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
	is(node_of($node), $fleet->{id}, "$kind: under the same node id");
	$fleet->{ledger}->is_rising("$kind: snowflakes rose throughout");
	is(
		join(q{, },
			$node->log_since(0) =~
			  /idgen: (could not use the coordinator|the coordinator is in order again)/g) =~
		  s/.*(?=could not use)//r,
		'could not use the coordinator, the coordinator is in order again',
		"$kind: the log tells of both"
	);
	return;
}

my @fleets = map { prepare($_) } reverse @Idgen::Coordinator::KINDS;
my $url    = $fleets[0]{coordinator}->url(1);
my $brief  = new_member('brief', $url, lease_ttl => '1s');
my $crowded =
  new_node('crowded', conf => { 'idgen.coordinator' => $url, max_worker_processes => 0 })->session;
$crowded->start('SELECT idgen_snowflake()');
my $before = eventually($brief, 'idgen_snowflake()');
$_->{id} = node_of($_->{node}) for @fleets;

my $done = eval {
	ride_out($_) for @fleets;
	$brief->wait_for('SELECT lease_expires_at IS NULL FROM idgen_status');
	my $caller = $brief->session;
	$caller->start('SELECT idgen_snowflake()');
	give_up($_) for @fleets;
	fails(
		$caller->finish_error, '58000',
		"no lease.*$SILENT",
		'after the lease, a snowflake fails and names the cause'
	);
	1;
};
my $failure = $@;
$_->{coordinator}->thaw for @fleets;
die "$failure\n" if !$done;
recover($_) for @fleets;
cmp_ok(eventually($brief, 'idgen_snowflake()'),
	'>', $before, 'a lease that ran out comes back unaided');
fails($crowded->finish_error, '58000', 'max_worker_processes',
	'a worker that cannot start is named');
done_testing();
