# Runs pg_regress on a new server as "make installcheck" would, with one check for each file.
use strict;
use warnings;

use File::Basename qw(basename);
use Idgen::Test;
use IPC::Run qw(run);
use PostgreSQL::Test::Utils;
use Test::More;

my @names  = map { basename($_, '.sql') } @ARGV;
my $node   = new_node('regress', extension => 0);
my $output = "$ENV{IDGEN_OUTPUT}/regress";
mkdir $output;

my @options = (
	split(q{ }, $ENV{REGRESS_OPTS}),
	'--bindir=', "--outputdir=$output",
	'--host=' . $node->host,
	'--port=' . $node->port
);
run([ $ENV{PG_REGRESS}, @options, @names ], '>&', \my $report);
print $report;

# The report's format changed in version 16.
ok(scalar($report =~ qr/^(?:test \Q$_\E +[.]{3} ok|ok \d+ +- \Q$_\E) /m),
	"$_ gives the expected output")
  for @names;
diag(slurp_file("$output/regression.diffs")) if -s "$output/regression.diffs";
done_testing();
