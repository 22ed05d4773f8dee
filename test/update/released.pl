# The release's own pgTAP and regression files pass after the update.
use strict;
use warnings;

use lib 'test/update/lib';

use File::Basename qw(basename);
use Idgen::Test;
use IPC::Run qw(run);
use TAP::Parser;
use Test::More;
use Update::Differences qw(allowed is_outdated);
use Update::Host        qw(released_files released_version);

my $files = released_files();
my $host  = Update::Host->new;
$host->install_new;
$host->restore_released('idgen--' . released_version() . '.sql');
my $INSTALL =
  q{CREATE EXTENSION idgen VERSION '} . released_version() . q{'; ALTER EXTENSION idgen UPDATE};

# Each check that fails, with what pgTAP says of it.
sub failures
{
	my ($parser) = @_;
	my (@failures, $failing);
	while (my $line = $parser->next)
	{
		$failing = !$line->is_ok if $line->is_test;
		push @failures, $line->description =~ s/^- //r if $line->is_test && $failing;
		$failures[-1] .= "\n" . $line->raw if $line->is_comment && $failing;
	}
	return @failures, $parser->parse_errors;
}

# A file expects a server that has not drawn yet.
sub run_pgtap
{
	my ($file) = @_;
	my $name   = basename($file);
	my $node   = $host->node($name, extension => 0);
	$node->sql("CREATE EXTENSION pgtap; $INSTALL");
	my ($tap, $messages);
	run([ qw(psql -XAtq -v ON_ERROR_STOP=1 -f), $file, $node->connstr('postgres') ],
		\undef, \$tap, \$messages)
	  or diag($messages =~ s/\A.*(?=^.*ERROR:)//msr);
	my $parser   = TAP::Parser->new({ tap => $tap || "\n" });
	my @failures = grep { !allowed($name, $_) } failures($parser);
	ok($parser->tests_run && !@failures, $name) or diag(join "\n", @failures);
	$node->stop;
	return;
}

sub run_regress
{
	my @names  = map { basename($_, '.out') } glob "$files/expected/*.out";
	my $node   = $host->node('regress', extension => 0);
	my $output = $node->basedir . '/regress';
	mkdir $output;
	$node->sql('CREATE DATABASE contrib_regression');
	$node->sql($INSTALL, 'contrib_regression');
	my @options = (
		qw(--bindir= --use-existing --dbname=contrib_regression),
		"--inputdir=$files", "--outputdir=$output",
		'--host=' . $node->host,
		'--port=' . $node->port
	);
	run([ $ENV{PG_REGRESS}, @options, @names ], '>&', \my $report);

	for my $name (@names)
	{
		run([ 'diff', '-N', "$files/expected/$name.out", "$output/results/$name.out" ],
			\undef, \my $diff);
		my @lines = grep { /^[<>]/ && !allowed("$name.out", $_) } split /\n/, $diff;
		ok(!@lines, "$name.out") or diag(join "\n", @lines);
	}
	$node->stop;
	return;
}

run_pgtap($_) for grep { !is_outdated(basename($_)) } glob "$files/pgtap/*.sql";
run_regress();

done_testing();
