# ZooKeeper as the coordinator: its logins, and an ensemble that loses its leader or a session.
use strict;
use warnings;

use Cwd        qw(abs_path);
use File::Temp qw(tempfile);
use Idgen::Coordinator;
use Idgen::Fleet qw(eventually fails_with keeps_secret new_member node_of password_file point
  status_error with_frozen_worker);
use Idgen::Shards qw(check_shards);
use Idgen::Test;
use IPC::Run                qw(run);
use List::Util              qw(none);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $TICKET = q{idgen_segment('ticket')};
my $CREATE =
  q{idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1, shared_as => 'ticket')};

# Runs the manual's steps on the fleet under /private/fleet.
sub check_new_password
{
	my ($zookeeper, $node, $place) = @_;
	my @scripts = slurp_file('docs/fleet.md') =~ /^```text\n(addauth .*?)```/msg;
	my $follow  = sub {
		my $script =
		  shift(@scripts) =~ s/OLD/hunter2/r =~ s/NEW/hunter4/r =~ s{/idgen}{/private/fleet}r;
		my $output;
		run [ '/usr/share/zookeeper/bin/zkCli.sh', -server => '127.0.0.1:' . $zookeeper->port ],
		  \"${script}quit\n", '>&', \$output
		  or die "zkCli.sh failed: $output\n";
	};

	$follow->();
	point($node, "zookeeper://idgen\@$place", password_file('hunter2'));
	$node->sql(q{SELECT idgen_create_segment('between', shared_as => 'between')});
	point($node, "zookeeper://idgen\@$place", password_file('hunter4'));
	is($node->sql(q{SELECT idgen_segment('between')}),
		1, 'while a password is changed, each reads what the other makes');
	$follow->();
	is($node->sql("SELECT $TICKET"), 2, 'then the new one works');
	point($node, "zookeeper://idgen\@$place", password_file('hunter2'));
	like(status_error($node), qr/not authenticated/, 'and the old one does not');

	# An address of IPv4 in the form of IPv6, since a test machine may have no other.
	point(
		$node,
		"zookeeper://idgen\@$place" =~ s/127.0.0.1/[::ffff:127.0.0.1]/r,
		password_file('hunter4')
	);
	is(eventually($node, $TICKET), 3, 'an IPv6 address goes in brackets');
	return;
}

# A slow name server must delay no batch.
sub check_lookups
{
	my ($zookeeper) = @_;
	my (undef, $lookups) = tempfile(TMPDIR => 1);
	my $node = do
	{
		local $ENV{IDGEN_LOOKUPS} = $lookups;
		local $ENV{LD_PRELOAD}    = join q{ }, $ENV{LD_PRELOAD} // (),
		  abs_path('build/preload/lookups.so');
		new_member('counting', $zookeeper->url(1));
	};
	my $at_start = -s $lookups;
	$node->sql("SELECT $CREATE");
	my $connected = -s $lookups;
	ok($connected > $at_start, 'the host is looked up for a connection');
	$node->session->draw($TICKET, 20);
	is(-s $lookups, $connected, 'and not for a batch');
	$node->stop;
	return;
}

sub check_logins
{
	my $zookeeper = Idgen::Coordinator->new('zookeeper');
	my $node      = check_shards($zookeeper);
	my $place     = '127.0.0.1:' . $zookeeper->port . '/private/fleet';
	$node->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');

	point($node, "zookeeper://idgen\@$place", password_file('hunter2'));
	$node->sql("SELECT $CREATE");
	is($node->sql("SELECT $TICKET"), 1, 'a user with a password can share a tag');
	point($node, "zookeeper://$place");
	like(status_error($node), qr/not authenticated/, 'whose znodes are closed to others');
	point($node, "zookeeper://idgen\@$place", password_file('hunter3'));
	like(status_error($node), qr/not authenticated/, 'and to a wrong password');
	fails_with($node, $TICKET, '58000', 'Correct what', 'for which the hint promises no recovery');
	check_new_password($zookeeper, $node, $place);
	keeps_secret($node, 'hunter', 'no password reaches a log or a view');
	$node->stop;
	check_lookups($zookeeper);
	$zookeeper->stop;
	return;
}

sub check_ensemble
{
	my $ensemble = Idgen::Coordinator->new('zookeeper', members => 3);
	my @nodes    = map { new_member($_, $ensemble->url, lease_ttl => '1h') } qw(north south);
	my $ledger   = new_ledger();
	eventually($_, $CREATE) for @nodes;
	my @ids = map { node_of($_) } @nodes;

	# A call may fail during the election, so these keep what they were given and go on.
	$_->sql(
		qq{CREATE TABLE stop (); CREATE FUNCTION tickets() RETURNS SETOF bigint LANGUAGE plpgsql AS \$\$
		BEGIN
			WHILE NOT EXISTS (TABLE stop) LOOP
				BEGIN RETURN NEXT $TICKET; EXCEPTION WHEN system_error THEN NULL; END;
				PERFORM pg_sleep(0.001);
			END LOOP;
		END\$\$}
	) for @nodes;
	my @sessions = map { $_->session } @nodes;
	$_->start('SELECT tickets()')                          for @sessions;
	$_->wait_for('SELECT max_id > 20 FROM idgen_segments') for @nodes;
	my $leader = $ensemble->leader;
	$ensemble->stop($leader);
	wait_until('another member leads', sub { $ensemble->leader });
	my $reached = eventually($nodes[0], $TICKET);
	$_->wait_for("SELECT max_id > $reached + 20 FROM idgen_segments") for @nodes;
	$_->sql('INSERT INTO stop DEFAULT VALUES')                        for @nodes;
	$ledger->add_concurrent([$reached], map { [ $_->finish ] } @sessions);
	$ledger->is_rising('two servers draw through the loss of the leader');
	is_deeply([ map { node_of($_) } @nodes ], \@ids, 'and keep their node ids');

	$nodes[1]->stop;
	my %before;
	wait_until(
		'the new leader lists a session',
		sub {
			%before = map { $_ => 1 } $ensemble->sessions;
		}
	);
	ok(%before, 'the remaining server has a session');
	with_frozen_worker(
		$nodes[0],
		sub {
			wait_until(
				'the session expires',
				sub {
					none { $before{$_} } $ensemble->sessions;
				}
			);
		}
	);
	$ledger->add(eventually($nodes[0], $TICKET));
	$ledger->is_rising('a counter goes on after the session has expired');
	$nodes[0]->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
	is(node_of($nodes[0]), $ids[0], 'and so does the lease');
	return;
}

check_logins();
check_ensemble();
done_testing();
