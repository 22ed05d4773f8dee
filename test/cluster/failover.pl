# A standby that is promoted while it lags repeats nothing, even while its old primary runs on.
# The margin is fixed here, so that each jump's size is known. copies.pl has the defaults.
use strict;
use warnings;

use Idgen::Steps qw(await_blocked fails succeeds);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $MARGIN  = 1_000_000;
my $primary = new_node('primary',
	conf => { 'idgen.node_id' => '8-11', autovacuum => 'off', 'idgen.failover_margin' => $MARGIN });
$primary->sql(<<~'SQL');
    SELECT idgen_create_segment('used', prefetch => 1), idgen_create_segment('unused');
    SELECT idgen_create_segment('odd', increment => 2), idgen_create_segment('small', max_value => 30000);
    SELECT idgen_create_segment('altered');
    CREATE SEQUENCE keyed;
    CREATE SEQUENCE mixed;
    CREATE SEQUENCE reset;
    CREATE DOMAIN reset_value AS bigint DEFAULT idgen_nextval('reset');
    CREATE SEQUENCE loose START 5 INCREMENT 10;
    CREATE TABLE orders (id bigint DEFAULT idgen_nextval('keyed'), no bigint DEFAULT idgen_nextval('mixed'));
    SELECT idgen_segment('used'), idgen_snowflake();
    CREATE DATABASE other;
    SQL
$primary->sql(q{CREATE EXTENSION idgen; SELECT idgen_create_segment('used')}, 'other');
my $NODE = 'SELECT (idgen_snowflake() >> 12) & 1023';

# Stopped, and so as far behind as the primary goes from here. It has another margin of its own.
sub lagging_standby
{
	my ($origin, $name) = @_;
	$origin->sql("SELECT pg_create_physical_replication_slot('$name')");
	my $standby = $origin->new_standby($name,
		conf => { primary_slot_name => $name, 'idgen.failover_margin' => 7 });
	$origin->wait_for_catchup($standby, 'flush', $origin->lsn('flush'));
	$standby->stop;
	$standby->configure(primary_conninfo => q{});
	return $standby;
}

sub promote
{
	my ($standby) = @_;
	$standby->start;
	$standby->promote;
	return $standby->session;
}

sub findings
{
	my ($node) = @_;
	return $node->sql(
		q{SELECT string_agg(severity || ' ' || code, ', ') FROM idgen_check()
		WHERE code <> 'inherited_counters'}
	);
}

my $standby = lagging_standby($primary, 'standby');
my $old     = $primary->session;
my %first   = (
	q{idgen_segment('used')}   => 1001 + $MARGIN,
	q{idgen_segment('unused')} => 1 + $MARGIN,
	q{idgen_segment('odd')}    => 1 + 2 * $MARGIN,
	q{idgen_segment('small')}  => 301,
	q{idgen_nextval('keyed')}  => 1 + $MARGIN,
	q{idgen_nextval('loose')}  => 5 + 10 * $MARGIN,
);
my %ledger = map { $_ => new_ledger() } keys %first, 'idgen_snowflake()';
$ledger{$_}->add($old->draw($_, /small/ ? 10 : 3000)) for sort keys %ledger;
is($old->value($NODE), 8, 'the first timeline has the range\'s first node id');
is($old->value('SELECT (timeline, margin_overruns) FROM idgen_status'),
	'(1,0)', 'within the margin nothing is counted');

$standby->start;
my $new = $standby->session;
fails($new->error($NODE), '25006', qr/range/, 'a standby has no id of the range');
$standby->promote;
is($new->value($NODE), 9, 'until it is promoted, when it gets the next');

# Copies that are made before the first draw.
my $dump = $standby->basedir . '/dump.sql';
system_or_bail('pg_dump', '--file', $dump, $standby->connstr('other'));
$new->run('CREATE DATABASE copied TEMPLATE other');
$primary->sql('CREATE DATABASE restored');
system_or_bail(qw(psql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f),
	$dump, $primary->connstr('restored'));
my $USED = q{SELECT idgen_segment('used')};
is($standby->sql($USED, 'copied'),   1 + $MARGIN, 'a template\'s copy keeps the jump');
is($primary->sql($USED, 'restored'), 1 + $MARGIN, 'so does a dump');
is($standby->sql(q{SELECT idgen_export_state() #>> '{tags,0,past}'}, 'other'),
	$MARGIN, 'and an export');

$new->run(
	q{SELECT nextval('mixed'); CREATE SEQUENCE young; CREATE TABLE later (id bigint DEFAULT idgen_nextval('young'))}
);
$new->run(q{SELECT setval('reset', 33, false); ALTER SEQUENCE reset MAXVALUE 999999999});
$new->run(q{SELECT idgen_alter_segment('altered', increment => 3)});
is($new->value("SELECT $_"), $first{$_}, "$_ jumps the primary's margin") for sort keys %first;
cmp_ok($new->value(q{SELECT idgen_nextval('mixed')}),   '>', $MARGIN, 'also after a plain nextval');
cmp_ok($new->value(q{SELECT idgen_segment('altered')}), '>', $MARGIN, 'or an alter');
cmp_ok($new->value(q{SELECT idgen_nextval('reset')}),
	'>', $MARGIN, 'or a setval and an ALTER SEQUENCE');
is($new->value(q{SELECT idgen_nextval('young')}), 1, 'what is new on this timeline does not jump');

for my $generator (sort keys %ledger)
{
	$ledger{$generator}
	  ->add(map { $_->draw($generator, $generator =~ /small/ ? 10 : 3000) } $new, $old);
	$ledger{$generator}->is_unique("$generator repeats nothing with two primaries");
}
$standby->crash;
$standby->start;
cmp_ok($standby->sql($USED), '<', 1.5 * $MARGIN, 'a restart does not jump again');
$primary->restart;
cmp_ok($primary->sql($USED, 'restored'), '<', 1.5 * $MARGIN, 'nor in the restored copy');

# A promotion that finds a timeline's history passes over its number.
my $sibling = lagging_standby($primary, 'sibling');
my $limit   = $primary->sql(q{SELECT max_id FROM idgen_segments WHERE tag = 'used'});
system_or_bail(
	'cp',
	$standby->data_dir . '/pg_wal/00000002.history',
	$sibling->data_dir . '/pg_wal'
);
$sibling->configure(recovery_target_timeline => 'current');
$new = promote($sibling);
is($new->value($USED), $limit + 1 + 2 * $MARGIN, 'a second standby of one origin jumps twice');
is($new->value($NODE), 10,                       'and has a third node id');
$_->stop for $standby, $sibling;

# The primary's watch.
$primary->sql('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots');
$primary->configure('idgen.failover_margin' => 1000);
$primary->restart;
$primary->sql(q{SELECT idgen_create_segment('t', step => 100, max_step => 100, prefetch => 1)});
$old = $primary->session;
my $DRAW = q{idgen_segment('t')};
$old->run("SELECT $DRAW");
is($old->value('SELECT margin_used FROM idgen_status'),
	undef, 'without standbys there is no margin to use');
$standby = lagging_standby($primary, 'watched');
my $STATUS = 'SELECT (margin_used, margin_overruns) FROM idgen_status';
$old->draw($DRAW, 699);
like($old->value($STATUS), qr/^\(0[.][67],0\)$/, 'the status shows how much of the margin is used');
is(findings($primary), 'warning standby_near_margin', 'the check warns past half of it');
my $position = $primary->log_position;
$old->draw($DRAW, 500);
like($old->value($STATUS), qr/^\(1[.]\d+,[12]\)$/, 'beyond it draws go on, and are counted');
like($primary->log_since($position), qr/tag "t" is further ahead of slot "watched"/, 'logged');
is(findings($primary), 'error standby_beyond_margin', 'and reported');

my $used = $old->value('SELECT margin_used FROM idgen_status');
$primary->restart;
is($primary->sql('SELECT margin_used FROM idgen_status'), $used, 'a restart keeps the figure');
$primary->crash;
$primary->start;
is(findings($primary), 'error standby_beyond_margin', 'and a crash gives no false comfort');

$primary->reconfigure('idgen.on_standby_lag' => 'wait');
$old = $primary->session;
fails($old->error("SET LOCAL statement_timeout = 100; SELECT $DRAW"),
	'57014', qr/timeout/, 'under "wait" a draw waits, and obeys timeouts');
$old->start("SELECT $DRAW");
ok(await_blocked($primary->session, $old), 'so does the next');
$standby->configure(primary_conninfo => $primary->connstr);
$standby->start;
my $waited = new_ledger();
$waited->add($old->finish);
$primary->wait_for('SELECT margin_used = 0 FROM idgen_status');
is(findings($primary), q{}, 'until the standby is back');
$standby->stop;
$standby->configure(primary_conninfo => q{});

# A larger margin counts only once the standbys know of it.
$primary->reconfigure('idgen.failover_margin' => 5000);
$old = $primary->session;
for (1 .. 60)
{
	my @ids = eval {
		$old->column(
			"SET LOCAL statement_timeout = '1s'; SELECT $DRAW FROM generate_series(1, 100)");
	} or last;
	$waited->add(@ids);
}
cmp_ok($waited->count, '>', 700, 'without the standby, draws go on up to the margin');
$waited->add(promote($standby)->draw($DRAW, 100));
$waited->is_rising('and its promotion repeats nothing, though it missed a change of the margin');
$standby->stop;

# What the standby lacks here is not a reservation.
$primary->sql('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots');
$primary->sql(
	q{SELECT idgen_create_segment(tag, step => 10) FROM unnest('{moved,spread,lost}'::text[]) tag});
lagging_standby($primary, 'unaware');
$primary->sql(
	q{SELECT idgen_alter_segment('moved', start => 5100), idgen_alter_segment('spread', increment => 1000)}
);

sub waits
{
	my ($tag, $name) = @_;
	return fails(
		$primary->session->error("SET LOCAL statement_timeout = 200; SELECT idgen_segment('$tag')"),
		'57014', qr/timeout/, $name
	);
}
waits('moved', 'new rules count only once the standbys have them');
$primary->restart;
waits('spread', 'also after a restart');
$primary->reconfigure(max_slot_wal_keep_size => 0);
wait_until(
	'the slot loses its WAL',
	sub {
		$primary->sql(
			'CREATE TABLE filler (); DROP TABLE filler; SELECT pg_switch_wal(); CHECKPOINT');
		return $primary->sql('SELECT wal_status FROM pg_replication_slots') eq 'lost';
	}
);
waits('lost', 'a slot that has lost its WAL still counts');
$primary->configure(max_slot_wal_keep_size => -1);

# A batch that was reserved before replication became synchronous.
$primary->sql('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots');
$primary->reconfigure('idgen.on_standby_lag' => 'warn', 'idgen.node_id' => 3);
$primary->sql(q{SELECT idgen_create_segment('early'), idgen_snowflake()});
$standby = lagging_standby($primary, 'late');
like(
	findings($primary),
	qr/warning shared_node_id/,
	'the check warns of one node id for all members'
);
my $early = new_ledger();
$early->add($primary->sql(q{SELECT idgen_segment('early')}));
$primary->reconfigure(synchronous_standby_names => 'late', 'idgen.node_id' => '3-3');
$early->add($primary->sql(q{SELECT idgen_segment('early')}));
unlike(findings($primary), qr/shared_node_id/, 'unless told that this id is the server\'s own');
$standby->start;
like(findings($standby), qr/warning shared_node_id/, 'a standby can tell for itself');
$standby->promote;
$early->add($standby->sql(q{SELECT idgen_segment('early')}));
$early->is_rising('turning synchronous replication on leaves no hole');
$standby->stop;

$primary->reconfigure(synchronous_standby_names => q{}, 'idgen.failover_margin' => 0);
$primary->sql(q{SELECT idgen_create_segment('off', prefetch => 1), idgen_segment('off')});
like(findings($primary), qr/warning no_failover_margin/, 'a margin of 0 is warned of');
is(promote(lagging_standby($primary, 'off'))->value(q{SELECT idgen_segment('off')}),
	1001, 'and jumps nothing');

for my $bad ('11-8', '8-', '8-1024', '8-9-10')
{
	$primary->reconfigure('idgen.node_id' => $bad);
	fails($primary->session->error($NODE), '22023', qr/node_id/, "the range \"$bad\" fails");
}
$primary->reconfigure('idgen.node_id' => ' 8 - 11 ');
succeeds($primary->session->error($NODE), 'spaces do not matter');

done_testing();
