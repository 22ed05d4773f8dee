# From PostgreSQL 19: a subscription FOR ALL SEQUENCES raises counters, and never sets one back.
use strict;
use warnings;

use Idgen::Steps qw(await fails succeeds);
use Idgen::Test;
use Test::More;

my $publisher  = new_node('publisher',  conf => { 'idgen.node_id' => 1, wal_level => 'logical' });
my $subscriber = new_node('subscriber', conf => { 'idgen.node_id' => 2 });
$_->sql(
	q{CREATE SEQUENCE plain;
	SELECT idgen_create_segment(tag, step => 10, max_step => 10, prefetch => 1)
	FROM unnest('{ahead,behind}'::text[]) tag}
) for $publisher, $subscriber;
$publisher->sql(
	q{CREATE PUBLICATION counters FOR ALL SEQUENCES;
	CREATE ROLE replicator LOGIN REPLICATION IN ROLE pg_read_all_data}
);

my ($there, $here) = map { $_->session } $publisher, $subscriber;
my ($ahead, $behind) = (new_ledger(), new_ledger());
my ($AHEAD, $BEHIND) = map { "idgen_segment('$_')" } qw(ahead behind);
my $MARK    = 'SELECT last_value FROM idgen_private.snowflake_mark';
my $REFRESH = 'ALTER SUBSCRIPTION counters REFRESH SEQUENCES';
my $SUBSCRIBE =
  sprintf 'CREATE SUBSCRIPTION counters CONNECTION $$%s user=replicator$$ PUBLICATION counters',
  $publisher->connstr('postgres');

sub synchronised
{
	return await($here, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
}

# Shared memory hides a lowered sequence until the next restart.
sub restart
{
	$subscriber->restart;
	$here = $subscriber->session;
	return;
}

# A new subscriber jumps, and is behind again only once the publisher has passed it.
sub overtake
{
	my $past = $here->value("SELECT $BEHIND");
	$there->run("SELECT idgen_advance_segment('behind', $past + 1000)");
	$behind->add($there->draw($BEHIND, 100));
	return;
}

$_->run('SELECT idgen_snowflake()') for $there, $here;
my $mark = $here->value($MARK);
$there->draw($AHEAD, 5);

for my $case (
	[ 'creating a subscription', $SUBSCRIBE ],
	[ 'a refresh',               $REFRESH ],
	[ 'a refresh as a replica',  'SET session_replication_role = replica', $REFRESH ]
  )
{
	my ($name, @statements) = @{$case};
	$ahead->add($here->draw($AHEAD, 100));
	overtake();
	my $plain = $there->value(q{SELECT nextval('plain')});

	$here->run($_) for @statements;
	synchronised();
	$behind->add($here->draw($BEHIND, 5));
	restart();
	$ahead->add($here->draw($AHEAD, 5));
	$ahead->is_rising("$name and a restart leave a counter that is ahead of the publisher's");
	$behind->is_rising('one that is behind goes on above it, in an open session too');
	is($here->value($MARK), $mark, 'the snowflake mark stays the subscriber\'s own');
	is($here->value('SELECT last_value FROM plain'), $plain, 'other sequences are copied');
}

my $UNGUARDED = q{SELECT count(*) FROM idgen_check() WHERE code = 'subscription_unguarded'};
is($here->value($UNGUARDED),                                   0, 'the check is content');
is($here->value("SET LOCAL event_triggers = off; $UNGUARDED"), 1, 'unless event triggers are off');

$there->run('REVOKE pg_read_all_data FROM replicator; GRANT SELECT ON plain TO replicator');
fails(
	$here->error($REFRESH),
	'55000',
	qr/permission denied/,
	'a counter that cannot be read fails a refresh'
);
$here->run('DROP SUBSCRIPTION counters');
$here->notices;
succeeds($here->error($SUBSCRIBE), 'but not a new subscription');
like(join(q{}, $here->notices), qr/could not copy all of idgen's counters/, 'which warns');
$there->run('GRANT pg_read_all_data TO replicator');
overtake();
$here->run($REFRESH);
$behind->add($here->draw($BEHIND, 5));
$behind->is_rising('the hint mends it');

$there->run(q{SELECT idgen_drop_segment('ahead')});
fails(
	$here->error($REFRESH),
	'55000',
	qr/does not exist/,
	'so does a tag that the publisher dropped'
);
$here->run('ALTER SUBSCRIPTION counters REFRESH PUBLICATION');
succeeds($here->error($REFRESH), 'until the publication is refreshed');

$here->run(
	q{CREATE ROLE operator LOGIN IN ROLE pg_create_subscription;
	ALTER SUBSCRIPTION counters SET (password_required = false);
	ALTER SUBSCRIPTION counters OWNER TO operator}
);
fails(
	$here->error($REFRESH),
	'55000',
	qr/may not update/,
	'an owner with no right to a counter cannot move it'
);

done_testing();
