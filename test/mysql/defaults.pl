# The main jobs on a server that has no option set, not even a server_id.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL;
use Test::More;

my $server = Idgen::MySQL->new('main', bare => 1);
my @tables = qw(items orders);

sub next_key
{
	my ($table) = @_;
	return $server->sql->run("INSERT INTO $table VALUES ()")->insert_id;
}

$server->sql->run(map { "CREATE TABLE $_ (id BIGINT AUTO_INCREMENT PRIMARY KEY)" } @tables);
like(
	$server->client(
		$server->client(q{CALL idgen.adopt_database_sql('test', 'segment', 'test.')}),
		'--column-names'
	),
	qr/table 1 of 2\nitems\n.*table 2 of 2\norders\n/s,
	'adopting a database shows its progress'
);
$server->sql->run(q{SELECT idgen_advance_segment('test.orders', 5000)});
is(next_key('orders'), 5001, 'a table takes its keys from the tag');
$server->adopt('items', 'id', 'snowflake');
cmp_ok(next_key('items'), '>', 2**59, 'or from snowflakes');
$server->sql->run(q{INSERT INTO idgen.series (name, format) VALUES ('parcel', 'P-{n:3}')});
is($server->sql->value(q{SELECT idgen_number('parcel')}), 'P-001', 'a series counts');
is_deeply($server->findings, [], 'the check finds nothing');

$server->crash;
$server->start;
my $key = next_key('orders');
ok($key > 5001 && $key < 50_000, 'a crash leaves a small gap');

done_testing();
