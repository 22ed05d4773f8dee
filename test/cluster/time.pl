# A snowflake's time is honest and its low bits are even, at any rate.
use strict;
use warnings;

use Idgen::Steps qw(await);
use Idgen::Test;
use Test::More;

my $node    = new_node('main');
my $session = $node->session;

# A check of the table "drawn". Uniform buckets give a chi-square near their number. In a burst a
# table keeps its parity for a run of rows, of 8 on average or 128 when paced, which adds that many
# times a chi-square of one degree. The limit is passed by chance about once in a billion runs.
sub is_even
{
	my ($how, $run, @moduli) = @_;
	my @uneven = $session->column(
		q{SELECT format('%s %% %s: %s', side, n, round(chi_square))
		FROM (SELECT side, n, n * sum(hits * hits) / sum(hits) - sum(hits) AS chi_square
			  FROM (SELECT side, n, count(*) AS hits
					FROM drawn, unnest($1::int[]) n,
						LATERAL (VALUES ('parent', parent), ('child', child)) t(side, id)
					GROUP BY side, n, id % n) buckets
			  GROUP BY side, n) tests
		WHERE chi_square > 1.5 * n + 20 * sqrt(n) + 100 + 40 * $2::int}, \@moduli, $run
	);
	is("@uneven", q{}, "two tables that draw in turn get even buckets $how");
	$session->run('TRUNCATE drawn');
	return;
}

my $PAIRS = 'INSERT INTO drawn SELECT FROM generate_series(1, $1)';
$session->run(
	'CREATE UNLOGGED TABLE drawn (
		parent bigint DEFAULT idgen_snowflake(), child bigint DEFAULT idgen_snowflake())'
);

# Each statement is a new one, on a clock whose coarse reading may be some ms old.
my $dishonest = 0;
for (1 .. 500)
{
	$dishonest += $session->value(
		q{SELECT count(*)
		FROM unnest(ARRAY[idgen_snowflake_time(idgen_snowflake()), idgen_uuid_time(idgen_uuid())]) at
		WHERE at NOT BETWEEN date_trunc('ms', statement_timestamp()) AND clock_timestamp() + '11 ms'}
	);
}
is($dishonest, 0, 'no ID is older than its statement, or ahead of the clock');

is(
	$session->value(
		q{SELECT count(*) FILTER (WHERE at < before - interval '11 ms')
		FROM (SELECT clock_timestamp() AS before, idgen_snowflake_time(idgen_snowflake()) AS at,
				pg_sleep(n % 5 * 0.003)
			  FROM generate_series(1, 50) n) draws}
	),
	0,
	'within a long statement the time keeps up with the clock'
);

$session->run(
	'INSERT INTO drawn SELECT parent, child
	FROM (SELECT idgen_snowflake() parent, pg_sleep(0.001) a, idgen_snowflake() child, pg_sleep(0.001) b
		  FROM generate_series(1, 400)) slowly'
);
is_even('with a pause between IDs', 0, 2, 10, 16);
$session->run('INSERT INTO drawn DEFAULT VALUES') for 1 .. 2000;
is_even('with a statement for each row', 8, 2, 3, 10, 16, 100);
$session->run($PAIRS, 30_000);
is_even('at full speed', 128, 2, 3, 10, 16, 1000, 1024);
$session->run(q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '1 hour'))});
$session->run($PAIRS, 30_000);
is_even('while IDs are ahead of the clock', 128, 2, 3, 10, 16, 1000, 1024);

# With 16 IDs a tick, any machine can outrun the clock.
my $narrow = new_node(
	'narrow',
	conf => {
		'idgen.layout'    => 'epoch=2020-01-01, tick=10ms, time=40, node=4, sequence=4',
		'idgen.max_drift' => '300ms'
	}
);
$session = $narrow->session;
my $ledger = new_ledger();
my @draws  = $session->rows(
	'SELECT id, extract(epoch FROM idgen_snowflake_time(id) - clock_timestamp())
	FROM (SELECT idgen_snowflake() FROM generate_series(1, 1200)) d(id)'
);
$ledger->add(map { $_->[0] } @draws);
$ledger->is_rising('a burst beyond the layout\'s rate rises');
is(scalar(grep { $_->[1] > 0.31 } @draws), 0, 'and borrows no more than idgen.max_drift');
like(
	$session->error(
		'SET LOCAL statement_timeout = 100;
		SELECT count(idgen_snowflake()) FROM generate_series(1, 100000)'
	)->{message},
	qr/statement timeout/,
	'a paced burst obeys statement_timeout'
);
await($session, q{SELECT ahead_by = '0' FROM idgen_status});
is(
	$session->value(
		q{SELECT idgen_snowflake_time(idgen_snowflake()) <= clock_timestamp() + '20 ms'}),
	't',
	'afterwards the clock catches up'
);

done_testing();
