# Adoption, the check, resync and gapless series, on distributed tables.
use strict;
use warnings;

use lib 'test/citus/lib';
use Citus        qw(new_cluster add_worker address findings);
use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Idgen::Writer;
use Test::More;

my ($coordinator, @workers) = new_cluster();
my ($main, $first, $other) = map { $_->session } $coordinator, @workers;
my $WORKERS_RANGES = 2**48;

sub distribute
{
	my ($table, $columns, $key) = @_;
	$main->run("CREATE TABLE $table ($columns)");
	$main->run("SELECT create_distributed_table('$table', '$key')");
	return;
}

sub insert
{
	my ($session, $table) = @_;
	return $session->value("INSERT INTO $table (k) VALUES (1) RETURNING id");
}

sub run_fixes
{
	$main->run($_)
	  for $main->column('SELECT DISTINCT fix FROM idgen_check() WHERE fix IS NOT NULL');
	return;
}

# Each table has rows from the coordinator's sequence, and if it can, one from a worker's.
my %adopted = (
	served      => [ 'bigserial',                           'k',  'sequence' ],
	flake       => [ 'bigserial',                           'k',  'snowflake' ],
	flake_key   => [ 'bigserial',                           'id', 'snowflake' ],
	tagged      => [ 'bigserial',                           'k',  'segment' ],
	tagged_int  => [ 'serial',                              'id', 'segment' ],
	plain_int   => [ 'serial',                              'k',  'segment' ],
	identity    => [ 'bigint GENERATED ALWAYS AS IDENTITY', 'k',  'segment' ],
	identity_id => [ 'bigint GENERATED ALWAYS AS IDENTITY', 'id', 'snowflake' ]
);
for my $table (sort keys %adopted)
{
	my ($type, $key, $generator) = @{ $adopted{$table} };
	distribute($table, "k int, id $type", $key);
	$main->run("INSERT INTO $table (k) SELECT generate_series(1, 100)");
	insert($first, $table) if $type =~ /^big/;
	$main->run("BEGIN; SELECT idgen_adopt('$table', 'id', '$generator'); ROLLBACK");
	my $last = insert($main, $table);
	cmp_ok($last, '<', 200,
		"$table: an adoption that is undone leaves the coordinator in its range");

	$main->notices;
	succeeds($main->error("SELECT idgen_adopt('$table', 'id', '$generator')"),
		"$table: adopted to $generator");
	is(join(q{}, grep { /run on|else may assign/ } $main->notices),
		q{}, 'with no doubt about its rows');
	my @ids = map { insert($_, $table) } $main, $first, $other;
	if ($generator eq 'snowflake')
	{
		is_deeply(
			[ map { $main->value("SELECT (idgen_snowflake_decode($_)).node_id") } @ids ],
			[ map { $_->value('SELECT node_id FROM idgen_status') } $main, $first, $other ],
			'each node fills it with its own snowflakes'
		);
	}
	else
	{
		ok($ids[0] > $last && $ids[0] < 200, 'the coordinator goes on from its own IDs');
		is(
			scalar(grep { $_ < $WORKERS_RANGES } @ids),
			$generator eq 'segment' ? 3 : 1,
			'and the workers have the tag, or keep their ranges'
		);
	}
	$main->run("INSERT INTO $table (k) SELECT k FROM $table");
	is($main->value("SELECT count(*) - count(DISTINCT id) FROM $table"), 0, 'no ID is repeated');
}
distribute($_, 'k int, id bigserial', 'id') for qw(one two);
succeeds($main->error(q{SELECT idgen_adopt('one', 'id'); SELECT idgen_adopt('two', 'id')}),
	'two adoptions share a transaction');
is(findings($_), q{}, 'the check finds nothing on ' . $_->name) for $coordinator, @workers;
fails($main->error(q{SELECT idgen_adopt('flake', 'id', 'serial')}),
	'0A000', 'new sequence', 'the way back to a sequence is refused');
fails(
	$first->error(q{SELECT idgen_adopt('served', 'id')}),
	'0A000',
	'on the coordinator',
	'and so is an adoption on a worker'
);

for my $node ($coordinator, $workers[0])
{
	my $session = $node->session;
	$session->run(q{SELECT nextval('served_id_seq')});
	my $id = insert($session, 'tagged');
	is($session->value('SELECT lastval()'), $id, 'lastval has the new key on ' . $node->name);
}

$main->run(q{CREATE TABLE early (k int, id serial); SELECT idgen_adopt('early', 'id', 'segment')});
$main->run(q{SELECT create_distributed_table('early', 'id')});
fails($first->error('INSERT INTO early (k) VALUES (1)'),
	'\w+', 'nextval',
	'Citus keeps workers from an int column that was adopted before it was distributed');
$main->run(q{SELECT idgen_adopt('early', 'id', 'segment')});
my $third = add_worker($coordinator, 'third');
cmp_ok(insert($third->session, $_), '<', 2**31, "a node that is added later fills $_")
  for qw(early tagged_int plain_int identity);

$main->run('CREATE ROLE owner LOGIN; GRANT CREATE ON SCHEMA public TO owner');
my $owner = $coordinator->session(user => 'owner');
$owner->run('CREATE TABLE owned (k int, id bigserial, key bigserial)');
$owner->run(q{SELECT create_distributed_table('owned', 'key')});
succeeds($owner->error(q{SELECT idgen_adopt('owned', 'id')}), 'a table\'s owner adopts a column');
fails($owner->error(q{SELECT idgen_adopt('owned', 'key')}),
	'42501', 'superuser', 'but not the distribution column');

$main->run(
	q{SELECT idgen_create_segment('order', max_value => 2147483647), idgen_create_series('ticket', 'T-{YYYY}-{n}')}
);
distribute('orders',
	q{k int, id int DEFAULT idgen_segment('order'), ticket text DEFAULT idgen_number('ticket')},
	'k');
$main->run(
	q{INSERT INTO orders SELECT n, n, to_char(now(), '"T-"YYYY-') || n FROM generate_series(1, 5000) n}
);
is(
	findings($coordinator),
	'series_behind ticket, tag_behind order',
	'the check sees the rows of shards'
);
$main->run('SELECT idgen_resync()');
is(findings($coordinator), q{}, 'and so does a resync');
like($main->value(q{SELECT idgen_segment('order') || idgen_number('ticket')}),
	qr/^5001T-\d+-5001$/, 'which moves both past them');

for my $mend (\&run_fixes, sub { $main->run('SELECT idgen_resync()') })
{
	my $taken = insert($first, 'orders') + 1;
	$main->run("INSERT INTO orders (k, id) VALUES (2, $taken)");
	like(
		$main->value(q{SELECT problem FROM idgen_check() WHERE code = 'tag_behind'}),
		qr/^on .* holds $taken,/,
		'the check finds a row that is in a worker\'s batch'
	);
	$mend->();
	cmp_ok(insert($first, 'orders'), '>', $taken, 'which is then given up');
}

$main->run(q{SELECT idgen_alter_segment('order', step => 20, max_step => 20, prefetch => 1)});
my @writers = map {
	Idgen::Writer->new(
		'INSERT INTO orders (k) SELECT generate_series(1, 30) RETURNING id',
		host => $_->host,
		port => $_->port
	)
} $coordinator, $workers[0];
$_->await_rows(1) for @writers;
is(join(q{}, map { findings($coordinator) } 1 .. 5) =~ s/(, )?frequent_stalls \w+//gr,
	q{}, 'rows that arrive during a check raise no alarm');
$_->stop for @writers;

$main->run(q{SELECT alter_distributed_table('orders', colocate_with => 'none')});
$main->run('ALTER TABLE orders REPLICA IDENTITY FULL');
$main->run(sprintf q{SELECT citus_set_node_property(%s, 'shouldhaveshards', true)},
	address($coordinator));
my $before = $main->value(q{SELECT max_id FROM idgen_segments WHERE tag = 'order'});
$main->run(
	sprintf q{SELECT citus_move_shard_placement(min(shardid), %1$s, %2$s, 'force_logical')
	FROM pg_dist_shard_placement JOIN pg_dist_shard USING (shardid)
	WHERE logicalrelid = 'orders'::regclass AND (nodename, nodeport) = (%1$s)},
	address($workers[0]), address($coordinator)
);
cmp_ok(
	$main->value(q{SELECT max(idgen_segment('order')) FROM generate_series(1, 100)}),
	'<',
	$before + 1000,
	'the subscription of a shard move is no reason to jump'
);

$main->run(q{SELECT idgen_create_series('invoice', gapless => true)});
$main->run(q{CREATE TABLE ledger (k int, id text DEFAULT idgen_number('invoice'))});
distribute('invoices', q{k int, id text DEFAULT idgen_number('invoice')}, 'k');
distribute('numbered', 'k int, id text',                                  'k');
$main->run('SET citus.enable_unsafe_triggers = on');
$main->run(
	q{CREATE TRIGGER number BEFORE INSERT ON numbered FOR EACH ROW EXECUTE FUNCTION idgen_set_number('id', 'invoice')}
);
is(insert($main, 'ledger'), 1, 'a gapless series numbers a table of the coordinator');

for my $case (
	[ 'by a trigger on shards', $main,  'INSERT INTO numbered SELECT generate_series(1, 20)' ],
	[ 'on a worker',            $first, q{SELECT idgen_number('invoice')} ],
	[ 'by a default',           $main,  'INSERT INTO invoices (k) VALUES (1)' ],
	[
		'before a write to a shard',
		$main,
		q{BEGIN; SELECT idgen_number('invoice'); INSERT INTO invoices VALUES (1, '2'); COMMIT}
	]
  )
{
	my ($how, $session, $sql) = @{$case};
	fails(
		$session->error($sql),
		'0A000|XX000',
		'cannot issue gapless',
		"a gapless number is refused $how"
	);
}
is($main->value('SELECT count(*) FROM (TABLE invoices UNION ALL TABLE numbered) rows'),
	0, 'no shard has kept a row');
is(insert($main, 'ledger'), 2, 'and there is no gap');

done_testing();
