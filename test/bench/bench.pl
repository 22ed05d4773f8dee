# bench.pl [--scale=FRACTION] [--rivals=DIRECTORY] [SECTION...]
#
# Runs in the sandbox.  Prints its figures, and at a scale of 1 leaves them in build/output/bench,
# with its charts and a copy of docs/performance.md that has them.
use strict;
use warnings;

use lib 'test/bench';

# PostgreSQL's test modules take over the standard streams, and want a directory for their logs.
my ($out, $err);

BEGIN
{
	open $out, '>&', \*STDOUT or die "could not copy the standard output: $!\n";
	open $err, '>&', \*STDERR or die "could not copy the standard error: $!\n";
	$out->autoflush;
	mkdir $_ for "$ENV{TESTDIR}/tmp_check", "$ENV{IDGEN_OUTPUT}/bench-log";
	symlink "$ENV{IDGEN_OUTPUT}/bench-log", "$ENV{TESTDIR}/tmp_check/log";
}

use Bench::Context;
use Bench::Page;
use Bench::Rounds           qw(now);
use Getopt::Long            qw(GetOptions);
use List::Util              qw(any);
use Module::Load            qw(load);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

my @SECTIONS =
  qw(bulk functions statement sustained inserts ways connect load serving adoption management
  latency tags idle contention series fleet);

sub main
{
	my ($scale, $rivals) = (1, q{});
	GetOptions('scale=f' => \$scale, 'rivals:s' => \$rivals) or die "unknown option\n";
	die "the scale must be positive\n" if $scale <= 0;
	my @sections = @ARGV ? map { lc } map { split /,/ } @ARGV : @SECTIONS;
	for my $section (@sections)
	{
		die "there is no section \"$section\"; choose from: @SECTIONS\n"
		  if !any { $_ eq $section } @SECTIONS;
	}

	my $began  = now();
	my $bench  = Bench::Context->new($scale, $rivals);
	my $report = $bench->heading;
	my %text_of;
	print {$out} $report;
	for my $section (@sections)
	{
		my $module        = 'Bench::Section::' . ucfirst $section;
		my $section_began = now();
		load $module;
		my $text = $module->can('run')->($bench);
		$bench->tidy_up;
		printf {$out} "%s(%s took %.0f s)\n\n", $text, $section, now() - $section_began;
		$report .= $text_of{$section} = $text;
	}
	printf {$out} "%d targets missed, in %.0f s.\n", scalar(() = $report =~ /[*]missed[*]/g),
	  now() - $began;

	if ($scale == 1)
	{
		my $directory = "$ENV{IDGEN_OUTPUT}/bench";
		my $machine   = $bench->heading =~ s/\A.*\n\n|\n\z//gr;
		my %files     = (
			$bench->charts,
			'figures-' . $bench->version . '.md' => $report,
			'performance.md'                     =>
			  Bench::Page::with_figures(slurp_file('docs/performance.md'), $machine, %text_of)
		);
		mkdir $directory;
		append_to_file("$directory/$_", $files{$_}) for keys %files;
	}
	return 1;
}

if (!eval { main() })
{
	print {$err} "$@Logs are in build/output/bench-log.\n";
	exit 1;
}
