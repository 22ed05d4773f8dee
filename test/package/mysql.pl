# Each package of the MariaDB plugin, or of the MySQL component, runs the manual's first example.
use strict;
use warnings;

use lib 'test/mysql/lib', 'test/package/lib';

use Idgen::Manual qw(sql_blocks);
use Idgen::MySQL  qw(is_mariadb);
use Package       qw(in_directory install_rpm version);
use PostgreSQL::Test::Utils;
use Test::More;

my $version = version();
my ($flavour, $package) =
  is_mariadb ? qw(mariadb mariadb-plugin-idgen) : qw(mysql mysql-component-idgen);

# Returns the directory of plugins under that root.
sub works
{
	my ($name, $root) = @_;
	my ($plugins) = glob "$root/usr/lib*/mysql/plugin";
	my $server = Idgen::MySQL->new($name, library => $plugins);
	like($server->sql->error('SELECT idgen_snowflake()'),
		qr/./, "$name: the server starts without idgen");

	my ($example) = sql_blocks('docs/mysql.md');
	$server->client(slurp_file("$root/usr/share/idgen/$flavour/install.sql"));
	like($server->client($example->{sql}, 'test'),
		qr/\b\d{15,}\b/, "$name: the manual's first example runs");
	$server->client(slurp_file("$root/usr/share/idgen/$flavour/uninstall.sql"));
	like($server->sql->error('SELECT idgen_snowflake()'),
		qr/./, "$name: its other script removes it");
	$server->stop;
	return $plugins;
}

my ($deb) = glob "build/deb/${package}_${version}_*.deb";
my $root = PostgreSQL::Test::Utils::tempdir;
in_directory(q{.}, 'dpkg-deb', '--extract', $deb, $root);
my $plugins = works(deb => $root);

ok(-e "$plugins/idgen_$_.so", "it has the module for $_") for qw(postgresql mysql redis zookeeper);
my %field =
  map { $_ => in_directory(q{.}, 'dpkg-deb', '--field', $deb, $_) } qw(Depends Recommends);
like($field{Depends}, qr/libssl/, 'it depends on the libraries that it links');
unlike($field{Depends}, qr/libhiredis|libzookeeper|libpq/, "but on no coordinator's");
like($field{Recommends}, qr/libhiredis/, 'which it recommends');

if (!is_mariadb)
{
	$root = PostgreSQL::Test::Utils::tempdir;
	install_rpm((glob "build/rpm/RPMS/*/$package-$version-*.rpm")[0], $root);
	works(rpm => $root);
}

done_testing();
