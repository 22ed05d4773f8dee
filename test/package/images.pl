# Each image that IMAGES names a base for runs the manual's first example, and a container that is
# replaced on its volume is no copy. It needs a container engine, so it runs outside the sandbox.
use strict;
use warnings;

use lib 'test/lib';

use Carp          qw(croak);
use File::Temp    qw(tempdir);
use Idgen::Manual qw(sql_blocks);
use Idgen::Wait   qw(wait_until);
use IPC::Run      qw(run);
use Test::More;

my $NAME = "idgen-test-$$";

# A restart wastes a few batches at most, and a copy jumps by a share of 2^53.
my $MOST_WASTE = 10**5;
my $LEAST_JUMP = 10**9;

# Clients use TCP, on which the entry points' temporary servers do not listen.
my %KINDS = (
	postgres => {
		page    => 'README.md',
		data    => '/var/lib/postgresql/data',
		options =>
		  [qw(--env POSTGRES_HOST_AUTH_METHOD=trust --env PGDATA=/var/lib/postgresql/data/db)],
		client => [qw(psql --host=127.0.0.1 --username=postgres -qAt --set=ON_ERROR_STOP=on)],
	},
	map {
		$_ => {
			page    => 'docs/mysql.md',
			data    => '/var/lib/mysql',
			options => [qw(--env MYSQL_ALLOW_EMPTY_PASSWORD=yes --env MYSQL_DATABASE=shop)],
			client  => [ $_, qw(--host=127.0.0.1 --user=root -NB shop) ],
		}
	} qw(mariadb mysql)
);

my $kind;

# Runs the engine with some input, and returns its output, or undef if it failed. $@ has its errors.
sub attempt
{
	my ($input, @arguments) = @_;
	my $succeeded =
	  run([ $ENV{DOCKER}, @arguments ], '<', \$input, '>', \my $output, '2>', \my $errors);
	$@ = $errors;    ## no critic (RequireLocalizedPunctuationVars)
	return $succeeded ? $output =~ s/\n\z//r : undef;
}

sub docker
{
	my (@arguments) = @_;
	return attempt(q{}, @arguments) // croak "$ENV{DOCKER} @arguments failed: $@";
}

sub try_sql
{
	my ($sql) = @_;
	return attempt($sql, 'exec', '--interactive', $NAME, @{ $kind->{client} });
}

sub sql
{
	my ($sql) = @_;
	return try_sql($sql) // croak "$sql failed: $@";
}

# Starts a container on a volume. The arguments are more options, the image and its command.
sub start
{
	my ($volume, @arguments) = @_;
	docker(qw(run --detach --network=none --name),
		$NAME, '--volume', "$NAME-$volume:$kind->{data}", @{ $kind->{options} }, @arguments);
	wait_until(
		'the server answers',
		sub {
			return 1 if try_sql('SELECT 1');
			return 0 if docker(qw(inspect --format {{.State.Running}}), $NAME) eq 'true';
			croak "the container has stopped:\n", docker('logs', $NAME), $@;
		}
	);
	return;
}

sub remove_container
{
	my (@how) = @_;
	docker(@how,             $NAME);
	docker('wait',           $NAME);
	docker(qw(rm --volumes), $NAME);
	return;
}

sub stop { return remove_container(qw(stop -t 120)) }

sub clean_up
{
	attempt(q{}, 'kill',                   $NAME);
	attempt(q{}, qw(rm --force --volumes), $NAME);
	attempt(q{}, qw(volume rm),            "$NAME-$_") for qw(first second);
	return;
}

END
{
	local $? = $?;
	clean_up();
}

sub draw
{
	return {
		tag  => sql(q{SELECT idgen_segment('order')}),
		node => sql('SELECT (idgen_snowflake() >> 12) & 1023')
	};
}

sub runs_first_example
{
	my ($image)   = @_;
	my ($example) = sql_blocks($kind->{page});
	ok(defined try_sql($example->{sql}), "$image runs the first example of $kind->{page}")
	  or diag($@);

	my $libraries = docker('exec', $NAME, 'sh', '-c',
		'for module in $(find / -xdev -name "idgen_*.so"; find /extensions -name "idgen_*.so"); do ldd "$module"; done 2>&1; true'
	);
	like($libraries, qr/libpq/, 'it has modules for coordinators');
	unlike($libraries, qr/=> not found|Error loading/, 'and the libraries that they need');
	return;
}

sub tells_a_restart_from_a_copy
{
	my ($image) = @_;
	my $before = draw();
	for my $how ([qw(stop -t 120)], ['kill'])
	{
		remove_container(@{$how});
		start('first', $image);
		my $after = draw();
		cmp_ok($after->{tag}, '>', $before->{tag},
			"in a new container after a $how->[0], a tag rises");
		cmp_ok($after->{tag}, '<', $MOST_WASTE, 'with no jump');
		is($after->{node}, $before->{node}, 'and the node id is the same');
		$before = $after;
	}
	stop();

	docker(
		qw(run --rm --network=none --entrypoint cp),
		(map { ('--volume', "$NAME-$_:/$_") } qw(first second)),
		$image, qw(-a /first/. /second)
	);
	start('second', $image);
	my $copy = draw();
	cmp_ok($copy->{tag}, '>', $LEAST_JUMP, 'on a copy of the volume, the tag jumps');
	isnt($copy->{node}, $before->{node}, 'and the node id is another');
	stop();
	return;
}

sub readable_directory
{
	my $directory = tempdir(CLEANUP => 1);
	chmod oct(755), $directory;
	return $directory;
}

# Returns the options that mount a directory with one script over the image's own.
sub with_script
{
	my ($sql) = @_;
	my $directory = readable_directory();
	run([ 'install', '-m', '644', '/dev/stdin', "$directory/00.sql" ], '<', \$sql)
	  or croak 'no script';
	return ('--volume', "$directory:/docker-entrypoint-initdb.d:ro");
}

sub test_server_image
{
	my ($name, $image) = @_;
	if ($name eq 'postgres')
	{
		start('first', $image);
	}
	else
	{
		start('first', with_script('CREATE TABLE early SELECT idgen_uuid() AS id;'),
			$image, '--log-bin=binlog');
		is(sql('SELECT count(*) FROM early'),
			1, "$image installs idgen before the user's scripts run");
		unlike(
			join(q{},
				map { sql("SHOW BINLOG EVENTS IN '$_'") } sql('SHOW BINARY LOGS') =~ /^(\S+)/mg),
			qr/leaf_alloc/,
			'and keeps that out of the binary log'
		);
		ok(defined try_sql("source /usr/share/idgen/$name/install.sql"),
			'its script runs again, as for an upgrade')
		  or diag($@);
	}
	runs_first_example($image);
	tells_a_restart_from_a_copy($image);
	return;
}

# Mounts the image's files into the unchanged base, with the settings that CloudNativePG gives it.
sub test_extension_image
{
	my ($base, $image) = @_;
	my $files = readable_directory();
	docker('create', '--name', $NAME, $image, 'none');
	run([ $ENV{DOCKER}, 'export', $NAME ], q{|}, [ 'tar', '-xC', $files ])
	  or croak "could not unpack $image";
	docker('rm', $NAME);
	ok(-s "$files/$_", "$image has $_")
	  for qw(lib/idgen.so share/extension/idgen.control licenses/idgen/LICENSE);

	start(
		'first',
		'--volume',
		"$files:/extensions/idgen:ro",
		qw(--env LD_LIBRARY_PATH=/extensions/idgen/system),
		$base,
		'-c',
		'extension_control_path=$system:/extensions/idgen/share',
		'-c',
		'dynamic_library_path=$libdir:/extensions/idgen/lib'
	);
	runs_first_example($image);
	sql(q{CREATE TABLE served (id serial); SELECT idgen_adopt('served', 'id', 'sequence')});
	is(sql('INSERT INTO served DEFAULT VALUES RETURNING id'),
		1, 'a new session draws from an adopted sequence');
	stop();
	return;
}

sub built
{
	my ($target, $base) = @_;
	my $succeeded = run([ 'make', $target, "BASE=$base", "DOCKER=$ENV{DOCKER}" ], '>&', \my $log);
	return ok($succeeded, "make $target BASE=$base") || diag(substr $log, -3000) && 0;
}

for my $base (split q{ }, $ENV{IMAGES})
{
	my ($name, $tag) = $base =~ m{([^/:]+):([^/]+)\z} or croak "$base has no tag";
	$kind = $KINDS{$name};
	test_server_image($name, "idgen-$name:$tag") if built('image', $base);
	clean_up();

	# The servers of CloudNativePG are Debian's, and take such images from version 18.
	next if $name ne 'postgres' || $tag =~ /alpine|^1[4-7]/;
	test_extension_image($base, "idgen-extension:$tag") if built('extension-image', $base);
	clean_up();
}
done_testing();
