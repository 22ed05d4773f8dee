# A library built on one minor release waits for a synchronous standby on another, and only then.
# IDGEN_OTHER_MINOR is the pg_config of the second release.
use strict;
use warnings;

use Cwd          qw(abs_path);
use Idgen::Steps qw(await_blocked fails succeeds);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(run_command system_or_bail);
use Test::More;

my @pg_configs = @ENV{qw(IDGEN_PG_CONFIG IDGEN_OTHER_MINOR)};
my $DRAW       = q{SELECT idgen_segment('ticket')};

sub asked
{
	my (@command) = @_;
	return (run_command(\@command))[0];
}

# Returns the prefix of a copy of one release that has the library built on the other.
sub mismatched
{
	my ($built_on, $runs_on) = @_;
	my $root   = abs_path(PostgreSQL::Test::Utils::tempdir);
	my $prefix = asked('test/tools/copy-postgres', $runs_on, $root);
	system_or_bail(
		'make', '--silent', 'install', "PG_CONFIG=$built_on", "DESTDIR=$root",
		'pkglibdir=' . asked($runs_on, '--pkglibdir'),
		'datadir=' . asked($runs_on, '--sharedir')
	);
	return $prefix;
}

my %version = map { $_ => asked($_, '--version') =~ s/^\D+//r } @pg_configs;
isnt($version{ $pg_configs[0] }, $version{ $pg_configs[1] }, 'the two releases differ');

for my $pair ([@pg_configs], [ reverse @pg_configs ])
{
	my ($built, $running) = @version{ @{$pair} };
	my $prefix  = mismatched(@{$pair});
	my $primary = new_node(
		"primary_$running",
		install_path => $prefix,
		initdb       => [],
		conf         => { statement_timeout => '20s' }
	);
	my ($admin, $session) = map { $primary->session } 1 .. 2;
	my $ledger = new_ledger();
	is($admin->value('SHOW server_version'), $running, "built on $built, running on $running");

	$admin->run(q{SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1)});
	succeeds($admin->error($DRAW), 'with no standby, a reservation waits for none');

	my $standby =
	  $primary->new_standby("standby_$running", synchronous => 1, install_path => $prefix);
	$ledger->add($session->draw(q{idgen_segment('ticket')}, 5));
	$standby->stop;

	# A commit would wait for the standby by itself, so the transaction stays open.
	$session->run('BEGIN');
	$session->start($DRAW);
	ok(await_blocked($admin, $session), 'it waits for a synchronous standby that is down');
	$standby->start;
	$ledger->add($session->finish);

	$standby->stop;
	my $error = $session->error("SET LOCAL statement_timeout = 200; $DRAW");
	fails($error, '57014', qr/timeout/, 'and gives no ID that the standby does not know of');
	$primary->crash;
	$standby->start;
	$standby->promote;
	$ledger->add($standby->session->draw(q{idgen_segment('ticket')}, 5));
	$ledger->is_rising('the promoted standby goes on above');
	$standby->stop;
}

done_testing();
