# No ID is repeated among three primaries of Galera or of Group Replication, whatever is done to them.
use strict;
use warnings;

use lib 'test/mysql/lib', 'test/torture';

use Idgen::MySQL qw(is_mariadb);
use Idgen::MySQL::Clients;
use Idgen::MySQL::Cluster;
use Test::More;
use Time::HiRes  qw(sleep);
use Torture::Run qw(one_of);

my $run     = Torture::Run->new(is_mariadb ? 'Galera' : 'Group Replication');
my $cluster = Idgen::MySQL::Cluster->new(3);
my @members = $cluster->members;
my @places  = map { "member$_" } keys @members;

# With few node ids, a newcomer soon gets one that another has used. The sequence is short too.
for my $member (@members)
{
	$member->{settings}{layout} = 'epoch=2020-01-01, tick=1ms, time=41, node=2, sequence=6';
	$member->configure(layout => $member->{settings}{layout});
}
my $first = $members[0];
$first->sql->run(
	'CREATE USER app@localhost',
	'GRANT ALL ON test.* TO app@localhost',
	'CREATE TABLE work (id SERIAL PRIMARY KEY)'
);
$first->create_tag('growing', max_step => 20_000);
$first->create_tag('small', step => 40, max_step => 40);
$first->sql->run(map { "CALL idgen.grant_segment('$_', 'app', 'localhost')" } qw(growing small));

# IDs rise only within one run of one member, and the ledgers have no scope for that.
sub source
{
	my ($ledger, $call, $most) = @_;
	return {
		ledger => $ledger,
		most   => $most,
		scope  => 0,
		query  => "SELECT $call FROM numbers LIMIT COUNT"
	};
}

my $clients = Idgen::MySQL::Clients->new(
	$run->seed,
	source('snowflake', 'idgen_snowflake()',         500),
	source('growing',   q{idgen_segment('growing')}, 4000),
	source('small',     q{idgen_segment('small')},   20)
);
for my $index (keys @members)
{
	$clients->point($places[$index], $cluster->catch_up($members[$index]));
	$clients->add($places[$index]);
}

sub freeze
{
	my $daemon = one_of(@members)->{daemon};
	$daemon->signal('STOP');
	sleep one_of(0.1, 0.5, 1);
	return $daemon->signal('CONT');
}

sub restart_all
{
	my @order = @members[ map { ($_ + $run->seed) % @members } keys @members ];
	$cluster->stop($_) for @order;
	$cluster->bootstrap(pop @order);
	$cluster->rejoin($_) for @order;
	return;
}

sub alter_tag
{
	my $change = one_of('prefetch = ' . one_of(0, 0.2, 1), 'max_id = max_id + 100');
	my $member = one_of(@members);
	1 while $member->session->error("UPDATE idgen.leaf_alloc SET $change WHERE biz_tag = 'small'")
	  =~ /^(?:1213|3101|1180)/;
	return;
}

$run->inflict(
	sub { $clients->await_progress(shift, @places) },
	'kill -9'          => sub { $cluster->rejoin($cluster->await_drop(one_of(@members)->crash)) },
	'restart a member' => sub {
		$cluster->rejoin($cluster->stop(one_of(@members)), is_mariadb && one_of(0, 1));
	},
	'partition' => sub {
		$cluster->isolate(one_of(@members), sub { });
	},
	'freeze'          => \&freeze,
	'change of a tag' => \&alter_tag,
	'restart all'     => \&restart_all,
);

# A lost connection, a shutdown, a lost certification, and a member that is outside the cluster.
Torture::Run::promises_hold(
	$run->finish(
		$clients,
		qr/^(?:2006|2013|2026|1053|1317|1927|1047|1180|1205|1213|1290|3098|3100|3101|3796|3798) /,
		qr/^1105 idgen: .*(?:shutting down|failed with error|own socket|not installed|isn't available)/
	)
);
cmp_ok($first->max_id($_), '<', 2**40, "$_ has never jumped") for qw(growing small);
done_testing();
