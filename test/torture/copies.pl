# With nothing set, copies of every kind draw beside their origin, and either may live on. No ID is
# repeated, though nextval's are.
use strict;
use warnings;

use lib 'test/torture';
use File::Path              qw(remove_tree);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;
use Torture::Clients qw(sequence snowflakes tag);
use Torture::Run     qw(one_of);
use Torture::Server;

# The sequence is past 32 bits: hundreds of copies would not all find a place in a room of that size.
my $SETUP = q{CREATE EXTENSION idgen;
	CREATE TABLE work ();
	CREATE SEQUENCE control;
	CREATE SEQUENCE ordinary START 3000000000;
	CREATE TABLE keyed (id bigint DEFAULT idgen_nextval('ordinary'));
	SELECT idgen_create_series('series'), idgen_create_segment('growing'),
		idgen_create_segment('interleaved', start => 2, increment => 3, step => 200);};
my %SETTINGS = (wal_level => 'logical');

my $run     = Torture::Run->new('copies');
my $servers = 0;
my $origin  = Torture::Server->launch('server0', 0, %SETTINGS);
$origin->sql($SETUP);

my $clients = Torture::Clients->new(
	$run->seed,
	map { +{ scope => 'SELECT 0', %{$_} } } snowflakes('idgen_snowflake()', 2000),
	tag('growing',     2000),
	tag('interleaved', 200),
	sequence('ordinary', 300),
	tag('series',  100, query => Torture::Clients::calls_of(q{idgen_number('series')::bigint})),
	tag('control', 100, query => Torture::Clients::calls_of(q{nextval('control')}))
);

for my $place (qw(origin copy))
{
	$clients->point($place, $origin);
	$clients->add($place) for 1, 2;
}

sub next_name
{
	return 'server' . ++$servers;
}

sub base_backup
{
	my (%options) = @_;
	my $name      = next_name();
	my $copy      = $origin->copy($name, 0, %options);
	remove_tree($origin->backup_dir . "/$name");
	return $copy;
}

# A standby with no slot, which has heard nothing of the origin's last IDs.
sub lagging_standby
{
	my $standby = base_backup(streaming => 1);
	$standby->crash;
	$standby->configure(primary_conninfo => q{});
	$clients->await_progress(0, 'origin');
	$standby->start;
	return $standby;
}

sub promoted
{
	my ($standby) = @_;
	$standby->promote;
	return $standby;
}

sub recovered
{
	my $copy = base_backup();
	$copy->crash;
	$copy->configure(restore_command => 'false');
	$copy->set_recovery_mode;
	$copy->start;
	$copy->wait_for('NOT pg_is_in_recovery()');
	return $copy;
}

sub copied_files
{
	my ($stop) = @_;
	my $copy = Torture::Server->create(next_name());
	$origin->$stop;
	system_or_bail(
		qw(rsync --archive --ignore-times --delete --exclude postmaster.pid),
		$origin->data_dir . '/',
		$copy->data_dir
	);
	$copy->configure(port => $copy->port);
	$copy->move_clock(0);
	$_->start for $origin, $copy;
	return $copy;
}

sub restored
{
	my $copy = Torture::Server->launch(next_name(), 0, %SETTINGS);
	my $dump = $copy->basedir . '/dump';
	system_or_bail(qw(pg_dump --no-sync --format=custom --file),
		$dump, $origin->connstr('postgres'));
	system_or_bail('pg_restore', '--dbname', $copy->connstr('postgres'), $dump);
	return $copy;
}

sub subscribed
{
	my $copy = Torture::Server->launch(next_name(), 0, %SETTINGS);
	$copy->sql($SETUP);
	$copy->sql(
		q{CREATE SUBSCRIPTION s CONNECTION 'dbname=none' PUBLICATION p WITH (connect = false, slot_name = NONE);
		DROP SUBSCRIPTION s}
	);
	return $copy;
}

sub move_clients
{
	my ($from, $to) = @_;
	$clients->point('copy', $to);
	$from->session->run(
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = '$Torture::Clients::APPLICATION'"
	);
	$to->await_process("application_name = '$Torture::Clients::APPLICATION'");
	return $clients->await_progress(0, qw(origin copy));
}

# Draws from each copy beside the origin. Then one of them all goes on, and the others are lost.
sub draw_beside
{
	my (@copies) = @_;
	my $previous = $origin;
	for my $copy (@copies)
	{
		# The one stated limit that chance reaches here: a new server draws the origin's node id.
		my @ids = map { $_->sql('SELECT node_id FROM idgen_status') } $origin, $copy;
		$copy->reconfigure('idgen.node_id' => $servers % 512)
		  if $ids[0] == $ids[1] && $copy->{is_new};
		move_clients($previous, $copy);
		$previous = $copy;
	}
	my $survivor = one_of($origin, @copies);
	$survivor = $origin if $survivor->sql('SELECT node_source FROM idgen_status') ne 'random';
	$clients->point($_, $survivor) for qw(origin copy);
	$_->discard for grep { $_ != $survivor } $origin, @copies;
	$origin = $survivor;
	return;
}

sub as_new
{
	my ($server) = @_;
	$server->{is_new} = 1;
	return $server;
}

$run->inflict(
	sub {
		my ($due) = @_;
		$clients->await_progress($due, qw(origin copy));
	},
	'start a base backup'      => sub { draw_beside(base_backup()) },
	'copy a stopped server'    => sub { draw_beside(copied_files('stop')) },
	'copy a crashed server'    => sub { draw_beside(copied_files('crash')) },
	'promote a standby unseen' => sub { draw_beside(promoted(lagging_standby())) },
	'promote two standbys'     => sub {
		draw_beside(map { promoted($_) } lagging_standby(), lagging_standby());
	},
	'recover from a backup'          => sub { draw_beside(recovered()) },
	'restore a dump'                 => sub { draw_beside(as_new(restored())) },
	'switch to a logical subscriber' => sub { draw_beside(as_new(subscribed())) },
	'kill -9 the server'             => sub { $origin->crash; $origin->start },
	'restart cleanly'                => sub { $origin->restart },
);

# Clients of the two places name their prepared transactions alike, and meet on one server.
my $findings = $run->finish($clients, qr/^427(?:10|04) .*transaction .*identifier/);
my $control  = delete $findings->{control};
cmp_ok($control->{repeats}, '>', 0, "nextval repeats $control->{repeats} of $control->{ids} IDs");
diag "of which nextval: $control->{ids} IDs, $control->{repeats} repeats" if $ENV{TORTURE_FAULTS};
Torture::Run::promises_hold($findings);
done_testing;
