# Each way of installing gives a working idgen, in a private PostgreSQL that had none before, and in
# one that runs the last release.
use strict;
use warnings;

use lib 'test/package/lib';

use Cwd qw(getcwd);
use Idgen::Test;
use JSON::PP qw(decode_json);
use Package  qw(bare_server in_directory installs_afresh version);
use PostgreSQL::Test::Utils;
use Test::More;

my $checkout  = getcwd;
my $pg_config = $ENV{IDGEN_PG_CONFIG};
my $version   = version();
my $archive   = "$checkout/idgen-$version.zip";
my ($deb)     = glob "$checkout/build/deb/postgresql-*-idgen_${version}_*.deb";

sub installs_over_last_release
{
	my ($name, $install)          = @_;
	my ($node, $directory, $root) = bare_server("${name}_over");
	my ($pkglibdir, $sharedir)    = split /\n/,
	  in_directory($checkout, $pg_config, qw(--pkglibdir --sharedir));
	in_directory($checkout, qw(cp -R), "$ENV{RELEASED_FILES}/lib/.",     "$root$pkglibdir");
	in_directory($checkout, qw(cp -R), "$ENV{RELEASED_FILES}/extension", "$root$sharedir");

	my %ledger    = map { $_ => new_ledger() } 'idgen_snowflake()', q{idgen_segment('order')};
	my $draw      = sub { $ledger{$_}->add($node->session->draw($_, 100)) for keys %ledger };
	my $installed = q{SELECT extversion FROM pg_extension WHERE extname = 'idgen'};
	$node->sql(q{CREATE EXTENSION idgen; SELECT idgen_create_segment('order')});
	is($node->sql($installed), $ENV{RELEASED_VERSION}, "$name: a server runs the last release");
	$draw->();
	$install->($directory, $root);
	$node->restart;
	$draw->();
	$node->sql('ALTER EXTENSION idgen UPDATE');
	$draw->();
	is($node->sql($installed), $version, "$name: it updates after a restart");
	$ledger{$_}->is_rising("$name: $_ rises throughout") for sort keys %ledger;
	$node->stop;
	return;
}

# Calls $install with a scratch directory and a root to install under; returns a running server.
sub installs
{
	my ($name, $install) = @_;
	installs_over_last_release($name, $install);
	return installs_afresh($name, $install);
}

installs(
	archive => sub {
		my ($directory, $root) = @_;

		# pgxn knows nothing of DESTDIR, and insists on some program to stand for sudo.
		in_directory($directory, 'env', "DESTDIR=$root", qw(pgxn install --sudo env --pg_config),
			$pg_config, $archive);
	}
)->stop;

my $meta =
  decode_json(in_directory($checkout, 'unzip', '-p', $archive, "idgen-$version/META.json"));
ok($meta->{$_}, "META.json has the required key $_")
  for qw(name abstract maintainer license meta-spec);
like(in_directory($checkout, 'unzip', '-Z1', $archive),
	qr{^idgen-$version/\Q$_\E$}m, "the archive has $_")
  for @{ $meta->{provides}{idgen} }{qw(file docfile)};

installs(deb => sub { in_directory($_[0], 'dpkg-deb', '--extract', $deb, $_[1]) })->stop;

my %field =
  map { $_ => in_directory($checkout, 'dpkg-deb', '--field', $deb, $_) } qw(Depends Recommends);
like($field{Depends}, qr/\bpostgresql-\d+/, 'the .deb depends on its server');
for my $library (qw(libhiredis libzookeeper-mt))
{
	like($field{Recommends}, qr/$library/, "it recommends $library");
	unlike($field{Depends}, qr/$library/, 'and does not depend on it');
}
command_ok([ qw(lintian --fail-on error), glob 'build/deb/*.changes' ],
	'lintian finds no error in any package');

my ($clone, $clone_root);
my $node = installs(
	clone => sub {
		my ($directory, $root) = @_;
		($clone, $clone_root) = ("$directory/idgen", $root);
		in_directory($directory, qw(git clone --quiet), "file://$checkout/build/idgen.git");

		# Building must not read test/, so a makefile there that fails is no obstacle.
		append_to_file("$clone/test/tools/test.mk", "\$(error read by a user's build)\n");
		in_directory($clone, 'make', "PG_CONFIG=$pg_config");
		in_directory($clone, 'make', "PG_CONFIG=$pg_config", 'install', "DESTDIR=$root");
		in_directory($clone, qw(git checkout --quiet test));
	}
);

my @make =
  ('env', 'PGHOST=' . $node->host, 'PGPORT=' . $node->port, 'make', "PG_CONFIG=$pg_config");
like(
	in_directory($clone, @make, 'installcheck'),
	qr/All \d+ tests passed/,
	'make installcheck passes'
);
is(in_directory($clone, qw(git status --porcelain)), q{}, 'and leaves the clone clean');
$node->stop;

in_directory($clone, @make, 'uninstall', "DESTDIR=$clone_root");
is(in_directory($clone_root, qw(find . -name idgen*)), q{}, 'make uninstall removes every file');

done_testing();
