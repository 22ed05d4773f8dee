# PostgreSQL's own regression suite with every sequence served, against a run without idgen.
# The differences that are allowed are listed below. All of them end up in build/output/regression.
use strict;
use warnings;

use File::Basename qw(basename);
use Idgen::Test;
use IPC::Run                qw(run);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $SUITE  = "$ENV{IDGEN_POSTGRES_SOURCE}/src/test/regress";
my $OUTPUT = "$ENV{IDGEN_OUTPUT}/regression";

# The files that may differ: why, and what each line that differs must match.
my $RULER   = qr/^[-+]+$|^\(\d+ rows?\)$/;
my %ALLOWED = (
	domain        => [ 'a gap where COPY draws', qr/^ +3 \| +12 \| 5 +\| +\d+ \| +42 \|/ ],
	truncate      => [ 'a gap after a RESTART IDENTITY that is rolled back', qr/^ *\d+ \| +\d\d$/ ],
	sequence      => [ 'last_value', qr/ serialtest\d_f\d_\w+ |^ +\d+ \| [tf] +\| t$/ ],
	limit         => [ 'EXPLAIN',    qr/Output: .*nextval\(|QUERY PLAN|$RULER/ ],
	event_trigger =>
	  [ 'it lists the extension\'s event triggers', qr/evtname|"event trigger"|$RULER/ ],
	opr_sanity => [ 'it lists the extension\'s functions', qr/^ +(?:oid|\d+) +\| +\w+|$RULER/ ],
);

sub output_of
{
	my (@command) = @_;
	my $output;
	run(\@command, '<', \undef, '>&', \$output);
	return $output;
}

# The suite's own C functions.
my $libraries = PostgreSQL::Test::Utils::tempdir();
my ($headers, $contrib) = split /\n/,
  output_of($ENV{IDGEN_PG_CONFIG}, qw(--includedir-server --pkglibdir));
PostgreSQL::Test::Utils::system_or_bail(
	qw(cc -shared -fPIC -w -D_GNU_SOURCE), "-I$headers",
	"$SUITE/regress.c",                    '-o',
	"$libraries/regress.so"
);
symlink "$contrib/$_.so", "$libraries/$_.so" or die "$_.so: $!\n" for qw(autoinc refint);

# The suite creates subscriptions, after which sequences would jump, so the jump is off.
# Both runs have the same paths, and run one file at a time, so that they can be compared.
sub run_suite
{
	my ($name, $setup) = @_;
	my $node = new_node(
		$name,
		extension => 0,
		initdb    => ['--no-locale'],
		conf      => {
			max_prepared_transactions => 2,
			max_connections           => 30,
			shared_buffers            => '128MB',
			autovacuum                => 'off',
			'idgen.failover_margin'   => 0,
			max_wal_size              => '1GB',
			'idgen.node_id'           => 1,
			log_statement             => 'none'
		}
	);
	$node->sql('CREATE DATABASE regression');
	$node->sql($setup, 'regression');
	my $log = output_of(
		$ENV{PG_REGRESS},
		qw(--use-existing --dbname=regression --max-connections=1 --bindir=),
		'--host=' . $node->host,
		'--port=' . $node->port,
		"--inputdir=$SUITE",
		"--dlpath=$libraries",
		"--outputdir=$OUTPUT/run",
		"--schedule=$SUITE/parallel_schedule"
	);
	append_to_file("$OUTPUT/$name.log", $log);
	rename "$OUTPUT/run/results", "$OUTPUT/$name" or die "the suite did not run: $log\n";
	output_of(qw(rm -rf), "$OUTPUT/run");
	return $node;
}

mkdir $OUTPUT;

my $INSTALL = q{CREATE SCHEMA ids; CREATE EXTENSION idgen SCHEMA ids;};
run_suite('plain', 'SELECT')->stop;

# A schema is adopted by name, so those that the suite will create can be adopted beforehand.
my @schemas = map { slurp_file($_) =~ /\bCREATE SCHEMA (?:IF NOT EXISTS |AUTHORIZATION )?(\w+)/gi }
  glob "$SUITE/sql/*.sql";
my $served = run_suite(
	'served',
	$INSTALL . join q{},
	map { "SELECT idgen_private.serve(lower('$_'), '', true);" } 'public', @schemas
);
cmp_ok($served->sql('SELECT count(*) FROM ids.idgen_sequences WHERE stalls > 0', 'regression'),
	'>', 10, 'the suite drew from served sequences');

my @files = map { basename($_, '.out') } glob "$OUTPUT/plain/*.out";
cmp_ok(scalar @files, '>', 200, 'and ran whole');
like(slurp_file("$OUTPUT/plain.log"), qr/All \d+ tests passed/, 'without idgen it passes');
for my $file (@files)
{
	my $difference =
	  output_of(qw(diff --text --unified), map { "$OUTPUT/$_/$file.out" } qw(plain served));
	append_to_file("$OUTPUT/differences", $difference);
	my (undef, undef, @lines) = $difference =~ /^[-+](.*)/mg;
	next if !@lines;
	my ($why, $pattern) = @{ $ALLOWED{$file} // [ 'no reason', qr/(?!)/ ] };
	is(join("\n", grep { !/$pattern/ } @lines), q{}, "$file differs only for this: $why");
}

done_testing();
