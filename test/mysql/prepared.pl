# Every function gives with a prepared statement's parameters what it gives with constants.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL;
use Test::More;

my $server = Idgen::MySQL->new('main', settings => { node_id => 1 });
my $sql    = $server->sql;
my $UUID   = '0187e07b-3336-dc5e-0c90-9c3c0b8700e1';
my $ULID   = '01gzg7pcspvhf0s44w7g5re071';
my $TYPEID = 'user_01h455vb4pex5vsknk084sn02q';

$server->create_tag('order');
$sql->run(q{INSERT INTO idgen.mask_key (name) VALUES ('key')}, q{DO idgen_segment('order')});

my %ARGUMENTS = (
	snowflake_time    => [ 175_928_847_299_117_063, q{'discord'} ],
	snowflake_decode  => [ 175_928_847_299_117_063, q{'discord'} ],
	snowflake_floor   => [ 1_700_000_000,           q{'discord'} ],
	uuid_floor        => [q{'2024-01-01 10:00:00.5'}],
	uuid_floor_bin    => ['1700000000.25'],
	uuid_time         => [q{'01890a5d-ac96-774b-bcce-b302099a8057'}],
	ulid_time         => ["'$ULID'"],
	encode            => [33],
	decode            => [q{'0000000000011'}],
	try_decode        => [q{'0000000000011'}],
	ulid_encode       => ["'$UUID'"],
	ulid_decode       => ["'$ULID'"],
	ulid_decode_bin   => ["'$ULID'"],
	typeid_encode     => [ q{'user'},   "'$UUID'" ],
	typeid_decode     => [ "'$TYPEID'", q{'user'} ],
	typeid_decode_bin => [ "'$TYPEID'", q{'user'} ],
	mask              => [ 5,           q{'key'} ],
	unmask            => [ 5,           q{'key'} ],
	currval           => [q{'order'}],
	advance_segment   => [ q{'order'}, 1 ],
	raise_segment     => [ q{'order'}, 1 ],
	advance_snowflake => [1],
	status            => [q{'node_id'}],
	tag_status        => [ q{'order'}, q{'max_value'} ],
	may               => [ q{'draw'},  q{'order'} ],
	grant_name        => [ q{'draw'},  q{'order'} ]
);

# Prepares an expression, and returns the statement that executes it with the arguments.
sub prepared
{
	my ($expression, @arguments) = @_;
	my @variables = map { "\@p$_" } 0 .. $#arguments;
	$sql->run(
		'PREPARE again FROM ' . $sql->quote("SELECT $expression"),
		map { "SET $variables[$_] = $arguments[$_]" } 0 .. $#arguments
	);
	return 'EXECUTE again USING ' . join ', ', @variables;
}

for my $name (sort keys %ARGUMENTS)
{
	my @arguments = @{ $ARGUMENTS{$name} };
	for my $around ('HEX(%s)', 'idgen_encode(CRC32(%s))')
	{
		my ($with_constants, $with_parameters) =
		  map { sprintf $around, "idgen_$name(" . join(', ', @{$_}) . ')' } \@arguments,
		  [ (q{?}) x @arguments ];
		my $expected = $sql->value("SELECT $with_constants") // 'a value';
		my $execute  = prepared($with_parameters, @arguments);
		is_deeply([ map { $sql->value($execute) } 1 .. 2 ], [ ($expected) x 2 ], $with_parameters);
	}
}

is_deeply(
	[
		$sql->column(
			prepared(
				'idgen_decode(idgen_encode(idgen_segment(?))) FROM digits LIMIT 3', q{'order'}
			)
		)
	],
	[ 2 .. 4 ],
	'a nested generator draws for each row, and no more'
);
like($sql->value(prepared("idgen_ulid_encode(idgen_typeid_decode(idgen_typeid(?)))", q{'user'})),
	qr/^\w{26}$/, 'so does idgen_typeid');
like($sql->value(prepared("idgen_encode($_->[0](?, ?))", @{$_}[ 1, 2 ])), qr/^\w{13}$/, $_->[0])
  for [ 'idgen_snowflake_for_shard', 1, 4 ], [ 'idgen_segment_reserve', q{'order'}, 5 ];
is($server->status('failed_draws'), 0, 'no draw has counted as failed');
like(
	$sql->error(prepared(q{idgen_unmask(idgen_decode(?), 'key')}, q{''})),
	qr/^1210: .* not an encoded ID/,
	'a bad parameter is still an error'
);

is($sql->value("SELECT idgen_ulid_time('$ULID')"), '2023-05-03 07:19:43.158',
	'any ULID has a time');
like(
	$sql->error(q{SELECT idgen_ulid_time('soon')}),
	qr/^1210: .* not a ULID/,
	'other text has none'
);
is(
	lc $sql->value("SELECT HEX(idgen_$_->[0]_bin('$_->[1]'))"),
	$sql->value("SELECT idgen_$_->[0]('$_->[1]')") =~ tr/-//dr,
	"idgen_$_->[0]_bin gives the same in 16 bytes"
) for [ ulid_decode => $ULID ], [ typeid_decode => $TYPEID ], [ uuid_floor => '2020-01-01' ];
$sql->run(
	'CREATE TABLE events (id BINARY(16) PRIMARY KEY)',
	q{INSERT INTO events VALUES (idgen_uuid_bin()), (idgen_uuid_floor_bin('2019-12-31'))},
	q{DELETE FROM events WHERE id < idgen_uuid_floor_bin('2020-01-01')}
);
is_deeply([ $sql->column(q{SELECT idgen_uuid_time(id) > '2020' FROM events}) ],
	[1], 'a binary floor deletes the old rows and keeps the new');

done_testing();
