# From PostgreSQL 18: idgen runs from a directory outside the installation, as containers mount it.
use strict;
use warnings;

use Cwd          qw(abs_path);
use Idgen::Steps qw(await);
use Idgen::Test;
use List::Util              qw(any);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

my $directory = abs_path(PostgreSQL::Test::Utils::tempdir);
my $mounted   = "$directory/mounted";
my ($bare) = run_command([ 'test/tools/copy-postgres', $ENV{IDGEN_PG_CONFIG}, "$directory/root" ]);

is(
	system(
		'make',                            '--silent',
		"PG_CONFIG=$ENV{IDGEN_PG_CONFIG}", 'install',
		"datadir=$mounted/share",          "pkglibdir=$mounted/lib"
	),
	0,
	'make installs into a directory of its own'
);

my $coordinator = new_node('coordinator', extension => 0);
for my $preloaded (0, 1)
{
	my $node = new_node("outside_$preloaded", install_path => $bare, extension => 0);
	is($node->sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'idgen'}),
		0, 'the installation itself has no idgen');
	$node->configure(
		extension_control_path => "$mounted/share:\$system",
		dynamic_library_path   => "$mounted/lib:\$libdir",
		'idgen.coordinator'    => sprintf(
			'postgresql:///postgres?host=%s&port=%d&user=postgres',
			$coordinator->host, $coordinator->port
		),
		$preloaded ? (shared_preload_libraries => 'idgen') : ()
	);
	$node->restart;

	my $session = $node->session;
	$session->run(
		q{CREATE EXTENSION idgen;
		SELECT idgen_create_segment('order', step => 10, max_step => 10),
			idgen_create_segment('shared', shared_as => 'shared')}
	);
	like(
		slurp_file('/proc/' . $session->pid . '/maps'),
		qr{\Q$mounted\E/lib/idgen[.]so},
		'the library loads from there'
	);

	my $ledger = new_ledger();
	$ledger->add($session->draw(q{idgen_segment('order')}, 5));
	await($session, q{SELECT prefetches > 0 FROM idgen_segments WHERE tag = 'order'});
	$ledger->add($session->draw(q{idgen_segment('order')}, 10));
	$ledger->is_rising('a worker prefetches');

	ok($session->value(q{SELECT idgen_snowflake() > 0 AND idgen_segment('shared') > 0}) eq 't',
		'the coordinator gives a node id and a batch');
	my $module = "$mounted/lib/idgen_postgresql.so";
	ok(
		(
			any {
				index(eval { slurp_file($_) } // q{}, $module) >= 0
			} glob '/proc/[0-9]*/maps'
		),
		'through the module beside the library'
	);
	$node->stop;
}

done_testing();
