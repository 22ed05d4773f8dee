# test/tools/need leaves an installed server as it is. The real apt and dpkg run here, on a private
# root and a repository of empty packages.
use strict;
use warnings;

use Cwd        qw(abs_path);
use File::Path qw(make_path);
use File::Temp qw(tempdir);
use IPC::Run   qw(run);
use Test::More;

my $root = abs_path(tempdir('apt.XXXX', TMPDIR => 1));
make_path(map { "$root/$_" }
	  qw(repository etc/apt/apt.conf.d etc/apt/preferences.d var/lib/dpkg var/lib/apt/lists/partial var/cache/apt/archives/partial var/log/apt)
);
local @ENV{qw(APT_CONFIG DPKG_ROOT DPKG_FORCE PATH)} =
  ("$root/apt.conf", $root, 'not-root', "$ENV{PATH}:/usr/sbin:/sbin");
delete local @ENV{qw(IDGEN_REPLACE_SERVERS IDGEN_PROVIDED)};

sub write_file
{
	my ($path, $text) = @_;
	open my $file, '>', "$root/$path" or die "$path: $!\n";
	print {$file} $text;
	close $file or die "$path: $!\n";
	return;
}

sub output_of
{
	my (@command) = @_;
	my $output;
	run(\@command, '<', \undef, '>&', \$output) or die "@command failed: $output\n";
	return $output;
}

sub offer
{
	my ($name, $version, $source, $relation) = @_;
	my $fields =
		"Package: $name\nVersion: $version\nSource: $source\nArchitecture: all\n"
	  . "Maintainer: none\nDescription: empty\n"
	  . ($relation ? "$relation\n" : q{});
	my $deb = "${name}_$version.deb";
	make_path("$root/empty/DEBIAN");
	write_file('empty/DEBIAN/control', $fields);
	output_of('dpkg-deb', '--build', '--root-owner-group', "$root/empty", "$root/repository/$deb");
	my ($hash) = split q{ }, output_of('sha256sum', "$root/repository/$deb");
	return "${fields}Filename: ./$deb\nSHA256: $hash\nSize: " . (-s "$root/repository/$deb") . "\n";
}

sub version_of
{
	my ($package) = @_;
	run(
		[ 'dpkg-query', '--show', '--showformat=${Version}', $package ],
		'>',  \my $version,
		'2>', \my $ignored
	);
	return $version;
}

# Returns what need printed if it failed, and otherwise nothing.
sub refusal
{
	my (@packages) = @_;
	my $output;
	return run([ 'test/tools/need', @packages ], '<', \undef, '>&', \$output) ? q{} : $output;
}

write_file('apt.conf',
	qq{Dir "$root/"; Dir::State::status "$root/var/lib/dpkg/status"; DPkg::Options { "--log=/dev/null"; };\n}
);
write_file('etc/apt/sources.list', "deb [trusted=yes] file:$root/repository ./\n");
write_file('var/lib/dpkg/status',  q{});
write_file(
	'repository/Packages',
	join "\n",
	(
		map {
			(
				offer('postgresql-15',            $_, 'postgresql-15'),
				offer('postgresql-server-dev-15', $_, 'postgresql-15')
			)
		} qw(15.18 15.20)
	),
	offer('mariadb-server',      '10.11', 'mariadb', 'Conflicts: mysql-server'),
	offer('mysql-server',        '8.4',   'mysql'),
	offer('postgresql-15-extra', '1',     'extra', 'Depends: postgresql-15'),
	offer('postgresql-15-extra', '2',     'extra', 'Depends: postgresql-15 (>= 15.20)'),
	offer('addon',               '1',     'addon', 'Depends: postgresql-15 (>= 15.20)')
);
output_of('dpkg', '--log=/dev/null', '--install', "$root/repository/postgresql-15_15.18.deb");

is(refusal(qw(postgresql-15 postgresql-server-dev-15 mysql-server)),
	q{}, 'missing packages are installed');
is(version_of('postgresql-15'),            '15.18', 'the server keeps its version');
is(version_of('postgresql-server-dev-15'), '15.18', 'and gets the headers that match');
is(refusal('postgresql-15-extra'),         q{},     'an extension is installed');
is(version_of('postgresql-15-extra'),      '1',     'in the version that the server will do for');

output_of('dpkg', '--log=/dev/null', '--purge', qw(postgresql-15-extra postgresql-server-dev-15));
is(refusal(qw(postgresql-15-extra postgresql-server-dev-15)), q{}, 'both are installed at once');
is(version_of('postgresql-server-dev-15'), '15.18',                'and the headers still match');

like(
	refusal('addon'),
	qr/upgrade postgresql-15 15.18.*IDGEN_REPLACE_SERVERS=yes/s,
	'an upgrade that cannot be avoided needs consent'
);
like(refusal('mariadb-server'), qr/remove mysql-server 8.4/, 'and so does a removal');
is(join(q{ }, map { version_of($_) } qw(postgresql-15 mysql-server addon)),
	'15.18 8.4 ', 'nothing has changed');

local $ENV{IDGEN_REPLACE_SERVERS} = 'yes';
is(refusal('addon'),            q{},     'with consent it goes on');
is(version_of('postgresql-15'), '15.20', 'and upgrades the server');
ok(!-e "$root/usr/sbin/policy-rc.d", 'services may start again afterwards');

done_testing();
