# publish.pl RESULTS DOCS
#
# Puts a full run's figures between their markers in performance.md, and its chart beside it.
use strict;
use warnings;

use autodie;
use File::Copy qw(copy);

sub read_file
{
	my ($path) = @_;
	open my $file, '<', $path;
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

my ($results, $docs) = @ARGV;
my ($path)    = glob "$results/figures-*.md";
my ($version) = $path =~ /(\d+)[.]md\z/;
my ($begin, $end) = map { "<!-- $_ figures of PostgreSQL $version -->\n" } qw(begin end);
my $block = "$begin\n" . read_file($path) . $end;
my $page  = read_file("$docs/performance.md");

$page =~ s/\Q$begin\E.*\Q$end\E/$block/s or $page .= "\n$block";
open my $file, '>', "$docs/performance.md";
print {$file} $page;
close $file;
copy("$results/latency-$version.svg", $docs) or die "could not copy the chart: $!\n";
print "Rewrote $docs/performance.md and $docs/latency-$version.svg.\n";
