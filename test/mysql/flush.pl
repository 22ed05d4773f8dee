# No ID of a batch gets out before the log that holds its reservation is synced.
use strict;
use warnings;

use lib 'test/mysql/lib';

use File::Temp   qw(tempdir);
use Idgen::MySQL qw(is_mariadb);
use Idgen::Wait  qw(wait_until);
use IPC::Run;
use Test::More;

my $directory = tempdir(TMPDIR => 1);
my ($stall, $trace) = map { "$directory/$_" } qw(stall trace);

# Closing a session waits for its statement.
END { unlink $stall }

# A binary log would have each commit synced for its own sake. Saving statistics and flushing
# pages take locks, which would hold up a draw before it comes to its commit.
my $server = Idgen::MySQL->new(
	'main',
	disk    => { DISK_STALL => $stall, DISK_TRACE => $trace },
	options => {
		'log-bin'                  => undef,
		'skip-log-bin'             => undef,
		'innodb-stats-auto-recalc' => 'OFF',
		is_mariadb ? () : ('innodb-idle-flush-pct' => 0, 'innodb-redo-log-capacity' => '64M')
	}
);

# Opening the tables is slow enough to pass for a wait.
my $digit = 10;
$server->create_tag('warm');
$server->sql->run(q{DO idgen_segment('warm')}, "INSERT INTO digits VALUES ($digit)");

my @writers;

sub start_writer
{
	push @writers, $server->session->start('INSERT INTO digits VALUES (' . ++$digit . ')');
	return;
}

for my $policy (is_mariadb ? 1 : (0 .. 2))
{
	my $draw = "SELECT idgen_segment('tag$policy')";
	my $how  = "with innodb_flush_log_at_trx_commit = $policy";
	$server->create_tag("tag$policy");
	$server->sql->run("SET GLOBAL innodb_flush_log_at_trx_commit = $policy");

	# MariaDB lets a commit go on without its sync if one is under way and another is queued.
	unlink $trace;
	symlink is_mariadb ? 'ib_logfile' : 'ib_redo', $stall or BAIL_OUT("could not stall: $!");
	start_writer();
	wait_until('a sync stalls', sub { IPC::Run::run([ 'grep', '-sq', '^stall', $trace ]) });
	start_writer();

	# The second draw would find a batch that the worker has put in memory too soon.
	$server->configure(max_wait => 300);
	like($server->sql->error($draw), qr/^1205: /, "$how, the $_ draw waits for the log")
	  for qw(first second);
	unlink $stall;
	$_->finish for splice @writers;
	$server->configure(max_wait => 600_000);
	cmp_ok($server->sql->value($draw), '>=', 1, 'and a draw works once that is synced');
}

$server->create_tag('filed');
symlink 'idgen.reserved', $stall or BAIL_OUT("could not stall: $!");
$server->configure(max_wait => 300);
like($server->sql->error(q{SELECT idgen_segment('filed')}),
	qr/^1205: /, "a draw waits for idgen's own file too");
unlink $stall;

done_testing();
