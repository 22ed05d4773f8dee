# A release's series go on before and after the update, and its exports and dumps still open.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Test;
use Test::More;
use Update::Host qw(output_of released_version);

my $IMPORT = 'SELECT idgen_import_state($1)';
my $SELL   = q{INSERT INTO sales (tenant) VALUES ('acme'), ('acme') RETURNING ticket};
my $host   = Update::Host->new;
my $old    = $host->node('old');
my $new    = new_node('new');

sub update
{
	$host->install_new;
	$old->restart;
	return $old->session;
}

if (released_version() eq '0.1.0')
{
	$new->sql(q{SELECT idgen_create_series('ticket', gapless => true), idgen_number('ticket')});
	my $session = update();
	$session->run('ALTER EXTENSION idgen UPDATE');
	$session->run($IMPORT, $new->sql('SELECT idgen_export_state()'));
	is($session->value(q{SELECT idgen_number('ticket')}), 2, 'the update adds series');
	done_testing();
	exit;
}

# The second series has a format and a zone that a new series could not have.
$old->sql(<<~"SQL");
	SELECT idgen_create_series('ticket', gapless => true), idgen_create_series('order', '%Y-{n}', 'Etc/GMT-99');
	CREATE TABLE sales (tenant text, ticket int, number text UNIQUE DEFAULT idgen_number('order'));
	CREATE TRIGGER ticket BEFORE INSERT ON sales
		FOR EACH ROW EXECUTE FUNCTION idgen_set_number('ticket', 'ticket', 'tenant');
	$SELL;
	SQL
my $state = $old->sql('SELECT idgen_export_state()');
my $dump  = output_of('pg_dump', $old->connstr('postgres'));

my $session = update();
is(join(q{ }, $session->column($SELL)), '3 4', 'triggers and defaults draw before the update');
$session->run('ALTER EXTENSION idgen UPDATE');
is(join(q{ }, $session->column($SELL)), '5 6', 'and after it');
$session->run(
	q{SELECT idgen_alter_series('ticket', closed_before => '2020-01-01');
	DELETE FROM sales WHERE ticket = 2}
);
is($session->value(q{SELECT first_missing FROM idgen_series_gaps('ticket')}),
	2, 'when they can be altered and audited');

$new->session->run($IMPORT, $state);
is($new->sql(q{SELECT idgen_number('ticket', 'acme'), idgen_number('order') ~ '^%Y-\d+$'}),
	'3|t', 'the release\'s export is imported');

$new->sql('CREATE DATABASE restored');
$new->sql($dump, 'restored');
is(join(q{ }, $new->session(dbname => 'restored')->column($SELL)), '3 4', 'and its dump restored');

done_testing();
