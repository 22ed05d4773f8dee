package Idgen::MySQL::Cluster;

# Members of Galera on MariaDB, or of Group Replication on MySQL, with idgen installed and no setting
# of its own. Options: single_primary, for a group; origin, a stopped server whose files it starts from.
use strict;
use warnings;

use Carp         qw(croak);
use Exporter     qw(import);
use Idgen::MySQL qw(is_mariadb listening);
use Idgen::Wait  qw(wait_until);
use PostgreSQL::Test::Cluster;

our @EXPORT_OK = qw(member_options);

my $IS_CUT_OFF = is_mariadb
  ? q{SELECT variable_value = 'OFF' FROM information_schema.global_status
	WHERE variable_name = 'wsrep_ready'}
  : q{SELECT 2 * SUM(member_state = 'UNREACHABLE') > COUNT(*)
	FROM performance_schema.replication_group_members};

my $clusters = 0;

sub _address { return '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port() }

sub new
{
	my ($class, $size, %options) = @_;
	my $self =
	  bless { %options, number => ++$clusters, addresses => [ map { _address } 1 .. $size ] },
	  $class;
	$self->_add($_) for 0 .. $size - 1;
	return $self;
}

sub members
{
	my ($self) = @_;
	return @{ $self->{members} };
}

sub _galera_options
{
	my ($self, $index) = @_;
	my $timeouts = join ';', 'evs.keepalive_period=PT0.3S', 'evs.inactive_check_period=PT0.3S',
	  'evs.suspect_timeout=PT3S',   'evs.inactive_timeout=PT4S', 'evs.install_timeout=PT4S',
	  'pc.announce_timeout=PT0.3S', 'pc.linger=PT1S',            'gmcast.time_wait=PT0.5S';
	return (
		'wsrep-on'                  => 'ON',
		'wsrep-provider'            => '/usr/lib/galera/libgalera_smm.so',
		'binlog-format'             => 'ROW',
		'innodb-autoinc-lock-mode'  => 2,
		'log-slave-updates'         => 1,
		'server-id'                 => $self->{number},
		'wsrep-cluster-address'     => 'gcomm://' . ($index ? $self->_others($index) : q{}),
		'wsrep-node-address'        => $self->{addresses}[$index],
		'wsrep-sst-receive-address' => _address,
		'wsrep-provider-options'    => "gmcast.listen_addr=tcp://$self->{addresses}[$index];"
		  . 'ist.recv_addr='
		  . _address
		  . ";gcache.size=16M;pc.recovery=false;$timeouts",

		# MariaDB 11.8's plugin for these options has no switch that isolates a member.
		'loose-plugin-wsrep-provider' => 'OFF',
	);
}

# The options of any member of a group, with the group's own settings given by their short names.
sub member_options
{
	my (%given) = @_;
	my %group =
	  ('start-on-boot' => 'OFF', 'ssl-mode' => 'DISABLED', 'recovery-use-ssl' => 'OFF', %given);
	return (
		'plugin-load'              => 'group_replication.so',
		'gtid-mode'                => 'ON',
		'enforce-gtid-consistency' => 'ON',
		'report-host'              => '127.0.0.1',
		map { ("loose-group-replication-$_" => $group{$_}) } keys %group
	);
}

sub _group_options
{
	my ($self, $index) = @_;
	my %group = (
		'group-name'                  => sprintf('00000000-0000-4000-8000-%012d', $self->{number}),
		'single-primary-mode'         => $self->{single_primary} ? 'ON' : 'OFF',
		'local-address'               => $self->{addresses}[$index],
		'group-seeds'                 => $self->_others($index),
		'components-stop-timeout'     => 4,    # a shutdown waits so long for a client's commit
		'member-expel-timeout'        => 0,
		'recovery-reconnect-interval' => 1,
	);
	return (
		listening,
		member_options(%group),
		'super-read-only' => 'ON',

		# After a restart MySQL's applier can hang for good on a long relay log that it has applied.
		'max-relay-log-size' => '32K'
	);
}

sub _others
{
	my ($self, $index) = @_;
	return join q{,}, grep { $_ ne $self->{addresses}[$index] } @{ $self->{addresses} };
}

sub _add
{
	my ($self, $index) = @_;
	my $origin = $self->{origin};
	my $copy   = sub {
		my ($path) = @_;
		$origin->output('cp', '-a', $origin->directory . '/data', $path);
		unlink "$path/grastate.dat";
	};
	my $member = $self->{members}[$index] = Idgen::MySQL->new(
		"member$self->{number}_$index",
		$origin ? (data => $copy) : (),
		options => { is_mariadb ? $self->_galera_options($index) : $self->_group_options($index) }
	);
	$member->{options}{'wsrep-cluster-address'} = 'gcomm://' . $self->_others($index) if is_mariadb;
	return $self->_enter($member, !$index);
}

# Waits until a member that has just started is part of the cluster.
sub _enter
{
	my ($self, $member, $is_first) = @_;
	if (!is_mariadb)
	{
		$member->sql->run("SET GLOBAL group_replication_bootstrap_group = " . ($is_first ? 1 : 0));
		wait_until('the member joins',
			sub { !$member->sql->error(q{START GROUP_REPLICATION USER = 'joiner'}) });
		$member->sql->run('SET GLOBAL group_replication_bootstrap_group = 0');
	}
	$self->await_ready($member);
	if (!is_mariadb && $is_first)
	{
		wait_until('it can write', sub { !$member->sql->value('SELECT @@read_only') });
		$member->sql->run('CREATE USER IF NOT EXISTS joiner',
			'GRANT REPLICATION SLAVE ON *.* TO joiner');
	}
	return $member;
}

sub await_ready
{
	my ($self, $member) = @_;
	my $query = is_mariadb
	  ? q{SELECT variable_value = 'Synced' FROM information_schema.global_status
		WHERE variable_name = 'wsrep_local_state_comment'}
	  : q{SELECT member_state = 'ONLINE' FROM performance_schema.replication_group_members
		WHERE member_id = @@server_uuid};
	my $is_ready = sub {
		return eval { $member->session->value($query) }
	};
	return 1 if eval { wait_until('the member is ready', $is_ready) };
	croak $@, map { $_->client('SHOW FULL PROCESSLIST') } grep { $_->{daemon} } $self->members;
}

# MySQL's shutdown waits for a minute if a commit is under way when the member leaves its group.
sub stop
{
	my ($self, $member) = @_;
	$member->session->run('SET GLOBAL super_read_only = 1') if !is_mariadb;
	$member->stop;
	return $member;
}

# Starts a member that was stopped. On Galera it can ask for a copy of another's files.
sub rejoin
{
	my ($self, $member, $transfers_state) = @_;
	unlink $member->directory . '/data/grastate.dat' if $transfers_state;

	# Galera exits if it finds the others busy with dropping this member's last run.
	wait_until(
		'the member starts',
		sub {
			return eval { $member->start }
		}
	);
	return $self->_enter($member);
}

# Starts a cluster that was stopped, from the member that stopped last.
sub bootstrap
{
	my ($self, $member) = @_;
	local $member->{options} =
	  { %{ $member->{options} }, is_mariadb ? ('wsrep-cluster-address' => 'gcomm://') : () };
	return $self->_enter($member->start, 1);
}

# Waits until a member has applied all that the others have committed.
sub catch_up
{
	my ($self, $member) = @_;
	$member->session->run(
		is_mariadb ? 'SET wsrep_sync_wait = 1' : q{SET group_replication_consistency = 'BEFORE'},
		'SELECT 1 FROM idgen.leaf_alloc');
	return $member;
}

# The number of members that this one counts.
sub size_at
{
	my ($self, $member) = @_;
	return $member->session->value(
		is_mariadb
		? q{SELECT variable_value FROM information_schema.global_status
			WHERE variable_name = 'wsrep_cluster_size'}
		: 'SELECT COUNT(*) FROM performance_schema.replication_group_members'
	);
}

# Waits until the others go on without a member, which it returns.
sub await_drop
{
	my ($self, $member) = @_;
	for my $other (grep { $_ != $member } $self->members)
	{
		wait_until('the others drop it', sub { $self->size_at($other) == $self->members - 1 });
	}
	return $member;
}

# Cuts a member off from the others until they have dropped it, and runs an action on Galera.
# A group has no such switch, so there the member is frozen, and the action runs before it is back.
sub isolate
{
	my ($self, $member, $action) = @_;
	my $switch = q{SET GLOBAL wsrep_provider_options = 'gmcast.isolate=%d'};
	is_mariadb ? $member->sql->run(sprintf $switch, 1) : $member->{daemon}->signal('STOP');
	$self->await_drop($member);
	$member->{daemon}->signal('CONT');
	$action->();
	if (is_mariadb)
	{
		$member->session->run(sprintf $switch, 0);
		return $self->await_ready($member);
	}
	return $self->rejoin($member->crash);
}

# Makes a member that has lost the others a cluster of its own, as an operator does.
sub force
{
	my ($self, $member) = @_;
	my ($index) = grep { $self->{members}[$_] == $member } keys @{ $self->{members} };
	wait_until('it is cut off', sub { $member->session->value($IS_CUT_OFF) });
	sleep 2;    # idgen looks once a second
	$member->session->run(
		is_mariadb
		? q{SET GLOBAL wsrep_provider_options = 'pc.bootstrap=1'}
		: "SET GLOBAL group_replication_force_members = '$self->{addresses}[$index]'"
	);
	wait_until('it is alone', sub { $self->size_at($member) == 1 });
	return $self->await_ready($member);
}

1;
