# pg_repack copies a table while a trigger logs its changes, so it must see every draw.
use strict;
use warnings;

use Idgen::Steps qw(await);
use Idgen::Test;
use Test::More;

my $node = new_node('main');
my $main = $node->session;

$main->run(<<~'SQL');
	CREATE EXTENSION pg_repack;
	SELECT idgen_create_series('invoice', gapless => true);
	SELECT count(idgen_number('invoice', n::text)) FROM generate_series(1, 5000) n;
	CREATE TABLE invoices (number bigint);
	CREATE TRIGGER number BEFORE INSERT ON invoices
		FOR EACH ROW EXECUTE FUNCTION idgen_set_number('number', 'invoice');
	CREATE TABLE stop ();
	CREATE PROCEDURE write_invoices() LANGUAGE plpgsql AS $$
	BEGIN
		WHILE NOT EXISTS (TABLE stop) LOOP
			INSERT INTO invoices SELECT FROM generate_series(0, floor(random() * 3)::int);
			COMMIT;
			PERFORM pg_sleep(0.002);
			COMMIT;
		END LOOP;
	END $$;
	SQL

my $FILE   = q{SELECT pg_relation_filenode('idgen_private.series_counter')};
my $before = $main->value($FILE);
my $writer = $node->session;
$writer->start('CALL write_invoices()');
await($main, 'SELECT count(*) > 0 FROM invoices');
$node->command_ok([qw(pg_repack --dbname=postgres --no-kill-backend)], 'pg_repack runs');
isnt($main->value($FILE), $before, 'and rewrites the counters');

my $count = $main->value('SELECT count(*) FROM invoices');
await($main, "SELECT count(*) > $count + 10 FROM invoices");
$main->run('INSERT INTO stop DEFAULT VALUES');
$writer->finish;
is(
	$main->value(
		'SELECT count(*) = count(DISTINCT number) AND count(*) = max(number) FROM invoices'),
	't',
	'the invoices of a writer beside it have no repeat and no gap'
);

done_testing();
