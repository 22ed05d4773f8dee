# A server under load goes through the manual's steps with no failed INSERT and no repeat: first on
# its own, and then with a leased node id and a shared tag.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Coordinator;
use Idgen::Fleet  qw(worker_of);
use Idgen::Manual qw(sql_blocks);
use Idgen::Steps  qw(await fails succeeds tag_column);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Update::Host qw(new_version output_of released_version runs_replaced_library);
use Update::Load qw(all_unique create_events keep_writing manual_step new_writer $INSERT);

my $LIST    = manual_step(qr/pg_stat_activity/);
my $UPDATE  = manual_step(qr/ALTER EXTENSION/);
my $VERSION = q{SELECT extversion FROM pg_extension WHERE extname = 'idgen'};

sub listed
{
	my ($admin, $type) = @_;
	return $admin->column(
			"SELECT pid FROM ("
		  . ($LIST =~ s/;\s*\z//r)
		  . ') listed
		WHERE backend_type = $1', $type
	);
}

sub new_workers_serve_old_sessions
{
	my ($admin) = @_;
	my @old_workers = listed($admin, 'idgen prefetch');
	$admin->run('SELECT pg_terminate_backend($1, 60000)', $_) for @old_workers;

	my $before = tag_column($admin, 'event', 'prefetches');
	await($admin, "SELECT prefetches > $before + 2 FROM idgen_segments WHERE tag = 'event'");
	is(scalar listed($admin, 'idgen prefetch'), 0, 'a new worker prefetches for the old sessions');
	return;
}

sub update_beside_writers
{
	my ($node, $admin, @writers) = @_;
	my $open = $node->session;
	$open->run("BEGIN; $INSERT");
	$admin->run(q{BEGIN; SET LOCAL lock_timeout = '20s'});
	succeeds($admin->error($UPDATE), 'the update does not wait for a transaction that has drawn');

	keep_writing(@writers);
	my $newcomer = $node->session(options => '-c lock_timeout=20s');
	succeeds($newcomer->error($INSERT), 'nor does a first draw wait for the update');
	$admin->run('COMMIT');
	succeeds($open->error("$INSERT; COMMIT"), 'a transaction goes on across it');
	is_deeply(
		[ $admin->rows(manual_step(qr/library_version/)) ],
		[ [ (new_version()) x 2 ] ],
		'the database and the library are of the new release'
	);
	return;
}

sub upgrade
{
	my ($name, $coordinator) = @_;
	my $host = Update::Host->new;
	my $node = $host->node($name,
		conf => $coordinator
		? { 'idgen.coordinator' => $coordinator->url, 'idgen.lease_ttl' => '10s' }
		: { 'idgen.node_id'     => 7 });
	create_events($node, $coordinator && 'events');
	my @old = map { new_writer($node) } 1 .. 2;
	my ($idle, $unloaded, $admin) = map { $node->session } 1 .. 3;
	$idle->run($INSERT);
	is($admin->value($VERSION),                 released_version(), 'the server runs the release');
	is(scalar listed($admin, 'client backend'), 0,                  'no session is listed yet');

	$host->install_new;
	my %listed = map { $_ => 1 } listed($admin, 'client backend');
	is(keys %listed, 3, 'the sessions that had loaded the library are listed');
	ok($listed{ $idle->pid } && !$listed{ $unloaded->pid }, 'idle ones too, and no others');
	new_workers_serve_old_sessions($admin);

	my @new = map { new_writer($node) } 1 .. 2;
	keep_writing(@old, @new);
	if ($coordinator)
	{
		my $worker = worker_of($node);
		ok(runs_replaced_library($worker), 'the old coordinator worker serves both libraries');
		local $ENV{PGDATA} = $node->data_dir;
		my ($find) = slurp_file('docs/upgrading.md') =~ /^(pgrep .*)/m;
		is(output_of('sh', '-c', $find), $worker, 'the manual finds it');
		kill 'TERM', $worker;
		wait_until('it ends', sub { !kill 0, $worker });
		keep_writing(@old, @new);
		ok(!runs_replaced_library(worker_of($node)), 'and so does a new one');
	}

	fails($idle->error($UPDATE), '55000', qr/Reconnect/, 'an old session may not update');
	my $pid = $idle->pid;
	fails($admin->error($UPDATE), '55006', qr/\b$pid\b/, 'nor a new one while old ones are left');

	$_->reconnect for @old;
	$admin->run('SELECT pg_terminate_backend($1, 60000)', $pid);
	wait_until('no session is listed', sub { !$admin->rows($LIST) });
	update_beside_writers($node, $admin, @old, @new);
	keep_writing(@old, @new);
	succeeds($unloaded->error($INSERT), 'a session from before that had not loaded idgen works');
	all_unique($name, [ @old, @new ]);

	is_deeply([ grep { $_->[0] eq 'error' } $admin->rows(manual_step(qr/idgen_check/)) ],
		[], 'the health check finds no error');
	my ($example) = sql_blocks('README.md');
	succeeds($admin->error($example->{sql} =~ s/^CREATE EXTENSION.*//mr),
		'the first example of the README runs');
	unlike($node->log_since(0), qr/terminated by signal|PANIC/, 'no process crashed');
	$node->stop;
	return;
}

subtest 'a single server'     => sub { upgrade('single') };
subtest 'a member of a fleet' => sub { upgrade('member', Idgen::Coordinator->new('redis')) };

done_testing();
