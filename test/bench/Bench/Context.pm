# What the sections of a run share: its scale, its main server and the generators to compare.
package Bench::Context;

use strict;
use warnings;

use Bench::Rounds qw(seconds_of);
use Carp          qw(croak);
use File::Find    qw(find);
use Idgen::Test;
use IPC::Run                qw(run);
use List::Util              qw(max);
use POSIX                   qw(ceil strftime);
use PostgreSQL::Test::Utils qw(slurp_file);

# Durable, and large enough that no checkpoint starts within a measurement.
my %SETTINGS = (
	'idgen.node_id'          => 1,
	'snowflake.node'         => 1,
	autovacuum               => 'off',
	checkpoint_timeout       => '1h',
	fsync                    => 'on',
	jit                      => 'off',
	max_connections          => 100,
	max_wal_size             => '8GB',
	shared_buffers           => '1GB',
	shared_preload_libraries => 'idgen',
	wal_buffers              => '64MB',
);

sub new
{
	my ($class, $scale, $rivals) = @_;
	_stage($rivals) if $rivals;
	my $self = bless { scale => $scale, temporary => [] }, $class;
	$self->{server} = new_node('main', initdb => [], conf => \%SETTINGS);
	$self->session->run(
		q{CREATE SEQUENCE plain; CREATE SEQUENCE batched; SELECT idgen_create_segment('bench');
		CREATE SCHEMA served; CREATE SEQUENCE served.sequence; CALL idgen_adopt_schema('served')}
	);
	$self->{server}->sql('CREATE DATABASE without_idgen');
	$self->plain_session->run('CREATE SEQUENCE plain; CREATE SEQUENCE cached CACHE 1000');
	my $query =
	  q{SELECT name FROM pg_available_extensions WHERE name IN ('snowflake', 'pg_uuidv7')};

	for my $name ($self->session->column($query))
	{
		$self->session->run("CREATE EXTENSION $name");
		$self->{extensions}{$name} =
		  $self->session->value('SELECT extversion FROM pg_extension WHERE extname = $1', $name);
	}
	return $self;
}

sub output_of
{
	my (@command) = @_;
	my ($output, $errors);
	run(\@command, '>', \$output, '2>', \$errors) or croak "@command failed: $errors";
	return $output =~ s/\n\z//r;
}

# Adds the extensions under a directory to the sandbox's private installation.
sub _stage
{
	my ($directory) = @_;
	croak "$directory is not a directory that the sandbox can read" if !-d $directory || !-r _;
	my ($libraries, $share) = split /\n/, output_of(qw(pg_config --pkglibdir --sharedir));
	my $link = sub {
		symlink $File::Find::name, "$libraries/$_"       if /[.]so\z/;
		symlink $File::Find::name, "$share/extension/$_" if /[.](?:control|sql)\z/;
	};
	find($link, $directory);
	return;
}

sub server
{
	my ($self) = @_;
	return $self->{server};
}

sub session
{
	my ($self) = @_;
	return $self->{session} //= $self->{server}->session;
}

# Where idgen is not installed, nextval is the server's own.
sub plain_session
{
	my ($self) = @_;
	return $self->{plain_session} //= $self->{server}->session(dbname => 'without_idgen');
}

# Another server, which lasts until the end of the section.
sub new_server
{
	my ($self, $name, %settings) = @_;
	%settings = (%SETTINGS, shared_buffers => '128MB', %settings);
	my $server = new_node($name, conf => \%settings);
	push $self->{temporary}->@*, $server;
	return $server;
}

sub tidy_up
{
	my ($self) = @_;
	for my $server (splice $self->{temporary}->@*)
	{
		$server->teardown_node;
		$server->clean_node;
	}
	return;
}

sub version
{
	my ($self) = @_;
	return $self->{server}->pg_version->major;
}

sub has
{
	my ($self, $extension) = @_;
	return exists $self->{extensions}{$extension};
}

# A number of rows or seconds at this run's scale.
sub scaled
{
	my ($self, $amount) = @_;
	return ceil($amount * $self->{scale});
}

sub rounds
{
	my ($self, $full) = @_;
	return $self->{scale} < 1 ? max(2, $self->scaled($full)) : $full;
}

sub bulk_query
{
	my ($self, $call) = @_;
	return sprintf 'SELECT count(%s) FROM (SELECT generate_series(1, %d)) g', $call,
	  $self->scaled(500_000);
}

# Returns a function that gives the nanoseconds a row of the bulk query, once that has warmed up.
sub bulk_timer
{
	my ($self, $call, $session) = @_;
	$session //= $self->session;
	return $self->row_timer($self->bulk_query($call), $self->scaled(500_000), $session);
}

sub row_timer
{
	my ($self, $query, $rows, $session) = @_;
	$session //= $self->session;
	my $timer = sub {
		my $count;
		my $seconds = seconds_of(sub { $count = $session->value($query) });
		croak "$query counted $count rows" if $count != $rows;
		return $seconds * 1e9 / $rows;
	};
	$timer->();
	return $timer;
}

# Runs one statement in each session, all at once.
sub together
{
	my ($sessions, @statements) = @_;
	$sessions->[$_]->dbh->do($statements[$_], { pg_async => DBD::Pg::PG_ASYNC() })
	  for keys @statements;
	$_->dbh->pg_result for @$sessions;
	return;
}

# Runs one prepared statement over and over on the main server, and returns pgbench's summary.
sub pgbench
{
	my ($self, $statement, @options) = @_;
	my $script = File::Temp->new;
	print {$script} "$statement\n";
	close $script or croak "could not write $script: $!";
	return output_of(qw(pgbench --no-vacuum --protocol=prepared),
		"--file=$script", @options, $self->{server}->connstr('postgres'));
}

sub cores
{
	my ($self) = @_;
	return $self->{cores} //= output_of('nproc');
}

# Keeps a chart for the end of the run. Returns the name of its file.
sub chart
{
	my ($self, $name, $svg) = @_;
	$self->{charts}{"$name.svg"} = $svg;
	return "$name.svg";
}

sub charts
{
	my ($self) = @_;
	return %{ $self->{charts} // {} };
}

sub heading
{
	my ($self)   = @_;
	my $cpu      = slurp_file('/proc/cpuinfo');
	my ($model)  = $cpu                        =~ /^model name\s*: (.*)/m;
	my ($family) = $cpu                        =~ /^cpu family\s*: (.*)/m;
	my ($memory) = slurp_file('/proc/meminfo') =~ /^MemTotal:\s*(\d+)/m;
	my @rivals   = map { "`$_` $self->{extensions}{$_}" } sort keys $self->{extensions}->%*;
	return
	  sprintf "## PostgreSQL %s\n\n%s%s, %d %scores, %.0f GB, %s, %s.\n%s. Measured on %s%s.\n\n",
	  $self->version, $model // 'Unnamed processor', $family ? " (family $family)" : q{},
	  $self->cores, $cpu =~ /\bhypervisor\b/ ? 'virtual ' : q{}, $memory / 2**20,
	  output_of(qw(uname --kernel-name --machine)),
	  output_of(qw(findmnt --noheadings --output=FSTYPE --target), $self->{server}->data_dir),
	  join(', ', output_of(qw(pg_config --version)), @rivals), strftime('%F', gmtime),
	  $self->{scale} == 1 ? q{} : " at a scale of $self->{scale}, so the targets do not apply";
}

1;
