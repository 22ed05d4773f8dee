# Tables whose primary key comes from each of the generators.
package Bench::Keys;

use strict;
use warnings;


our @INTEGERS = qw(bigserial served snowflake segment idgen_nextval);
our @UUIDS    = ('UUID version 7', 'UUID version 4');

my %COLUMN = (
	bigserial        => 'bigserial',
	served           => 'bigserial',
	snowflake        => 'bigint DEFAULT idgen_snowflake()',
	segment          => q{bigint DEFAULT idgen_segment('bench')},
	idgen_nextval    => q{bigint DEFAULT idgen_nextval('batched')},
	'UUID version 7' => 'uuid DEFAULT idgen_uuid()',
	'UUID version 4' => 'uuid DEFAULT idgen_uuid_v4()',
);

# Runs a function while an empty table "orders" has that key, and returns its result.
sub with_table
{
	my ($session, $key, $work) = @_;
	$session->run("CREATE TABLE orders (id $COLUMN{$key} PRIMARY KEY, amount int)");
	$session->run(q{SELECT idgen_adopt('orders', 'id', 'sequence')}) if $key eq 'served';
	my $result = $work->();
	$session->run(q{SELECT idgen_adopt('orders', 'id', 'serial')}) if $key eq 'served';
	$session->run('DROP TABLE orders');
	return $result;
}

1;
