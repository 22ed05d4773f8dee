# What other tools and settings do to idgen's objects: replication, damage, wal_level, changes of owner.
use strict;
use warnings;

use Idgen::Manual qw(sql_blocks);
use Idgen::Steps  qw(fails succeeds);
use Idgen::Test;
use IPC::Run;
use Test::More;

my $publisher  = new_node('publisher',  extension => 0, conf => { wal_level => 'logical' });
my $subscriber = new_node('subscriber', extension => 0);
my ($example)  = map { $_->{sql} } sql_blocks('README.md');
$_->sql('CREATE TABLE beats (n int PRIMARY KEY)') for $publisher, $subscriber;
$publisher->sql('CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->sql(sprintf 'CREATE SUBSCRIPTION everything CONNECTION $$%s$$ PUBLICATION everything',
	$publisher->connstr('postgres'));

sub keeps_up
{
	my ($beat, $name) = @_;
	$publisher->sql("INSERT INTO beats VALUES ($beat)");
	$subscriber->wait_for("SELECT count(*) = 1 FROM beats WHERE n = $beat");
	return pass($name);
}

keeps_up(1, 'a subscriber follows');
my $admin = $publisher->session;
$admin->run('CREATE EXTENSION idgen');
like(
	join(q{}, $admin->notices),
	qr/subscribers of everything need.*CREATE EXTENSION idgen/s,
	'the publisher says what they need'
);
keeps_up(2, 'CREATE EXTENSION stops none');
$publisher->sql($example =~ s/CREATE EXTENSION idgen;//r);
$subscriber->wait_for_log(qr/idgen_private.* does not exist/);
$subscriber->sql($example =~ s/^INSERT.*//msr);
keeps_up(3, 'one that lacked idgen goes on once it has followed the hint');
$subscriber->sql('DROP SUBSCRIPTION everything');
$subscriber->stop;

# A WAL archiver is no standby, however far behind it is.
$publisher->reconfigure('idgen.failover_margin' => 10, 'idgen.on_standby_lag' => 'wait');
$publisher->sql(q{SELECT pg_create_physical_replication_slot('archive', true)});
mkdir my $wal = $publisher->basedir . '/wal';
my $archiver = IPC::Run::start(
	[ qw(pg_receivewal --no-loop --slot=archive -D), $wal, '-d', $publisher->connstr('postgres') ],
	'>&',
	\my $output
);
$publisher->wait_for('SELECT count(reply_time) = 1 FROM pg_stat_replication');
succeeds(
	$publisher->session->error(
		q{SET LOCAL statement_timeout = '5s'; SELECT idgen_segment('order') FROM generate_series(1, 5000)}
	),
	'pg_receivewal holds up no draw'
);
is($publisher->sql(q{SELECT count(*) FROM idgen_check() WHERE code ~ 'standby'}),
	0, 'and raises no alarm');
$archiver->kill_kill;

$publisher->reconfigure(
	'idgen.on_standby_lag'  => 'wait ',
	'idgen.failover_margin' => '5,000,000',
	'idgen.nod_id'          => 3
);
my %problem =
  map { @{$_} }
  $publisher->session->rows(
	q{SELECT object, problem FROM idgen_check() WHERE code = 'invalid_setting'});
like(
	$problem{'idgen.on_standby_lag'},
	qr/'wait ' is not one of warn, wait/,
	'the check names a stray space'
);
like(
	$problem{'idgen.failover_margin'},
	qr/'5,000,000' is not a plain number/,
	'separators in a number'
);
like($problem{'idgen.nod_id'}, qr/no such setting.* of .*postgresql.conf/,
	'and a misspelt setting');
$publisher->stop;

for my $level (qw(replica minimal))
{
	my $node    = new_node($level, conf => { wal_level => $level, max_wal_senders => 0 });
	my $session = $node->session;
	my $ledger  = new_ledger();
	$session->run('CREATE SEQUENCE s INCREMENT 2');
	for my $end ('ROLLBACK', 'ROLLBACK TO inner_alter; COMMIT', 'crash', 'COMMIT')
	{
		$ledger->add($session->draw(q{idgen_nextval('s')}, 3));
		$session->run(
			'BEGIN; ALTER SEQUENCE s CACHE 1; SAVEPOINT inner_alter; ALTER SEQUENCE s INCREMENT 4');
		$ledger->add($session->draw(q{idgen_nextval('s')}, 2000));
		if ($end eq 'crash') { $node->crash; $node->start; $session = $node->session }
		else                 { $session->run($end) }
	}
	$ledger->add($session->draw(q{idgen_nextval('s')}, 3));
	$ledger->is_rising("$level: values stay used whatever becomes of an ALTER SEQUENCE");
	is($session->value(q{SELECT idgen_nextval('s') % 2}),
		1, "$level: and keep to the sequence's stride");
	is(
		$node->sql(
			q{BEGIN; CREATE SEQUENCE fresh;
			DO $$BEGIN FOR i IN 1..3 LOOP
				INSERT INTO pg_temp.seen VALUES (idgen_nextval('fresh')); PERFORM setval('fresh', 32 * i);
			END LOOP; END$$;
			SELECT array_agg(n) FROM seen; COMMIT} =~ s/^/CREATE TEMP TABLE seen (n bigint);/r
		),
		'{1,33,65}',
		"$level: setval holds on a sequence that the transaction created"
	);

	$session->run(
		q{SELECT idgen_create_segment('order'), idgen_segment('order'), idgen_snowflake()});
	my @files = $session->column(
		q{SELECT pg_relation_filepath(unnest(ARRAY['s', idgen_private.tag_sequence('order'),
			'idgen_private.snowflake_mark']::regclass[]))}
	);
	$node->stop;
	for my $file (@files)
	{
		open my $page, '+<', $node->data_dir . "/$file" or BAIL_OUT("could not open $file: $!");
		print {$page} "\0" x 8192 or BAIL_OUT("could not write $file: $!");
		close $page               or BAIL_OUT("could not close $file: $!");
	}
	$node->start;
	fails($node->session->error("SELECT $_"),
		'XX001', qr/damaged/, "$level: $_ refuses a zeroed page")
	  for q{idgen_nextval('s')}, q{idgen_segment('order')}, 'idgen_snowflake()';
	succeeds($node->session->error(q{SELECT idgen_create_segment('new'), idgen_segment('new')}),
		"$level: and other counters go on");
	$node->stop;
}

my $node = new_node('owners', extension => 0);
$node->sql('CREATE ROLE seller LOGIN; CREATE ROLE buyer LOGIN; CREATE DATABASE shop OWNER seller');
$node->sql('CREATE EXTENSION idgen; GRANT CREATE ON SCHEMA public TO seller', 'shop');
$node->session(dbname => 'shop', user => 'seller')->run(
	q{SELECT idgen_create_segment('order');
	CREATE TABLE orders (id serial, no bigint DEFAULT idgen_segment('order'));
	INSERT INTO orders DEFAULT VALUES}
);
$node->sql('REASSIGN OWNED BY seller TO buyer; DROP OWNED BY seller; DROP ROLE seller', 'shop');
my $buyer = $node->session(dbname => 'shop', user => 'buyer');
is($buyer->value('INSERT INTO orders DEFAULT VALUES RETURNING no'),
	2, 'the new owner of a database draws from its tags');
$node->sql(<<~'SQL', 'shop');
    SELECT format('SELECT setval(%L, coalesce(max(%I), 1)) FROM %s', objid::regclass, attname, attrelid::regclass)
    FROM pg_depend JOIN pg_sequence ON seqrelid = objid JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE classid = 'pg_class'::regclass AND deptype IN ('a', 'i') \gexec
    SQL
is($buyer->value(q{SELECT idgen_segment('order')}),
	3, 'a loop over owned sequences leaves tags alone');
fails($buyer->error($_), '42501', qr/idgen_private/,
	'the owner creates nothing else in the private schema')
  for 'CREATE SEQUENCE idgen_private.other',
  'CREATE SEQUENCE idgen_private.tag_' . ('0' x 32) . '; CREATE TABLE idgen_private.other ()';

done_testing();
