# Each server's build needs only that server's headers.
use strict;
use warnings;

use IPC::Run qw(run);
use Test::More;

sub commands_of
{
	my @arguments = @_;
	run([ qw(make --dry-run --always-make), @arguments ], '>', \my $commands)
	  or BAIL_OUT("make @arguments failed");
	return $commands;
}

my $postgres = commands_of(qw(all install));
like($postgres, qr{src/core/segment[.]c}, "PostgreSQL's build compiles the core");
unlike($postgres, qr{src/mysql|mariadb/server}, 'and nothing of the plugin or the component');

my $mysql = commands_of(qw(mysql PG_CONFIG=false));
like($mysql, qr/component_idgen[.]so/, 'the component builds without PostgreSQL');
unlike($mysql, qr{mariadb/server}, "and without MariaDB's plugin headers");
like(commands_of(qw(mariadb PG_CONFIG=false)),
	qr/idgen_mariadb[.]so/, 'the plugin builds without PostgreSQL');

done_testing();
