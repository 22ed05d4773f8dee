# Every way to insert, with each key beside a plain bigserial. Commits are not flushed.
package Bench::Section::Ways;

use strict;
use warnings;

use Bench::Keys;
use Bench::Report qw(ratio table times_as);
use Bench::Rounds qw(interleave median seconds_of);
use List::Util    qw(pairs);

my ($SERIAL, @KEYS) = (@Bench::Keys::INTEGERS, 'UUID version 7');

# Each way is how many times a statement is sent, the statement, and the share of $rows that they insert.
sub _ways
{
	my ($server, $rows) = @_;
	my %file = map { $_ => $server->basedir . "/amounts$_" } 10, $rows;
	$server->sql("COPY (SELECT generate_series(1, $_)) TO '$file{$_}'") for keys %file;
	my $insert = 'INSERT INTO orders (amount)';
	my $select = "SELECT generate_series(1, $rows)";
	return (
		'one row'            => [ $rows / 10,  "$insert VALUES (1) RETURNING id", 0.1 ],
		'a list of 100 rows' => [ $rows / 100, "$insert VALUES " . join ', ', ('(1)') x 100 ],
		'a loop in PL/pgSQL' =>
		  [ 1, "DO \$\$ BEGIN FOR n IN 1..$rows LOOP $insert VALUES (n); END LOOP; END \$\$" ],
		'`INSERT ... SELECT`' => [ 1, "$insert $select" ],
		'`ON CONFLICT`'       => [ 1, "$insert $select ON CONFLICT DO NOTHING" ],
		$server->pg_version >= 15
		? (
			'`MERGE`' => [
				1,
				"MERGE INTO orders USING ($select n) s ON false WHEN NOT MATCHED THEN INSERT (amount) VALUES (n)"
			]
		  )
		: (),
		'`COPY` of 10 rows' => [ $rows / 10, "COPY orders (amount) FROM '$file{10}'" ],
		'one large `COPY`'  => [ 1,          "COPY orders (amount) FROM '$file{$rows}'" ],
	);
}

sub run
{
	my ($bench) = @_;
	my $server  = $bench->new_server('ways', synchronous_commit => 'off', fsync => 'off');
	my $session = $server->session;
	my $rows    = 100 * $bench->scaled(200);
	$session->run(q{CREATE SEQUENCE batched; SELECT idgen_create_segment('bench')});

	my @rows = [ 'Way', "$SERIAL, ns a row", @KEYS ];
	for my $way (pairs _ways($server, $rows))
	{
		my ($times, $statement, $share) = @{ $way->value };
		my $insert = sub {
			seconds_of(sub { $session->run($statement) for 1 .. $times }) * 1e9 /
			  ($rows * ($share // 1));
		};
		my $timer = sub {
			my ($key) = @_;
			return sub { Bench::Keys::with_table($session, $key, $insert) };
		};
		my $samples = interleave($bench->rounds(7), map { $_ => $timer->($_) } $SERIAL, @KEYS);
		push @rows,
		  [
			$way->key,
			sprintf('%.0f', median($samples->{$SERIAL})),
			map { times_as(ratio($samples, $_, $SERIAL)) } @KEYS
		  ];
	}
	return "### Ways to insert\n\n" . table(@rows);
}

1;
