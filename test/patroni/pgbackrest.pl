# A delta restore by pgBackRest leaves in place every file that the backup has unchanged.
use strict;
use warnings;

use Idgen::Test;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $node     = new_node('main', start => 0, initdb => []);
my $base     = $node->basedir;
my @backrest = (
	'pgbackrest',                '--no-config',
	'--stanza=main',             "--repo1-path=$base/repository",
	"--lock-path=$base/locks",   '--log-level-file=off',
	'--log-level-console=error', '--pg1-path=' . $node->data_dir
);
my @server =
  ('--pg1-user=postgres', '--pg1-port=' . $node->port, '--pg1-socket-path=' . $node->host);
$node->configure(archive_mode => 'on', archive_command => "@backrest archive-push %p");
$node->start;
$node->sql(
	q{CREATE EXTENSION idgen; SELECT idgen_create_segment('order'); CREATE TABLE orders (id serial); CALL idgen_adopt_schema('public')}
);
my %ledger = map { $_ => new_ledger() } q{idgen_segment('order')}, q{nextval('orders_id_seq')},
  'idgen_snowflake()';

sub draw
{
	$ledger{$_}->add($node->session->draw($_, 200)) for sort keys %ledger;
	return;
}

draw();
system_or_bail(@backrest, @server, 'stanza-create');
system_or_bail(@backrest, @server,
	qw(--start-fast --compress-type=none --repo1-retention-full=1 backup));
for my $stop (qw(stop crash))
{
	draw();
	$node->$stop;
	system_or_bail(
		@backrest, "--spool-path=$base/spool",
		qw(--delta --type=immediate --target-action=promote),
		"--recovery-option=restore_command=@backrest archive-get %f %p", 'restore'
	);
	$node->start;
	$node->wait_for('NOT pg_is_in_recovery()');
	draw();
	$ledger{$_}->is_unique("$_ repeats nothing after a $stop and a delta restore")
	  for sort keys %ledger;
}

done_testing();
