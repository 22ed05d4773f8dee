# No ID is repeated or out of order over kills, clock steps, promotions of a replica that lags, and copies.
# With TORTURE_MARGIN=0 this must fail.
use strict;
use warnings;

use lib 'test/mysql/lib', 'test/torture';

use Idgen::Coordinator;
use Idgen::MySQL qw(is_mariadb listening);
use Idgen::MySQL::Clients;
use Idgen::Wait qw(wait_until);
use Test::More;
use Torture::Run qw(one_of);

my $COPY  = is_mariadb ? 'SLAVE' : 'REPLICA';
my @LOCAL = qw(growing small altered);
my $run   = Torture::Run->new(is_mariadb ? 'MariaDB' : 'MySQL');
my $redis = Idgen::Coordinator->new('redis');
my ($primary, $replica) = map {
	Idgen::MySQL->new(
		$_,
		clock    => 0,
		settings => { coordinator => $redis->url, failover_margin => $ENV{TORTURE_MARGIN} },
		options  => {
			listening,
			'sync-binlog'         => 1,
			'binlog-format'       => 'ROW',
			lc "skip-$COPY-start" => 1,
			is_mariadb ? () : ('plugin-load' => 'mysql_clone.so')
		}
	)
} qw(one other);
$replica->sql->run('SET GLOBAL read_only = 1');
$replica->follow($primary);

$primary->sql->run(
	'CREATE USER app@localhost',
	'GRANT ALL ON test.* TO app@localhost',
	'CREATE TABLE work (id SERIAL)'
);
$primary->create_tag('growing', max_step => 20_000);
$primary->create_tag('small',   step     => 40,   max_step  => 40);
$primary->create_tag('altered', step     => 200,  max_step  => 5000);
$primary->create_tag('shared',  max_step => 5000, shared_as => q{'shared'});
$primary->sql->run(q{CALL idgen.grant_segment_reserve('growing', 'app', 'localhost')},
	map { "CALL idgen.grant_segment('$_', 'app', 'localhost')" } @LOCAL, 'shared');

# An adopted table, whose keys go into the ledger of its generator.
sub table
{
	my ($ledger, $scope, $options) = @_;
	$primary->sql->run("CREATE TABLE of_$ledger (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT) "
		  . ($options // q{}));
	$primary->adopt("of_$ledger", 'id',
		$ledger eq 'snowflake' ? 'snowflake' : ('segment', $ledger));
	return { ledger => $ledger, most => 60, scope => $scope, query => "INSERT INTO of_$ledger" };
}

sub source
{
	my ($ledger, $call, $most, $scope) = @_;
	return {
		ledger => $ledger,
		most   => $most,
		scope  => $scope // 1,
		query  => "SELECT $call FROM numbers LIMIT COUNT"
	};
}

# A promoted server's snowflakes are its own, but may be below those that it never heard of.
my $clients = Idgen::MySQL::Clients->new(
	$run->seed,
	source('snowflake', 'idgen_snowflake()', 4000, 'reign'),
	table('snowflake', 'reign'),
	table('small',     1),
	table('shared',    1, 'PARTITION BY HASH (id) PARTITIONS 2'),
	(
		map { source($_->[0], "idgen_segment('$_->[0]')", $_->[1]) } [ growing => 4000 ],
		[ small   => 20 ],
		[ altered => 300 ],
		[ shared  => 1000 ]
	),
	{
		ledger => 'growing',
		most   => 500,
		scope  => 0,
		query  =>
		  q{SELECT first + n FROM (SELECT idgen_segment_reserve('growing', COUNT) AS first LIMIT 1) AS reserved, numbers WHERE n < COUNT}
	}
);
$clients->point('pair', $primary);
$clients->add('pair') for 1 .. 3;

sub step_clock
{
	my ($seconds) = @_;
	return $primary->set_clock($primary->{clock}->offset + $seconds);
}

sub reconnect
{
	return $replica->sql->run("STOP $COPY", "START $COPY");
}

# The former primary becomes a copy of the new one's files, and keeps its own server_id.
sub rebuild_replica
{
	my ($from, $to) = map { $_->directory . '/data' } $primary, $replica;
	$primary->stop;
	$replica->output('rm', '-r', $to);
	$replica->output('cp', '-a', $from, $to);
	unlink "$to/auto.cnf";
	my $log = ($primary->start->sql->rows('SHOW BINARY LOGS'))[-1][0];
	$replica->start->sql->run('SET GLOBAL read_only = 1');
	return $replica->follow($primary, $log);
}

sub await_reservations_beyond
{
	my ($server) = @_;
	for my $tag (@LOCAL)
	{
		my $known = $server->max_id($tag);
		wait_until("the primary has gone on with $tag", sub { $primary->max_id($tag) > $known });
	}
	return;
}

# The copy has the primary's server_id, and draws while the primary goes on.
sub copy_beside_origin
{
	my %how = (
		backup => sub { $primary->back_up(@_) },
		files  => sub {
			$primary->stop;
			$primary->output('cp', '-a', $primary->directory . '/data', @_);
			$primary->start;
			reconnect();
		},
		dump => undef
	);
	my $kind = one_of(sort keys %how);
	my $copy = Idgen::MySQL->new(
		'copy',
		data     => $how{$kind},
		settings => { failover_margin => $ENV{TORTURE_MARGIN} },
		options  => { 'server-id' => $primary->{options}{'server-id'}, lc "skip-$COPY-start" => 1 }
	);
	$copy->client($primary->dump_databases('idgen')) if $kind eq 'dump';
	await_reservations_beyond($copy);
	$clients->record($_, $copy->sql->draw("idgen_segment('$_')", 5000)) for @LOCAL;
	return $copy->crash->output('rm', '-r', $copy->directory);
}

# The restart leaves the primary nothing in memory to go by.
sub restore_own_dump
{
	my $dump = $primary->dump_databases(qw(idgen --tables leaf_alloc));
	await_reservations_beyond($primary);
	$primary->client("USE idgen;\n$dump");
	$primary->crash->start;
	return reconnect();
}

sub promote_lagging_replica
{
	$replica->catch_up($primary)->sql->run("STOP $COPY");
	await_reservations_beyond($replica);
	$clients->await_progress(0, 'pair');
	$primary->crash;
	($primary, $replica) = ($replica, $primary);
	$primary->sql->run("RESET $COPY ALL", 'SET GLOBAL read_only = 0', 'DO idgen_refresh()');
	$clients->point('pair', $primary);
	$clients->await_progress(0, 'pair') if one_of(0, 1);
	return rebuild_replica();
}

sub alter_tag
{
	my $step   = one_of(1, 10, 200, 5000);
	my $change = one_of(
		"step = $step",
		'`start` = 1, increment = ' . one_of(1, 2, 7),
		'prefetch = ' . one_of(0, 0.2, 1),
		'max_id = max_id + 100'
	);
	return $primary->sql->run("UPDATE idgen.leaf_alloc SET $change WHERE biz_tag = 'altered'",
		'DO idgen_refresh()');
}

$run->inflict(
	sub { $clients->await_progress(shift, 'pair') },
	'kill -9'                     => sub { $primary->crash->start; reconnect() },
	'kill -9 with the clock back' =>
	  sub { $primary->crash; step_clock(-one_of(1, 5, 60)); $primary->start; reconnect() },
	'clock back'                     => sub { step_clock(-one_of(1, 5, 60)) },
	'clock forward'                  => sub { step_clock(one_of(1, 10, 130)) },
	'promotion of a lagging replica' => \&promote_lagging_replica,
	'copy beside its origin'         => \&copy_beside_origin,
	'restore of its own dump'        => \&restore_own_dump,
	'change of a tag'                => \&alter_tag,
);

# A lost connection, a shutdown, and the waits and refusals that a restart or a restore brings.
Torture::Run::promises_hold(
	$run->finish(
		$clients,
		qr/^(?:2006|2013|2026|1053|1317|1927) /,
		qr/^1(?:105|176) idgen: .*(?:leaf_alloc' doesn't exist|error 1412|does not exist; create it)/,
		qr/^1(?:105|290) idgen: .*(?:shutting down|error 1053|not installed|Server isn't available)/
	)
);
done_testing();
