# The recipes for packages name this release, and the workflow and the manual only targets that exist.
use strict;
use warnings;

use lib 'test/package/lib';

use JSON::PP                qw(decode_json);
use Package                 qw(version);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $meta = decode_json(slurp_file('META.json'));
is($_, version(), 'META.json has the version of idgen.control')
  for $meta->{version}, $meta->{provides}{idgen}{version};
is((slurp_file($_) =~ /^(?:Version:\t|idgen \()([\d.]+)/m)[0], version(), "and so has $_")
  for 'packaging/debian/changelog', glob 'packaging/rpm/*.spec';

my %exists = map { $_ => 1 } map { slurp_file($_) =~ /^([a-z][-a-z\d]*):.*## /mg } 'Makefile',
  glob '{packaging,src/*,test/*}/*.mk';
my $workflow = slurp_file('.github/workflows/idgen.yml');
my @commands = (
	$workflow                                        =~ /run: make (.*)/g,
	($workflow =~ /^ +target:\n((?: +- .*\n)+)/m)[0] =~ /- (.*)/g,
	slurp_file('docs/install.md')                    =~ /(?:^|`|sudo )make ([^`&\n]*)/mg
);
my %targets =
  map { $_ => 1 } map { /^((?:[a-z][-a-z\d]*(?: |$))*)/ ? split q{ }, $1 : () } @commands;
delete $targets{uninstall};    # PGXS's own
cmp_ok(scalar keys %targets, '>', 20, 'they name targets');
ok($exists{$_}, "make $_ exists") for sort keys %targets;

done_testing();
