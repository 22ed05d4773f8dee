package Idgen::Coordinator::Pgbouncer;

# PostgreSQL with a synchronous standby, behind PgBouncer in transaction mode. It has one fleet.
# Options: pool_size => server connections (4).
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use Idgen::Daemon;
use Idgen::Node;
use PostgreSQL::Test::Utils qw(append_to_file);

sub init
{
	my ($self) = @_;
	$self->{node} = Idgen::Node->create("central$self->{port}",
		conf => { fsync => 'on', synchronous_standby_names => q{*} });
	$self->{node}->start;
	$self->add_standby;
	append_to_file("$self->{directory}/users", qq{"postgres" ""\n});
	$self->_point;
	return;
}

# These two return an Idgen::Node.
sub node
{
	my ($self) = @_;
	return $self->{node};
}

sub standby
{
	my ($self) = @_;
	return $self->{standby};
}

sub add_standby
{
	my ($self) = @_;
	$self->{standby} = $self->{node}->new_standby(
		"central$self->{port}_" . ++$self->{standbys},
		conf => { synchronous_standby_names => q{*} }
	);
	$self->{node}->wait_for(q{EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')});
	return;
}

sub _point
{
	my ($self) = @_;
	my ($host, $port) = ($self->{node}->host, $self->{node}->port);
	unlink "$self->{directory}/pgbouncer.ini";
	append_to_file(
		"$self->{directory}/pgbouncer.ini",
		join "\n",
		'[databases]',
		"postgres = host=$host port=$port",
		'[pgbouncer]',
		'listen_addr = 127.0.0.1',
		"listen_port = $self->{port}",
		"unix_socket_dir = $self->{directory}",
		'auth_type = trust',
		"auth_file = $self->{directory}/users",
		'pool_mode = transaction',
		'server_login_retry = 0.2',
		'default_pool_size = ' . ($self->{pool_size} // 4),
		q{}
	);
	return;
}

sub url_at
{
	my ($self, $port) = @_;
	return "postgresql://postgres\@127.0.0.1:$port/postgres";
}

# Starts the pooler. The inherited stop and pids are about the pooler too.
sub start
{
	my ($self) = @_;

	# Debian keeps it where an ordinary user's PATH does not look.
	local $ENV{PATH} = "$ENV{PATH}:/usr/sbin";
	$self->{daemon} = Idgen::Daemon->new("pgbouncer-$self->{port}", 'pgbouncer',
		"$self->{directory}/pgbouncer.ini");
	$self->{daemon}->await(sub { Idgen::Daemon::connect_to($self->{port}) });
	return;
}

# Makes visible each commit that waits for the standby, and returns how many there were.
sub cancel_waits
{
	my ($self) = @_;
	return $self->{node}->sql(
		q{SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
}

# The pooler leads to the standby before that is promoted. A standby that is stopped is started.
sub fail_over
{
	my ($self, $standby_is_stopped) = @_;
	my $old = $self->{node};
	$old->crash;
	$self->{node} = $self->{standby};
	$self->{node}->start if $standby_is_stopped;
	$self->_point;
	$self->{daemon}->signal('HUP');
	$self->{node}->promote;
	$old->clean_node;
	return $self->add_standby;
}

1;
