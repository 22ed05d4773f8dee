# An updated database equals a fresh one, and keeps what its users made.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Update::Host qw(output_of);

my $DEFAULTS = join q{},
  map { "ALTER DEFAULT PRIVILEGES $_;" } 'REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC',
  map { "GRANT ALL ON $_ TO clerk" } qw(FUNCTIONS TABLES SEQUENCES SCHEMAS TYPES);
my %INSTALL = (
	plain     => 'CREATE EXTENSION idgen',
	elsewhere => 'CREATE SCHEMA "My IDs"; CREATE EXTENSION idgen SCHEMA "My IDs"',
	defaults  => "$DEFAULTS CREATE EXTENSION idgen",
);

# Grants on members of every kind, and objects that depend on them.
my $USE = <<~'SQL';
	SELECT idgen_create_segment('order', start => 2, increment => 2, step => 10),
		idgen_grant_segment('order', 'clerk'), idgen_create_mask_key('shop', '\x000102030405060708090a0b0c0d0e0f');
	GRANT EXECUTE ON FUNCTION idgen_mask, idgen_create_segment, idgen_check, idgen_adopt,
		idgen_export_state, idgen_import_state, idgen_drop_mask_key TO clerk;
	REVOKE EXECUTE ON FUNCTION idgen_uuid_v4, idgen_snowflake FROM PUBLIC;
	GRANT SELECT ON idgen_segments, idgen_status TO clerk;
	CREATE TABLE orders (id bigint DEFAULT idgen_snowflake(), no bigint DEFAULT idgen_segment('order'));
	CREATE VIEW shown AS SELECT idgen_mask(no, 'shop'), idgen_snowflake_time(id) FROM orders;
	CREATE VIEW progress AS SELECT tag, max_id, stalls, node_id FROM idgen_segments, idgen_status;
	CREATE VIEW health AS SELECT severity, code FROM idgen_check();
	SQL

my $host = Update::Host->new;
my $node = $host->node('main', extension => 0);
$node->sql('CREATE ROLE clerk LOGIN; CREATE ROLE stranger LOGIN');

sub create_database
{
	my ($name, $sql) = @_;
	$node->sql("CREATE DATABASE $name");
	$node->sql($sql, $name);
	return;
}

sub same_lines
{
	my ($updated, $fresh, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my %balance;
	$balance{$_}++ for @{$updated};
	$balance{$_}-- for @{$fresh};
	my @differences = map { ($balance{$_} > 0 ? 'updated: ' : 'fresh:   ') . substr $_, 0, 400 }
	  grep { $balance{$_} } sort keys %balance;
	return ok(@{$fresh} > 20 && !@differences, $name) || diag(join "\n", @differences);
}

sub description
{
	my ($database) = @_;
	return [ $node->session(dbname => $database)->column(slurp_file('test/update/describe.sql')) ];
}

sub schema_dump
{
	my ($database) = @_;
	my $dump = output_of(qw(pg_dump --schema-only -d), $node->connstr($database));
	return [ grep { !/^\\(?:un)?restrict/ } split /\n/, $dump ];
}

create_database("updated_$_",   $INSTALL{$_}) for keys %INSTALL;
create_database('updated_used', "CREATE EXTENSION idgen; $USE");
$node->sql('INSERT INTO orders SELECT FROM generate_series(1, 25)', 'updated_used');
my $shown = $node->sql('TABLE shown', 'updated_used');

$host->install_new;
$node->restart;
$INSTALL{used} = "CREATE EXTENSION idgen; $USE";
for my $kind (sort keys %INSTALL)
{
	create_database("fresh_$kind", $INSTALL{$kind});
	$node->sql('ALTER EXTENSION idgen UPDATE', "updated_$kind");
	same_lines(description("updated_$kind"), description("fresh_$kind"), "$kind: the same catalog");
	same_lines(schema_dump("updated_$kind"), schema_dump("fresh_$kind"), "$kind: the same dump");
}

my ($admin, $clerk, $stranger) =
  map { $node->session(dbname => 'updated_used', user => $_) } qw(postgres clerk stranger);
is($node->sql('TABLE shown', 'updated_used'), $shown, 'a view masks as it did');
cmp_ok($clerk->value(q{SELECT idgen_segment('order')}), '>=', 52, 'a tag goes on, for its grantee');
fails($stranger->error("SELECT $_"), '42501', qr/./, "others still may not call $_")
  for q{idgen_segment('order')}, 'idgen_snowflake()', q{idgen_mask(1, 'shop')};
succeeds($clerk->error("SELECT * FROM $_"), "a grant on $_ holds")
  for 'idgen_segments', 'idgen_check()', q{idgen_mask(1, 'shop')}, q{idgen_create_segment('new')};
succeeds($admin->error("TABLE $_"), "the view $_ works") for qw(progress health);

my $dump = join "\n", @{ schema_dump('updated_used') };
like($dump, qr/^GRANT .* public[.]$_\b.* TO clerk;/m, "a dump has the grant on $_")
  for qw(idgen_mask idgen_check idgen_segments idgen_status);
like($dump, qr/^REVOKE .*idgen_snowflake[(][)] FROM PUBLIC;/m, 'and a revoked privilege');

done_testing();
