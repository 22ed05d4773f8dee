# One INSERT for each new connection, which has to load the library unless that is preloaded.
package Bench::Section::Connect;

use strict;
use warnings;

use Bench::Keys;
use Bench::Report qw(costs);
use Bench::Rounds qw(interleave);
use Carp          qw(croak);
use List::Util    qw(pairkeys);

# What it costs to load any library at all: this one is among the smallest that PostgreSQL has.
my $CONTROL      = 'bigserial, and loading a tiny library';
my $TINY_LIBRARY = 'PGOPTIONS=-c session_preload_libraries=utf8_and_iso8859_1';

sub _timer
{
	my ($server, $script, $key, @environment) = @_;
	my @pgbench = (
		'env',            @environment, qw(pgbench --no-vacuum --connect --transactions=100),
		"--file=$script", $server->connstr('postgres')
	);
	return sub {
		my $summary = Bench::Keys::with_table($server->session, $key,
			sub { Bench::Context::output_of(@pgbench) });
		return $summary =~ /^tps = ([\d.]+)/m ? 1000 / $1 : croak "no rate in: $summary";
	};
}

sub run
{
	my ($bench) = @_;
	my $script = File::Temp->new;
	print {$script} "INSERT INTO orders (amount) VALUES (1)\n";
	close $script or croak "could not write $script: $!";

	my $text = "### One INSERT for each new connection\n\n";
	for my $preload (q{}, 'idgen')
	{
		my $server = $bench->new_server("connect$preload", shared_preload_libraries => $preload);
		$server->sql(q{CREATE SEQUENCE batched; SELECT idgen_create_segment('bench')});
		my @timers = map { $_ => _timer($server, $script, $_) } @Bench::Keys::INTEGERS;
		push @timers, $CONTROL => _timer($server, $script, 'bigserial', $TINY_LIBRARY) if !$preload;
		my $samples = interleave($bench->rounds(21), @timers);
		$text .= costs($preload ? 'Preloaded' : 'Not preloaded', 'ms', $samples, pairkeys @timers);
	}
	return $text;
}

1;
