# The rpm gives a working idgen, in a private PostgreSQL that had none before.
use strict;
use warnings;

use lib 'test/package/lib';

use Package qw(in_directory install_rpm installs_afresh version);
use Test::More;

my ($major) = in_directory(q{.}, $ENV{IDGEN_PG_CONFIG}, '--version') =~ /(\d+)/;
my ($rpm)   = glob "build/rpm/RPMS/*/idgen_$major-" . version() . '-*.rpm';

installs_afresh(rpm => sub { install_rpm($rpm, $_[1]) })->stop;

my $requires = in_directory(q{.}, qw(rpm --query --requires --package), $rpm);
like($requires, qr/^postgresql$major-server$/m, "it requires PGDG's server");
like($requires, qr/^libcrypto[.]so/m,           'and the libraries that it links');
unlike($requires, qr/hiredis|zookeeper|mariadb/, "but none that only the builder's machine has");

done_testing();
