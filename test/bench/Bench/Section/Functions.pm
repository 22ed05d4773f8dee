# Each function that a query calls for every row, beside what the server has for the same job.
package Bench::Section::Functions;

use strict;
use warnings;

use Bench::Report qw(at_most ratio table targets times_as);
use Bench::Rounds qw(interleave median);

my $FLOOR = 'pg_backend_pid()';
my $ID    = '(random() * 9e18)::bigint';
my $UUID  = 'gen_random_uuid()';
my $LONG  = q{repeat('a', 63)};

# What the column x holds. The values are random, so that no branch can be predicted.
my %INPUT = (
	nothing           => '0',
	'small IDs'       => '(random() * 1000)::bigint',
	'large IDs'       => $ID,
	'10-digit IDs'    => '(random() * 9e9)::bigint',
	times             => q{now() - random() * interval '5 years'},
	UUIDs             => 'idgen_uuid()',
	codes             => "idgen_encode($ID)",
	'typed codes'     => "' ' || overlay(lower(idgen_encode($ID)) PLACING '-' FROM 7 FOR 0)",
	'wrong codes'     => "overlay(idgen_encode($ID) PLACING 'U' FROM 1 + (random() * 12)::int)",
	ULIDs             => "idgen_ulid_encode($UUID)",
	TypeIDs           => "idgen_typeid_encode('user', $UUID)",
	'longest TypeIDs' => "idgen_typeid_encode($LONG, $UUID)",
	'IDs as text'     => "${ID}::text",
	'UUIDs as text'   => "${UUID}::text",
);

# A call, its input, the most times the floor that it may take, and the server's call with its input.
my @CALLS = (
	[ q{idgen_ulid()},                   'nothing',     3,     "${UUID}::text" ],
	[ q{idgen_typeid('user')},           'nothing',     3,     "'user_' || $UUID" ],
	[ q{idgen_currval('bench')},         'nothing',     2,     q{currval('plain')} ],
	[ q{idgen_lastval()},                'nothing',     2,     'lastval()' ],
	[ q{idgen_last_snowflake()},         'nothing',     2,     'lastval()' ],
	[ q{idgen_encode(x)},                'small IDs',   undef, 'x::text' ],
	[ q{idgen_encode(x)},                'large IDs',   undef, 'x::text' ],
	[ q{idgen_decode(x)},                'codes',       2.7,   'x::bigint', 'IDs as text' ],
	[ q{idgen_decode(x)},                'typed codes', undef, 'x::bigint', 'IDs as text' ],
	[ q{idgen_try_decode(x)},            'codes',       2.7,   'x::bigint', 'IDs as text' ],
	[ q{(idgen_try_decode(x) IS NULL)},  'wrong codes' ],
	[ q{idgen_ulid_encode(x)},           'UUIDs', undef, 'x::text' ],
	[ q{idgen_ulid_decode(x)},           'ULIDs', 3,     'x::uuid', 'UUIDs as text' ],
	[ q{idgen_ulid_time(x)},             'ULIDs' ],
	[ q{idgen_typeid_encode('user', x)}, 'UUIDs',           undef, q{'user_' || x} ],
	[ q{idgen_typeid_decode(x, 'user')}, 'TypeIDs',         3.5,   'x::uuid', 'UUIDs as text' ],
	[ qq{idgen_typeid_decode(x, $LONG)}, 'longest TypeIDs', undef, 'x::uuid', 'UUIDs as text' ],
	[ q{idgen_uuid_time(x)},             'UUIDs',           undef, 'uuid_extract_timestamp(x)' ],
	[ q{idgen_uuid_floor(x)},            'times' ],
	[
		q{idgen_snowflake_time(x)}, 'large IDs',
		undef,                      'to_timestamp(((x >> 22) + 1288834974657) / 1000::float8)'
	],
	[ q{idgen_snowflake_time(x, 'twitter')}, 'large IDs' ],
	[ q{idgen_snowflake_decode(x)}, 'large IDs', undef, 'ROW(x >> 22, x >> 12 & 1023, x & 4095)' ],
	[
		q{idgen_snowflake_floor(x)}, 'times', undef,
		'(extract(epoch FROM x) * 1000 - 1288834974657)::bigint << 22'
	],
	[ q{idgen_mask(x, 'bits')},   'large IDs', 7, 'md5(x::text)' ],
	[ q{idgen_unmask(x, 'bits')}, 'small IDs', 7 ],
	[ q{idgen_mask(x, 'digits')}, '10-digit IDs' ],
);

sub _table_of
{
	my ($input) = @_;
	return 'input_' . lc $input =~ s/\W/_/gr;
}

# The server's own functions are timed in a database without idgen, which has a copy of the inputs.
sub _prepare
{
	my ($bench, $rows) = @_;
	my $server = $bench->new_server(
		'functions',
		shared_buffers                  => '512MB',
		max_parallel_workers_per_gather => 0
	);
	$server->sql(
		join q{},
		map {
				'CREATE TABLE '
			  . _table_of($_)
			  . " AS SELECT $INPUT{$_} AS x FROM generate_series(1, $rows);"
		  }
		  sort keys %INPUT
	);
	$server->sql('VACUUM FREEZE; CREATE SEQUENCE plain');
	$server->session(dbname => 'template1')->run('CREATE DATABASE without_idgen TEMPLATE postgres');
	$server->sql('DROP EXTENSION idgen', 'without_idgen');

	my ($ours, $theirs) = map { $server->session(dbname => $_) } qw(postgres without_idgen);
	$ours->run(
		q{SELECT idgen_create_mask_key('bits'), idgen_create_mask_key('digits', digits => 10),
		idgen_create_segment('bench'), idgen_segment('bench'), idgen_nextval('plain'), idgen_snowflake()}
	);
	$theirs->run(q{SELECT nextval('plain')});
	return ($ours, $theirs);
}

sub run
{
	my ($bench) = @_;
	my $rows = $bench->scaled(100_000);
	my ($ours, $theirs) = _prepare($bench, $rows);
	my $timer = sub {
		my ($call, $input, $session) = @_;
		return $bench->row_timer("SELECT count($call) FROM " . _table_of($input), $rows, $session);
	};

	my @rows =
	  [ 'Call', 'Input', 'ns a row', 'Times the floor', 'The server\'s way', 'Times the floor' ];
	my @main = [ 'Call', 'Times the floor' ];
	my @targets;
	for my $case (@CALLS)
	{
		my ($call, $input, $limit, $rival, $rival_input) = @{$case};
		undef $rival if $rival && $rival =~ /^uuid_extract/ && $bench->version < 18;
		my $samples = interleave(
			$bench->rounds(9),
			floor => $timer->($FLOOR, $input, $ours),
			own   => $timer->($call,  $input, $ours),
			$rival ? (rival => $timer->($rival, $rival_input // $input, $theirs)) : ()
		);
		my $cost = ratio($samples, 'own', 'floor');
		push @rows,
		  [
			"`$call`", $input, sprintf('%.1f', median($samples->{own})), times_as($cost),
			$rival
			? ('`' . $rival =~ s/[|]/\\|/gr . '`', times_as(ratio($samples, 'rival', 'floor')))
			: (q{}, q{})
		  ];
		next if !$limit;
		push @main,    [ "`$call`", times_as($cost) ];
		push @targets, at_most("`$call`: at most %s times the floor", $cost, $limit);
	}
	return "### Functions of a row\n\n" . table(@rows) . table(@main) . targets(@targets);
}

1;
