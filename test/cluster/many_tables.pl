# The health check's work grows in step with the number of tables, and an adoption's does not grow.
# Work is counted, not timed: the pages that are read, and the rows that plans handle or discard.
use strict;
use warnings;

use Idgen::Test;
use Test::More;

my $node   = new_node('main', conf => { autovacuum => 'off', 'idgen.node_id' => 1 });
my $tables = 0;

sub grow_to
{
	my ($count) = @_;
	$node->sql(<<~"SQL");
	    SELECT format('SELECT idgen_create_segment(''t%s'');
	        CREATE TABLE t%1\$s (id bigint DEFAULT idgen_segment(''t%1\$s''), lost bigint
	            DEFAULT idgen_segment(''lost%1\$s''));
	        ALTER TABLE t%1\$s ADD no serial;
	        ALTER TABLE t%1\$s ALTER no SET DEFAULT idgen_nextval(''t%1\$s_no_seq'');
	        CREATE TABLE child%1\$s () INHERITS (t%1\$s)', n)
	    FROM generate_series($tables + 1, $count) n \\gexec
	    CREATE TABLE new$count (id serial PRIMARY KEY);
	    SQL
	$tables = $count;
	return;
}

sub work_of
{
	my ($statement) = @_;
	my $session = $node->session;
	$session->run(
		q{LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0;
		SET auto_explain.log_analyze = on; SET auto_explain.log_timing = off;
		SET auto_explain.log_nested_statements = on; SET auto_explain.log_buffers = on}
	);
	my $position = $node->log_position;
	$session->run($statement);
	my $plans = $node->log_since($position);
	my ($pages) = $plans =~ /.*Query Text: \Q$statement\E.*?Buffers: shared hit=(\d+)/s;
	my ($rows, $loops) = (0, 1);

	while ($plans =~ /actual rows=([\d.]+) loops=(\d+)|Rows Removed by [\w ]+: (\d+)/g)
	{
		$loops = $2 // $loops;
		$rows += ($1 // $3) * $loops;
	}
	return { pages => $pages, rows => $rows };
}

my (@checks, @adoptions);
for my $count (60, 300)
{
	grow_to($count);
	push @checks,    work_of('SELECT count(*) FROM idgen_check()');
	push @adoptions, work_of("SELECT count(*) FROM idgen_adopt('new$count', 'id', 'segment')");
}
for my $unit (qw(pages rows))
{
	note "$unit: ", join q{ }, map { $_->{$unit} } @checks, @adoptions;
	cmp_ok($checks[1]{$unit} / $checks[0]{$unit},
		'<', 6.5, "five times the tables cost the check five times the $unit");
	cmp_ok($adoptions[1]{$unit} / $adoptions[0]{$unit},
		'<', 1.4, "and cost an adoption no more $unit");
}

# This lock table has room for a few hundred objects.
my $small = new_node('small');
$small->configure(max_locks_per_transaction => 10, max_connections => 5, max_wal_senders => 0);
$small->restart;
my $session = $small->session;
$session->run(<<~'SQL');
    DO $$ BEGIN FOR t IN 1..300 LOOP
        EXECUTE format('CREATE TABLE t%s (a serial, b serial, c serial, d serial, e serial, f serial);
            INSERT INTO t%1$s VALUES (7, 7, 7, 7, 7, 7)', t);
        COMMIT;
    END LOOP; END $$
    SQL
$session->run(q{CALL idgen_adopt_schema('public')});
$session->run('BEGIN');
is($session->value(q{SELECT count(*) FROM idgen_resync() WHERE action = 'advance'}),
	1800, 'a resync advances more sequences than the lock table holds');
cmp_ok($session->value('SELECT count(*) FROM pg_locks'), '<', 100, 'and keeps no lock on them');
$session->run('COMMIT');
is($session->value('INSERT INTO t300 DEFAULT VALUES RETURNING f'), 8, 'they go on above the rows');

done_testing();
