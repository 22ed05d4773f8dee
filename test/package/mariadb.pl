# The Debian package of the MariaDB plugin works with nothing from the checkout.
use strict;
use warnings;

use Cwd         qw(abs_path);
use File::Temp  qw(tempdir);
use Idgen::Wait qw(wait_until);
use IPC::Run    qw(run start);
use Test::More;

my $deb  = abs_path((glob 'build/deb/mariadb-plugin-idgen_*.deb')[0]);
my $root = tempdir('deb.XXXX', TMPDIR => 1);
chdir $root or die "$root: $!\n";

sub output_of
{
	my (@command) = @_;
	run(\@command, '<', \undef, '>&', \my $output) or die "@command failed\n";
	return $output =~ s/\n\z//r;
}

my @options = ('--no-defaults', "--datadir=$root/data", '--innodb-log-file-size=8M');
my @client  = ('mariadb', '--no-defaults', "--socket=$root/socket", '--user=root', '-NB');
output_of('dpkg-deb', '--extract', $deb, $root);
output_of('mariadb-install-db', @options, '--auth-root-authentication-method=normal');
my $server = start(
	[
		'/usr/sbin/mariadbd',    @options,
		"--socket=$root/socket", '--skip-networking',
		"--plugin-dir=$root/usr/lib/mysql/plugin"
	],
	'>&',
	"$ENV{TESTLOGDIR}/mariadb.log"
);
wait_until('the server starts', sub { run([ @client, '-e', 'DO 1' ], '>&', \my $ignored) });

ok(run(\@client, '<', "$root/usr/share/idgen/mariadb/install.sql"),
	'the packaged script installs it');
is(
	output_of(
		@client, '-e',
		'CREATE TABLE test.orders (id BIGINT PRIMARY KEY DEFAULT (idgen_snowflake()));
		INSERT INTO test.orders VALUES (), (), ();
		SELECT count(*) FROM test.orders WHERE id > 0'
	),
	3,
	'a default gives each row an ID'
);
output_of(@client, '-e', 'SHUTDOWN');
$server->finish;

ok(-e "$root/usr/lib/mysql/plugin/idgen_$_.so", "it has the module for $_")
  for qw(postgresql mysql redis zookeeper);
my %field = map { $_ => output_of('dpkg-deb', '--field', $deb, $_) } qw(Depends Recommends);
like($field{Depends}, qr/mariadb-server/, 'it depends on its server');
unlike($field{Depends}, qr/libhiredis|libzookeeper|postgresql/, 'and on no coordinator');
like($field{Recommends}, qr/libhiredis/, 'whose client libraries it recommends');
ok(run([ qw(lintian --fail-on error), $deb ], '>&', \my $report), 'lintian finds no error in it');
note($report);

done_testing();
