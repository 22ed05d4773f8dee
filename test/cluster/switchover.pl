# Switching to a logical replica, with and without idgen's own tables in the publication.
use strict;
use warnings;

use Idgen::Steps qw(await fails succeeds);
use Idgen::Test;
use Test::More;

# Blue's clock is ahead, so green would issue snowflakes below blue's.
my $blue =
  new_node('blue', clock => '+1h', conf => { wal_level => 'logical', 'idgen.node_id' => 1 });
my $green = new_node('green', conf => { 'idgen.node_id' => 1, max_worker_processes => 16 });
$_->sql('CREATE ROLE app LOGIN; CREATE ROLE owner LOGIN') for $blue, $green;

my $SCHEMA = q{CREATE EXTENSION idgen;
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT idgen_segment('order'),
		flake bigint UNIQUE DEFAULT idgen_snowflake());
	GRANT INSERT, SELECT ON orders TO app;};
my $TAG = q{SELECT idgen_create_segment('order', step => 10), idgen_grant_segment('order', 'app'),
	idgen_create_mask_key('key', '\x000102030405060708090a0b0c0d0e0f');};
my $INSERT = 'INSERT INTO orders SELECT FROM generate_series(1, 25) RETURNING id, flake';

sub errors_of
{
	my ($session) = @_;
	return join ', ',
	  $session->column(
		q{SELECT code || ' ' || object FROM idgen_check() WHERE severity = 'error' AND code ~ 'tag'}
	  );
}

# Returns a session on each server once green has caught up with some of blue's inserts.
sub replicate
{
	my ($database, $tables, $green_schema) = @_;
	$_->sql("CREATE DATABASE $database OWNER owner") for $blue, $green;
	$blue->sql("$SCHEMA $TAG", $database);
	$green->sql($green_schema->(), $database);
	$blue->sql("$INSERT; CREATE PUBLICATION everything FOR $tables", $database);
	my ($from, $to) = map { $_->session(dbname => $database) } $blue, $green;
	$to->run(sprintf 'CREATE SUBSCRIPTION %s CONNECTION $$%s$$ PUBLICATION everything',
		$database, $blue->connstr($database));
	await($to, q{SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel});
	return ($from, $to);
}

sub schema_dump
{
	my ($database) = @_;
	my ($dump) =
	  PostgreSQL::Test::Utils::run_command([ 'pg_dump', '-s', $blue->connstr($database) ]);
	return $dump;
}

for my $case (
	[ 'listed',   'TABLE orders', 'tag_behind',  sub { "$SCHEMA $TAG" } ],
	[ 'migrated', 'ALL TABLES',   'tag_behind',  sub { "$SCHEMA $TAG" } ],
	[ 'bare',     'ALL TABLES',   'missing_tag', sub { $SCHEMA } ],
	[ 'dumped',   'ALL TABLES',   'missing_tag', sub { schema_dump('dumped') } ]
  )
{
	my ($database, $tables, $finding, $green_schema) = @{$case};
	my ($from, $to)                                  = replicate($database, $tables, $green_schema);
	my ($ids, $flakes)                               = (new_ledger(), new_ledger());
	my $insert = sub {
		my @rows = $_[0]->session(dbname => $database, user => 'app')->rows($INSERT);
		$ids->add(map { $_->[0] } @rows);
		$flakes->add(map { $_->[1] } @rows);
	};

	is(errors_of($to), "$finding order", "$database: the check names the lagging tag");
	fails($to->error(q{SELECT idgen_segment('order')}),
		'42704|55000', 'order', 'which does not issue')
	  if $finding eq 'missing_tag';
	is($to->value(q{SELECT action FROM idgen_resync() WHERE object = 'order'}),
		'review', 'and is not rebuilt from rows that are still arriving')
	  if $finding eq 'missing_tag';

	# An early import, then changes on blue that meet it, and IDs within the headroom.
	$to->run('SELECT idgen_import_state($1)', $from->value('SELECT idgen_export_state()'));
	$from->run(q{SELECT idgen_alter_segment('order', step => 20), idgen_create_segment('late')});
	my $state = $from->value('SELECT idgen_export_state(headroom => 100000)');
	$from->run(q{SELECT idgen_segment_reserve('order', 5000)});
	$insert->($blue);
	await($to, 'SELECT count(*) = 50 FROM orders');
	$to->notices;
	$to->run('SELECT idgen_import_state($1)', $_)
	  for $state, $from->value('SELECT idgen_export_state()');
	like(join(q{}, $to->notices), qr/step is 10 here and 20 there/, 'a differing setting is told');
	is(errors_of($to), q{}, 'the import mends it');

	$to->run("DROP SUBSCRIPTION $database");
	$to->run('SELECT idgen_confirm_origin_stopped()');
	$insert->($green);
	$ids->is_rising('green\'s IDs go on above blue\'s, for the same role');
	$flakes->is_rising('and so do its snowflakes');
	cmp_ok($ids->highest, '>', 100_000, 'an import without headroom takes none back');
	is($to->value(q{SELECT idgen_segment('late')}), 100_001,
		'a tag that never issued has headroom');
	is(
		$to->value(q{SELECT idgen_mask(1, 'key')}),
		$from->value(q{SELECT idgen_mask(1, 'key')}),
		'masks are the same'
	);
}

# pg_restore --disable-triggers leaves triggers as these statements do.
my ($publisher, $subscriber) = replicate(
	'interleaved',
	'ALL TABLES',
	sub {
		"$SCHEMA $TAG SELECT idgen_alter_segment('order', start => 2, increment => 2);" . join q{},
		  map { "ALTER TABLE idgen_private.$_ TRIGGER ALL;" }
		  map { ("$_ DISABLE", "$_ ENABLE") } qw(tag mask_key);
	}
);
$publisher->run(qq{SELECT idgen_alter_segment('order', start => 1001, increment => 2); $INSERT});
await($subscriber, 'SELECT count(*) = 50 FROM orders');
is($subscriber->value(q{SELECT idgen_segment('order') % 2}),
	0, 'a subscriber keeps its own share of a tag after its triggers were disabled and enabled');
$subscriber->run('DROP SUBSCRIPTION interleaved');

my $position = $green->log_position;
$blue->sql("$TAG CREATE PUBLICATION keys FOR ALL TABLES");
$green->sql(
	sprintf q{SELECT idgen_create_mask_key('key');
	CREATE SUBSCRIPTION keys CONNECTION $$%s$$ PUBLICATION keys}, $blue->connstr('postgres')
);
wait_until('the copy of the keys fails',
	sub { $green->log_since($position) =~ /ERROR: +mask key/ });
like(
	$green->log_since($position),
	qr/differs from the publisher.*idgen_drop_mask_key/s,
	'another secret under the same name holds replication up'
);
$green->sql(q{SELECT idgen_drop_mask_key('key')});
$green->wait_for('SELECT count(*) = 1 FROM idgen_private.mask_key');
is(
	$green->sql(q{SELECT idgen_mask(1, 'key')}),
	$blue->sql(q{SELECT idgen_mask(1, 'key')}),
	'until it is dropped, which lets the publisher\'s in'
);
$green->sql('DROP SUBSCRIPTION keys');

my $session = $green->session;
$session->run(q{SET session_replication_role = replica; SELECT idgen_create_segment('by hand')});
is($session->value(q{SELECT idgen_segment('by hand')}), 1,
	'a session in the replica role has tags');

# Later than any mark that green has been given.
$blue->step_clock(3600);
my $from = $blue->session(dbname => 'bare');
$from->run(q{SELECT idgen_snowflake(), idgen_create_mask_key('unsent')});
my $state = $from->value('SELECT idgen_export_state()');
unlike($state, qr/0001020304/, 'an export holds no secret');
$session = $green->session(dbname => 'bare', user => 'owner');
succeeds($session->error('SELECT idgen_import_state($1)', $state), 'the database\'s owner imports');
like(
	join(q{}, $session->notices),
	qr/needs a superuser.*idgen_advance_snowflake.*missing here: 'unsent'/s,
	'and is told of the mark and the key that were left out'
);
is($session->value(q{SELECT ahead_by < '90 minutes' FROM idgen_status}), 't', 'the mark stays');

for my $case (
	[ $state =~ s/twitter/discord/r,         '55000', 'idgen.layout' ],
	[ $state =~ s/"format": 1/"format": 3/r, '22023', 'format' ],
	[ $state =~ s/"increment": 1,//r,        '22023', 'incomplete' ],
	[ $state =~ s/"step": \d+/"step": 0/r,   '22023', 'step' ],
	[ '[]',  '22023', 'export' ],
	[ undef, '22004', 'null' ]
  )
{
	my ($bad, $sqlstate, $cause) = @{$case};
	fails($session->error('SELECT idgen_import_state($1)', $bad),
		$sqlstate, $cause, "a state is refused for its $cause");
}
fails($from->error('SELECT idgen_export_state(-1)'), '22023', 'headroom',
	'as is negative headroom');

# A mask key is dumped with its database, by the owner too.
$from->run(q{DROP PUBLICATION everything});
my ($dump) = PostgreSQL::Test::Utils::run_command(
	[ 'pg_dump', '-U', 'owner', '-T', 'orders', $blue->connstr('bare') ]);
$green->sql('CREATE DATABASE restored');
$green->sql($dump, 'restored');
my $MASK = q{SELECT idgen_mask(7, 'unsent')};
is($green->sql($MASK, 'restored'), $from->value($MASK), 'a restored key masks as before');

done_testing();
