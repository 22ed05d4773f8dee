# Giving a number back leaves an ordinary table behind. Unlike those of pgTAP, this one is committed.
use strict;
use warnings;

use Idgen::Test;
use Test::More;

my $main = new_node('main')->session;
$main->run($_)
  for (
	q{SELECT idgen_create_series('invoice', gapless => true)},
	'CREATE TABLE invoices (id int PRIMARY KEY, number int)',
	'CREATE TRIGGER number BEFORE INSERT ON invoices FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, invoice)',
	q{CREATE FUNCTION invalidate_all() RETURNS trigger LANGUAGE plpgsql SET client_min_messages = error
		AS $$ BEGIN CREATE PUBLICATION p FOR ALL TABLES; DROP PUBLICATION p; RETURN NULL; END $$},
	'CREATE TRIGGER late AFTER INSERT ON invoices EXECUTE FUNCTION invalidate_all()'
  );

# REINDEX needs the heap's own access method, and unlike CREATE INDEX does not reload the table first.
for my $before ('SELECT', 'TRUNCATE invoices')
{
	$main->run($_)
	  for (
		'BEGIN', $before,
		'INSERT INTO invoices VALUES (1), (1) ON CONFLICT DO NOTHING',
		'REINDEX INDEX invoices_pkey'
	  );
	is($main->value(q{SELECT idgen_number('invoice')}),
		2, "after $before, the server may drop all its caches during the statement");
	$main->run('ROLLBACK');
}

done_testing();
