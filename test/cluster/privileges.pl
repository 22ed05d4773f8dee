# Every way to lose the right to draw reaches a session that has drawn before.
use strict;
use warnings;

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use List::Util qw(pairs);
use Test::More;

my $node  = new_node('main');
my $admin = $node->session;
$admin->run(<<~'SQL');
	CREATE ROLE clerk LOGIN;
	CREATE ROLE clerks;
	CREATE SEQUENCE plain;
	SELECT idgen_create_segment('t'), idgen_create_series('daily'), idgen_create_series('invoice', gapless => true);
	SQL
my $clerk = $node->session(user => 'clerk');
my @DRAWS = (
	q{idgen_segment('t')},    q{idgen_nextval('plain')},
	q{idgen_number('daily')}, q{idgen_number('invoice')}
);

sub grant_to
{
	my ($role) = @_;
	return qq{GRANT USAGE ON plain TO $role; SELECT idgen_grant_segment('t', '$role'),
		idgen_grant_series('daily', '$role'), idgen_grant_series('invoice', '$role')};
}

# Twice, so that whatever the first draws invalidate has been looked up again.
sub may_draw
{
	my ($session, $name) = @_;
	my $all = 'SELECT ' . join ', ', @DRAWS;
	$session->error($all);
	return succeeds($session->error($all), "draws $name");
}

sub may_not_draw
{
	my ($session, $name) = @_;
	fails($session->error("SELECT $_"), '42501', qr/permission denied/, "no $_ $name") for @DRAWS;
	return;
}

$admin->run(grant_to($_)) for qw(clerks pg_database_owner);
my @ways = (
	'GRANT clerks TO clerk'                  => 'REVOKE clerks FROM clerk',
	'ALTER ROLE clerk SUPERUSER'             => 'ALTER ROLE clerk NOSUPERUSER',
	'ALTER DATABASE postgres OWNER TO clerk' => 'ALTER DATABASE postgres OWNER TO CURRENT_USER',
	grant_to('clerk')                        =>
	  q{REVOKE USAGE ON plain FROM clerk; SELECT idgen_revoke_segment('t', 'clerk'),
		idgen_revoke_series('daily', 'clerk'), idgen_revoke_series('invoice', 'clerk')},
);
for my $way (pairs @ways)
{
	my ($give, $take) = @$way;
	my ($name) = split /;/, $take;
	$admin->run($give);
	may_draw($clerk, "before $name");
	$admin->run($take);
	may_not_draw($clerk, "after $name");
}

may_draw($admin, 'as a superuser');
$admin->run('SET ROLE clerk');
may_not_draw($admin, 'after SET ROLE');

$admin->run('RESET ROLE');
$admin->run('BEGIN; GRANT clerks TO clerk; SET ROLE clerk');
may_draw($admin, 'under a grant that is not committed');
$admin->run('ROLLBACK; SET ROLE clerk');
may_not_draw($admin, 'after its rollback');

done_testing();
