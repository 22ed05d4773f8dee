package Idgen::Node;

# A PostgreSQL::Test::Cluster that can also lose its power and have its clock moved.
use strict;
use warnings;

use parent 'PostgreSQL::Test::Cluster';

use Carp  qw(croak);
use Cwd   qw(abs_path);
use Fcntl qw(LOCK_EX);
use Idgen::Clock;
use Idgen::Session;
use Idgen::Wait             qw(wait_until);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Time::HiRes             qw(time);

# PostgreSQL::Test::Utils clears it while it loads.
$ENV{PGUSER} = 'postgres';

my %SMALL_SERVER = (
	fsync                       => 'off',
	listen_addresses            => q{},
	log_line_prefix             => '%m [%p] %q%a ',
	max_connections             => 50,
	max_prepared_transactions   => 10,
	max_wal_size                => '128MB',
	restart_after_crash         => 'off',
	shared_buffers              => '16MB',
	timezone                    => 'UTC',
	wal_retrieve_retry_interval => '100ms',
);

# Returns a stopped server. The options are those of new_node.
sub create
{
	my ($class, $name, %options) = @_;
	my $self = $class->_allocate($name, %options);
	if ($options{initdb})
	{
		$self->_initdb($self->data_dir, @{ $options{initdb} });
	}
	else
	{
		system_or_bail('cp', '-a', $self->_template, $self->data_dir);
	}
	$self->configure(%SMALL_SERVER, port => $self->port, unix_socket_directories => $self->host);
	$self->configure(%{ $options{conf} // {} });
	return $self;
}

sub _allocate
{
	my ($class, $name, %options) = @_;
	my $path = $options{install_path};
	$path = $ENV{"IDGEN_PG$options{version}"} // croak "run this with ALSO=$options{version}"
	  if $options{version};
	my $self = $class->new($name, install_path => $path);
	mkdir $_ for $self->backup_dir, $self->archive_dir;
	$self->{idgen_clock} = Idgen::Clock->new($self->basedir . '/clock', $options{clock})
	  if defined $options{clock};
	$self->{idgen_disk} = { LD_PRELOAD => abs_path('build/preload/disk.so'), %{ $options{disk} } }
	  if $options{disk};
	return $self;
}

sub _initdb
{
	my ($self, $directory, @arguments) = @_;
	system_or_bail(
		$self->installed_command('initdb'),
		qw(--no-sync --auth=trust --username=postgres --encoding=UTF8 --locale=C),
		@arguments, $directory
	);
	return;
}

# One initdb serves all the tests of a run, since a copy takes a tenth of the time.
sub _template
{
	my ($self) = @_;
	my $template = "$ENV{TMPDIR}/template-" . $self->pg_version->major;
	open my $lock, '>', "$template.lock" or croak "could not create $template.lock: $!";
	flock $lock, LOCK_EX or croak "could not lock $template.lock: $!";
	$self->_initdb($template, '--wal-segsize=1') if !-d $template;
	close $lock or croak "could not close $template.lock: $!";
	return $template;
}

# Adds settings to postgresql.conf. They take effect at the next reload or start.
sub configure
{
	my ($self, %settings) = @_;
	$self->append_conf('postgresql.conf', "$_ = '" . ($settings{$_} =~ s/(['\\])/$1$1/gr) . q{'})
	  for sort keys %settings;
	return;
}

# Changes settings of a running server, and returns once new sessions have them.
sub reconfigure
{
	my ($self, %settings) = @_;
	my $loaded = $self->sql('SELECT pg_conf_load_time()');
	$self->configure(%settings);
	$self->reload;
	$self->wait_for("pg_conf_load_time() <> '$loaded'");
	return;
}

# Runs a script through psql and returns its output. An error is fatal.
sub sql
{
	my ($self, $sql, $database) = @_;
	return $self->safe_psql($database // 'postgres', $sql);
}

# Opens a connection. Options are libpq's, such as dbname, user and options.
sub session
{
	my ($self, %options) = @_;
	return Idgen::Session->new(host => $self->host, port => $self->port, %options);
}

# Waits until an SQL condition is true.
sub wait_for
{
	my ($self, $condition, $database) = @_;
	wait_until($condition, sub { $self->sql("SELECT ($condition)", $database) eq 't' });
	return;
}

# The log's present length, as an offset for log_since and wait_for_log.
sub log_position
{
	my ($self) = @_;
	return -s $self->logfile || 0;
}

sub log_since
{
	my ($self, $position) = @_;
	return slurp_file($self->logfile, $position);
}

sub start
{
	my ($self, %options) = @_;
	local %ENV = (
		%ENV,
		%{ $self->{idgen_disk} // {} },
		$self->{idgen_clock} ? $self->{idgen_clock}->environment : ()
	);
	return $self->SUPER::start(%options);
}

sub restart
{
	my ($self) = @_;
	$self->stop;
	$self->start;
	return;
}

# Kills every process of the server with SIGKILL, so that none can write anything more.
sub crash
{
	my ($self)       = @_;
	my ($postmaster) = slurp_file($self->data_dir . '/postmaster.pid') =~ /^(\d+)/;

	# Stopped first, so that it can neither fork again nor react to the death of a child.
	kill 'STOP', $postmaster;
	wait_until('the postmaster stops', sub { _process_status($postmaster) =~ /^State:\s+T/m });
	my @children =
	  grep { _process_status($_) =~ /^PPid:\s+$postmaster$/m } map { /(\d+)/ } glob '/proc/[0-9]*';
	kill 'STOP', @children;
	kill 'KILL', @children;
	$self->kill9;
	wait_until("process $_ ends", sub { _process_status($_) !~ /^State:\s+[^Z]/m })
	  for $postmaster, @children;

	# A postmaster that init has yet to reap would seem to hold its locks.
	unlink $self->data_dir . '/postmaster.pid', $self->host . '/.s.PGSQL.' . $self->port . '.lock';
	return;
}

sub _process_status
{
	my ($pid) = @_;
	return eval { slurp_file("/proc/$pid/status") } // q{};
}

# Sets the clock's offset from the true time, and checks that a running server sees it.
sub set_clock
{
	my ($self, $offset) = @_;
	$self->_clock->set_offset($offset);
	$self->assert_clock if $self->_is_running;
	return;
}

# Moves the clock from where it is, by a number of seconds.
sub step_clock
{
	my ($self, $seconds) = @_;
	return $self->set_clock($self->_clock->offset + $seconds);
}

sub freeze_clock
{
	my ($self, $time) = @_;
	$self->_clock->freeze($time);
	croak "the clock did not stop at $time"
	  if $self->_is_running
	  && $self->sql("SELECT abs(extract(epoch FROM clock_timestamp() - '$time+00')) < 0.001") ne
	  't';
	return;
}

# libfaketime falls back to the true time in silence, which would make a clock test check nothing.
sub assert_clock
{
	my ($self)  = @_;
	my $session = $self->session;
	my $before  = time;
	my $seen    = $session->value('SELECT extract(epoch FROM clock_timestamp())');
	my $true    = $seen - $self->_clock->offset;
	croak sprintf 'the clock of %s is %.3f s from where it was set', $self->name, $true - $before
	  if $true < $before - 0.0005 || $true > time + 0.0005;
	return;
}

sub _clock
{
	my ($self) = @_;
	return $self->{idgen_clock} // croak 'this node was made without the option "clock"';
}

sub _is_running
{
	my ($self) = @_;
	return -e $self->data_dir . '/postmaster.pid';
}

# Returns a running copy made by pg_basebackup. Takes conf, clock and start, as new_node does.
sub new_clone
{
	my ($self, $name, %options) = @_;
	my $copy = ref($self)->_allocate($name, %options);
	$self->backup($name);
	$copy->init_from_backup($self, $name, has_streaming => $options{streaming});
	$copy->configure(synchronous_standby_names => q{}, %{ $options{conf} // {} });
	$copy->start if $options{start} // 1;
	return $copy;
}

# The same as a streaming standby. With synchronous => 1 it returns once the primary waits for it.
sub new_standby
{
	my ($self, $name, %options) = @_;
	my $standby = $self->new_clone($name, %options, streaming => 1);
	if ($options{synchronous})
	{
		$self->reconfigure(synchronous_standby_names => qq{"$name"});
		$self->wait_for(
			"SELECT count(*) = 1 FROM pg_stat_replication
			WHERE application_name = '$name' AND sync_state = 'sync' AND state = 'streaming'"
		);
	}
	return $standby;
}

1;
