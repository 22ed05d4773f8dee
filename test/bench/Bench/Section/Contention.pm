# What it costs that every session draws from one word.
package Bench::Section::Contention;

use strict;
use warnings;

use Bench::Report qw(commas costs);
use Bench::Rounds qw(interleave median seconds_of);
use List::Util    qw(pairkeys);

sub _word
{
	my ($bench, $mode, $threads) = @_;
	my @command = ('build/bench/word', $mode, $threads, $bench->scaled(1_000_000));
	return sub { Bench::Context::output_of(@command) };
}

# Every session runs the bulk query at once; a %d in the call stands for its number.
sub _together
{
	my ($bench, $sessions, $call) = @_;
	my @queries = map { $bench->bulk_query($call =~ s/%d/$_/r) } keys @$sessions;
	my $work    = sub { Bench::Context::together($sessions, @queries) };
	$work->();
	return sub { seconds_of($work) * 1e9 / $bench->scaled(500_000) };
}

sub run
{
	my ($bench) = @_;
	my $cores = $bench->cores;
	return "### Contention\n\nIt takes two cores to measure this.\n\n" if $cores < 2;

	my @sessions = map { $bench->server->session } 1 .. ($cores < 64 ? $cores : 64);
	$bench->session->run("SELECT idgen_create_segment('own $_', step => 1000000)")
	  for keys @sessions;
	my @queries = (
		'floor: `pg_backend_pid()`' => _together($bench, \@sessions, 'pg_backend_pid()'),
		'a tag each'                => _together($bench, \@sessions, q{idgen_segment('own %d')}),
		'one tag for all'           => _together($bench, \@sessions, q{idgen_segment('own 0')}),
		'one `nextval` for all'     => _together($bench, \@sessions, q{nextval('plain')}),
	);
	my @words = (
		'one thread'                   => _word($bench, 'free',  1),
		"$cores threads, running free" => _word($bench, 'free',  $cores),
		'2 threads, taking turns'      => _word($bench, 'turns', 2),
	);
	my $samples = interleave($bench->rounds(5), @queries, @words);
	return
		"### Contention\n\n"
	  . costs(@sessions . ' sessions at once', 'ns a row',  $samples, pairkeys @queries)
	  . costs('The word alone',                'ns a draw', $samples, pairkeys @words)
	  . sprintf
	  "If every draw moved the word to another of these cores, it would yield %s million IDs a second.\n\n",
	  commas(1000 / median($samples->{ $words[-2] }));
}

1;
