# Adopting a table that is in use, and what the caller is warned of.
use strict;
use warnings;

use Idgen::Steps qw(await_blocked fails);
use Idgen::Test;
use Test::More;

my $node = new_node('main');
my ($admin, $writer, $drawer, $late, $observer) = map { $node->session } 1 .. 5;
my $ledger = new_ledger();
my $ADOPT  = q{SELECT count(*) FROM idgen_adopt('orders', 'id', 'segment')};

$admin->run('CREATE TABLE orders (id bigserial PRIMARY KEY); CREATE TABLE loaded (id bigserial)');
$_->run('BEGIN') for $writer, $drawer;
$ledger->add($writer->value('INSERT INTO orders DEFAULT VALUES RETURNING id'));
$ledger->add($drawer->value(q{SELECT nextval('orders_id_seq')}));

$admin->start($ADOPT);
ok(await_blocked($observer, $admin), 'adopting waits for a transaction that has inserted');
$late->start('INSERT INTO orders DEFAULT VALUES RETURNING id');
ok(await_blocked($observer, $late), 'and a new insert waits for it');
$writer->run('COMMIT');
$node->wait_for(sprintf '%d = ANY (pg_blocking_pids(%d))', $drawer->pid, $admin->pid);
$ledger->add($drawer->draw(q{nextval('orders_id_seq')}, 100));
$drawer->run('COMMIT');
$admin->finish;
$ledger->add($late->finish);
$ledger->is_rising('the tag starts above what was drawn from the sequence in the meantime');

$writer->run('BEGIN; INSERT INTO loaded SELECT generate_series(1, 5000)');
$admin->start(q{SELECT count(*) FROM idgen_adopt('loaded', 'id', 'segment')});
await_blocked($observer, $admin);
$writer->run('COMMIT');
$admin->finish;
is($late->value('INSERT INTO loaded DEFAULT VALUES RETURNING id'),
	5001, 'and above a row that was committed in the meantime');

$admin->run('BEGIN ISOLATION LEVEL REPEATABLE READ');
fails($admin->error($ADOPT), '25000', 'READ COMMITTED', 'a snapshot that could miss it is refused');
$admin->run('ROLLBACK');

$admin->run(
	q{CREATE TABLE viewed (id int GENERATED ALWAYS AS IDENTITY);
	CREATE VIEW blocker AS TABLE viewed}
);
fails($admin->error(q{SELECT idgen_adopt('viewed', 'id', widen => true)}),
	'0A000', 'blocker', 'a view keeps a column from being widened');
is($admin->value('INSERT INTO viewed DEFAULT VALUES RETURNING id'),
	1, 'and the steps before the failure are undone');

sub warnings_of
{
	my ($table) = @_;
	$admin->notices;
	$admin->run(q{SELECT idgen_adopt($1, 'id', 'segment')}, $table);
	return join q{}, $admin->notices;
}

like(warnings_of('viewed'), qr/WARNING.*GENERATED ALWAYS/, 'the loss of GENERATED ALWAYS is told');
$admin->run(
	q{CREATE SEQUENCE tens; CREATE TABLE striped (id bigint DEFAULT nextval('tens') * 10 + 3);
	CREATE TABLE quiet (id serial)}
);
like(warnings_of('striped'), qr/WARNING.*[*] 10/, 'as is that of a default with arithmetic');
is(warnings_of('quiet'), q{}, 'a plain serial needs no warning');

$admin->run(
	'CREATE TABLE by_orm (id bigint PRIMARY KEY); CREATE TABLE bypassed (id serial);
	INSERT INTO bypassed VALUES (50)'
);
like(warnings_of('by_orm'), qr/WARNING.*no default.*ORM.*repeat/s, 'a key without a default does');
like(warnings_of('bypassed'), qr/WARNING.*did not issue.*repeat/s, 'and one that bypassed its own');

$admin->run(
	q{CREATE TABLE tiny (id smallserial, no smallserial);
	SELECT idgen_adopt('tiny', 'id', 'segment'), idgen_adopt('tiny', 'no', 'sequence')}
);
for (1 .. 3)
{
	$node->sql('INSERT INTO tiny DEFAULT VALUES');
	$node->crash;
	$node->start;
}
cmp_ok(
	$node->sql('INSERT INTO tiny DEFAULT VALUES RETURNING greatest(id, no)'),
	'<',
	3 * 2 * 328,
	'a crash costs a smallserial at most two hundredths of its range'
);

# What a clean stop left unissued is not in memory until the first draw.
$node->restart;
$node->sql('INSERT INTO tiny SELECT max(id) + 1, max(no) + 1 FROM tiny; SELECT idgen_resync()');
is(
	$node->sql(
		'INSERT INTO tiny DEFAULT VALUES; SELECT (count(DISTINCT id), count(DISTINCT no)) FROM tiny'
	),
	'(6,6)',
	'a resync just after a restart passes the rows that were loaded'
);

$node->sql(
	q{CREATE TABLE idle (id serial); CREATE TABLE leaving (id serial);
	SELECT idgen_adopt('leaving', 'id', 'sequence');
	INSERT INTO idle DEFAULT VALUES; INSERT INTO leaving DEFAULT VALUES}
);
my $standby = $node->new_standby('standby');
$node->stop;
$standby->promote;
$admin = $standby->session;
my $next = $admin->value('SELECT last_value + 1 FROM idle_id_seq');
$admin->run(
	q{SELECT idgen_adopt('leaving', 'id', 'serial'), idgen_adopt('idle', 'id', 'sequence')});
cmp_ok($admin->value('INSERT INTO leaving DEFAULT VALUES RETURNING id'),
	'>', 1_000_000, 'a column that is given back after a promotion takes its jump along');
is($admin->value('INSERT INTO idle DEFAULT VALUES RETURNING id'), $next,
	'one that joins owes none');

# The clock moves on while each statement waits for a lock.
my $slow = new_node('slow', clock => 0, conf => { deadlock_timeout => '1h' });
($admin, $writer, $observer) = map { $slow->session } 1 .. 3;
$admin->run('CREATE TABLE first (id serial); CREATE TABLE second (id serial)');
for my $case (
	[ q{CALL idgen_adopt_schema('public', 'segment')}, qr/1 of 2 tables are left/ ],
	[ 'SELECT count(*) FROM idgen_check_full()',       qr/searching table "first"/ ]
  )
{
	$writer->run('BEGIN; LOCK first');
	$admin->start($case->[0]);
	await_blocked($observer, $admin);
	$slow->step_clock(6);
	$writer->run('COMMIT');
	$admin->finish;
	like(join(q{}, $admin->notices), $case->[1], "$case->[0] shows its progress");
}

done_testing();
