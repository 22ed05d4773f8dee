# Reading, encoding and masking give the answers of test/vectors, as they do on PostgreSQL.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Carp         qw(croak);
use Idgen::MySQL qw(is_mariadb setting);
use JSON::PP     qw(decode_json);
use POSIX        qw(floor strftime);
use Test::More;

my $server = Idgen::MySQL->new('main');
my $sql    = $server->sql->run(q{SET time_zone = '+08:00'});

sub vectors
{
	my ($name) = @_;
	open my $file, '<', "test/vectors/$name.tsv" or croak "could not read $name.tsv: $!";
	chomp(my (undef, @lines) = <$file>);
	close $file or croak "could not close $name.tsv: $!";
	croak "$name.tsv is empty" if !@lines;
	return map { [ split /\t/, $_, -1 ] } @lines;
}

sub utc
{
	my ($ms) = @_;
	return strftime('%F %T', gmtime floor($ms / 1000)) . sprintf '.%03d', $ms % 1000;
}

for (vectors('decode'))
{
	my ($layout, $id, $ms, $node, $sequence) = @{$_};
	my ($time, $json) = $sql->row(
		"SELECT idgen_snowflake_time($id, '$layout'), idgen_snowflake_decode($id, '$layout')");
	is_deeply(
		[ $time,    @{ decode_json($json) }{qw(created_at node_id sequence)} ],
		[ utc($ms), utc($ms), $node, $sequence ],
		"$id is read under $layout"
	);
}
for (vectors('floor'))
{
	my ($layout, $ms, $id) = @{$_};
	is_deeply(
		[
			$sql->row(
					"SELECT idgen_snowflake_floor('"
				  . utc($ms)
				  . "', '$layout'),"
				  . " idgen_snowflake_floor($ms / 1000, '$layout')"
			)
		],
		[ $id, $id ],
		"the floor of $ms under $layout, as text and as seconds"
	);
}
for (vectors('ulid'))
{
	my ($uuid, $text) = @{$_};
	is_deeply(
		[
			$sql->row(
				"SELECT idgen_ulid_encode('$uuid'), idgen_ulid_encode(UNHEX(REPLACE('$uuid', '-', ''))), idgen_ulid_decode('$text')"
			)
		],
		[ $text, $text, $uuid ],
		"$text is a ULID"
	);
}
for (vectors('ulid_typed'))
{
	my ($text, $uuid) = @{$_};
	my $call = "SELECT idgen_ulid_decode('$text')";
	like(
		$sql->error($call) || $sql->value($call),
		$uuid =~ /-/ ? qr/^$uuid$/ : qr/^1210/,
		"$text is read as it was typed, or refused"
	);
}
for (vectors('typeid'))
{
	my ($prefix, $uuid, $text) = @{$_};
	is_deeply(
		[
			$sql->row(
					"SELECT idgen_typeid_encode('$prefix', '$uuid'), idgen_typeid_decode('$text'),"
				  . " idgen_typeid_decode('$text', '$prefix'), idgen_typeid_decode('$text', NULL)"
			)
		],
		[ $text, ($uuid) x 3 ],
		"$text is a TypeID"
	);
}
like(
	$sql->error('SELECT idgen_typeid_decode(' . $sql->quote($_->[0]) . ')'),
	qr/^1210: .*\Q$_->[1]\E/,
	"a TypeID is refused for: $_->[1]"
) for vectors('typeid_invalid');
like($sql->error("SELECT $_"), qr/^1210/, "$_ is refused")
  for q{idgen_typeid_decode(idgen_typeid('user'), 'order')}, q{idgen_typeid('User')},
  'idgen_typeid(NULL)',
  q{idgen_typeid(REPEAT('a', 64))}, q{idgen_typeid_encode(REPEAT('a', 999), idgen_uuid())},
  q{idgen_ulid_decode('short')};
is_deeply(
	[
		$sql->row(
			q{SELECT idgen_try_decode('0000000000011'), idgen_try_decode('no id'), idgen_try_decode(NULL)}
		)
	],
	[ 33, undef, undef ],
	'idgen_try_decode gives NULL for what is no ID'
);
my @uuids = map { $sql->value("SELECT $_") } 'idgen_uuid()', 'idgen_ulid_decode(idgen_ulid())',
  q{idgen_typeid_decode(idgen_typeid('user'), 'user')}, 'idgen_uuid()';
is_deeply([ sort @uuids ], \@uuids, 'new ULIDs and TypeIDs rise with the UUIDs');

for (vectors('base32'))
{
	my ($id, $text) = @{$_};
	is_deeply(
		[ $sql->row("SELECT idgen_encode($id), idgen_decode('$text')") ],
		[ $text, $id ],
		"$id is $text"
	);
}
for (vectors('base32_typed'))
{
	my ($text, $id) = @{$_};
	my $query = "SELECT idgen_decode('$text')";
	if ($id eq 'error')
	{
		like(
			$sql->error($query),
			qr/^1210: idgen: the text is not an encoded ID: /,
			"\"$text\" is refused"
		);
	}
	else { is($sql->value($query), $id, "\"$text\" is understood") }
}
for (vectors('uuid_time'))
{
	my ($uuid, $ms) = @{$_};
	is_deeply(
		[
			$sql->row(
					"SELECT idgen_uuid_time('$uuid'), idgen_uuid_time(UPPER(' $uuid ')),"
				  . " idgen_uuid_time(UNHEX(REPLACE('$uuid', '-', '')))"
			)
		],
		[ ($ms eq 'null' ? undef : utc($ms)) x 3 ],
		"the time of $uuid, in each form"
	);
}
for (vectors('uuid_floor'))
{
	my ($ms, $uuid) = @{$_};
	is($sql->value("SELECT idgen_uuid_floor('" . utc($ms) . "')"), $uuid, "the first UUID of $ms");
}
my %keys;
for (vectors('mask'))
{
	my ($secret, $unit, $length, $id, $masked) = @{$_};
	my $key = "$secret $unit $length";
	$sql->run(
		"INSERT INTO idgen.mask_key (name, secret, $unit) VALUES ('$key', X'$secret', $length)")
	  if !$keys{$key}++;
	is_deeply(
		[ $sql->row("SELECT idgen_mask($id, '$key'), idgen_unmask($masked, '$key')") ],
		[ $masked, $id ],
		"$id is masked in $length $unit"
	);
}

my $known = 1541815603606036480;
is_deeply(
	decode_json($sql->value("SELECT idgen_snowflake_decode('$known')")),
	{
		created_at    => '2022-06-28 16:07:40.105',
		node_id       => 378,
		datacenter_id => 11,
		worker_id     => 26,
		sequence      => 0
	},
	"the server's layout is the default, and an ID may be text"
);
is(decode_json($sql->value(q{SELECT idgen_snowflake_decode(1, 'js53')}))->{worker_id},
	undef, 'a node that does not have 10 bits has no halves');
is_deeply(
	[
		$sql->column(
				"SELECT idgen_snowflake_time(0, name) FROM (SELECT 'pgedge' AS name, 1 AS n"
			  . " UNION SELECT 'discord', 2) AS layouts ORDER BY n"
		)
	],
	[ '2023-01-01 00:00:00.000', '2015-01-01 00:00:00.000' ],
	'the layout can differ from row to row'
);

for my $time (
	q{'2022-06-28T16:07:40.105Z'},
	q{' 2022-06-29 00:07:40.105999 +08:00 '},
	q{TIMESTAMP '2022-06-28 16:07:40.105'},
	q{UNIX_TIMESTAMP('2022-06-29 00:07:40.105')}
  )
{
	is(
		$sql->value("SELECT idgen_snowflake_floor($time)"),
		$known >> 22 << 22,
		"$time is understood"
	);
}
is(
	$sql->value(q{SELECT idgen_snowflake_time(idgen_snowflake_floor(DATE '2024-02-29'))}),
	'2024-02-29 00:00:00.000',
	'a date is its midnight'
);
is_deeply(
	[
		$sql->row(
			q{SELECT idgen_snowflake_time(NULL), idgen_snowflake_decode(1, NULL), idgen_snowflake_floor(NULL),}
			  . q{ idgen_uuid_time(NULL), idgen_uuid_floor(NULL), idgen_encode(NULL), idgen_decode(NULL), idgen_mask(NULL, 'x')}
		)
	],
	[ (undef) x 8 ],
	'NULL gives NULL'
);

$sql->run(q{INSERT INTO idgen.mask_key (name, digits) VALUES ('one', 6), ('two', 6)});
my @refusals = (
	[ q{idgen_snowflake_floor('2023-02-29')},   qr/^1210: .* is not a time/ ],
	[ q{idgen_snowflake_floor('23-02-28')},     qr/^1210: .* is not a time/ ],
	[ q{idgen_snowflake_floor('20230228')},     qr/^1210: .* is not a time/ ],
	[ q{idgen_uuid_floor('2023-02-28 noon')},   qr/^1210: .* is not a time/ ],
	[ q{idgen_snowflake_time('12abc')},         qr/^1210: .* is not a whole number/ ],
	[ q{idgen_snowflake_time(1.5e18)},          qr/^1210: .* is not a whole number/ ],
	[ q{idgen_snowflake_time(-1)},              qr/^1690: .* is outside/ ],
	[ q{idgen_snowflake_time(1 << 53, 'js53')}, qr/^1690: .* is outside/ ],
	[ q{idgen_snowflake_time(1, 'nonsense')},   qr/^1210: .* layout is not valid/ ],
	[ q{idgen_snowflake_time()},                qr/takes 1 argument, and optionally a layout/ ],
	[ q{idgen_encode(-1)},                      qr/^1690: .* is outside/ ],
	[ q{idgen_uuid_time('017f22e2-79b0')},      qr/^1210: .* 32 hexadecimal digits/ ],
	[ q{idgen_mask(1000000, 'one')},            qr/^1690: .* outside the domain/ ],
	[ q{idgen_unmask(-1, 'one')},               qr/^1690: .* outside the domain/ ],
	[ q{idgen_mask(1, 'One')},                  qr/^1176: .* INSERT INTO idgen.mask_key/ ]
);
like($sql->error("SELECT $_->[0]"), $_->[1], "$_->[0] is refused") for @refusals;
like($sql->error(q{INSERT INTO idgen.mask_key (name, digits) VALUES ('small', 5)}),
	qr/digits_are_from_6_to_18/, 'a domain that is too small for FF1 is refused');

my @one = $sql->draw(q{idgen_mask(n, 'one')}, 10);
isnt("@one", join(q{ }, $sql->draw(q{idgen_mask(n, 'two')}, 10)), 'each key gets a random secret');
$sql->run(q{DELETE FROM idgen.mask_key WHERE name = 'one'}, 'DO idgen_refresh()');
like($sql->error(q{SELECT idgen_mask(1, 'one')}), qr/^1176/, 'a deleted key is forgotten');

$sql->run('CREATE TABLE events (id BIGINT PRIMARY KEY, n INT)',
	"INSERT INTO events SELECT $known + n * 4194304000, n FROM numbers WHERE n < 1000");
my $floor = q{idgen_snowflake_floor('2022-06-28 16:24')};
$sql->run("SET \@floor = $floor");
like(
	join(
		q{ },
		map { $_ // q{} } $sql->row(
			'EXPLAIN FORMAT=TRADITIONAL SELECT * FROM events WHERE id >= '
			  . (is_mariadb ? '@floor' : $floor)
		)
	),
	qr/\brange\b/,
	'a floor bounds a range scan, on MariaDB by way of a variable'
);

$server->configure(layout => ' Discord ');
is(
	$sql->value('SELECT idgen_snowflake_time(0)'),
	'2015-01-01 00:00:00.000',
	'SET GLOBAL changes the layout'
);
is($server->status('layout'), 'discord', 'and the status names it');
for ([ layout => 'time=99' ], [ on_clock_rollback => 'ignore' ], [ leaf_table => 'no_database' ])
{
	my $name = setting($_->[0]);
	like(
		$sql->error("SET GLOBAL $name = '$_->[1]'"),
		qr/^1231: idgen: $name /,
		"a bad $name is refused"
	);
}
like(
	$sql->error('SET SESSION ' . setting('node_id') . ' = 3'),
	qr/GLOBAL variable/,
	'no session has settings of its own'
);

done_testing();
