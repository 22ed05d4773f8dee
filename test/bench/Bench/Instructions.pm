# Counts a statement's instructions with callgrind. They do not move with the machine's noise.
package Bench::Instructions;

use strict;
use warnings;

use Carp                    qw(croak);
use Exporter                qw(import);
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(instructions);

my $STATEMENTS = 1000;

# The server must be stopped. Returns a count for each statement, which runs after $setup.
# callgrind begins a new count at each pg_sleep, so every second one has only warm statements.
sub instructions
{
	my ($server, $setup, $statements, @options) = @_;
	my $counts = $server->basedir . '/callgrind';
	my $script = "$setup\n";
	for my $statement (@{$statements})
	{
		$script .= "$statement\n" x $_ . "SELECT pg_sleep(0)\n" for 2 * $STATEMENTS, $STATEMENTS;
	}
	my @callgrind =
	  (qw(valgrind --tool=callgrind --dump-before=pg_sleep), "--callgrind-out-file=$counts");
	my $output;
	IPC::Run::run(
		[ @callgrind, qw(postgres --single -F -D), $server->data_dir, @options, 'postgres' ],
		'<', \$script, '>&', \$output)
	  or croak "callgrind failed: $output";
	croak "@{$statements} failed: $1" if $output =~ /(ERROR: .*)/;
	return
	  map { (slurp_file("$counts." . 2 * $_) =~ /^summary: (\d+)/m)[0] / $STATEMENTS }
	  1 .. @{$statements};
}

1;
