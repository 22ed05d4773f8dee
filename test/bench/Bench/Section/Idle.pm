# What a server does for idgen once the calls have stopped.
package Bench::Section::Idle;

use strict;
use warnings;

use Bench::Report           qw(targets);
use Idgen::Wait             qw(wait_until);
use List::Util              qw(sum0);
use PostgreSQL::Test::Utils qw(slurp_file);

my $WORKERS  = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'idgen prefetch'};
my $POSITION = q{SELECT pg_current_wal_insert_lsn() - '0/0'};

sub _wake_ups
{
	my (@pids) = @_;
	return sum0 map { slurp_file("/proc/$_/status") =~ /^voluntary_ctxt_switches:\s*(\d+)/m } @pids;
}

sub _await_sleep
{
	my (@pids) = @_;
	my $last = -1;
	return wait_until(
		'the processes sleep',
		sub {
			(my $before, $last) = ($last, _wake_ups(@pids));
			return $before == $last;
		}
	);
}

sub run
{
	my ($bench) = @_;
	my $seconds = $bench->scaled(5);

	# At a higher wal_level PostgreSQL itself logs the running transactions now and then.
	my $server  = $bench->new_server('idle', wal_level => 'minimal', max_wal_senders => 0);
	my $session = $server->session;
	$session->run(q{SELECT idgen_create_segment('idle')});
	$session->draw($_, 900) for q{idgen_segment('idle')}, 'idgen_snowflake()', 'idgen_uuid()';
	$server->wait_for('SELECT prefetches > 0 FROM idgen_segments');
	sleep 2;    # workers have a second to leave

	# The postmaster would have to wake to start a worker, however short its life.
	my @pids    = ($session->pid, slurp_file($server->data_dir . '/postmaster.pid') =~ /^(\d+)/);
	my $workers = $session->value($WORKERS);

	# One query for both readings: planning a new one can prune a catalog's page, which writes WAL.
	my $position = $session->value($POSITION);
	_await_sleep(@pids);
	my $before = _wake_ups(@pids);
	sleep $seconds;
	my $wake_ups = _wake_ups(@pids) - $before;
	my $bytes    = $session->value($POSITION) - $position;

	return "### An idle server, for $seconds s\n\n"
	  . targets(
		[ 'no prefetch worker',                                        $workers,  $workers == 0 ],
		[ 'no wake-ups of the postmaster or of the session that drew', $wake_ups, $wake_ups == 0 ],
		[ 'no WAL', "$bytes bytes",                                               $bytes == 0 ],
	  );
}

1;
