# The columns that 0.2.0 rewrote go on drawing, and after the update their keys can be read.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Test;
use Test::More;
use Update::Host;

my $host   = Update::Host->new;
my $node   = $host->node('old', conf => { 'idgen.node_id' => 1 });
my @TABLES = qw(by_serial by_identity by_tag by_snowflake);
$node->sql(<<~'SQL');
    CREATE SCHEMA apart;
    CREATE SEQUENCE apart.decoy START 700000;
    CREATE TABLE by_serial (id serial PRIMARY KEY);
    CREATE TABLE by_identity (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
    CREATE TABLE by_tag (id serial PRIMARY KEY);
    CREATE TABLE by_snowflake (id bigserial PRIMARY KEY);
    SELECT idgen_adopt('by_tag', 'id', 'segment'), idgen_adopt('by_snowflake', 'id');
    CALL idgen_adopt_schema('public');
    SQL
$node->sql("INSERT INTO $_ DEFAULT VALUES") for @TABLES;

# In a new session, whose first use of idgen is the insert.
sub reads_its_key
{
	my ($table, $reader, $when) = @_;
	my $session = $node->session;
	$session->run(q{SELECT nextval('apart.decoy')});
	my $key = $session->value("INSERT INTO $table DEFAULT VALUES RETURNING id");
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($session->value("SELECT $reader"), $key, "$when, $reader gives the key of $table");
}

$host->install_new;
$node->restart;
reads_its_key($_, 'idgen_lastval()', 'before the update') for qw(by_serial by_identity);

$node->sql('ALTER EXTENSION idgen UPDATE');
reads_its_key($_, 'lastval()',              'after it') for qw(by_serial by_identity by_tag);
reads_its_key($_, "currval('${_}_id_seq')", 'after it') for qw(by_serial by_identity);

$node->sql(q{SELECT idgen_adopt('by_tag', 'id', 'segment'), idgen_adopt('by_snowflake', 'id')});
reads_its_key($_, "currval(pg_get_serial_sequence('$_', 'id'))", 'adopted again') for @TABLES;

$node->sql(q{CALL idgen_adopt_schema('public', 'serial'); CALL idgen_adopt_schema('public')});
is(
	$node->sql(
		q{SELECT string_agg(generator, ' ' ORDER BY tbl::text) FROM idgen_private.fed_columns()}),
	'served served snowflake served',
	'the way back and a new adoption give plain defaults'
);
reads_its_key($_, 'lastval()', 'then') for @TABLES;

done_testing();
