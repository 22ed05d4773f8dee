# Settings come from the configuration files alone, whether or not the library is preloaded.
use strict;
use warnings;

use Idgen::Steps qw(await);
use Idgen::Test;
use Test::More;

my $NODE = 'SELECT (idgen_snowflake() >> 12) & 1023';

my $node    = new_node('main', extension => 0);
my $session = $node->session;
$session->run('CREATE EXTENSION idgen');
is(join(q{}, $session->notices), q{}, 'an unset node id needs no warning');
is(
	$session->value(
		'SELECT (node_id >= 512, node_source, layout, clock_rollbacks, clock_jumps,
	lease_expires_at, coordinator_error) FROM idgen_status'
	),
	'(t,random,twitter,0,0,,)',
	'and is drawn from the upper half'
);

my %defaults = (
	node_id                   => q{},
	datacenter_id             => q{},
	worker_id                 => q{},
	layout                    => 'twitter',
	on_clock_rollback         => 'continue',
	max_clock_wait            => '1s',
	max_clock_jump            => '1d',
	max_drift                 => '1s',
	synchronous_reserve       => 'on',
	max_workers               => 2,
	coordinator               => q{},
	lease_ttl                 => '1min',
	coordinator_password_file => q{},
);
is_deeply({ map { $_ => $session->value("SHOW idgen.$_") } keys %defaults },
	\%defaults, 'the settings have their defaults');
is_deeply(
	[
		$session->column(
			q{SELECT name FROM pg_settings
		WHERE name LIKE 'idgen.%' AND context NOT IN ('sighup', 'postmaster')}
		)
	],
	[],
	'and all are server-wide'
);

$node->sql('CREATE ROLE app LOGIN; CREATE DATABASE tuned');
$node->sql('CREATE EXTENSION idgen', 'tuned');

# Until the library loads, PostgreSQL takes these for anybody's own variables.
$node->session->run(
	q{ALTER ROLE app SET idgen.node_id = 3; ALTER DATABASE tuned SET idgen.node_id = 3});

# The node id that a new session gets, or its error.
sub node_id
{
	my ($prologue, %connection) = @_;
	my $client = eval { $node->session(%connection) } or return 'refused';
	return 'refused' if $prologue && $client->error($prologue)->{sqlstate} eq '55P02';
	my $error = $client->error($NODE);
	return $error->{sqlstate} eq '00000'
	  ? $client->value($NODE)
	  : "@{$error}{qw(sqlstate message detail)}";
}

sub set_node
{
	my (%given) = @_;
	my %settings = (node_id => q{}, datacenter_id => q{}, worker_id => q{}, %given);
	$node->reconfigure(map { ("idgen.$_" => $settings{$_}) } keys %settings);
	return;
}

my %attempts = (
	'a connection option'      => [ undef, options => '-c idgen.node_id=3' ],
	'an option for the halves' =>
	  [ undef, options => '-c idgen.datacenter_id=1 -c idgen.worker_id=1' ],
	'a role\'s setting'     => [ undef, user   => 'app' ],
	'a database\'s setting' => [ undef, dbname => 'tuned' ],
	'SET'                   => ['SET idgen.node_id = 3'],
);

for my $preload (q{}, 'idgen')
{
	my $how = $preload ? 'preloaded' : 'not preloaded';
	$node->configure(shared_preload_libraries => $preload);
	set_node(node_id => 7);
	for my $attempt (sort keys %attempts)
	{
		# Each is the first session of its server's life to load the library.
		$node->restart if !$preload || $attempt eq 'SET';
		like(node_id(@{ $attempts{$attempt} }),
			qr/^(?:7|refused)$/, "$how: $attempt does not change the node id");
		is(node_id(), 7, 'nor that of the next session');
	}

	my @sessions = map { $node->session(user => $_) } qw(postgres app);
	my $ledger   = new_ledger();
	$ledger->add($_->value('SELECT idgen_snowflake()')) for @sessions;
	set_node(node_id => 6);
	await($_, "($NODE) = 6") for @sessions;
	$ledger->add($_->value('SELECT idgen_snowflake()')) for @sessions;
	$ledger->is_rising("$how: a reload gives open sessions the new node id");

	# An idle session reads the files for a reload only when it wakes.
	my @idle = ($sessions[0], $node->session);
	$node->reconfigure('idgen.max_clock_wait' => $preload ? '2s' : '3s');
	$node->configure('idgen.node_id' => 5);
	is($_->value($NODE), 6, "$how: an edit without a reload does not reach a waking session")
	  for @idle;
	like(node_id(undef, options => '-c idgen.node_id=3'),
		qr/^(?:6|refused)$/, 'nor one with an option');
	is(node_id(), 6, 'nor the next');
	$node->reconfigure;
	await($idle[0], "($NODE) = 5");
	is($idle[1]->value($NODE), 5, 'until a reload');

	set_node(node_id => 'seven');
	like(node_id(), qr/^22023 .*node_id.*seven/, "$how: a malformed node id fails after a reload");
	$node->restart;
	like(node_id(), qr/^22023 .*node_id.*seven/,                    'and after a restart');
	like(node_id(@{ $attempts{'a role\'s setting'} }), qr/^22023 /, 'whatever a role has set');
	is(
		$node->sql(
			"SELECT idgen_create_segment('$how'); SELECT idgen_segment('$how'), idgen_uuid() IS NOT NULL"
		),
		"\n1|t",
		'tags and UUIDs do not mind'
	);
}

for my $bad (1024, -1, '7x', '1.5', '0x10', '1 2', '99999999999999999999', '4294967303')
{
	set_node(node_id => $bad);
	like(node_id(), qr/^22023 .*node_id.*0 to 1023/, "the node id \"$bad\" fails");
}
set_node(node_id => 'x' . "\xe8\x8a\x82" x 100);
like(
	node_id(),
	qr/^22023 [ -~]{1,150}$/,
	'a long one that is not ASCII gets a short, valid message'
);
for my $case (
	[ qr/^1023$/,                 node_id       => 1023 ],
	[ qr/^10$/,                   node_id       => ' 010 ' ],
	[ qr/^67$/,                   datacenter_id => 2, worker_id => 3 ],
	[ qr/^22023 .*worker_id/,     datacenter_id => 2 ],
	[ qr/^22023 .*datacenter_id/, datacenter_id => 32, worker_id => 3 ],
	[ qr/^22023 .*disagrees/,     datacenter_id => 2,  worker_id => 3, node_id => 5 ]
  )
{
	my ($expected, @settings) = @{$case};
	set_node(@settings);
	like(node_id(), $expected, "@settings");
}

$node->configure(shared_preload_libraries => q{});
set_node();
$node->restart;
$node->sql(q{LOAD 'idgen'; ALTER SYSTEM SET idgen.node_id = 9; SELECT pg_reload_conf()});
await($node->session, "($NODE) = 9");
is($node->sql('SELECT node_id, node_source FROM idgen_status'), '9|setting',
	'ALTER SYSTEM sets it');

$session = $node->session(options => '-c idgen.layout=discord');
is($session->value('SELECT layout FROM idgen_status'), 'twitter', 'no option changes the layout');

$node->command_ok(
	[
		qw(pg_ctl restart --wait --pgdata), $node->data_dir,
		'--log',                            $node->logfile,
		'--options=-c idgen.node_id=11'
	],
	'the server starts with a node id on its command line'
);
is(node_id(undef, options => '-c idgen.node_id=3'),
	11, 'which outranks the files and the connection');

$session = $node->session(options => '-c idgen.node_id=3');
$session->run($NODE);
$node->reconfigure('idgen.max_drift' => '2s');
await($session, q{current_setting('idgen.max_drift') = '2s'});
is($session->value($NODE), 11, 'also after a reload');

# The server finds a setting by a binary search, which one that is out of order would mislead.
my @neighbours = ('a.b', 'idgen_.a', 'IDGEM.z', 'idgeo.a', "i\xc3\xb1.a", "\xc3\xa9.a", 'zz.a');
$session = $node->session;
$session->run(qq{SET "$_" = 'kept'}) for @neighbours;
$session->run($NODE);
is_deeply(
	[ map { $session->value('SELECT current_setting($1)', $_) } @neighbours ],
	[ ('kept') x @neighbours ],
	"loading the library leaves other extensions' settings in place"
);
is($session->value('SELECT count(*) FROM pg_settings WHERE current_setting(name, true) IS NULL'),
	0, "and the server's, and its own");

$node->configure(max_worker_processes => 0);
$node->restart;
$session = $node->session;
$session->run($NODE);
$node->reconfigure('idgen.max_drift' => '1s', 'idgen.layout' => 'discord');
await($session, q{current_setting('idgen.layout') = 'discord'});
is($session->value('SELECT layout FROM idgen_status'),
	'discord', 'a reload needs no free worker slot');

done_testing();
