package Idgen::MySQL;

# A throwaway server with idgen installed: the MySQL under the prefix in IDGEN_MYSQL, or else the
# system's MariaDB. Its database "test" has a table "numbers" of 100,000 rows.
use strict;
use warnings;

use Carp       qw(croak);
use Cwd        qw(abs_path);
use Exporter   qw(import);
use Fcntl      qw(LOCK_EX);
use File::Temp qw(tempdir);
use IPC::Run   ();
use POSIX      qw(WNOHANG);

use Idgen::Clock;
use Idgen::Daemon;
use Idgen::MySQL::Session;
use Idgen::Wait qw(wait_until);
use PostgreSQL::Test::Cluster;

our @EXPORT_OK = qw(is_mariadb listening setting);

my $PREFIX  = $ENV{IDGEN_MYSQL};
my $FLAVOUR = $PREFIX ? 'mysql' : 'mariadb';
my $servers = 0;

my %COMMON = (
	'innodb-buffer-pool-size' => '32M',
	'secure-file-priv'        => q{},
	'local-infile'            => 1,
	'log-bin'                 => 'binlog',
	'relay-log'               => 'relay',
	'character-set-server'    => 'utf8mb4',
	'innodb-use-native-aio'   => 0,
	'bind-address'            => '127.0.0.1',
	'plugin-dir'              => abs_path("build/$FLAVOUR"),
	$PREFIX
	? (
		mysqlx                     => 'OFF',
		'innodb-redo-log-capacity' => '8M',
		'innodb-doublewrite'       => 'OFF',
		'tls-version'              => q{},
		'auto-generate-certs'      => 'OFF',
		'performance-schema'       => 'OFF'
	  )
	: ('innodb-log-file-size' => '8M')
);

sub is_mariadb { return !$PREFIX }

# The name of one of idgen's system or status variables.
sub setting
{
	my ($name) = @_;
	return $PREFIX ? "idgen.$name" : "idgen_$name";
}

sub _program
{
	my ($mariadb, $mysql) = @_;
	return $PREFIX ? "$PREFIX/bin/$mysql" : $mariadb;
}

sub _run
{
	my ($command, $input) = @_;
	my ($output, $errors);
	IPC::Run::run($command, '<', \($input // q{}), '>', \$output, '2>', \$errors)
	  or croak "@{$command} failed: $errors";
	return $output;
}

# Runs any program, and returns its output.
sub output
{
	my ($self, @command) = @_;
	return _run(\@command);
}

# Options: options (the server's), settings (idgen's), and one of clock (an offset; see Idgen::Clock),
# disk (the variables of test/preload/disk.c) and preload (another library there). With library, a
# directory of another build, the server starts without idgen installed. With data, a function, that
# makes the data directory whose path it is given. A bare one has the server's default options,
# but for its paths and InnoDB's.
sub new
{
	my ($class, $name, %given) = @_;
	my $self = $class->_define($name, %given);
	my $data = $given{data} // sub { _run([ 'cp', '-a', _template(), @_ ]) };
	$data->("$self->{directory}/data");
	return $self->start if !$given{library};
	$self->start->script('uninstall');
	$self->sql->run('DROP DATABASE idgen',
		$PREFIX ? 'RESET ' . $self->_binary_logs : 'RESET MASTER');
	return $self->replace_library($given{library}, 'idgen.incarnation');
}

sub _binary_logs
{
	my ($self) = @_;
	return $self->sql->value('SELECT VERSION()') =~ /^8[.]0/ ? 'MASTER' : 'BINARY LOGS AND GTIDS';
}

# Restarts the server with the modules in that directory, or else with this tree's. Files of the data
# directory that are named are removed meanwhile.
sub replace_library
{
	my ($self, $directory, @files) = @_;
	$self->stop;
	unlink map { "$self->{directory}/data/$_" } @files;
	_run(
		[
			'cp', glob(($directory // $COMMON{'plugin-dir'}) . '/*.so'),
			"$self->{directory}/plugins"
		]
	);
	return $self->start;
}

# Makes this server a replica of one that listens on a port, from its first log or the one given.
sub follow
{
	my ($self, $primary, $log) = @_;
	my ($source, $copy) = is_mariadb ? qw(master slave) : qw(source replica);
	$primary->session->run(
		'SET sql_log_bin = 0',
		q{CREATE USER IF NOT EXISTS copier@'127.0.0.1'},
		q{GRANT REPLICATION SLAVE ON *.* TO copier@'127.0.0.1'}
	);
	$self->sql->run(
		  (is_mariadb ? 'CHANGE MASTER' : 'CHANGE REPLICATION SOURCE')
		. " TO ${source}_host = '127.0.0.1', ${source}_port = $primary->{options}{port},"
		  . " ${source}_user = 'copier', ${source}_ssl = 0"
		  . ($log ? ", ${source}_log_file = '$log', ${source}_log_pos = 4" : q{}),
		"START $copy"
	);
	return $self;
}

# Waits until this replica has applied all that its primary has logged.
sub catch_up
{
	my ($self, $primary) = @_;
	my ($log, $position) = @{ ($primary->sql->rows('SHOW BINARY LOGS'))[-1] };
	my $source = is_mariadb ? 'master' : 'source';
	my $events = $self->sql->value("SELECT ${source}_pos_wait('$log', $position, 180)");
	croak "replication has stopped: see $self->{name}.log" if ($events // -1) < 0;
	return $self;
}

# The options with which a server listens on a free port of the loopback address.
sub listening
{
	return ('skip-networking' => 0, port => PostgreSQL::Test::Cluster::get_free_port());
}

sub _define
{
	my ($class, $name, %given) = @_;
	my $directory = tempdir('my.XXXX', TMPDIR => 1);
	my %id        = $given{bare} ? () : ('server-id' => ++$servers);
	my $self      = bless {
		directory => $directory,
		name      => $name,
		options   => { %id, 'skip-networking' => 1, %{ $given{options} // {} } },
		settings  => $given{settings} // {},
		disk      => $given{disk},
		preload   => $given{preload},
		bare      => $given{bare},
	}, $class;
	$self->{clock} = Idgen::Clock->new("$directory/clock", $given{clock}) if defined $given{clock};

	# A directory of its own, so that it can hold the server's plugins beside idgen.
	mkdir "$directory/plugins";
	my $bundled = $PREFIX ? "$PREFIX/lib/plugin" : '/usr/lib/mysql/plugin';
	_run([ 'cp', glob("$COMMON{'plugin-dir'}/*.so"), "$directory/plugins" ]);
	symlink $_, "$directory/plugins/" . s{.*/}{}r
	  for glob "$bundled/{semisync_,group_repl,mysql_clone,component_reference_cache}*.so";
	return $self;
}

# Initialising takes seconds, so the tests of a run copy one data directory.
sub _template
{
	my $template = "$ENV{TMPDIR}/template-" . ($PREFIX || $FLAVOUR) =~ s{.*/}{}r;
	open my $lock, '>', "$template.lock" or croak "could not create $template.lock: $!";
	flock $lock, LOCK_EX;
	_initialise($template) if !-d $template;
	close $lock or croak "could not close $template.lock: $!";
	return $template;
}

sub _initialise
{
	my ($template) = @_;
	my $self = __PACKAGE__->_define('template',
		options =>
		  { 'log-bin' => undef, 'skip-log-bin' => undef, 'character-set-server' => 'latin1' });
	my @options =
	  ('--no-defaults', "--datadir=$self->{directory}/data", "--tmpdir=$self->{directory}");
	_run(
		$PREFIX
		? [
			"$PREFIX/bin/mysqld",       @options,
			'--initialize-insecure',    '--innodb-redo-log-capacity=8M',
			'--innodb-doublewrite=OFF', '--innodb-flush-log-at-trx-commit=0',
			'--auto-generate-certs=OFF'
		  ]
		: [
			'mariadb-install-db',                       @options,
			'--auth-root-authentication-method=normal', '--skip-test-db',
			'--innodb-log-file-size=8M'
		]
	);
	$self->start->script('install');
	$self->session->run(
		'CREATE DATABASE test CHARACTER SET utf8mb4',
		'USE test',
		'CREATE TABLE digits (d INT PRIMARY KEY)',
		'INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)',
		'CREATE TABLE numbers (n INT PRIMARY KEY)',
		'INSERT INTO numbers SELECT a.d + 10 * (b.d + 10 * (c.d + 10 * (d.d + 10 * e.d)))'
		  . ' FROM digits a, digits b, digits c, digits d, digits e ORDER BY 1'
	);
	$self->stop;
	unlink map { "$self->{directory}/data/$_" } qw(auto.cnf idgen.incarnation);
	rename "$self->{directory}/data", $template or croak "could not create $template: $!";
	return;
}

# Settings given here stay for later starts; undef takes one away.
sub start
{
	my ($self, %settings) = @_;
	$self->{settings} = { %{ $self->{settings} }, %settings };
	my %options = (
		$self->{bare} ? %COMMON{ grep { /^(?:innodb|mysqlx)/ } keys %COMMON } : %COMMON,
		datadir      => "$self->{directory}/data",
		tmpdir       => $self->{directory},
		socket       => "$self->{directory}/socket",
		'plugin-dir' => "$self->{directory}/plugins",
		%{ $self->{options} },
		map    { 'loose-' . setting($_) => $self->{settings}{$_} }
		  grep { defined $self->{settings}{$_} } keys %{ $self->{settings} }
	);
	my $file  = "$self->{directory}/my.cnf";
	my @lines = map { defined $options{$_} ? qq{$_ = "$options{$_}"} : $_ } sort keys %options;
	_run([ 'tee', $file ], join "\n", '[mysqld]', @lines, q{});

	# libfaketime's "fix" ends each wait on the monotonic clock at once, so that idle threads spin.
	my %environment =
		$self->{clock}   ? ($self->{clock}->environment, FAKETIME_FORCE_MONOTONIC_FIX => 0)
	  : $self->{disk}    ? (LD_PRELOAD => abs_path('build/preload/disk.so'), %{ $self->{disk} })
	  : $self->{preload} ? (LD_PRELOAD => abs_path("build/preload/$self->{preload}.so"))
	  :                    ();
	$self->{daemon} = Idgen::Daemon->new(
		$self->{name}, 'env',
		(map { "$_=$environment{$_}" } keys %environment),
		_program('/usr/sbin/mariadbd', 'mysqld'),
		"--defaults-file=$file"
	);
	$self->{session} =
	  $self->{daemon}->await(sub { Idgen::MySQL::Session->new("$self->{directory}/socket") });
	return $self;
}

# Shuts the server down, and returns its wait status.
sub stop
{
	my ($self) = @_;
	my $status;
	delete $self->{session};    # MySQL gives an open one two seconds
	$self->{daemon}->signal('TERM');
	wait_until('the server has stopped',
		sub { waitpid($self->{daemon}->pid, WNOHANG) && defined($status = $?) });
	$self->crash;
	return $status;
}

sub crash
{
	my ($self) = @_;
	delete($self->{daemon})->stop;
	return $self;
}

sub session
{
	my ($self, $user) = @_;
	return Idgen::MySQL::Session->new("$self->{directory}/socket", $user)
	  // croak "could not connect: $DBI::errstr";
}

# The server's own session, which lasts until it stops.
sub sql
{
	my ($self) = @_;
	return $self->{session};
}

# Feeds text to the command-line client, and returns its output.
sub client
{
	my ($self, $input, @options) = @_;
	return _run([ _program('mariadb', 'mysql'), $self->_client_options, '-Nr', @options ], $input);
}

# The rows that a procedure returns, each as an array.
sub call
{
	my ($self, $procedure, @options) = @_;
	return map { [ split /\t/ ] } split /\n/, $self->client("CALL idgen.$procedure", @options);
}

# Runs the statements of adopt_sql for a column of the database "test", and returns them.
sub adopt
{
	my ($self, @arguments) = @_;
	my $list = join ', ', map { $self->sql->quote($_) } 'test', @arguments[ 0 .. 3 ];
	utf8::encode($list);
	my $statements = $self->client("CALL idgen.adopt_sql($list)");
	$self->client($statements);
	return $statements;
}

# What the health check finds, each as "code object".
sub findings
{
	my ($self) = @_;
	return [ map { "$_->[1] $_->[2]" } $self->call('health_check()') ];
}

# Runs the fix of each finding with that code, and then the statements that a fix returns.
sub mend
{
	my ($self, $code) = @_;
	for my $fix (map { $_->[4] } grep { $_->[1] eq $code } $self->call('health_check()'))
	{
		my $output = $self->client($fix);
		$self->client($output) if $fix =~ /adopt_sql/;
	}
	return $self;
}

# A value of the view idgen.segments.
sub segment
{
	my ($self, $tag, $column) = @_;
	return $self->sql->value("SELECT $column FROM idgen.segments WHERE tag = '$tag'");
}

sub _client_options
{
	my ($self) = @_;
	return (
		'--no-defaults',                   '--user=root',
		'--default-character-set=utf8mb4', "--socket=$self->{directory}/socket"
	);
}

# Runs the install or the uninstall script.
sub script
{
	my ($self, $name) = @_;
	return $self->client(_run([ 'cat', "build/$FLAVOUR/$name.sql" ]));
}

# The arguments are databases, and options of the dump program.
sub dump_databases
{
	my ($self, @databases) = @_;
	return _run(
		[
			_program('mariadb-dump', 'mysqldump'), $self->_client_options,
			'--single-transaction',                $PREFIX ? '--set-gtid-purged=OFF' : (),
			'--databases',                         @databases
		]
	);
}

# Copies the data directory of the running server with its own tool: mariabackup or CLONE.
sub back_up
{
	my ($self, $target) = @_;
	my @tool = (qw(mariabackup --no-defaults), "--target-dir=$target");
	return $self->sql->run("CLONE LOCAL DATA DIRECTORY '$target'") if !is_mariadb;
	_run([ @tool, qw(--backup --user=root), "--socket=$self->{directory}/socket" ]);
	_run([ @tool, '--prepare' ]);
	return;
}

# Changes idgen's settings with SET GLOBAL.
sub configure
{
	my ($self, %settings) = @_;
	for my $name (sort keys %settings)
	{
		my $value = $settings{$name};
		$value = $self->sql->quote($value) if $value !~ /^(?:-?\d+|DEFAULT)$/;
		$self->sql->run('SET GLOBAL ' . setting($name) . " = $value");
	}
	return $self;
}

# Runs a statement, with little patience, until it times out in reserving a batch. On a loaded
# machine it may time out sooner, in reading the tag. Returns the error.
sub await_timeout
{
	my ($self, $statement) = @_;
	my $error;
	$self->configure(max_wait => 200);
	wait_until('a draw ends otherwise than in a slow read',
		sub { ($error = $self->sql->error($statement)) !~ /^1205: idgen: could not read/ });
	$self->configure(max_wait => 600_000);
	return $error;
}

sub status
{
	my ($self, $name) = @_;
	return ($self->sql->row(q{SHOW GLOBAL STATUS LIKE '} . setting($name) . q{'}))[1];
}

# Creates a table whose key "id" comes from a generator, in this server's way, and a column "n".
sub create_table
{
	my ($self, $table, $generator, $tag) = @_;
	my $type = $generator =~ /bin/ ? 'BINARY(16)' : $generator =~ /uuid/ ? 'CHAR(36)' : 'BIGINT';
	my $argument = defined $tag    ? $self->sql->quote($tag) : undef;
	my $default =
	  $PREFIX ? ($type eq 'BIGINT' ? 0 : q{''}) : "idgen_$generator(" . ($argument // q{}) . ')';
	$self->sql->run("CREATE TABLE $table (id $type PRIMARY KEY DEFAULT $default, n INT)");
	return if !$PREFIX;

	# For a tag, trigger_sql would also create and advance it.
	$self->sql->run(
		defined $tag
		? "CREATE TRIGGER idgen_${table}_id BEFORE INSERT ON $table FOR EACH ROW SET NEW.id = IF(NEW.id <> 0, NEW.id, idgen_segment($argument))"
		: $self->sql->value("SELECT idgen.trigger_sql('test', '$table', 'id', '$generator', NULL)")
	);
	return;
}

# Creates a tag; the pairs are further columns.
sub create_tag
{
	my ($self, $tag, %columns) = @_;
	%columns = (biz_tag => $self->sql->quote($tag), max_id => 1, step => 1000, %columns);
	$self->sql->run('INSERT INTO idgen.leaf_alloc (`'
		  . join('`, `', keys %columns)
		  . '`) VALUES ('
		  . join(', ', values %columns)
		  . ')');
	return;
}

sub max_id
{
	my ($self, $tag) = @_;
	return $self->sql->value("SELECT max_id FROM idgen.leaf_alloc WHERE biz_tag = '$tag'");
}

# Runs the clock at an offset, and makes sure that the server sees it.
sub set_clock
{
	my ($self, $offset) = @_;
	$self->{clock}->set_offset($offset);
	return $self if !$self->{daemon};
	my ($before, $seen, $after) = (time, $self->sql->value('SELECT UNIX_TIMESTAMP()'), time);
	$seen -= $self->{clock}->offset;
	croak 'the server ignores the faked clock' if $seen < $before - 2 || $seen > $after + 2;
	return $self;
}

sub directory
{
	my ($self) = @_;
	return $self->{directory};
}

sub log_text
{
	my ($self) = @_;
	return _run([ 'cat', "$ENV{TESTLOGDIR}/$self->{name}.log" ]);
}

1;
