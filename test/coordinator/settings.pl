# Coordinators that are set wrongly, or that this installation was built without.
use strict;
use warnings;

use File::Temp qw(tempdir);
use Idgen::Coordinator;
use Idgen::Fleet qw(fails_with findings keeps_secret password_file point);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $DRAW  = 'idgen_snowflake()';
my $redis = Idgen::Coordinator->new('redis');
my $place = '127.0.0.1:' . $redis->port;

# An installation of its own, since this one loses its drivers.
my $root = tempdir('XXXX', TMPDIR => 1);
my ($libraries, $share) = split /\n/, qx(pg_config --pkglibdir --sharedir);
chomp(my $prefix = qx(test/tools/copy-postgres $ENV{IDGEN_PG_CONFIG} $root));
my ($own_libraries, $own_share) = split /\n/, qx($prefix/bin/pg_config --pkglibdir --sharedir);
system_or_bail('cp', "$libraries/idgen.so",           $own_libraries);
system_or_bail('cp', glob("$share/extension/idgen*"), "$own_share/extension");

my $node =
  new_node('main', install_path => $prefix, conf => { shared_preload_libraries => 'idgen' });
unlike(
	scalar qx(ldd $own_libraries/idgen.so),
	qr/hiredis|zookeeper|libpq|mariadb/,
	'the library needs no client'
);
fails_with(
	$node, q{idgen_create_segment('order', shared_as => 'order')},
	'55000',
	'without a coordinator.*Set idgen.coordinator',
	'a tag cannot be shared without a coordinator'
);

my %package_of = (
	postgresql => 'libpq-dev',
	mysql      => 'libmariadb-dev',
	redis      => 'libhiredis-dev',
	zookeeper  => 'libzookeeper-mt-dev'
);
for my $kind (sort keys %package_of)
{
	point($node, "$kind://$place");
	fails_with(
		$node, $DRAW, '0A000',
		"needs package $package_of{$kind}",
		"a missing $kind driver names its package"
	);
}
system_or_bail('cp', glob("$libraries/idgen_*.so"), $own_libraries);

for my $url (
	"redis://:hunter2\@$place",                "zookeeper://idgen:hunter2\@$place",
	"postgresql://idgen:hunter2/x\@$place/db", "postgresql://$place/db?password=hunter2",
	'PASSWORD = hunter2',                      "idgen:hunter2\@$place"
  )
{
	point($node, $url);
	my $error = $node->session->error("SELECT $DRAW");
	is(
		"@{$error}{qw(sqlstate detail)}",
		"22023 The coordinator's URL holds a password.",
		"$url is refused"
	);
}

# PostgreSQL itself logs the new value of any setting at a reload.
keeps_secret($node, '^(?!.*changed to).*hunter', 'and idgen shows no password of a URL');

for my $case (
	[ "etcd://$place",                       undef, 'no known kind' ],
	[ "redis://$place/" . 0 x 2000,          undef, 'longer than 1023' ],
	[ "redis://$place/first",                undef, 'A Redis URL is' ],
	[ 'redis://127.0.0.1:65536',             undef, 'A Redis URL is' ],
	[ "redis://idgen\@$place",               undef, 'no password file' ],
	[ "zookeeper://idgen\@$place",           undef, 'both a user in the URL and a password file' ],
	[ "zookeeper://$place/a//b",             undef, 'A ZooKeeper URL is' ],
	[ "zookeeper://$place/a/../b",           undef, 'A ZooKeeper URL is' ],
	[ 'zookeeper://127.0.0.1',               undef, 'A ZooKeeper URL is' ],
	[ "mysql://$place/db",                   undef, 'A MySQL URL is' ],
	[ "mysql://idgen\@$place",               undef, 'A MySQL URL is' ],
	[ "mysql://idgen\@$place/db?sslmode=on", undef, 'Option "sslmode"' ],
	[ "redis://$place?replicas=all",         undef, 'replicas must be a number' ],
	[ "redis://$place?replica=1",            undef, 'but not "replica"' ],
	[ "redis://$place?cacert=/a",            undef, 'begins with rediss' ],
	[ "redis+sentinel://$place",             undef, 'A Sentinel URL is' ],
	[ "redis://$place",                      password_file('x' x 70_000), 'longer than 65534' ],
	[ "postgresql://$place/?ssl1",           undef,                       'URI query parameter' ],
	[ "redis://$place",                      "$root/missing",             'No such file' ],
	[ "redis://$place",                      password_file(q{}),          'is empty' ],
  )
{
	my ($url, $file, $cause) = @{$case};
	point($node, $url, $file);
	fails_with($node, $DRAW, '22023', $cause, sprintf '%.40s: %s', $url, $cause);
}

point($node, "redis://$place");
$node->sql(
	q{SELECT idgen_create_segment('order', step => 1, max_step => 1, prefetch => 1, shared_as => 'order');
	CREATE ROLE watcher LOGIN IN ROLE pg_monitor}
);
is($node->sql(q{SELECT idgen_segment('order')}), 1, 'a corrected setting needs only a reload');
$redis->command(qw(HSET idgen:counter.order text), 'v1 start=1 increment=2 max_value=9 lost=0');
is(
	$node->session(user => 'watcher')
	  ->value(q{SELECT code FROM idgen_check() WHERE object = 'order'}),
	'counter_differs',
	'the check shows pg_monitor a counter with other settings'
);
$redis->command(qw(HSET idgen:counter.order text v2));
fails_with($node, q{idgen_segment('order')}, 'XX001', 'cannot read',
	'a record of another format is an error');
point($node, q{});
is(
	findings($node),
	'error no_coordinator order',
	'the check shows a shared tag that has lost its coordinator'
);

done_testing();
