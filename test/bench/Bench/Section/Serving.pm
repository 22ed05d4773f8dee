# Served sequences beside the ways that they replace, and what the hooks cost every other statement.
package Bench::Section::Serving;

use strict;
use warnings;

use Bench::Instructions qw(instructions);
use Bench::Report       qw(at_most commas costs percent ratio table targets);
use Bench::Rounds       qw(interleave seconds_of);
use List::Util          qw(pairkeys pairvalues);

my %TABLE = (
	'plain `bigserial`'  => 'plain.by_serial',
	'`idgen_nextval`'    => 'plain.by_name',
	'served `bigserial`' => 'served.by_serial',
	'served identity'    => 'served.by_identity',
);
my @SERVED = ('served `bigserial`', 'served identity');

my @STATEMENTS = (
	'`SELECT 1`'         => 'SELECT 1',
	'a look-up by key'   => 'SELECT amount FROM accounts WHERE id = 7',
	'the same, prepared' => 'EXECUTE look_up(7)',
	'a join'             =>
	  'SELECT sum(b.amount) FROM accounts a JOIN accounts b ON b.id = a.amount WHERE a.id = 7',
	'an `UPDATE`' => 'UPDATE accounts SET amount = amount + 1 WHERE id = 0',
	'`SET`'       => 'SET work_mem = 4096',
);

# The tables have no index, so that the key's cost is not lost in that of the row.
sub _loads
{
	my ($bench) = @_;
	my $server  = $bench->new_server('serving', shared_buffers => '512MB');
	my $session = $server->session;
	my $rows    = $bench->scaled(500_000);
	my $file    = $server->basedir . '/amounts';
	$session->run(<<~"SQL");
	    CREATE SCHEMA plain; CREATE SCHEMA served; CREATE SEQUENCE plain.named;
	    CREATE TABLE plain.by_serial (id bigserial, amount int);
	    CREATE TABLE plain.by_name (id bigint NOT NULL DEFAULT idgen_nextval('plain.named'), amount int);
	    CREATE TABLE served.by_serial (id bigserial, amount int);
	    CREATE TABLE served.by_identity (id bigint GENERATED ALWAYS AS IDENTITY, amount int);
	    CALL idgen_adopt_schema('served');
	    COPY (SELECT generate_series(1, $rows)) TO '$file'
	    SQL
	my $timer = sub {
		my ($table, $format) = @_;
		my $load = sub {
			$session->run("TRUNCATE $table");
			return seconds_of(sub { $session->run(sprintf $format, $table) }) * 1e9 / $rows;
		};
		$load->();
		return $load;
	};

	my ($text, @targets);
	for my $way (
		[ INSERT => "INSERT INTO %s (amount) SELECT generate_series(1, $rows)", '`idgen_nextval`' ],
		[ COPY   => "COPY %s (amount) FROM '$file'", 'plain `bigserial`' ]
	  )
	{
		my ($name, $format, $rival) = @{$way};
		my @names = ('plain `bigserial`', '`idgen_nextval`', @SERVED);
		my $samples =
		  interleave($bench->rounds(7), map { $_ => $timer->($TABLE{$_}, $format) } @names);
		$text .= costs($name, 'ns a row', $samples, @names);
		push @targets,
		  map { at_most("$name, $_: at most %s times $rival", ratio($samples, $_, $rival), 1.05) }
		  @SERVED;
	}
	return ($text, @targets);
}

sub _other_statements
{
	my ($bench) = @_;
	my $server = $bench->new_server('hooks');
	$server->sql(
		q{CREATE TABLE accounts (id serial PRIMARY KEY, amount int); CALL idgen_adopt_schema('public');
		INSERT INTO accounts (amount) SELECT generate_series(1, 10000); ANALYZE accounts}
	);
	$server->stop;
	my ($without, $with) = map {
		[
			instructions(
				$server,
				'PREPARE look_up AS SELECT amount FROM accounts WHERE id = $1',
				[ pairvalues @STATEMENTS ],
				"--shared_preload_libraries=$_"
			)
		]
	} q{}, 'idgen';

	my @names = pairkeys @STATEMENTS;
	my @gains = map { $with->[$_] / $without->[$_] - 1 } keys @names;
	return (
		table(
			[ 'A statement that names no sequence', 'Instructions', 'Added by the hooks' ],
			map { [ $names[$_], commas($without->[$_]), commas($with->[$_] - $without->[$_]) ] }
			  keys @names
		),
		map {
			[ "$names[$_]: at most 2% more instructions", percent($gains[$_]), $gains[$_] <= 0.02 ]
		} keys @names
	);
}

sub run
{
	my ($bench) = @_;
	my ($loads,      @load_targets)      = _loads($bench);
	my ($statements, @statement_targets) = _other_statements($bench);
	return "### Served sequences\n\n$loads$statements" . targets(@load_targets, @statement_targets);
}

1;
